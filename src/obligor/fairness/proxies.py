"""Which characteristics tell the groups apart, and how much of each gap in score they make."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.engine import Batch, ByKey
from obligor.fairness.approvals import typed_table, with_interval
from obligor.fairness.groups import Attribute
from obligor.fairness.sample import Sample, by_group
from obligor.fitting.multipliers import cells_in
from obligor.metrics.counts import RiskCounts
from obligor.metrics.discrimination import as_gini, auc_estimate
from obligor.metrics.intervals import Interval
from obligor.validation.applicants import mass_of, without_outcomes


def proxy_tables(
    card: Card,
    sample: Sample,
    attributes: Sequence[Attribute],
    references: Sequence[int],
    level: float,
    confidence: float,
) -> dict[str, pl.DataFrame]:
    """`fair_proxies`, strongest first, and `fair_gaps`."""
    terms = card.compiled.terms

    def summarise(batch: Batch) -> ByKey[tuple[int, int], Floats]:
        mass, weight = mass_of(batch), without_outcomes(batch).weight
        found = ByKey[tuple[int, int], Floats]()
        for place, (term, cells) in enumerate(zip(terms, cells_in(card, batch), strict=True)):
            bins, size = term.coder.bins[cells], len(term.characteristic.bins)
            for at, each in enumerate(attributes):
                sums = squares = by_group(batch, at, len(each.groups), bins, size, mass)
                if weight is not None:
                    squares = by_group(batch, at, len(each.groups), bins, size, mass * weight)
                found[at, place] = np.stack([sums, squares])[:, :, : len(each.named)]
        return found

    counts = sample.fold(summarise)
    proxies, gaps = [], []
    for at, attribute in enumerate(attributes):
        rows: list[dict[str, Any]] = []
        for place, characteristic in enumerate(card.characteristics):
            labels = {"attribute": attribute.column, "characteristic": characteristic.name}
            points = np.array([each.points for each in characteristic.bins], dtype=np.float64)
            own = {
                group: _gap(points, counts[at, place][:, :, [index, references[at]]], confidence)
                for index, group in enumerate(attribute.named)
                if index != references[at]
            }
            gaps += [
                labels | {"group": g} | with_interval("points", gap) | with_interval("gini", gini)
                for g, (gap, gini) in own.items()
            ]
            ginis = {group: gini for group, (_, gini) in own.items()}
            rows.append(labels | _strength(counts[at, place], ginis, level, confidence))
        proxies += sorted(
            rows, key=lambda row: (-round(row["cramers_v"], 9), row["characteristic"])
        )
    return {"fair_proxies": typed_table(proxies), "fair_gaps": typed_table(gaps)}


def _gap(points: Floats, pair: Floats, confidence: float) -> tuple[Interval, Interval]:
    """A group's mean points less the reference's, and the Gini with which they tell the two apart.

    Both are negative where the group gets fewer points.
    """
    weights, squares = pair
    totals = weights.sum(axis=0)
    means = points @ weights / totals
    variances = (squares * (points[:, None] - means) ** 2).sum(axis=0) / totals**2
    levels, level = np.unique(points, return_inverse=True)
    columns = (each[:, side] for each in (weights, squares) for side in (1, 0))
    ranks = RiskCounts(levels, *(np.bincount(level, each).astype(np.float64) for each in columns))
    gap = Interval.normal(float(means[0] - means[1]), float(variances.sum()), confidence)
    return gap, as_gini(auc_estimate(ranks, confidence))


def association(weights: Floats, size: float) -> tuple[float, float]:
    """Cramér's V of a table with Bergsma's correction for chance, and the p of independence.

    >>> round(association(np.array([[40.0, 10], [10, 40]]), 100)[0], 4)
    0.5945
    """
    shares = weights[weights.any(axis=1)] / weights.sum()
    rows, columns = shares.shape
    if min(rows, columns) < 2 or size <= max(rows, columns):
        return 0.0, 1.0
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    phi, freedom = float(((shares - expected) ** 2 / expected).sum()), (rows - 1) * (columns - 1)
    most = min(each - 1 - (each - 1) ** 2 / (size - 1) for each in (rows, columns))
    corrected = math.sqrt(max(phi - freedom / (size - 1), 0) / most)
    return min(corrected, 1.0), float(special.chdtrc(freedom, phi * size))


def _strength(
    counts: Floats, ginis: dict[str, Interval], level: float, confidence: float
) -> dict[str, Any]:
    """V overlooks a small group, so the Gini that is surest to be far from 0 counts as well."""
    weights, squares = counts
    strength, p = association(weights, float(weights.sum() ** 2 / squares.sum()))

    def least(group: str) -> float:
        _, low, high = ginis[group]
        return 0.0 if low is None or high is None else round(max(low, -high), 9)

    group = max(ginis, key=least)
    is_proxy = (round(strength, 9) >= level and p < 1 - confidence) or least(group) >= level
    found = {"cramers_v": strength, "p": p, "group": group}
    return found | with_interval("gini", ginis[group]) | {"proxy": is_proxy}
