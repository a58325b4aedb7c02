"""What a behavioural model predicts and from what. They are values, so a card can store them."""

from typing import Annotated, Any, Literal, Self, TypeAlias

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
    "utilisation",
    "balance_ratio",
    "balance_change",
    "mob",
    "origination_score",
]
_NEED_MONTHS = ("dpd_change", "balance_change")
_TAKE_MONTHS = (*_NEED_MONTHS, "worst_dpd", "months_late", "payment_ratio")
_MEANINGS = {
    "dpd": "Days past due now",
    "worst_dpd": "Worst days past due",
    "months_late": "Months late",
    "dpd_change": "Change in days past due",
    "months_since_late": "Months since last late",
    "payment_ratio": "Share paid of what was due",
    "utilisation": "Share of the limit in use",
    "balance_ratio": "Balance against its highest",
    "balance_change": "Change in balance",
    "mob": "Months on book",
    "origination_score": "Score at origination",
}

BUILD_DEFAULTS: dict[str, dict[str, Any]] = {
    # Most of the risk sits in the few account-months that are already late.
    "binning": {"min_share": 0.0},
    "evidence": {"resample": "borrowers"},
    "policy": {"apply": False},
}
"""What a behavioural study takes for settings that it leaves unset."""


class PanelFeature(Settings):
    """One feature of an account in a month, from that month and earlier only."""

    kind: FeatureKind
    """What is measured."""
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

    @property
    def history(self) -> int:
        """The months of history that it needs. A year stands in for a whole life."""
        if self.months:
            return self.months + (self.kind in _NEED_MONTHS)
        return 12 if self.kind in (*_TAKE_MONTHS, "months_since_late", "balance_ratio") else 1

    @property
    def meaning(self) -> str:
        """Its wording as a reason."""
        if self.months is None:
            return _MEANINGS[self.kind] + " so far" * (self.kind in _TAKE_MONTHS)
        span = "month" if self.months == 1 else f"{self.months} months"
        return f"{_MEANINGS[self.kind]} in the last {span}"


DPD = PanelFeature(kind="dpd")


class ForwardOutcome(Settings):
    """Which account-months are scored, and what counts as bad after them."""

    from_mob: int = Field(2, ge=0)
    """The first month on book that is scored."""
    days: int = Field(90, ge=1, le=30_000)
    """Days past due that make an account bad. One already there is not scored."""
    horizon: int = Field(3, ge=1, le=120)
    """How many months ahead it looks."""

    @property
    def name(self) -> str:
        return f"dpd{self.days}_next_{self.horizon}m"

    @property
    def meaning(self) -> str:
        return f"{self.days} or more days past due, or written off, within {self.horizon} months"


class Behaviour(Settings):
    """The definition of a behavioural table."""

    outcome: ForwardOutcome = ForwardOutcome()
    features: Annotated[tuple[PanelFeature, ...], Field(min_length=1)] | None = None
    """Without it, each of the usual features that the panel has the columns for."""

    @model_validator(mode="before")
    @classmethod
    def _true_means_the_defaults(cls, values: Any) -> Any:
        return {} if values is True else values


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
    ("utilisation", None),
    ("balance_ratio", None),
    ("balance_change", 3),
    ("mob", None),
    ("origination_score", None),
)
