"""Traces that the charts of evidence share."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from obligor.report.charts.chart import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    axis,
    plain,
)

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY, INK)
_STAGE_COLOURS = {"train": SKY, "holdout": GREEN, "calibrate": ORANGE, "test": BLUE}


def values(column: pl.Series) -> list[Any]:
    """A column for a trace, without digits that no screen could show."""
    return (column.round_sig_figs(5) if column.dtype.is_float() else column).to_list()


def colour(index: int, stage: str = "") -> str:
    """A stage has the same colour in every chart."""
    return _STAGE_COLOURS.get(stage, _COLOURS[index % len(_COLOURS)])


def groups(table: pl.DataFrame, by: str) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Each group's label, colour and rows."""
    for index, ((name,), rows) in enumerate(table.partition_by(by, as_dict=True).items()):
        yield plain(str(name), 30, 1), colour(index, str(name) * (by == "stage")), rows


def line(name: str, x: list[Any], y: list[Any], shade: str, **more: Any) -> dict[str, Any]:
    style = {"color": shade, "width": 2, "dash": more.pop("dash", "solid")}
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y, "line": style, **more}


def guide(x: list[Any], y: list[Any]) -> dict[str, Any]:
    """A dotted line to read the others against."""
    style = {"color": MUTED, "width": 1, "dash": "dot"}
    return line("", x, y, MUTED, showlegend=False, hoverinfo="skip") | {"line": style}


def whiskers(value: pl.Series, low: pl.Series, high: pl.Series, shade: str) -> dict[str, Any]:
    """Error bars from intervals."""
    ends = {"array": values(high - value), "arrayminus": values(value - low)}
    return {"type": "data", "symmetric": False, "color": shade, "thickness": 1, "width": 2, **ends}


def share_axis(title: str | None, **settings: Any) -> dict[str, Any]:
    return axis(title, tickformat=".1~%", hoverformat=".2%", **settings)
