"""Vintage curves, and each cohort or month against what is usual."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from obligor.report.charts.chart import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    PALE,
    VERMILION,
    Chart,
    axis,
    plain,
)
from obligor.report.charts.periods import PERCENT, TICKS, period_axis

_FEWEST_EXPECTED = 3
_FEW_COHORTS = 4
_FLAGS = {
    "shift": ("Since the shift", ORANGE),
    "fan_out": ("Fanning out", ORANGE),
    "burst": ("Bad cohort", VERMILION),
}
_OLDEST, _NEWEST = (0xC3, 0xD3, 0xE0), (0x00, 0x4A, 0x7C)


def _shade(position: float) -> str:
    pairs = zip(_OLDEST, _NEWEST, strict=True)
    return "#" + "".join(f"{round(a + (b - a) * position):02x}" for a, b in pairs)


def vintage_chart(
    curves: pl.DataFrame, title: str, value: str = "rate", flagged: Mapping[str, str] | None = None
) -> Chart:
    """One measure of `vintages`: a line per cohort, darker when newer, and in colour if flagged."""
    flagged = flagged or {}
    cohorts = curves.drop_nulls(value).partition_by("cohort")
    usual = [index for index, each in enumerate(cohorts) if each["cohort"][0] not in flagged]
    keys = {usual[0]: "Older cohorts", usual[-1]: "Newer cohorts"} if len(usual) > 1 else {}
    if len(cohorts) <= _FEW_COHORTS:
        keys = {index: plain(cohorts[index]["cohort"][0]) for index in usual}
    kinds = {i: flagged[each["cohort"][0]] for i, each in enumerate(cohorts) if i not in usual}
    marked = sorted(kinds, key=lambda index: kinds[index] == "burst")
    keys |= {index: _FLAGS[kind][0] for kind, index in {k: i for i, k in kinds.items()}.items()}
    traces = []
    for index in usual + marked:
        each = cohorts[index]
        colour = _FLAGS[kinds[index]][1] if index in kinds else _shade((index + 1) / len(cohorts))
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "x": each["mob"].to_list(),
                "y": each[value].round(5).to_list(),
                "name": keys.get(index, ""),
                "showlegend": index in keys,
                "line": {"color": colour, "width": 1.8 if index in marked else 1.3},
                "hovertemplate": f"Cohort {plain(each['cohort'][0])}<br>"
                "Month %{x}: %{y:.2%}<extra></extra>",
            }
        )
    layout = {
        "xaxis": axis(
            "Months on book", showgrid=False, rangemode="tozero", tickformat="d", **TICKS
        ),
        "yaxis": axis(**PERCENT),
        "legend": {"itemclick": False, "itemdoubleclick": False},
    }
    return Chart(title, traces, layout, height=320)


def segment_curves(pooled: pl.DataFrame, title: str, colours: Mapping[str, str]) -> Chart:
    """A curve for each segment, over all its cohorts that have reached each age."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": plain(name, 26, 1),
            "x": each["mob"].to_list(),
            "y": each["rate"].round(5).to_list(),
            "line": {"color": colours[name], "width": 1.8},
            "hovertemplate": "%{y:.2%}",
        }
        for (name,), each in pooled.partition_by("segment", as_dict=True).items()
    ]
    ages = axis("Months on book", showgrid=False, tickformat="d", **TICKS)
    layout = {"xaxis": ages, "yaxis": axis(**PERCENT), "hovermode": "x unified"}
    return Chart(title, traces, layout | {"showlegend": True}, height=290)


def _with_interval(table: pl.DataFrame, key: str, value: str, name: str) -> dict[str, Any]:
    bars = {
        "array": (table["high"] - table[value]).to_list(),
        "arrayminus": (table[value] - table["low"]).to_list(),
    }
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": table[key].to_list(),
        "y": table[value].to_list(),
        "marker": {"color": BLUE, "size": 6},
        "error_y": {"type": "data", "color": PALE, "width": 0, "thickness": 2, **bars},
    }


def risk_chart(table: pl.DataFrame, key: str, title: str) -> Chart:
    """Observed over expected delinquency by cohort or month, with its interval."""
    # With next to nothing expected, one late loan would dwarf the rest of the chart.
    table = table.filter(pl.col("expected") >= _FEWEST_EXPECTED)
    dots = _with_interval(table, key, "ratio", "")
    dots["hovertemplate"] = "%{x}: %{y:.2f} times the usual rate<extra></extra>"
    usual = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1}
    # A young cohort's wide interval must not flatten all the others.
    top = max([1.5, *table["ratio"].to_list()]) * 1.15
    layout = {
        "xaxis": period_axis(table[key]),
        "yaxis": axis("Times the book's usual rate", range=[0, top]),
        "shapes": [usual | {"line": {"color": MUTED, "width": 1, "dash": "dot"}}],
    }
    return Chart(title, [dots], layout, height=260)


