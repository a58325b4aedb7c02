"""Errors that allow for a borrower's loans being alike."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Outcomes
from obligor.engine import Batch, Rows
from obligor.metrics.counts import RiskCounts
from obligor.validation.scored import Model, Scored


@dataclass(frozen=True)
class ClusteredCounts(RiskCounts):
    """Counts whose variances add up each borrower's loans before squaring."""

    members: Rows
    """Each loan's `borrower`, numbered within its batch, its `cell` and its `mass`."""

    def variance(self, of_good: Floats, of_bad: Floats) -> float:
        effects = np.column_stack([of_good, of_bad]).ravel()

        def summarise(batch: Batch) -> Floats:
            borrower, cell, mass = (column.to_numpy() for column in batch.iter_columns())
            sums = np.bincount(borrower, mass * effects[cell])
            return np.array([sums @ sums, len(sums), mass.sum()])

        squares, borrowers, mass = self.members.fold(summarise).tolist()
        if borrowers < 2:
            return math.nan
        return float(squares * (self.total / mass) ** 2 * borrowers / (borrowers - 1))

    @cached_property
    def clustering(self) -> float:
        of_good = np.full(len(self.risk), -self.bad_rate)
        independent = super().variance(of_good, of_good + 1)
        ratio = self.variance(of_good, of_good + 1) / independent if independent else 1.0
        return ratio if ratio > 1 else 1.0


def clustered_counts(scored: Scored, model: Model, key: str) -> dict[str, RiskCounts]:
    """As `Scored.counts`, but with clustered errors if any borrower has several loans."""
    counts, borrower = scored.counts(model, key), scored.repeated
    if borrower is None:
        return counts

    def clustered(group: str, own: RiskCounts) -> ClusteredCounts:
        def members(batch: Batch) -> Batch:
            batch = batch.filter((batch[key] == group) & batch[model.column].is_not_null())
            each = Outcomes.of(batch)
            columns = {
                "borrower": batch[borrower].to_physical().rank("dense").cast(pl.Int64) - 1,
                "cell": own.risk.searchsorted(model.risk(batch)) * 2 + each.bad,
                "mass": np.ones(len(batch)) if each.mass is None else each.mass,
            }
            return pl.DataFrame(columns)

        parts = (own.risk, own.goods, own.bads, own.good_squares, own.bad_squares)
        return ClusteredCounts(*parts, together.map(members).keep())

    together = scored.rows.group(borrower)
    return {group: clustered(group, own) for group, own in counts.items()}
