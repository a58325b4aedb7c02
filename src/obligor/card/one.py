"""Score one applicant in microseconds, from the same tables as a batch."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from operator import getitem
from typing import Any

from obligor.card.cells import APPLICANT, REMEMBERED_CELLS, cell_reader
from obligor.card.coding import Coder
from obligor.card.compiled import Compiled, Term
from obligor.card.decisions import decide_one
from obligor.card.derived import evaluate
from obligor.card.inputs import find_inputs
from obligor.card.scoring import FLAG_SEPARATOR, check_reasons
from obligor.data.names import Names, column_names
from obligor.errors import ObligorError, quoted

# Added to the points of a flagged cell, so that the usual applicant needs no look at flags.
_FLAGGED = 1 << 70
_HALF_FLAGGED = _FLAGGED >> 1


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
        self._readers = {name: cell_reader(name, type_) for name, type_ in card.inputs.items()}
        self._terms = [_cell_finder(term.coder) for term in card.terms]
        self._knockouts = [_cell_finder(coder) for coder in card.knockouts]
        self._declines = [coder.bins.tolist() for coder in card.knockouts]
        # A characteristic of one input goes straight from the applicant's cell to its points.
        self._direct, self._indirect = [], []
        for term, cell_of in zip(card.terms, self._terms, strict=True):
            (name, axis), *others = term.coder.axes.items()
            if others or name not in self._readers:
                self._indirect.append((cell_of, _marked_points(term)))
            else:
                self._direct.append(
                    (name, *_look_up(axis, _marked_points(term), *self._readers[name]))
                )
        direct = {name for name, *_ in self._direct}
        self._needs_values = bool(
            self._indirect
            or self._knockouts
            or card.inputs.keys() - direct
            or isinstance(card.lgd, str)
        )

    def score(self, applicant: Mapping[str, Any], reasons: int = 0) -> Scored:
        """The result for one applicant."""
        card = self._card
        total = card.base
        try:
            for name, as_they_are, edges, points, points_of in self._direct:
                if type(cell := applicant[name]) in as_they_are and cell == cell:
                    total += points[bisect_right(edges, cell)]
                else:
                    total += points_of(cell)
        except (KeyError, TypeError, IndexError):
            return self.score(self._with_card_names(applicant), reasons)
        values = self.values(applicant) if reasons or self._needs_values else {}
        for cell_of, points in self._indirect:
            total += points[cell_of(values)]
        flags = ""
        if total > _HALF_FLAGGED:
            total = (total + _HALF_FLAGGED) % _FLAGGED - _HALF_FLAGGED
            flags = self._flags(values or self.values(applicant))
        score, exact, pd = card.results(total)
        pd = None if pd is None else float(pd)
        knockout_cells = [cell_of(values) for cell_of in self._knockouts] if values else []
        tier = decision = limit = rate = None
        if card.policy:
            knocked_out = any(map(getitem, self._declines, knockout_cells))
            lgd = values[card.lgd] if isinstance(card.lgd, str) else card.lgd
            tier, decision, limit, rate = decide_one(card.policy, score, pd, knocked_out, lgd)
        given: tuple[str, ...] = ()
        if reasons:
            check_reasons(reasons)
            given = card.reasons.of_one(self.cells(values) + knockout_cells, reasons)
        return Scored(score, float(exact), pd, flags, tier, decision, limit, rate, given)

    def values(self, applicant: Mapping[str, Any]) -> dict[str, Any]:
        """Inputs and derived features as the rules see them."""
        try:
            values = {
                name: cell if type(cell := applicant[name]) in as_they_are else read(cell)
                for name, (as_they_are, read) in self._readers.items()
            }
        except (KeyError, TypeError, IndexError):
            return self.values(self._with_card_names(applicant))
        for feature in self._card.derived:
            values[feature.name] = float(evaluate(feature.expression, values))
        return values

    def cells(self, values: dict[str, Any]) -> list[int]:
        """The applicant's cell in each characteristic."""
        return [cell_of(values) for cell_of in self._terms]

    def _with_card_names(self, applicant: Any) -> dict[str, Any]:
        if not hasattr(applicant, "keys"):
            raise ObligorError(f"score_one takes a dictionary, not {type(applicant).__name__}.")
        keys = list(applicant.keys())
        by_name = dict(zip(column_names(keys, APPLICANT), keys, strict=True))
        found = find_inputs(self._card.inputs, Names(by_name, APPLICANT))
        cells = {name: applicant[by_name[spelling]] for name, spelling in found.items()}
        for name, cell in cells.items():
            if not _is_single(cell):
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


def _is_single(cell: Any) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return isinstance(cell, str) or not hasattr(cell, "__len__")


def _marked_points(term: Term) -> list[int]:
    packed: list[int] = term.packed.tolist()
    return [points + _FLAGGED * (cell in term.flags) for cell, points in enumerate(packed)]


def _look_up(
    axis: Any, points: list[int], as_they_are: tuple[type, ...], read: Callable[[Any], Any]
) -> tuple[tuple[type, ...], list[float], list[int], Callable[[Any], int]]:
    """The types to place among edges, the edges, the points between, and any cell's points."""

    @lru_cache(REMEMBERED_CELLS, typed=True)
    def points_of(cell: Any) -> int:
        found: int = points[axis.atom(read(cell))]
        return found

    if not as_they_are:
        return (), [], [], points_of
    # A special code is an interval that holds one double.
    edges = sorted({*axis.cuts, *axis.codes, *(math.nextafter(c, math.inf) for c in axis.codes)})
    return as_they_are, edges, [points[axis.atom(low)] for low in (-math.inf, *edges)], points_of


def _cell_finder(coder: Coder) -> Callable[[dict[str, Any]], int]:
    """A function from an applicant's values to the cell."""
    axes: list[tuple[str, int, Any]] = [(n, a.blank + 1, a.atom) for n, a in coder.axes.items()]

    def cell_of(values: dict[str, Any]) -> int:
        cell = 0
        for name, size, atom in axes:
            cell = cell * size + atom(values[name])
        return cell

    return cell_of
