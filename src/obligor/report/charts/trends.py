"""A card's figures from period to period."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from obligor.report.charts.chart import BLUE, MUTED, ORANGE, VERMILION, Chart, axis, plain
from obligor.report.charts.periods import PERCENT, grouped_chart, period_axis
from obligor.report.charts.series import groups, guide, line, values, whiskers

REFERENCE = "Reference"
_MOST_REASONS = 6
_DIVERGING = [[0, VERMILION], [0.5, "#f7f7f7"], [1, BLUE]]
_RISK = ("#a83c00", VERMILION, ORANGE, "#f3d9a0", "#c3d3e0", "#56B4E9", BLUE, "#004a75")


def _over_time(title: str, periods: pl.Series, traces: list[dict[str, Any]], **y: Any) -> Chart:
    layout = {"xaxis": period_axis(periods), "yaxis": axis(**y), "hovermode": "x unified"}
    return Chart(title, traces, layout | {"showlegend": True}, height=280)


def _line(table: pl.DataFrame, column: str, name: str, shade: str, **more: Any) -> dict[str, Any]:
    mode = "lines+markers" if len(table) < 2 or "error_y" in more else "lines"
    trace = line(name, table["period"].to_list(), values(table[column]), shade, **more)
    return trace | {"mode": mode, "marker": {"size": 5, "color": shade}}


def _levels(periods: pl.Series, levels: Sequence[float]) -> list[dict[str, Any]]:
    return [guide([periods[0], periods[-1]], [level, level]) for level in levels]


def psi_chart(scores: pl.DataFrame, levels: Sequence[float]) -> Chart:
    """Dotted lines are the triggers."""
    traces = [
        _line(own, "psi", name.capitalize(), shade)
        for name, shade, own in groups(scores, "population")
    ]
    noise = scores.filter(population=scores["population"][0])
    traces.append(_line(noise, "noise", "Chance alone", MUTED, dash="dash"))
    traces += _levels(scores["period"], levels)
    return _over_time("Score PSI", scores["period"], traces, rangemode="tozero", hoverformat=".3f")


def mean_score_chart(scores: pl.DataFrame) -> Chart:
    traces = []
    for name, shade, own in groups(scores, "population"):
        traces.append(_line(own, "mean_score", name.capitalize(), shade))
        traces.append(
            _line(own, "reference_mean_score", REFERENCE, shade, dash="dot", showlegend=False)
        )
    return _over_time("Mean score, and its reference", scores["period"], traces, hoverformat=".1f")


def points_chart(stability: pl.DataFrame) -> Chart:
    """Characteristics that moved the mean score most are on top."""
    reach = pl.col("points_shift").abs().max().over("subject")
    parts = stability.sort(reach, maintain_order=True).partition_by("subject")
    periods = parts[0]["period"]
    limit = max(float(stability.select(pl.col("points_shift").abs().max()).item()), 2)
    trace = {
        "type": "heatmap",
        "x": periods.to_list(),
        "y": [plain(each["subject"][0]) for each in parts],
        "z": [each["points_shift"].round(2).to_list() for each in parts],
        **{"zmin": -limit, "zmax": limit, "colorscale": _DIVERGING, "xgap": 1, "ygap": 1},
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hovertemplate": "%{y}, %{x}: %{z:+.1f} points<extra></extra>",
    }
    # The names take half of a phone's width, which leaves room for few ticks.
    across = period_axis(periods)
    across["tickvals"] = across["tickvals"][::2]
    layout = {"xaxis": across, "yaxis": axis(type="category", showgrid=False)}
    title = "Points by which each characteristic moved the mean score"
    return Chart(title, [trace], layout, height=max(70 + 22 * len(parts), 160))


def approval_chart(approvals: pl.DataFrame, has_booked: bool) -> Chart:
    table = approvals.with_columns(booked=pl.col("booked") / pl.col("applicants"))
    traces = [_line(table, "booked", "Booked", ORANGE)] * has_booked
    if table["approval_rate"].count():
        traces.append(_line(table, "approval_rate", "Pass the cut-off", BLUE))
        traces.append(_line(table, "reference_rate", REFERENCE, BLUE, dash="dot"))
    return _over_time("Approval rate", table["period"], traces, tickformat=".1~%")


def risk_colours(count: int) -> list[str]:
    """Riskiest first."""
    return [_RISK[round(i * (len(_RISK) - 1) / max(count - 1, 1))] for i in range(count)]


def mix_chart(mix: pl.DataFrame, column: str, title: str, by_risk: bool = False) -> Chart:
    """Stacked shares, with the reference as the first bar."""
    first = mix.filter(period=mix["period"][0]).drop_nulls("reference_share")
    reference = first.with_columns(period=pl.lit("Ref."), share="reference_share")
    table = pl.concat([reference, mix]).select("period", column, "share")
    if by_risk:
        colours = risk_colours(table[column].n_unique())
        return grouped_chart(table, ("period", column, "share"), title, True, colours)
    size = table.group_by(column).agg(pl.sum("share")).sort("share", column, descending=True)
    names = [*size[column][:_MOST_REASONS], "(other)"]
    named = pl.when(pl.col(column).is_in(names)).then(column).otherwise(pl.lit(names[-1]))
    pooled = table.group_by("period", named, maintain_order=True).sum()
    pooled = pooled.sort(
        pl.col(column).cast(pl.Enum(list(dict.fromkeys(names)))), maintain_order=True
    )
    chart = grouped_chart(pooled, ("period", column, "share"), title, True)
    return Chart(title, chart.traces, chart.layout | {"xaxis": period_axis(table["period"])}, 290)


def _estimated(cohorts: pl.DataFrame, columns: tuple[str, str, str], name: str) -> dict[str, Any]:
    bars = whiskers(*(cohorts[each] for each in columns), BLUE)  # type: ignore[call-arg,arg-type]
    return _line(cohorts, columns[0], name, BLUE, error_y=bars)


def gini_chart(cohorts: pl.DataFrame) -> Chart:
    traces = [_estimated(cohorts, ("gini", "gini_low", "gini_high"), "Observed")]
    if cohorts["expected_gini"].count():
        traces.append(
            _line(cohorts, "expected_gini", "Baseline, for like scores", ORANGE, dash="dash")
        )
    return _over_time(
        "Gini by cohort", cohorts["period"], traces, rangemode="tozero", hoverformat=".3f"
    )


def bad_rate_chart(cohorts: pl.DataFrame, miss: float) -> Chart:
    """The band is where the actual rate may be without a trigger."""
    traces = []
    if cohorts["mean_pd"].count():
        for factor, fill in ((1 - miss, "none"), (1 + miss, "tonexty")):
            edge = _line(cohorts.with_columns(pl.col("mean_pd") * factor), "mean_pd", "", ORANGE)
            band = {"fill": fill, "fillcolor": "rgba(230,159,0,0.15)", "line": {"width": 0}}
            traces.append(edge | band | {"showlegend": False, "hoverinfo": "skip", "mode": "lines"})
        traces.append(_line(cohorts, "mean_pd", f"Predicted, ±{miss:.0%}", ORANGE, dash="dash"))
    traces.append(_estimated(cohorts, ("bad_rate", "low", "high"), "Actual"))
    return _over_time("Bad rate by cohort", cohorts["period"], traces, hoverformat=".2%", **PERCENT)


def bars_chart(title: str, x: list[Any], series: Mapping[str, list[Any]], x_title: str) -> Chart:
    """Shares at whole numbers, such as changes of score."""
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": x,
            "y": y,
            "hovertemplate": "%{x}: %{y:.1%}<extra></extra>",
        }
        for name, y in series.items()
    ]
    return Chart(
        title, traces, {"xaxis": axis(x_title), "yaxis": axis(**PERCENT), "bargap": 0.1}, 260
    )
