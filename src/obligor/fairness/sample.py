"""The rows that the diagnostics read, and the cut-offs that they are judged at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.card.model import Card
from obligor.data.loans import Outcomes
from obligor.data.names import INTERNAL
from obligor.engine import Batch, Rows
from obligor.engine.rows import S
from obligor.fairness.groups import Attribute
from obligor.metrics.counts import RiskCounts
from obligor.study.fairness import ASSUMED_APPROVAL_RATE, FairnessSettings
from obligor.validation.applicants import KNOCKED_OUT, SCORE, without_outcomes

BORROWER = INTERNAL + "borrower"
OWN_CUTOFF, STATED_CUTOFF, STATED_RATE, ASSUMED_RATE = "the card", "stated", "rate", "assumed rate"


@dataclass(frozen=True)
class Sample:
    """Rows with a card's `coded_columns`, and later a group code for each attribute."""

    applicants: Sequence[Rows]
    """Everyone, with or without an outcome. Summaries add, so the sets need not be joined."""
    fitting: Rows | None = None
    """Loans with outcomes, to refit the card on."""
    measured: Rows | None = None
    """Loans with outcomes, to measure it on."""

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        """Over all the applicants."""
        return reduce(add, (rows.fold(summarise) for rows in self.applicants))

    def map(self, transform: Callable[[Batch], Batch]) -> "Sample":
        fitting, measured = (
            rows and rows.map(transform).keep() for rows in (self.fitting, self.measured)
        )
        return Sample([rows.map(transform).keep() for rows in self.applicants], fitting, measured)


def group_column(index: int) -> str:
    return f"{INTERNAL}group_{index}"


def with_groups(attributes: Sequence[Attribute], batch: Batch) -> Batch:
    """Obligor's own columns, and each row's group under each attribute."""
    groups = [pl.Series(group_column(at), each.codes(batch)) for at, each in enumerate(attributes)]
    return pl.DataFrame([*(c for c in batch if c.name.startswith(INTERNAL)), *groups])


def by_group(
    batch: Batch, index: int, groups: int, level: Ints, levels: int, mass: Floats
) -> Floats:
    """Weight in a row per level and a column per group. The last is of those not shown."""
    cell = level.astype(np.intp) * (groups + 1) + batch[group_column(index)].to_numpy()
    return np.bincount(cell, mass, levels * (groups + 1)).astype(np.float64).reshape(levels, -1)


@dataclass(frozen=True)
class Cutoffs:
    """The lowest score that is not declined, and that is approved without a review."""

    cutoff: int
    approve_from: int
    source: str

    @classmethod
    def of(cls, card: Card, sample: Sample, settings: FairnessSettings) -> "Cutoffs":
        if settings.cutoff is not None:
            return cls(settings.cutoff, settings.cutoff, STATED_CUTOFF)
        if card.policy and settings.approval_rate is None:
            return cls(card.policy.cutoff, card.policy.approve_from, OWN_CUTOFF)
        counts = sample.fold(score_counts)
        passed = counts.goods[::-1].cumsum() / counts.total
        wanted = settings.approval_rate or ASSUMED_APPROVAL_RATE
        step = min(int(passed.searchsorted(wanted - 1e-12)), len(passed) - 1)
        cutoff = int(counts.risk[::-1][step])
        return cls(cutoff, cutoff, STATED_RATE if settings.approval_rate else ASSUMED_RATE)


def score_counts(batch: Batch) -> RiskCounts:
    """Applicants at each score, where those who are knocked out count as bads."""
    each = without_outcomes(batch)
    outcomes = Outcomes(batch[KNOCKED_OUT].to_numpy(), each.count, each.weight)
    return RiskCounts.of(batch[SCORE].cast(pl.Float64).to_numpy(), outcomes)
