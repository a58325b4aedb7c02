"""What cut-offs and tiers do."""

from typing import Any

import polars as pl

from obligor.report.charts.chart import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PALE,
    VERMILION,
    Chart,
    axis,
    plain,
)
from obligor.report.charts.series import line, values, whiskers

_MOST_POINTS = 400
# The few loans at either end give a rate that is all noise.
_FEWEST_FOR_A_RATE = 100
_PERCENT = {"tickformat": ".1~%", "rangemode": "tozero"}


def _line(
    table: pl.DataFrame, column: str, name: str, colour: str, dash: str = "solid"
) -> dict[str, Any]:
    shown = table.gather_every(len(table) // _MOST_POINTS + 1)
    return line(name, values(shown["cutoff"]), values(shown[column]), colour, dash=dash)


def _by_cutoff(
    title: str, traces: list[dict[str, Any]], y: dict[str, Any], cutoff: int | None
) -> Chart:
    mark = {"type": "line", "x0": cutoff, "x1": cutoff, "y0": 0, "y1": 1, "yref": "paper"}
    marks = [] if cutoff is None else [mark | {"line": {"color": INK, "width": 1, "dash": "dot"}}]
    layout = {
        "xaxis": axis("Cut-off"),
        "yaxis": y,
        "shapes": marks,
        "hovermode": "x unified",
        "showlegend": True,
    }
    return Chart(title, traces, layout)


def approval_chart(cutoffs: pl.DataFrame, cutoff: int | None = None) -> Chart:
    """From a cut-off table: who passes, and how many bads are stopped."""
    traces = [
        _line(cutoffs, "approval_rate", "Approved", BLUE),
        _line(cutoffs, "bads_caught", "Caught", VERMILION),
        _line(
            cutoffs.filter(pl.col("declined") >= _FEWEST_FOR_A_RATE),
            "precision",
            "Precision",
            ORANGE,
            "dash",
        ),
    ]
    return _by_cutoff("Approvals and bads caught", traces, axis(**_PERCENT), cutoff)


def bad_rate_chart(cutoffs: pl.DataFrame, cutoff: int | None = None) -> Chart:
    """From a cut-off table: the risk of the loans that pass."""
    sound = cutoffs.filter(
        (pl.col("approved") >= _FEWEST_FOR_A_RATE) | (pl.col("approval_rate") >= 0.1)
    )
    traces = [
        _line(sound, "bad_rate", "Actual bad rate", VERMILION),
        _line(sound, "predicted_bad_rate", "Predicted", BLUE, "dash"),
    ]
    return _by_cutoff("Bad rate of the approved", traces, axis(**_PERCENT), cutoff)


def money_chart(cutoffs: pl.DataFrame, cutoff: int | None = None) -> Chart:
    """From a cut-off table: expected loss and profit."""
    traces = [
        _line(cutoffs, "expected_loss", "Expected loss", VERMILION, "dash"),
        _line(cutoffs, "profit", "Expected profit", GREEN),
    ]
    y = axis(tickformat="~s", hoverformat=",.0f", zeroline=True, zerolinecolor=INK)
    return _by_cutoff("Expected loss and profit", traces, y, cutoff)


def tier_chart(tiers: pl.DataFrame) -> Chart:
    """From one stage of a tier table: each tier's share, and its actual and predicted bad rate."""
    x = [*range(len(tiers))]
    rates = {"type": "scatter", "mode": "markers", "x": x, "yaxis": "y2"}
    errors = whiskers(tiers["bad_rate"], tiers["low"], tiers["high"], VERMILION)
    traces: list[dict[str, Any]] = [
        {
            "type": "bar",
            "name": "Share of loans",
            "x": x,
            "y": tiers["share"].to_list(),
            "marker": {"color": PALE},
        },
        rates
        | {
            "name": "Actual",
            "y": tiers["bad_rate"].to_list(),
            "error_y": errors,
            "marker": {"color": VERMILION, "size": 8},
        },
        rates
        | {
            "name": "Predicted",
            "y": tiers["pd"].to_list(),
            "marker": {"color": BLUE, "size": 10, "symbol": "diamond-open"},
        },
    ]
    layout = {
        "xaxis": axis(
            tickvals=x, ticktext=[plain(name, 11) for name in tiers["tier"]], showgrid=False
        ),
        "yaxis": axis("Share of loans", side="right", showgrid=False, **_PERCENT),
        "yaxis2": axis("Bad rate", overlaying="y", side="left", tickmode="auto", **_PERCENT),
    }
    return Chart("Tiers", traces, layout)
