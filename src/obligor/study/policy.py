"""Settings of the credit policy and of reason codes."""

from itertools import pairwise
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from obligor.study.values import Cell, OneOrMore, Settings

Share: TypeAlias = Annotated[float, Field(gt=0, lt=1)]
Rate: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Money: TypeAlias = Annotated[float, Field(ge=0)]

DEFAULT_BAD_PERCENTILES = (10.0, 35.0, 80.0, 95.0)
DEFAULT_TIER_NAMES = ("decline", "intensive review", "moderate", "low", "very low")
RISK_TIER_NAMES = ("very high", "high", "moderate", "low", "very low")
"""For the default tiers under a cut-off of the lender's own, where `decline` would mislead."""


def _at_most_one(settings: Settings, keys: tuple[str, ...]) -> None:
    chosen = [key for key in keys if getattr(settings, key) not in (None, ())]
    if len(chosen) > 1:
        raise ValueError(f"give only one of {' and '.join(chosen)}")


class ReasonSettings(Settings):
    """How reasons are ranked and worded."""

    method: Literal["auto", "cutoff", "average"] = "auto"
    """Compare with applicants just above the cut-off, or with all. Auto: the first, if it can."""
    band: int | None = Field(None, ge=1)
    """How many points above the cut-off count as just above it. By default, half the PDO."""
    texts: dict[str, Annotated[str, Field(min_length=1)]] = {}
    """Each characteristic's wording. By default, its name."""


class KnockoutSettings(Settings):
    """A rule that declines whatever the score. Any one of its conditions is enough."""

    column: str
    """A column or derived feature."""
    reason: str = Field(min_length=1)
    """The reason that the applicant is given."""
    below: float | None = None
    """Decline values under this."""
    at_least: float | None = None
    """Decline values from this up."""
    values: OneOrMore[Cell] = ()
    """Decline these categories or codes."""
    missing: bool = False
    """Decline blanks."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.below is None and self.at_least is None and not self.values and not self.missing:
            raise ValueError("give below, at_least, values or missing")
        if self.below is not None and self.at_least is not None and self.below >= self.at_least:
            raise ValueError("below must be under at_least, or everyone is declined")
        return self


class TierSettings(Settings):
    """Risk tiers. Give at most one kind of bounds."""

    bad_percentiles: OneOrMore[Annotated[float, Field(gt=0, lt=100)]] = ()
    """Percentiles of the bads' scores. With no bounds given, 10, 35, 80 and 95."""
    pds: OneOrMore[Share] = ()
    """A master scale: the PDs between one tier and the next, ascending."""
    scores: OneOrMore[int] = ()
    """The lowest score of each tier but the riskiest, ascending."""
    names: OneOrMore[Annotated[str, Field(min_length=1)]] = ()
    """One more than there are bounds, riskiest first."""

    @model_validator(mode="after")
    def _bounds_and_names_fit(self) -> Self:
        _at_most_one(self, ("bad_percentiles", "pds", "scores"))
        bounds = self.bad_percentiles or self.pds or self.scores or DEFAULT_BAD_PERCENTILES
        if any(low >= high for low, high in pairwise(bounds)):
            raise ValueError(f"bounds must rise, with no repeats (got {list(bounds)})")
        if self.names and not len(set(self.names)) == len(self.names) == len(bounds) + 1:
            raise ValueError(f"{len(bounds)} bounds need {len(bounds) + 1} different names")
        return self


class Costs(Settings):
    """What the two mistakes cost. Only their ratio matters."""

    bad_approved: float = Field(gt=0)
    """The cost of approving a loan that goes bad."""
    good_declined: float = Field(gt=0)
    """The cost of declining a loan that would have been good."""


class PricingSettings(Settings):
    """Yearly costs, as shares of the amount lent."""

    funding_cost: Rate
    """The cost of funds."""
    operating_cost: Rate = 0.0
    """The cost of running the loan."""
    margin: Rate = 0.0
    """What is added to the break-even rate."""
    years: float = Field(1.0, ge=0.001)
    """The years that the PD covers, over which the expected loss is spread."""


class PolicySettings(Settings):
    """Who is approved, reviewed and declined. Give at most one way to choose the cut-off."""

    apply: bool = True
    """Store the policy in the card, so that scoring returns a tier and a decision."""
    cutoff: int | None = None
    """Decline scores under this."""
    approval_rate: Share | None = None
    """Choose the highest cut-off that passes at least this share."""
    bad_rate: Share | None = None
    """Choose the lowest cut-off whose passed loans have at most this bad rate."""
    best: Literal["ks", "profit"] | None = None
    """Choose the cut-off with the largest KS, or the largest expected profit."""
    costs: Costs | None = None
    """Choose the cut-off with the least cost of mistakes."""
    approve_from: int | None = None
    """Scores from the cut-off to just under this go to review."""
    lgd: Rate | str = 0.45
    """The share of the exposure that is lost on a bad loan: a number or a column."""
    ead: Money | str = 1.0
    """The exposure of a loan: a number or a column."""
    income: Annotated[float, Field(ge=0, le=5)] | str = 0.1
    """What a good loan earns after costs, as a share of its exposure: a number or a column."""
    limits: dict[str, Money] = {}
    """The credit limit of each tier, by name."""
    tiers: TierSettings = TierSettings()
    pricing: PricingSettings | None = None
    knockouts: tuple[KnockoutSettings, ...] = ()

    @model_validator(mode="after")
    def _one_way_to_the_cutoff(self) -> Self:
        _at_most_one(self, ("cutoff", "approval_rate", "bad_rate", "best", "costs"))
        if self.best == "profit" and "income" not in self.model_fields_set:
            raise ValueError('best = "profit" needs your own figure for income')
        return self
