"""What a card remembers of the loans that it was made on. It holds aggregates only."""

from typing import Annotated, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from obligor.arrays import Floats
from obligor.card.parts import MOST_LOANS
from obligor.card.scale import Score
from obligor.study.values import Value

Count: TypeAlias = Annotated[float, Field(ge=0, le=MOST_LOANS)]
Size: TypeAlias = Annotated[float, Field(ge=1e-100, le=1e100)]


class InputProfile(Value):
    """How one input was filled in."""

    blank: float = Field(ge=0, le=1)
    """The share of loans in which it was blank."""
    zero: float = Field(0.0, ge=0, le=1)
    """The share in which it was 0."""
    typical: Size | None = None
    """About the geometric mean of its size, without zeros and special codes."""


class Baseline(Value):
    """The reference for monitoring. Counts are weighted, with weights scaled to average 1."""

    loans: int = Field(ge=0, le=MOST_LOANS)
    scores: tuple[Score, ...]
    """Each whole score that occurred, ascending."""
    goods: tuple[Count, ...]
    """Good loans at each score."""
    bads: tuple[Count, ...]
    unobserved: tuple[Count, ...] = ()
    """Applicants without an outcome at each score, if there were any."""
    knocked_out: tuple[Count, ...] = ()
    """How many of those at each score a knock-out declines, if it declines any."""
    squares: tuple[Size, Size, Size] = (1.0, 1.0, 1.0)
    """Σ weight² / Σ weight for goods, bads and everyone, which standard errors need."""
    bands: tuple[Score, ...] = ()
    """The lowest score of each band but the first."""
    bins: dict[str, tuple[tuple[Count, ...], ...]] = {}
    """For each characteristic, its bins' counts in each band, and last among the knocked out."""
    inputs: dict[str, InputProfile] = {}
    cutoff: Score | None = None
    """The cut-off that `reasons` was counted under."""
    reasons: dict[str, Count] = {}
    """Declines by their first reason."""
    fitted: int = Field(0, ge=0, le=MOST_LOANS)
    """How many free points were fitted on these loans, which flatters the Gini that they show."""
    booked_only: bool = False
    """A cut-off had already removed the worst applicants, so the loans do not stand for all."""

    @model_validator(mode="after")
    def _one_count_per_score(self) -> Self:
        optional = [each for each in (self.unobserved, self.knocked_out) if each]
        if any(len(each) != len(self.scores) for each in (self.goods, self.bads, *optional)):
            raise ValueError("scores, goods and bads must have the same length")
        for name, rows in self.bins.items():
            if len(rows) != len(self.bands) + 2 or len(set(map(len, rows))) > 1:
                raise ValueError(f"the bins of {name!r} must have equal rows, one for each band")
        return self

    @property
    def everyone(self) -> Floats:
        """Loans at each score, with or without an outcome."""
        return np.asarray(np.add(self.goods, self.bads) + (self.unobserved or 0.0))

    @property
    def bad_rate(self) -> float:
        return sum(self.bads) / (sum(self.goods) + sum(self.bads))
