"""Settings of the fair-lending diagnostics."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from obligor.study.policy import Share
from obligor.study.values import Cell, OneOrMore, Settings

AGE_CUTS = (25.0, 35.0, 50.0, 62.0)
ASSUMED_APPROVAL_RATE = 0.8
"""For a card without a cut-off."""


class FairnessSettings(Settings):
    """Which groups are compared in the fair-lending diagnostics, and at what cut-off."""

    protected: OneOrMore[str] | None = None
    """The columns that define groups. By default, those that look protected. [] turns it off."""
    reference: dict[str, Cell] = {}
    """Each column's group to compare with. By default, the one that is approved most often."""
    cuts: dict[str, Annotated[OneOrMore[float], Field(min_length=1, max_length=19)]] = {}
    """Where each numeric column is cut into groups. For age, 25, 35, 50 and 62."""
    age: str | None = None
    """The column that holds the applicant's age, if its name does not say so."""
    cutoff: int | None = None
    """Decline scores under this, in place of the card's own cut-off."""
    approval_rate: Share | None = None
    """Or take the highest cut-off that passes this share: 0.8 for a card with no cut-off."""
    min_group: int = Field(30, ge=10)
    """Fewest applicants for a group to be named. Smaller groups are pooled."""
    min_ratio: float = Field(0.8, gt=0, le=1)
    """An adverse impact ratio under this is flagged."""
    proxy_level: float = Field(0.2, gt=0, le=1)
    """A characteristic is a proxy if its Cramér's V with the groups, or its Gini, reaches this."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.cutoff is not None and self.approval_rate is not None:
            raise ValueError("give cutoff or approval_rate, not both")
        for name, cuts in self.cuts.items():
            if any(low >= high for low, high in pairwise(cuts)):
                raise ValueError(f"cuts.{name} must rise, with no repeats (got {list(cuts)})")
        return self
