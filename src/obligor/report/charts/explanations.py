"""What the characteristics contribute, over all loans and for one applicant."""

from itertools import accumulate
from typing import Any

import polars as pl

from obligor.card.attribution import shap_values
from obligor.card.explanation import Explanation
from obligor.report.charts.chart import BLUE, GRID, MUTED, VERMILION, Chart, axis, plain

_ROW_HEIGHT = 26
# The share of a waterfall's span that is left free on each side, for its labels.
_LABEL_ROOM = 0.25


def _height(rows: int) -> int:
    return 90 + _ROW_HEIGHT * max(rows, 3)


def _rows_axis(labels: list[str]) -> dict[str, Any]:
    """Labels down the side, first on top. Positions keep equal or numeric labels apart."""
    ticks = [plain(label, 34, 1) for label in labels]
    return axis(
        tickvals=[*range(len(labels))],
        ticktext=ticks,
        range=[len(labels) - 0.4, -0.6],
        showgrid=False,
    )


def impact_chart(contributions: pl.DataFrame) -> Chart:
    """From `card.contributions()`: each characteristic's lowest to highest points."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [*range(len(contributions))],
        "base": contributions["lowest"].to_list(),
        "x": contributions["range"].to_list(),
        "marker": {"color": BLUE},
        "hovertext": [f"{a} to {b} points" for a, b in contributions["lowest", "highest"].rows()],
        "hoverinfo": "text",
    }
    layout = {
        "xaxis": axis("Points"),
        "yaxis": _rows_axis(contributions["characteristic"].to_list()),
        "bargap": 0.4,
    }
    return Chart("Lowest to highest points", [bars], layout, _height(len(contributions)))


def shap_summary_chart(by_bin: pl.DataFrame) -> Chart:
    """From `card.shap()`: a dot per bin, with an area that is its share of the loans."""
    size = (pl.col("shap").abs() * pl.col("share")).sum()
    ranked = by_bin.group_by("characteristic", maintain_order=True).agg(size=size)
    names = ranked.sort("size", descending=True, maintain_order=True)["characteristic"].to_list()
    bins = by_bin.filter(pl.col("share") > 0)
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": bins["shap"].round(4).to_list(),
        "y": [names.index(name) for name in bins["characteristic"]],
        "marker": {
            "size": (4 + 22 * bins["share"].sqrt()).round(1).to_list(),
            "color": [VERMILION if value > 0 else BLUE for value in bins["shap"]],
            "opacity": 0.7,
            "line": {"color": "white", "width": 1},
        },
        "hovertext": [
            f"{plain(label, 50, 4)}<br>{share:.1%} of loans, SHAP {value:+.3f}"
            for label, share, value in bins["bin", "share", "shap"].rows()
        ],
        "hoverinfo": "text",
    }
    layout = {
        "xaxis": axis("SHAP value: ← safer, riskier →", zeroline=True, zerolinecolor=MUTED),
        "yaxis": _rows_axis(names) | {"showgrid": True},
    }
    return Chart("SHAP values by bin, sized by share of loans", [dots], layout, _height(len(names)))


def waterfall(
    title: str, start: tuple[str, float], steps: dict[str, float], unit: str, places: int, up: str
) -> Chart:
    """Steps from a labelled start, largest first. `up` is the colour of a step upward."""
    ordered = sorted(steps.items(), key=lambda step: -abs(step[1]))
    values = [value for _, value in ordered]
    ends = list(accumulate(values, initial=start[1]))
    room = _LABEL_ROOM * (max(ends) - min(ends)) or 1
    bars = {
        "type": "waterfall",
        "orientation": "h",
        "base": start[1],
        "x": values,
        "y": [*range(len(values))],
        "texttemplate": f"%{{delta:+.{places}f}}",
        "textposition": "outside",
        "cliponaxis": False,
        "increasing": {"marker": {"color": up}},
        "decreasing": {"marker": {"color": VERMILION if up == BLUE else BLUE}},
        "connector": {"line": {"color": GRID}},
        "hoverinfo": "skip",
    }
    line = {"type": "line", "x0": start[1], "x1": start[1], "y0": 0, "y1": 1, "yref": "paper"}
    label = {"x": 0, "y": 1, "xref": "paper", "yref": "paper", "showarrow": False}
    label |= {"xanchor": "left", "yanchor": "bottom"}
    layout = {
        "xaxis": axis(unit, range=[min(ends) - room, max(ends) + room]),
        "yaxis": _rows_axis([name for name, _ in ordered]),
        "shapes": [line | {"line": {"color": MUTED, "width": 1, "dash": "dot"}}],
        "annotations": [label | {"text": f"Dotted: {start[0].lower()}, {start[1]:.{places}f}"}],
        "margin": {"t": 26},
        "showlegend": False,
    }
    return Chart(title, [bars], layout, _height(len(values)))


def points_waterfall(explanation: Explanation) -> Chart:
    """From the score of the reasons' baseline to the applicant's."""
    table, card = explanation.table, explanation.card
    start = card.base.points + float(table["baseline"].sum())
    steps = dict(zip(table["characteristic"], table["points"] - table["baseline"], strict=True))
    return baseline_waterfall(card.reasons.method, start, steps)


def baseline_waterfall(method: str, start: float, steps: dict[str, float]) -> Chart:
    """Points gained and lost against the applicants that reasons compare with."""
    label = "Just above the cut-off" if method == "cutoff" else "Average"
    return waterfall("Points gained and lost", (label, start), steps, "Score", 1, BLUE)


def shap_waterfall(explanation: Explanation) -> Chart:
    """From the expected log-odds of going bad to the applicant's."""
    start = ("Expected", shap_values(explanation.card)[0])
    steps = dict(explanation.table["characteristic", "shap"].rows())
    return waterfall("SHAP values", start, steps, "Log-odds of going bad", 2, VERMILION)
