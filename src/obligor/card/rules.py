"""Ordered rules that put an applicant in a bin. The first rule whose tests all hold wins."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from obligor.card.bin_text import category_label
from obligor.data.text import cell_text
from obligor.study.values import Value

BinKind: TypeAlias = Literal["interval", "categories", "special", "missing", "other"]
_KINDS: dict[str, BinKind] = {
    "range": "interval",
    "categories": "categories",
    "code": "special",
    "missing": "missing",
}


class IsMissing(Value):
    """The input is null, NaN or blank."""

    test: Literal["missing"] = "missing"
    input: str

    def text(self) -> str:
        return "missing"


class IsCode(Value):
    """The input equals a special code."""

    test: Literal["code"] = "code"
    input: str
    value: float

    def text(self) -> str:
        return f"code {cell_text(self.value)}"


class InRange(Value):
    """low <= input < high. An end that is null is open, and takes in infinity."""

    test: Literal["range"] = "range"
    input: str
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"the range {self.text()} is empty")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        """Low and high, with infinity for an open end."""
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    def overlaps(self, other: "InRange") -> bool:
        return self.ends[0] < other.ends[1] and other.ends[0] < self.ends[1]

    def text(self) -> str:
        return "[{}, {})".format(*map(cell_text, self.ends))


class InCategories(Value):
    """The input, trimmed and unless its type says otherwise in any case, is one of these."""

    test: Literal["categories"] = "categories"
    input: str
    values: tuple[str, ...] = Field(min_length=1)

    def text(self) -> str:
        return ", ".join(map(category_label, self.values))


Test: TypeAlias = Annotated[
    IsMissing | IsCode | InRange | InCategories, Field(discriminator="test")
]


class Rule(Value):
    """Tests that must all hold, and the bin they lead to. With no tests it always holds."""

    when: tuple[Test, ...]
    bin: int = Field(ge=0)

    @property
    def kind(self) -> BinKind:
        return _KINDS[self.when[0].test] if self.when else "other"

    def text(self, named: bool = False) -> str:
        """With several tests, or if `named`, each test follows the name of its input."""
        if len(self.when) > 1 or (self.when and named):
            return " and ".join(f"{test.input} {test.text()}" for test in self.when)
        return self.when[0].text() if self.when else "other"


def inputs_of(rules: Sequence[Rule]) -> tuple[str, ...]:
    """The inputs that the rules test, in order of first use by the rules with most tests."""
    fullest = sorted(rules, key=lambda rule: -len(rule.when))
    return tuple(dict.fromkeys(test.input for rule in fullest for test in rule.when))


def rules_by_bin(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Each bin's rules, with its interval or categories before whatever joined it."""
    order = list(_KINDS.values())
    found: list[list[Rule]] = [[] for _ in range(1 + max(rule.bin for rule in rules))]
    for rule in sorted(rules, key=lambda each: order.index(each.kind) if each.when else -1):
        found[rule.bin].append(rule)
    return found


def bin_labels(rules: Sequence[Rule]) -> list[str]:
    """Each bin's label. It is made from the rules, so it cannot disagree with them."""
    named = len(inputs_of(rules)) > 1
    return [" or ".join(rule.text(named) for rule in own) for own in rules_by_bin(rules)]


def grid_labels(rules: Sequence[Rule]) -> list[tuple[str, str] | None]:
    """Each bin's row and column, if it is a cell of a grid of two inputs."""
    inputs = inputs_of(rules)

    def place(own: list[Rule]) -> tuple[str, str] | None:
        if len(inputs) != 2 or any(len({t.input for t in rule.when}) != 2 for rule in own):
            return None
        row, column = (
            " or ".join(dict.fromkeys(t.text() for r in own for t in r.when if t.input == name))
            for name in inputs
        )
        return row, column

    return [place(own) for own in rules_by_bin(rules)]
