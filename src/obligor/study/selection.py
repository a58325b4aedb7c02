"""Which columns reach the card: the `[selection]` section."""

from typing import Literal

from pydantic import Field

from obligor.study.values import OneOrMore, Settings


class Selection(Settings):
    """Which candidates reach the card."""

    keep: OneOrMore[str] = ()
    """Columns that go on the card whatever the limits below say."""
    allow: OneOrMore[str] = ()
    """Columns that are candidates although they would be held out for safety."""
    drop: OneOrMore[str] = ()
    """Columns that never go on the card."""
    max_blank_share: float = Field(0.99, ge=0, le=1)
    """Largest share of blanks."""
    min_distinct: int = Field(2, ge=1, le=1000)
    """Fewest distinct values. A blank counts as one."""
    max_categories: int | None = Field(None, ge=1, le=10_000)
    """Most distinct values of a text column."""
    min_iv: float = Field(0.005, ge=0)
    """IV floor."""
    noise_rate: float = Field(0.05, gt=0, le=1)
    """Expected share of noise among the columns whose IV passes. 1 turns the test off."""
    max_iv: float | None = Field(None, gt=0)
    """IV ceiling."""
    min_cramers_v: float = Field(0.0, ge=0, le=1)
    """Least Cramér's V between the bins and the outcome."""
    max_correlation: float = Field(0.85, gt=0, le=1)
    """Of two columns whose WOE correlates more than this, the lower IV goes."""
    redundancy: Literal["vif", "clusters"] = "vif"
    """Remove what is left of overlap by iterative VIF, or by variable clustering."""
    max_vif: float = Field(10.0, gt=1)
    """Largest variance inflation factor."""
    max_eigenvalue: float = Field(0.8, gt=0)
    """A cluster is split while its second eigenvalue is above this."""
    max_p: float = Field(0.157, gt=0, le=1)
    """Largest p-value of a coefficient. 0.157 is Akaike's criterion; 1 turns the test off."""
    min_events: float = Field(5.0, gt=0)
    """Fewest bads, or goods if those are rarer, for each term of the regression on WOE."""
    min_coefficient: float = Field(0.0, ge=0)
    """Smallest coefficient. A negative one is a wrong sign, and never allowed."""
    max_coefficient: float | None = Field(None, gt=0)
    """Largest coefficient."""
    max_features: int | None = Field(None, ge=1)
    """Most characteristics on the card."""
