"""Charts of models side by side."""

import polars as pl

from obligor.report.charts.chart import BLUE, Chart, axis, plain
from obligor.report.charts.series import guide, line, share_axis, values, whiskers


def difference_chart(differences: pl.DataFrame, title: str = "Differences") -> Chart:
    """One metric's rows of `differences`, with their intervals. One that crosses 0 is unclear."""
    gap, rows = differences["difference"], list(range(len(differences)))
    bars = whiskers(gap, differences["low"], differences["high"], BLUE) | {"thickness": 2}
    dots = line("", values(gap), rows, BLUE, mode="markers", error_x=bars, hoverinfo="x")
    ends = [len(rows) - 0.5, -0.5]
    labels = [plain(name, 22) for name in differences["against"]]
    is_share = differences["metric"][0] in ("capture", "precision")
    layout = {
        "xaxis": (share_axis if is_share else axis)(f"Lead of {plain(differences['model'][0])}"),
        "yaxis": axis(tickvals=rows, ticktext=labels, range=ends, showgrid=False),
        "showlegend": False,
    }
    traces = [guide([0, 0], ends), dots | {"marker": {"size": 9}}]
    return Chart(title, traces, layout, height=80 + 36 * len(rows))
