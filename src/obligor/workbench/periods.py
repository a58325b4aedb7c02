"""The chart of each bin's bad rate over time."""

import polars as pl

from obligor.report.charts.chart import Chart, axis, plain

# From cool to warm, so that the order of the bins can be read from their colours.
_COLOURS = ("#0072B2", "#56B4E9", "#009E73", "#8fb339", "#E69F00", "#D55E00", "#CC79A7", "#6a4c93")
_APART = "#5b6875"


def bin_colour(index: int, ordinary_bins: int) -> str:
    """The colour of a bin wherever it is shown. Blanks, codes and `other` are grey."""
    return _COLOURS[index % len(_COLOURS)] if index < ordinary_bins else _APART


def period_chart(table: pl.DataFrame, labels: list[str], ordinary_bins: int) -> Chart:
    """From a column's `by_period`. Lines that keep their order show bins that hold over time."""
    periods = table["period"].unique().sort().to_list()
    by_bin = {(row["bin"], row["period"]): row for row in table.iter_rows(named=True)}
    traces = []
    for index, label in enumerate(labels):
        rows = [by_bin.get((label, period), {}) for period in periods]
        if any(rows):
            dash = "solid" if index < ordinary_bins else ("dot", "dash", "dashdot")[index % 3]
            traces.append(
                {
                    "type": "scatter",
                    "mode": "lines+markers",
                    "name": plain(label, 28, 1),
                    # The table is the key to the colours. Only the grey lines need another.
                    "showlegend": index >= ordinary_bins,
                    "x": periods,
                    "y": [row.get("bad_rate") for row in rows],
                    "customdata": [row.get("count") for row in rows],
                    "hovertemplate": "%{x}: %{y:.1%} of %{customdata:,} loans",
                    "line": {"color": bin_colour(index, ordinary_bins), "width": 2, "dash": dash},
                    "marker": {"size": 5},
                }
            )
    layout = {
        "xaxis": axis(type="category", showgrid=False, nticks=7, tickangle=0),
        "yaxis": axis("Bad rate", tickformat=".1~%", rangemode="tozero"),
        "showlegend": True,
    }
    return Chart("Bad rate by period", traces, layout, height=260)
