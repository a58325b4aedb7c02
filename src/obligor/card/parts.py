"""The parts that a card is made of."""

from itertools import combinations
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from obligor.card.rules import InRange, Rule, bin_labels, inputs_of
from obligor.card.scale import Score
from obligor.data.column_type import ColumnType
from obligor.study.behaviour import Behaviour
from obligor.study.formula import Expression
from obligor.study.label import Label
from obligor.study.rejects import Method
from obligor.study.values import Value

Flag: TypeAlias = Literal["other", "no_evidence"]
MOST_LOANS = 10**18
PLACES = 9
"""Decimal places of exact points. Within them, sums are exact and so free of order."""


class Input(ColumnType):
    """A column that scoring needs."""

    name: str


class Derived(Value):
    """A number computed from inputs and earlier derived features."""

    name: str
    expression: Expression


class Evidence(Value):
    """What the training rows showed in one bin."""

    count: int = Field(ge=0, le=MOST_LOANS)
    """Loans."""
    bads: int = Field(ge=0, le=MOST_LOANS)
    share: float = Field(ge=0, le=1)
    """The bin's share of all loans, weighted."""
    bad_rate: float | None = Field(None, ge=0, le=1)
    """Weighted. Null if no loan fell in the bin."""
    woe: float
    """The weight of evidence that the model uses."""
    iv: float


class Points(Value):
    """Points as printed, and before rounding."""

    points: Score
    points_exact: float | None = None

    @model_validator(mode="after")
    def _whole_is_the_rounded_exact(self) -> Self:
        if abs(self.exact - self.points) > 0.5:
            raise ValueError(f"points {self.points} and points_exact {self.exact} disagree")
        return self

    @property
    def exact(self) -> float:
        return self.points if self.points_exact is None else self.points_exact


class Bin(Points):
    """One row of the card."""

    flag: Flag | None = None
    """The flag that an applicant in this bin gets."""
    refuse: bool = False
    """An applicant in this bin is not scored."""
    evidence: Evidence | None = None


class Estimate(Value):
    """A coefficient of the log-odds of being good, with its Wald test."""

    value: float
    error: float = Field(ge=0)
    z: float
    p: float = Field(ge=0, le=1)


class Characteristic(Value):
    """Rules over one or more inputs, and the bins that they lead to."""

    name: str
    rules: tuple[Rule, ...] = Field(min_length=1)
    bins: tuple[Bin, ...] = Field(min_length=1)
    coefficient: Estimate | None = None

    @model_validator(mode="after")
    def _rules_and_bins_match(self) -> Self:
        if {rule.bin for rule in self.rules} != set(range(len(self.bins))):
            raise ValueError(f"the rules of {self.name!r} do not lead to exactly its bins")
        alone = [rule.when[0] for rule in self.rules if len(rule.when) == 1]
        ranges = [test for test in alone if isinstance(test, InRange)]
        for a, b in combinations(ranges, 2):
            if a.input == b.input and a.overlaps(b):
                raise ValueError(f"the bins {a.text()} and {b.text()} of {self.name!r} overlap")
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        return inputs_of(self.rules)

    @property
    def shares(self) -> list[float] | None:
        """Each bin's share of the training loans, if the card has counts."""
        shares = [each.evidence.share for each in self.bins if each.evidence]
        return shares if len(shares) == len(self.bins) and any(shares) else None

    @property
    def labels(self) -> list[str]:
        return bin_labels(self.rules)


class Outcome(Value):
    """What the card predicts."""

    column: str
    bad: tuple[str, ...]
    good: tuple[str, ...]
    horizon: int | None = Field(None, ge=0)
    """The months within which bad is counted."""
    event_date: str | None = None
    """The column that said when a loan went bad, if `column` alone did not give the outcome."""
    weight: str | None = None
    """The column of sampling weights that it was fitted with."""
    count: str | None = None
    """The column that said how many loans each row stood for."""
    sampling_ratio: float | None = None
    """The share of goods that its sample kept, over the share of bads."""
    label: Label | None = None
    """The definition of bad, if a payment history gave the outcomes."""
    behaviour: Behaviour | None = None
    """For a behavioural card, what it predicts and how each of its features is made."""
    left_out: dict[str, int] = {}
    """Rows given to `fit` that it could not use, by reason."""


class Inference(Value):
    """What the points assume of applicants who were declined."""

    method: Method
    uplift: float = Field(gt=0)
    """How many times worse a reject was taken to be than a like accept."""
    share: float = Field(gt=0, lt=1)
    """The rejects' share of all applicants."""
    rejects: int = Field(ge=0, le=MOST_LOANS)


class Fate(Value):
    """What became of one column of the training data, and why."""

    column: str
    status: Literal["on the card", "dropped", "held out"]
    step: str
    """Where it left."""
    reason: str
    blank_share: float | None = None
    distinct: int | None = Field(None, ge=0, le=MOST_LOANS)
    """Null where there were too many to count."""
    iv: float | None = None
    iv_noise: float | None = None
    """The IV that it needed to stand out from noise."""
    gini: float | None = None
    cramers_v: float | None = None
    vif: float | None = None
    first_coefficient: float | None = None
    """Its coefficient before stepwise selection."""
    first_p: float | None = None
    notes: tuple[str, ...] = ()


class Parent(Value):
    """The card that this one was made from."""

    sha256: str
    """The digest of that card's file, as Obligor writes it."""
    change: Literal["recalibrated", "rebuilt"]
