"""Charts of reject inference. What is assumed is dashed, and what was observed is not."""

import polars as pl

from obligor.report.charts.chart import BLUE, ORANGE, PALE, VERMILION, Chart, axis
from obligor.report.charts.series import line, share_axis, values


def band_labels(bands: pl.DataFrame) -> list[str]:
    """The scores in each row of `reject_bands`."""

    def label(low: int | None, below: int | None) -> str:
        if low is None:
            return "all" if below is None else f"under {below}"
        return f"{low} and up" if below is None else f"{low} to {below - 1}"

    return [label(*ends) for ends in bands.select("score_from", "score_below").rows()]


def _band_axis(bands: pl.DataFrame) -> dict[str, object]:
    lows = ["" if low is None else str(low) for low in bands["score_from"]]
    ticks = {"tickvals": [place - 0.5 for place in range(len(lows))], "ticktext": lows}
    return axis("Accepts-only score", type="category", showgrid=False, **ticks)


def overlap_chart(bands: pl.DataFrame) -> Chart:
    """The share of each band that was declined. Where all were, nothing is known."""
    x, declined = band_labels(bands), bands["reject_rate"]
    traces = [
        {"type": "bar", "name": name, "x": x, "y": values(share), "marker": {"color": shade}}
        for name, share, shade in (("Declined", declined, ORANGE), ("Accepted", 1 - declined, PALE))
    ]
    layout = {
        "xaxis": _band_axis(bands),
        "yaxis": share_axis(None, range=[0, 1]),
        "barmode": "stack",
        "legend": {"traceorder": "normal"},
    }
    return Chart("Who was declined", traces, layout, height=320)


def assumption_chart(bands: pl.DataFrame) -> Chart:
    """The accepts' observed bad rate in each band, and the rate that its rejects are given."""
    x, marks = band_labels(bands), "lines+markers"
    assumed = values(bands["assumed_bad_rate"])
    traces = [
        line("Accepts, observed", x, values(bands["accepts_bad_rate"]), BLUE, mode=marks),
        line("Rejects, assumed", x, assumed, VERMILION, mode=marks, dash="dash"),
    ]
    layout = {"xaxis": _band_axis(bands), "yaxis": share_axis(None, rangemode="tozero")}
    return Chart("Bad rate", traces, layout, height=320)
