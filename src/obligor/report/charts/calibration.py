"""Charts of PDs against what happened."""

import polars as pl

from obligor.report.charts.chart import BLUE, VERMILION, Chart, axis, plain
from obligor.report.charts.series import groups, guide, line, share_axis, values, whiskers


def reliability_chart(
    reliability: pl.DataFrame, by: str = "model", title: str = "Reliability"
) -> Chart:
    """Bad rate against mean PD by band, with intervals. True PDs lie on the diagonal."""
    top = 1.05 * reliability.select(pl.max_horizontal("mean_pd", "high").max()).item()
    traces = [
        line(
            name,
            values(rows["mean_pd"]),
            values(rows["bad_rate"]),
            shade,
            mode="lines+markers",
            error_y=whiskers(rows["bad_rate"], rows["low"], rows["high"], shade),
        )
        for name, shade, rows in groups(reliability, by)
    ]
    layout = {
        "xaxis": share_axis("Mean PD", range=[0, top]),
        "yaxis": share_axis("Bad rate", range=[0, top]),
        "showlegend": True,
    }
    return Chart(title, [guide([0, top], [0, top]), *traces], layout, height=340)


def level_chart(by_period: pl.DataFrame) -> Chart:
    """One model's mean PD and the bad rate, period by period."""
    x, rate = [plain(each) for each in by_period["period"]], by_period["bad_rate"]
    bars = whiskers(rate, by_period["bad_rate_low"], by_period["bad_rate_high"], VERMILION)
    traces = [
        line("Bad rate", x, values(rate), VERMILION, mode="markers", error_y=bars),
        line("Mean PD", x, values(by_period["mean_pd"]), BLUE, mode="lines+markers"),
    ]
    layout = {
        "xaxis": axis(type="category", showgrid=False),
        "yaxis": share_axis(None, rangemode="tozero"),
    }
    return Chart("PD and bad rate by period", traces, layout, height=340)
