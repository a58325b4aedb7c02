"""Errors that allow for a borrower's loans being alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Outcomes
from obligor.data.names import BAD, COUNT, WEIGHT
from obligor.engine import Batch, Rows, sharing_passes
from obligor.metrics.counts import RiskCounts
from obligor.validation.scored import Model, Scored

T = TypeVar("T")


@dataclass(frozen=True)
class ClusteredCounts(RiskCounts):
    """Counts whose variances add up each borrower's loans before squaring."""

    members: Rows
    """Each loan's `borrower`, numbered within its batch, its `cell` and its `mass`."""

    def variance(self, of_good: Floats, of_bad: Floats) -> float:
        effects = np.column_stack([of_good, of_bad]).ravel()

        def summarise(batch: Batch) -> Floats:
            borrower, cell, mass = (batch[name].to_numpy() for name in ("borrower", "cell", "mass"))
            sums = np.bincount(borrower, mass * effects[cell])
            return np.array([sums @ sums, len(sums), mass.sum()])

        squares, borrowers, mass = self.members.fold(summarise).tolist()
        if borrowers < 2:
            return math.nan
        return float(squares * (self.total / mass) ** 2 * borrowers / (borrowers - 1))

    @property
    def clustering(self) -> float:
        # Not a cached_property, whose lock in Python 3.11 would stop the groups sharing a pass.
        if "_ratio" not in vars(self):
            vars(self)["_ratio"] = self._clustering()
        return float(vars(self)["_ratio"])

    def _clustering(self) -> float:
        of_good = np.full(len(self.risk), -self.bad_rate)
        independent = super().variance(of_good, of_good + 1)
        ratio = self.variance(of_good, of_good + 1) / independent if independent else 1.0
        return ratio if ratio > 1 else 1.0


def clustered_counts(scored: Scored, model: Model, key: str) -> dict[str, RiskCounts]:
    """As `Scored.counts`, but with clustered errors if any borrower has several loans."""
    counts = scored.counts(model, key)
    if scored.repeated is None:
        return counts
    members = _members(scored, model, key, counts)
    return {group: _clustered(counts, group, members) for group in counts}


def measure_groups(
    scored: Scored, model: Model, key: str, measure: Callable[[str, RiskCounts], T]
) -> list[T]:
    """`measure` of each group's clustered counts. The groups share their passes over the rows."""
    counts = scored.counts(model, key)
    if scored.repeated is None:
        return [measure(group, own) for group, own in counts.items()]

    def measured(group: str, members: Rows) -> T:
        return measure(group, _clustered(counts, group, members))

    jobs = [partial(measured, group) for group in counts]
    return sharing_passes(_members(scored, model, key, counts), jobs)


def _clustered(counts: dict[str, RiskCounts], group: str, members: Rows) -> ClusteredCounts:
    own, index = counts[group], list(counts).index(group)
    parts = (own.risk, own.goods, own.bads, own.good_squares, own.bad_squares)
    return ClusteredCounts(*parts, members.map(lambda batch: batch.filter(group=index)))


def _members(scored: Scored, model: Model, key: str, counts: dict[str, RiskCounts]) -> Rows:
    borrower, levels = scored.repeated, {group: own.risk for group, own in counts.items()}
    assert borrower is not None
    needed = (key, borrower, model.column, BAD, WEIGHT, COUNT)

    def narrow(batch: Batch) -> Batch:
        return pl.DataFrame([batch[name] for name in dict.fromkeys(needed) if name in batch])

    def of_group(batch: Batch, index: int, group: str) -> Batch:
        batch = batch.filter((batch[key] == group) & batch[model.column].is_not_null())
        each = Outcomes.of(batch)
        columns = {
            "group": np.full(len(batch), index, dtype=np.uint32),
            "borrower": batch[borrower].to_physical().rank("dense").cast(pl.Int64) - 1,
            "cell": levels[group].searchsorted(model.risk(batch)) * 2 + each.bad,
            "mass": np.ones(len(batch)) if each.mass is None else each.mass,
        }
        return pl.DataFrame(columns)

    def members(batch: Batch) -> Batch:
        return pl.concat(of_group(batch, *each) for each in enumerate(levels)) if levels else batch

    return scored.rows.map(narrow).group(borrower).map(members).keep()
