"""What a behavioural model predicts and from what. They are values, so a card can store them."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from obligor.errors import listed
from obligor.study.values import Settings

FeatureKind: TypeAlias = Literal[
    "dpd",
    "worst_dpd",
    "months_late",
    "dpd_change",
    "months_since_late",
    "payment_ratio",
    "balance_ratio",
    "balance_change",
    "mob",
    "origination_score",
]
_NEED_MONTHS = ("dpd_change", "balance_change")
_TAKE_MONTHS = (*_NEED_MONTHS, "worst_dpd", "months_late", "payment_ratio")


class PanelFeature(Settings):
    """One feature of an account in a month, from that month and earlier only."""

    kind: FeatureKind
    months: int | None = Field(None, ge=1, le=120)
    """How many months it looks over, the present one included. Without it, the whole history."""

    @model_validator(mode="after")
    def _months_suit_the_kind(self) -> Self:
        if self.months is None and self.kind in _NEED_MONTHS:
            raise ValueError(f"{self.kind} needs months")
        if self.months is not None and self.kind not in _TAKE_MONTHS:
            raise ValueError(f"{self.kind} takes no months; {listed(_TAKE_MONTHS)} do")
        return self

    @property
    def name(self) -> str:
        return self.kind + (f"_{self.months}m" if self.months else "")


class ForwardOutcome(Settings):
    """Which account-months are scored, and what counts as bad after them."""

    from_mob: int = Field(2, ge=0)
    """The first month on book that is scored."""
    days: int = Field(90, ge=1, le=30_000)
    """Days past due that make an account bad. One already there is not scored."""
    horizon: int = Field(3, ge=1, le=120)
    """How many months ahead it looks."""

    @property
    def meaning(self) -> str:
        return f"{self.days} or more days past due, or written off, within {self.horizon} months"


class Behaviour(Settings):
    """The definition of a behavioural table."""

    outcome: ForwardOutcome = ForwardOutcome()
    features: tuple[PanelFeature, ...] | None = None
    """Without it, each of the usual features that the panel has the columns for."""


USUAL_FEATURES: tuple[tuple[FeatureKind, int | None], ...] = (
    ("dpd", None),
    ("worst_dpd", 3),
    ("worst_dpd", 6),
    ("worst_dpd", None),
    ("months_late", 6),
    ("months_late", 12),
    ("dpd_change", 1),
    ("dpd_change", 3),
    ("months_since_late", None),
    ("payment_ratio", 1),
    ("payment_ratio", 3),
    ("balance_ratio", None),
    ("balance_change", 3),
    ("mob", None),
    ("origination_score", None),
)
