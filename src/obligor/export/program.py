"""The small neutral language that a card is translated into, and that each format renders.

A program is a list of named steps. Only comparisons, `missing` and `Among` ever meet a missing
value, so no format's own way with blanks can change a result.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from obligor.card.parts import Input

Scalar: TypeAlias = int | float | str | None
Kind: TypeAlias = Literal["integer", "number", "text"]
Comparison: TypeAlias = Literal["<", "<=", ">", ">="]
Operator: TypeAlias = Literal[
    "+", "-", "*", "/", "abs", "exp", "least", "greatest", "not_nan",
    "trim", "lower", "replace", "join", "drop",
    "missing", "not", "and", "or",
]  # fmt: skip
"""`not_nan` turns NaN into missing, and `drop` removes so many leading characters."""

PADDING = "".join(filter(str.isspace, map(chr, range(0x3001))))
"""What `trim` removes. Formats write it by number, so that it shows and no editor changes it."""


@dataclass(frozen=True)
class Read:
    """An input's cell, as one of:

    `number`: a double, or missing. `text`: text, empty if blank. `days`: days since 1970, or
    missing. `months`: a count of calendar months, for a date that is there. `stray`: whether the
    cell holds something other than its type, which only loosely typed formats allow.
    """

    how: Literal["number", "text", "days", "months", "stray"]
    input: Input


@dataclass(frozen=True)
class Ref:
    """An earlier step."""

    name: str
    always_known: bool = False


@dataclass(frozen=True)
class Const:
    """A constant. None is missing."""

    value: Scalar


@dataclass(frozen=True)
class Call:
    """An operator. Those that take several operands work from left to right."""

    operator: Operator
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Compare:
    """A comparison that is false if the value is missing."""

    value: "Node"
    sign: Comparison
    bound: "Const | Ref"


@dataclass(frozen=True)
class Among:
    """Whether a value is exactly one of some constants. False if it is missing."""

    value: "Node"
    values: tuple[Scalar, ...]
    title: str = ""
    """A name for constants that several steps share."""


@dataclass(frozen=True)
class Case:
    """The result of the first condition that holds."""

    branches: tuple[tuple["Node", "Node"], ...]
    otherwise: "Node"


@dataclass(frozen=True)
class Pick:
    """The constant at an index, counted from 0."""

    index: Ref
    values: tuple[Scalar, ...]
    title: str = ""

    def as_case(self) -> "Node":
        """A branch per distinct value. The default is nothing, or else the last value."""
        places: dict[Scalar, list[int]] = defaultdict(list)
        for index, value in enumerate(self.values):
            places[value].append(index)
        usual = next(each for each in (None, "", self.values[-1]) if each in places)
        branches = [(Among(self.index, tuple(at)), Const(v)) for v, at in places.items()]
        return case([each for each in branches if each[1].value != usual], Const(usual))


@dataclass(frozen=True)
class Band:
    """How many of some ascending bounds are at or under a value."""

    value: Ref
    bounds: tuple[float, ...]

    def as_case(self) -> "Node":
        under = [(Compare(self.value, "<", Const(b)), Const(n)) for n, b in enumerate(self.bounds)]
        return case(under, Const(len(self.bounds)))


Node: TypeAlias = Read | Ref | Const | Call | Compare | Among | Case | Pick | Band
MISSING = Const(None)


def call(operator: Operator, *operands: "Node | Scalar") -> Node:
    """An operation on nodes or constants. A list of one needs none."""
    nodes = tuple(each if isinstance(each, Node) else Const(each) for each in operands)
    if len(nodes) == 1 and operator in ("+", "least", "join", "and", "or"):
        return nodes[0]
    return Call(operator, nodes)


def case(branches: Sequence[tuple[Node, Node]], otherwise: Node) -> Node:
    return Case(tuple(branches), otherwise) if branches else otherwise


def missing_if(conditions: list[Node], value: Node) -> Node:
    """The value, unless any of the conditions holds."""
    return Case(((call("or", *conditions), MISSING),), value) if conditions else value


def refs_in(node: object) -> Iterator[str]:
    """The steps that a node reads."""
    if isinstance(node, Ref):
        yield node.name
    elif isinstance(node, tuple | Call | Compare | Among | Case | Pick | Band):
        for part in node if isinstance(node, tuple) else vars(node).values():
            yield from refs_in(part)


@dataclass(frozen=True)
class Step:
    """A named value. The name is a plain identifier in every format."""

    name: str
    kind: Kind
    value: Node
    section: str = ""
    notes: tuple[str, ...] = ()
    """A comment for each result of a `Case`, the default last. None holds a user's text."""


@dataclass(frozen=True)
class Tally:
    """One characteristic's part in the sums, for a format with a scorecard of its own."""

    name: str
    bin: Case
    """Its rules, each giving the index of a bin."""
    points: tuple[int, ...]
    billionths: tuple[int, ...]
    reason: str
    baseline: float


@dataclass(frozen=True)
class Program:
    """Everything that an export computes."""

    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    results: tuple[Step, ...]
    """Named as `card.score` names them, then each characteristic's points."""
    unscored: Node | None
    """When a row gets only its flags."""
    tallies: tuple[Tally, ...]
    base: tuple[int, int]
    """In whole points and in billionths."""
    sums: tuple[str, str]
    """The steps that add up the whole points, and the billionths."""

    @property
    def outputs(self) -> list[Step]:
        """The results, all but the flags blank in a row that is not scored."""
        faults = [self.unscored] if self.unscored else []
        return [
            each
            if each.name == "flags" or each.value == MISSING
            else replace(each, value=missing_if(faults, each.value))
            for each in self.results
        ]
