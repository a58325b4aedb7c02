"""The credit policy and reason codes that a card stores."""

from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from obligor.card.rules import Rule, bin_labels, inputs_of
from obligor.card.scale import Score
from obligor.study.values import Value

DECISIONS = ("decline", "review", "approve")


class Tier(Value):
    """A band of whole scores."""

    name: str
    low: Score | None = None
    """Its lowest score. Null for the riskiest tier."""
    limit: float | None = Field(None, ge=0)
    """The credit limit of an applicant in it who is not declined."""


class Knockout(Value):
    """Rules that decline whatever the score. They lead to bin 1 to decline, and to 0 to pass."""

    reason: str
    rules: tuple[Rule, ...]

    @model_validator(mode="after")
    def _declines_or_passes(self) -> Self:
        if {rule.bin for rule in self.rules} != {0, 1}:
            raise ValueError("a knock-out's rules must lead to bins 0 and 1")
        return self

    def text(self) -> str:
        """What it declines, in the words of a bin's label."""
        return f"{', '.join(inputs_of(self.rules))}: {bin_labels(self.rules)[1]}"


class Pricing(Value):
    """The rate at which the goods' interest pays for costs and for the bads, plus a margin.

    break-even rate = (funding cost + operating cost + PD × LGD / years) / (1 − PD)
    """

    lgd: float | str
    """A number, or the name of an input."""
    funding_cost: float
    operating_cost: float
    margin: float
    years: float = Field(ge=0.001)

    def break_even_rate(self, pd: Any, lgd: Any) -> Any:
        return (self.funding_cost + self.operating_cost + pd * lgd / self.years) / (1 - pd)

    def rate(self, pd: Any, lgd: Any) -> Any:
        """The risk-based rate.

        >>> pricing = Pricing(lgd=0.5, funding_cost=0.03, operating_cost=0.01, margin=0.02, years=1)
        >>> round(pricing.rate(0.2, 0.5), 6)
        0.195
        """
        return self.break_even_rate(pd, lgd) + self.margin


class Policy(Value):
    """Decisions and tiers by whole score."""

    cutoff: Score
    """Scores under this are declined."""
    approve_from: Score
    """Scores from the cut-off to just under this go to review."""
    chosen_by: str = "given"
    """How the cut-off was chosen, in words."""
    tiers: tuple[Tier, ...] = ()
    """Riskiest first."""
    knockouts: tuple[Knockout, ...] = ()
    pricing: Pricing | None = None

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        if self.approve_from < self.cutoff:
            raise ValueError(f"approve_from {self.approve_from} is under the cut-off {self.cutoff}")
        lows = self.tier_bounds
        if self.tiers and (self.tiers[0].low is not None or len(lows) != len(self.tiers) - 1):
            raise ValueError("every tier but the riskiest needs a lowest score")
        if any(low >= high for low, high in pairwise(lows)):
            raise ValueError("the tiers' lowest scores must rise")
        return self

    @property
    def tier_bounds(self) -> list[int]:
        return [tier.low for tier in self.tiers if tier.low is not None]

    @property
    def has_limits(self) -> bool:
        return any(tier.limit is not None for tier in self.tiers)


class Reasons(Value):
    """What each characteristic's points are compared with, and how a shortfall is worded."""

    method: Literal["cutoff", "average"] = "average"
    """Whose average points the baselines are: applicants just above the cut-off, or all."""
    baselines: dict[str, float] = {}
    """By characteristic. If empty, the averages come from the card's own bins."""
    texts: dict[str, str] = {}
    """By characteristic. One without a text is given by its name."""
