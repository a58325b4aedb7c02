"""The whole and the exact score: their distributions, and how normal they are."""

from typing import Any

import polars as pl

from obligor.report.charts.chart import BLUE, ORANGE, VERMILION, Chart, axis
from obligor.report.charts.series import groups, guide, line, share_axis, values

_NAMES = {"score": "Score", "score_exact": "Exact score"}


def _outline(bars: pl.DataFrame, column: str, name: str, shade: str, score: str) -> dict[str, Any]:
    """A histogram as a line. The exact score's is dotted."""
    drawn = line(name, values((bars["from"] + bars["to"]) / 2), values(bars[column]), shade)
    if score == "score":
        return drawn
    return drawn | {"name": f"{name}, exact", "line": {"color": shade, "width": 1.5, "dash": "dot"}}


def outcome_chart(distribution: pl.DataFrame, title: str = "Scores by outcome") -> Chart:
    """From one stage of `score_distribution`."""
    traces = [
        _outline(distribution.filter(score=score), column, name, shade, score)
        for column, name, shade in (("good_share", "Goods", BLUE), ("bad_share", "Bads", VERMILION))
        for score in _NAMES
    ]
    return Chart(title, traces, {"xaxis": axis("Score"), "yaxis": share_axis("Share of the class")})


def stage_chart(distribution: pl.DataFrame) -> Chart:
    """From `score_distribution`."""
    traces = [
        _outline(rows.filter(score=score), "share", name, shade, score)
        | {"showlegend": score == "score"}
        for name, shade, rows in groups(distribution, "stage")
        for score in _NAMES
    ]
    layout = {"xaxis": axis("Score (dotted: exact)"), "yaxis": share_axis("Share of the stage")}
    return Chart("Scores by stage", traces, layout)


def qq_chart(quantiles: pl.DataFrame, score: str) -> Chart:
    """From one stage of `score_quantiles`: a score against a normal of its mean and spread."""
    own = quantiles.filter(score=score)
    ends = values(own["normal"][[0, -1]])
    marker = {"color": BLUE if score == "score" else ORANGE, "size": 5}
    dots = {"type": "scatter", "mode": "markers", "name": _NAMES[score], "marker": marker}
    traces = [guide(ends, ends), dots | {"x": values(own["normal"]), "y": values(own["value"])}]
    layout = {"xaxis": axis("Normal quantile"), "yaxis": axis(_NAMES[score]), "showlegend": False}
    return Chart(f"{_NAMES[score]} against the normal", traces, layout)
