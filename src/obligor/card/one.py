"""Score one applicant in microseconds, from the same tables as a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from obligor.card.cells import APPLICANT, cell_reader
from obligor.card.coding import Coder
from obligor.card.compiled import Compiled, Term
from obligor.card.decisions import decide_one
from obligor.card.derived import evaluate
from obligor.card.inputs import find_inputs
from obligor.card.policy import Policy
from obligor.card.scoring import FLAG_SEPARATOR, check_reasons
from obligor.data.names import Names, column_names
from obligor.errors import ObligorError, quoted

# Added to the points of a flagged cell, so that the usual applicant needs no look at flags.
_FLAGGED = 1 << 70


@dataclass(frozen=True, slots=True)
class Scored:
    """One applicant's result."""

    score: int
    score_exact: float
    pd: float | None
    flags: str
    """As in a batch, such as `home: other; income: no_evidence`. Empty if there are none."""
    tier: str | None = None
    decision: str | None = None
    """`approve`, `review` or `decline`, if the card has a policy."""
    limit: float | None = None
    rate: float | None = None
    reasons: tuple[str, ...] = ()


class OneScorer:
    """Plain Python over a compiled card."""

    def __init__(self, card: Compiled) -> None:
        self._card = card
        self._readers = [(name, *cell_reader(name, type_)) for name, type_ in card.inputs.items()]
        self._terms = [(*_cell_finder(term.coder), _marked_points(term)) for term in card.terms]
        self._knockouts = [(*_cell_finder(coder), coder.bins.tolist()) for coder in card.knockouts]

    def score(self, values: dict[str, Any], reasons: int = 0) -> Scored:
        """The result for an applicant's `values`."""
        card = self._card
        total = card.base
        for name, cell_of, points in self._terms:
            total += points[cell_of(values[name] if name else values)]
        flags = ""
        if total > _FLAGGED >> 1:
            total = (total + (_FLAGGED >> 1)) % _FLAGGED - (_FLAGGED >> 1)
            flags = self._flags(values)
        score, exact, pd = card.results(total)
        score, pd = int(score), None if pd is None else float(pd)
        more = self._decide(card.policy, values, score, pd) if card.policy else {}
        if reasons:
            check_reasons(reasons)
            cells = self.cells(values) + _cells(self._knockouts, values)
            more["reasons"] = card.reasons.of_one(cells, reasons)
        return Scored(score, float(exact), pd, flags, **more)

    def _decide(
        self, policy: Policy, values: dict[str, Any], score: int, pd: float | None
    ) -> dict[str, Any]:
        cells = zip(self._knockouts, _cells(self._knockouts, values), strict=True)
        knocked_out = any(declines[cell] for (_, _, declines), cell in cells)
        lgd = values[self._card.lgd] if isinstance(self._card.lgd, str) else self._card.lgd
        return decide_one(policy, score, pd, knocked_out, lgd)

    def values(self, applicant: Mapping[str, Any]) -> dict[str, Any]:
        """Inputs and derived features as the rules see them."""
        try:
            values = {
                name: cell if type(cell := applicant[name]) in as_they_are else read(cell)
                for name, as_they_are, read in self._readers
            }
        except (KeyError, TypeError, IndexError):
            return self.values(self._with_card_names(applicant))
        for feature in self._card.derived:
            values[feature.name] = float(evaluate(feature.expression, values))
        return values

    def cells(self, values: dict[str, Any]) -> list[int]:
        """The applicant's cell in each characteristic."""
        return _cells(self._terms, values)

    def _with_card_names(self, applicant: Any) -> dict[str, Any]:
        if not hasattr(applicant, "keys"):
            raise ObligorError(f"score_one takes a dictionary, not {type(applicant).__name__}.")
        keys = list(applicant.keys())
        by_name = dict(zip(column_names(keys, APPLICANT), keys, strict=True))
        found = find_inputs(self._card.inputs, Names(by_name, APPLICANT))
        cells = {name: applicant[by_name[spelling]] for name, spelling in found.items()}
        for name, cell in cells.items():
            if not isinstance(cell, str) and hasattr(cell, "__len__"):
                raise ObligorError(f"{APPLICANT}'s {quoted(name)} must be a single value.")
        return cells

    def _flags(self, values: dict[str, Any]) -> str:
        flags = []
        for term, cell in zip(self._card.terms, self.cells(values), strict=True):
            if cell in term.flags:
                if cell in term.refused:
                    raise ObligorError(f"{APPLICANT} cannot be scored: {term.refusal(cell)}.")
                flags.append(term.flags[cell])
        return FLAG_SEPARATOR.join(flags)


def _cells(finders: Sequence[tuple[Any, ...]], values: dict[str, Any]) -> list[int]:
    return [cell_of(values[name] if name else values) for name, cell_of, _ in finders]


def _marked_points(term: Term) -> list[int]:
    packed: list[int] = term.packed.tolist()
    return [points + _FLAGGED * (cell in term.flags) for cell, points in enumerate(packed)]


def _cell_finder(coder: Coder) -> tuple[str | None, Callable[[Any], int]]:
    """An input's name and a function of its value; or None and a function of all values."""
    axes = coder.axes
    if len(axes) == 1:
        [(name, axis)] = axes.items()
        return name, axis.atom

    def cell_of(values: dict[str, Any]) -> int:
        cell = 0
        for name, axis in axes.items():
            cell = cell * (axis.blank + 1) + axis.atom(values[name])
        return cell

    return None, cell_of
