"""Score one applicant in microseconds, from the same tables as a batch."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

from obligor.card.compiled import Compiled, Term
from obligor.card.derived import evaluate
from obligor.card.inputs import bind_inputs, find_inputs, input_values
from obligor.card.scoring import FLAG_SEPARATOR
from obligor.data.column_type import ColumnType
from obligor.data.names import Names, column_names
from obligor.data.table import open_table
from obligor.data.text import Categories
from obligor.engine import collect
from obligor.errors import ObligorError, quoted
from obligor.study.settings import Reading

_APPLICANT = "The applicant"
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# Added to the points of a flagged cell, so that the usual applicant needs no look at flags.
_FLAGGED = 1 << 70
_REMEMBERED_CELLS = 4096


@dataclass(frozen=True, slots=True)
class Scored:
    """One applicant's result."""

    score: int
    score_exact: float
    pd: float | None
    flags: str
    """As in a batch, such as `home: other; income: no_evidence`. Empty if there are none."""


class OneScorer:
    """Plain Python over a compiled card."""

    def __init__(self, card: Compiled) -> None:
        self._card = card
        self._readers = [(name, *_cell_reader(name, type_)) for name, type_ in card.inputs.items()]
        self._terms = [(*_cell_finder(term), _marked_points(term)) for term in card.terms]

    def score(self, applicant: Mapping[str, Any]) -> Scored:
        card = self._card
        values = self.values(applicant)
        total = card.base
        for name, cell_of, points in self._terms:
            total += points[cell_of(values[name] if name else values)]
        flags = ""
        if total > _FLAGGED >> 1:
            total = (total + (_FLAGGED >> 1)) % _FLAGGED - (_FLAGGED >> 1)
            flags = self._flags(values)
        score, exact, pd = card.results(total)
        return Scored(int(score), float(exact), None if pd is None else float(pd), flags)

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
        return [cell_of(values[name] if name else values) for name, cell_of, _ in self._terms]

    def _with_card_names(self, applicant: Any) -> dict[str, Any]:
        if not hasattr(applicant, "keys"):
            raise ObligorError(f"score_one takes a dictionary, not {type(applicant).__name__}.")
        keys = list(applicant.keys())
        by_name = dict(zip(column_names(keys, _APPLICANT), keys, strict=True))
        found = find_inputs(self._card.inputs, Names(by_name, _APPLICANT))
        cells = {name: applicant[by_name[spelling]] for name, spelling in found.items()}
        for name, cell in cells.items():
            if not isinstance(cell, str) and hasattr(cell, "__len__"):
                raise ObligorError(f"{_APPLICANT}'s {quoted(name)} must be a single value.")
        return cells

    def _flags(self, values: dict[str, Any]) -> str:
        flags = []
        for term, cell in zip(self._card.terms, self.cells(values), strict=True):
            if cell in term.flags:
                if cell in term.refused:
                    raise ObligorError(f"{_APPLICANT} cannot be scored: {term.refusal(cell)}.")
                flags.append(term.flags[cell])
        return FLAG_SEPARATOR.join(flags)


def _marked_points(term: Term) -> list[int]:
    packed: list[int] = term.packed.tolist()
    return [points + _FLAGGED * (cell in term.flags) for cell, points in enumerate(packed)]


def _cell_finder(term: Term) -> tuple[str | None, Callable[[Any], int]]:
    """An input's name and a function of its value; or None and a function of all values."""
    axes = term.coder.axes
    if len(axes) == 1:
        [(name, axis)] = axes.items()
        return name, axis.atom

    def cell_of(values: dict[str, Any]) -> int:
        cell = 0
        for name, axis in axes.items():
            cell = cell * (axis.blank + 1) + axis.atom(values[name])
        return cell

    return None, cell_of


def _cell_reader(name: str, type_: ColumnType) -> tuple[tuple[type, ...], Callable[[Any], Any]]:
    """The Python types that need no reading, and a function that reads any other cell."""

    @lru_cache(_REMEMBERED_CELLS, typed=True)
    def as_a_batch(cell: Any) -> Any:
        return _read_as_a_batch(name, type_, cell)

    if type_.kind != "number" or type_.percent or type_.missing:
        return (), as_a_batch

    def read_number(cell: Any) -> Any:
        if cell is None:
            return math.nan
        plain = isinstance(cell, str) and type_.decimal == "." and _PLAIN_NUMBER.fullmatch(cell)
        return float(cell) if plain or isinstance(cell, Real) else as_a_batch(cell)

    return (float, int), read_number


def _read_as_a_batch(name: str, type_: ColumnType, cell: Any) -> Any:
    if type(cell).__name__ in ("NAType", "NaTType"):  # pandas' blanks
        cell = None
    try:
        table = open_table({name: [cell.item() if hasattr(cell, "item") else cell]}, Reading())
    except (TypeError, ValueError, OverflowError):
        raise ObligorError(f"{_APPLICANT}'s {quoted(name)} cannot be {quoted(cell)}.") from None
    binding = bind_inputs({name: type_}, table, Reading())[0][name]
    values, invalid = input_values(collect(table.rows)[binding.column], binding.type)
    if invalid is not None:
        raise ObligorError(f"{_APPLICANT}'s {quoted(name)}: {quoted(cell)} {binding.type.fault()}.")
    return values.values[values.codes[0]] if isinstance(values, Categories) else float(values[0])
