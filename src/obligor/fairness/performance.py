"""Whether the card ranks each group as well, and gives each as true a PD."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.data.loans import Totals
from obligor.engine import Batch, Rows
from obligor.fairness.approvals import typed_table, with_interval
from obligor.fairness.groups import Attribute
from obligor.fairness.sample import BORROWER, group_column
from obligor.metrics import calibration
from obligor.metrics.counts import RiskCounts
from obligor.metrics.discrimination import as_gini, auc_estimate
from obligor.metrics.intervals import Interval, two_sided_p, z_of
from obligor.study.evidence import Measuring
from obligor.validation import scored
from obligor.validation.applicants import PD, SCORE
from obligor.validation.clusters import clustered_counts

_GROUP = "group"
_MOST_BANDS = 5
# With fewer of either class than this, a group's Gini and calibration are not estimated.
_LEAST_OF_A_CLASS = 5


def performance_tables(
    card: Card, loans: Rows, attributes: Sequence[Attribute], least: int, settings: Measuring
) -> dict[str, pl.DataFrame]:
    """`fair_performance` and `fair_reliability`, for the groups with `least` observed outcomes."""
    model = (
        scored.Model(scored.CARD, PD) if card.scale else scored.Model(scored.CARD, SCORE, "score")
    )
    rows, bands = [], []
    for index, attribute in enumerate(attributes):
        grouped = scored.Scored(_named(loans, index, attribute), (model,))
        sizes = grouped.by(_GROUP, [], Totals.of)
        counts = clustered_counts(grouped, model, _GROUP)
        shown = [g for g in attribute.groups if g in sizes and sizes[g].loans >= least]
        figures = {g: _figures(counts[g], sizes[g], model, settings) for g in shown}
        largest = max(shown, key=lambda group: sizes[group].loans, default="")
        for group, own in figures.items():
            row: dict[str, Any] = {"attribute": attribute.column, _GROUP: group}
            row |= {"loans": round(sizes[group].loans), "bads": round(sizes[group].bads)}
            row |= {"largest": group == largest, "mean_pd": own.get("mean_pd", (None,))[0]}
            for name in ("bad_rate", "gini", "intercept", "slope"):
                row |= with_interval(name, own.get(name))
            for name in ("gini", "intercept", "slope"):
                pair = own.get(name), figures[largest].get(name) if group != largest else None
                row[f"{name}_p"] = _differ_p(*pair, settings.confidence)
            rows.append(row)
            if card.scale and (size := min(int(sizes[group].loans // least), _MOST_BANDS)) > 1:
                table = calibration.reliability_table(counts[group], size, settings.confidence)
                table = table.filter(pl.col("loans").round() >= least)
                table = table.select("band", "loans", "bads", "mean_pd", "bad_rate", "low", "high")
                bands.append(scored.labelled(table, attribute=attribute.column, group=group))
    return {"fair_performance": typed_table(rows)} | scored.stacked({"fair_reliability": bands})


def _named(loans: Rows, index: int, attribute: Attribute) -> Rows:
    names = pl.Series(_GROUP, [*attribute.groups, None], pl.String)

    def name(batch: Batch) -> Batch:
        named = batch.with_columns(names.gather(batch[group_column(index)]))
        return named.rename({BORROWER: scored.BORROWER}, strict=False)

    return loans.map(name)


def _figures(
    counts: RiskCounts, totals: Totals, model: scored.Model, settings: Measuring
) -> dict[str, Interval]:
    found = {"bad_rate": calibration.bad_rate_estimate(counts, settings.confidence)}
    if model.kind == "pd":
        found["mean_pd"] = Interval(calibration.mean_pd(counts))
    if min(totals.goods, totals.bads) >= _LEAST_OF_A_CLASS:
        found["gini"] = as_gini(auc_estimate(counts, settings.confidence))
        for name in ("intercept", "slope") if model.kind == "pd" else ():
            if line := calibration.fit_line(counts, settings.confidence, name == "slope"):
                found[name] = getattr(line, name)
    return found


def _differ_p(one: Interval | None, other: Interval | None, confidence: float) -> float | None:
    """Of no difference between two groups. An interval may be cut short on one side."""
    margins = [
        max(each.value - each.low, each.high - each.value)
        for each in (one, other)
        if each and each.low is not None and each.high is not None
    ]
    if not (one and other and len(margins) == 2 and any(margins)):
        return None
    return two_sided_p((one.value - other.value) * z_of(confidence) / math.hypot(*margins))