def early_chart(early: pl.DataFrame, title: str, limit: str) -> Chart:
    """Each cohort at the early MOB, against the percentile of those before it."""
    shared = {"x": early["cohort"].to_list(), "hovertemplate": "%{x}: %{y:.2%}<extra></extra>"}
    traces: list[dict[str, Any]] = [
        {"type": "bar", "name": name, "marker": {"color": colour}, "y": rates.to_list(), **shared}
        for name, colour, rates in (
            ("Cohort", PALE, early["rate"].set(early["warning"], None)),
            ("Above the limit", VERMILION, early["rate"].set(~early["warning"], None)),
        )
    ]
    line = {"color": INK, "width": 1.3, "shape": "hvh"}
    limits = {"type": "scatter", "mode": "lines", "name": limit, "line": line}
    traces.append(limits | shared | {"y": early["limit"].to_list()})
    layout = {"xaxis": period_axis(early["cohort"]), "yaxis": axis(**PERCENT), "barmode": "overlay"}
    return Chart(title, traces, layout, height=260)


def projection_chart(cohorts: pl.DataFrame, lifetime: int, title: str) -> Chart:
    """Loss so far as bars, and where each young cohort is heading."""
    hover = {"hovertemplate": "%{x}: %{y:.2%}<extra></extra>"}
    young = cohorts.filter(pl.col("mob") < lifetime).drop_nulls("projected")
    dots = _with_interval(young, "cohort", "projected", "Projected, with its interval")
    dots["error_y"] |= {"color": BLUE, "thickness": 1}
    bars = {"type": "bar", "name": "Lost so far", "marker": {"color": PALE}}
    so_far = {"x": cohorts["cohort"].to_list(), "y": cohorts["to_date"].to_list()}
    layout = {"xaxis": period_axis(cohorts["cohort"]), "yaxis": axis(**PERCENT)}
    return Chart(title, [bars | so_far | hover, dots | hover], layout)


def foretelling_chart(early: pl.DataFrame, title: str, across: str, up: str) -> Chart:
    """Mature cohorts' early delinquency against their lifetime loss."""
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": early["early_rate"].to_list(),
        "y": early["lifetime_loss"].to_list(),
        "text": early["cohort"].to_list(),
        "marker": {"color": BLUE, "size": 7},
        "hovertemplate": "%{text}: %{x:.2%}, then %{y:.2%}<extra></extra>",
    }
    return Chart(
        title,
        [dots],
        {"xaxis": axis(across, **PERCENT, **TICKS), "yaxis": axis(up, **PERCENT)},
        260,
    )


def prediction_chart(table: pl.DataFrame, key: str, title: str) -> Chart:
    """A card's mean PD as a line, and what happened as dots. Young cohorts' dots are hollow."""
    hover = {"hovertemplate": "%{x}: %{y:.2%}<extra></extra>"}
    young = table.filter(~pl.col("mature")).drop_nulls("expected")

    def line(rows: pl.DataFrame, value: str, name: str, dash: str) -> dict[str, Any]:
        style = {"color": ORANGE, "width": 2, "dash": dash}
        points = {"x": rows[key].to_list(), "y": rows[value].to_list()}
        return {"type": "scatter", "mode": "lines", "name": name, "line": style, **points}

    traces = [
        line(table, "predicted", "Mean PD", "solid"),
        _with_interval(table.filter("mature"), key, "actual", "Actual"),
    ]
    if len(young):
        hollow = {"marker": {"color": BLUE, "size": 6, "symbol": "circle-open"}}
        traces.append(line(young, "expected", "Expected so far", "dot"))
        traces.append(_with_interval(young, key, "actual", "Actual so far") | hollow)
    # A thin month's wide interval must not flatten all the others.
    top = 1.3 * max([1e-6, *table["predicted"], *table["actual"].drop_nulls()])
    layout = {"xaxis": period_axis(table[key]), "yaxis": axis(**PERCENT, range=[0, top])}
    return Chart(title, [each | hover for each in traces], layout | {"showlegend": True}, 300)
