"""A characteristic's loans and bad rate, bin by bin."""

from typing import Any

import polars as pl

from obligor.report.charts.chart import PALE, VERMILION, Chart, axis, plain


def bin_chart(bins: pl.DataFrame) -> Chart:
    """From one characteristic's rows of a card's or a binning's table."""
    name = bins["characteristic"][0]
    bins = bins.filter(pl.col("count") > 0).with_row_index("x")
    x, labels = bins["x"].to_list(), bins["bin"].to_list()
    hover = [
        f"{plain(row['bin'], 50, 6)}<br>{row['count']:,} loans, {row['bads']:,} bad"
        f"<br>Bad rate {row['bad_rate']:.2%}, WOE {row['woe']:.3f}"
        for row in bins.iter_rows(named=True)
    ]
    shared: dict[str, Any] = {"x": x, "hovertext": hover, "hoverinfo": "text"}
    shares: dict[str, Any] = {"type": "bar", "name": "Share of loans", "marker": {"color": PALE}}
    rates: dict[str, Any] = {
        "type": "scatter",
        "yaxis": "y2",
        "line": {"color": VERMILION, "width": 2},
    }
    # Only intervals have an order, so only they are joined by a line.
    ordered = bins.select(pl.when(kind="interval").then("bad_rate")).to_series().to_list()
    dots = {"name": "Bad rate", "mode": "markers", "marker": {"color": VERMILION, "size": 8}}
    traces: list[dict[str, Any]] = [
        shares | shared | {"y": bins["share"].to_list()},
        rates | {"x": x, "y": ordered, "mode": "lines", "showlegend": False, "hoverinfo": "skip"},
        rates | shared | dots | {"y": bins["bad_rate"].to_list()},
    ]
    ticks = [
        plain(label).replace(", ", ",<br>") if kind == "interval" else plain(label, 14, 3)
        for label, kind in zip(labels, bins["kind"], strict=True)
    ]
    percent = {"tickformat": ".1~%", "rangemode": "tozero"}
    layout = {
        "xaxis": axis(tickvals=x, ticktext=ticks, showgrid=False, tickfont={"size": 11}),
        "yaxis": axis("Share of loans", side="right", showgrid=False, **percent),
        "yaxis2": axis("Bad rate", overlaying="y", side="left", tickmode="auto", **percent),
        "bargap": 0.25,
    }
    return Chart(name, traces, layout, height=280)
