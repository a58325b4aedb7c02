"""Rates and shares over months or cohorts."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import polars as pl

from obligor.portfolio.segments import BLANK, OTHER
from obligor.report.charts import chart
from obligor.report.charts.chart import Chart, axis, plain

PERCENT = {"tickformat": ".2~%", "rangemode": "tozero"}
TICKS: dict[str, Any] = {"ticks": "outside", "ticklen": 7, "tickcolor": chart.GRID}
_UNNAMED = {OTHER: "#9aa5b0", BLANK: "#d9dde1"}
_MOST_TICKS = 5
_COLOURS = (chart.BLUE, chart.ORANGE, chart.GREEN, chart.VERMILION, chart.PURPLE, chart.SKY)
_MORE_COLOURS = (chart.MUTED, chart.INK, chart.PALE, "#8c6d31", "#6a51a3", "#b2df8a", "#f0e442")
SERIES_COLOURS = (*_COLOURS, *_MORE_COLOURS)


def period_axis(periods: pl.Series) -> dict[str, Any]:
    """Periods in their own order, with few enough labels for a phone."""
    names = periods.unique(maintain_order=True).to_list()
    least = ceil(len(names) / _MOST_TICKS)
    step = next((each for each in (1, 2, 3, 6) if each >= least), 12 * ceil(least / 12))
    order: dict[str, Any] = {"categoryorder": "array", "categoryarray": names}
    return axis(
        type="category", tickvals=names[::step], tickangle=0, showgrid=False, **order, **TICKS
    )


def line_chart(table: pl.DataFrame, key: str, lines: Mapping[str, str], title: str) -> Chart:
    """A line for each of the rate columns in `lines` that the table has, under its name."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines" if table[column].count() > 1 else "markers",
            "name": name,
            "x": table[key].to_list(),
            "y": table[column].round(5).to_list(),
            "line": {"width": 2},
            "hovertemplate": "%{y:.2%}",
        }
        for column, name in lines.items()
        if column in table
    ]
    layout = {"xaxis": period_axis(table[key]), "yaxis": axis(**PERCENT), "showlegend": True}
    return Chart(title, traces, layout | {"hovermode": "x unified"}, height=270)


def grouped_chart(
    table: pl.DataFrame,
    columns: tuple[str, str, str],
    title: str,
    stacked: bool,
    colours: Sequence[str] = SERIES_COLOURS,
) -> Chart:
    """Stacked bars or lines from a long table. `columns` are its period, group and value."""
    key, group, value = columns
    traces = []
    for index, each in enumerate(table.partition_by(group)):
        colour = {"color": _UNNAMED.get(each[group][0], colours[index % len(colours)])}
        look = {"type": "scatter", "mode": "lines", "line": colour | {"width": 1.8}}
        traces.append(
            ({"type": "bar", "marker": colour} if stacked else look)
            | {"name": plain(each[group][0], 26, 1), "hovertemplate": "%{y:.2%}"}
            | {"x": each[key].to_list(), "y": each[value].round(5).to_list()}
        )
    longest = max(table.partition_by(group), key=len, default=table)
    layout = {
        "xaxis": period_axis(pl.concat([longest[key], table[key]])),
        "yaxis": axis(**PERCENT),
        "barmode": "stack",
        "bargap": 0.12,
        "hovermode": "x unified",
        "showlegend": True,
        "legend": {"traceorder": "normal"},
    }
    return Chart(title, traces, layout, height=290)
