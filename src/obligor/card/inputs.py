"""Read a card's inputs from a table, in the types that the card stores."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Floats, Mask
from obligor.card.coding import Values
from obligor.card.parts import Input
from obligor.data.column_type import ColumnType, as_floats, read_column
from obligor.data.dictionary import is_text
from obligor.data.frames import Unread
from obligor.data.inference import AmbiguityError, Conventions, settle
from obligor.data.names import Names
from obligor.data.table import Table
from obligor.data.text import categories
from obligor.data.typed import ambiguity, survey_columns
from obligor.engine import Batch, ByKey, Rows
from obligor.errors import ObligorError, listed, nearest, quoted
from obligor.study.reading import Reading

_LARGE_FRACTION = 1.5


@dataclass(frozen=True)
class Binding:
    """Where one input is in a table, and how that table writes it."""

    column: str
    type: ColumnType


def find_inputs(inputs: Mapping[str, ColumnType], names: Names) -> dict[str, str]:
    """Each input's name in the data. An absent input is refused, never taken as blank."""
    found = {name: names.get(name) for name in inputs}
    if absent := [name for name, column in found.items() if column is None]:
        match = nearest(absent[0], (name for name in names if name not in found.values()))
        advice = f" Is {quoted(match)} meant to be {quoted(absent[0])}?" if match else ""
        raise ObligorError(f"{names.where} lacks {listed(absent)}, which the card needs.{advice}")
    return {name: column for name, column in found.items() if column is not None}


def unread_by(
    inputs: Mapping[str, ColumnType], keep: Callable[[Names], Iterable[str]] = lambda _: ()
) -> Unread:
    """The columns that scoring will not read, of those that it need not `keep`."""

    def unread(names: Names, texts: Collection[str]) -> Collection[str]:
        kept, found = keep(names), find_inputs(inputs, names)
        # How a number or date is written in text may have to be settled by the other text columns.
        parses = any(inputs[n].kind != "text" and column in texts for n, column in found.items())
        return set(names).difference(found.values(), kept, texts if parses else ())

    return unread


def bind_inputs(
    inputs: Mapping[str, ColumnType], table: Table, reading: Reading
) -> tuple[dict[str, Binding], list[str]]:
    """Bind each input, with notes. A table may show another decimal mark or date order."""
    columns = find_inputs(inputs, table.names)
    types = {name: each.with_blanks(reading.missing) for name, each in inputs.items()}
    unread = {
        columns[name]: name
        for name, type_ in types.items()
        if type_.kind in ("number", "date") and is_text(table.schema[columns[name]])
    }
    notes = []
    if unread:
        first = types[next(iter(unread.values()))]
        surveys = survey_columns(table.rows, unread, first.missing, first.century_from)
        if any(found.is_open for found in surveys.values()):
            others = [n for n, dtype in table.schema.items() if is_text(dtype) and n not in unread]
            surveys |= survey_columns(table.rows, others, first.missing, first.century_from)
        file = Conventions.of(surveys.values(), table.points_may_group, strict=True)
        for column, name in unread.items():
            try:
                types[name], note = settle(
                    column, types[name], surveys[column], file, reading, from_card=True
                )
            except AmbiguityError as error:
                raise ambiguity(table, column, error) from None
            stored = inputs[name]
            if not note and stored.decimal != types[name].decimal and not reading.decimal:
                note = f"read with the decimal mark {quoted(types[name].decimal)} that it shows"
            if not note and stored.day_first not in (None, types[name].day_first):
                note = "read in another order of day and month than training had"
            notes += [f"Column {quoted(column)}: {note}."] if note else []
    return {name: Binding(columns[name], types[name]) for name in inputs}, notes


def measured_inputs(
    names: Iterable[str], types: Mapping[str, ColumnType], rows: Rows
) -> list[Input]:
    """Inputs for a card, each knowing whether the training values were fractions.

    That lets scoring refuse 85% where training had 85, and 85 where it had 85%.
    """

    names = list(names)
    numbers = [name for name in names if types[name].kind == "number"]

    def sizes(batch: Batch) -> ByKey[str, _Sizes]:
        return ByKey({n: _Sizes.of(as_floats(batch[n]), types[n].percent) for n in numbers})

    found = rows.fold(sizes) if numbers else {}

    def measured(name: str) -> Input:
        type_, own = types[name], dict[str, object]()
        if name in found:
            own["takes_percent"] = type_.percent or found[name].surplus <= 0
            if type_.percent:
                own["largest_fraction"] = max(1, math.ceil(2 * found[name].largest))
        return Input.checked({**dict(type_), **own, "name": name})

    return [measured(name) for name in names]


@dataclass(frozen=True)
class _Sizes:
    largest: float
    surplus: int
    """Of the positive values that are too large for a fraction, over the other positive ones."""

    @classmethod
    def of(cls, values: Floats, is_percent: bool) -> "_Sizes":
        surplus = 2 * np.count_nonzero(values > _LARGE_FRACTION) - np.count_nonzero(values > 0)
        largest = np.abs(values[np.isfinite(values)]).max(initial=0) if is_percent else 0
        return cls(float(largest), int(surplus))

    def __add__(self, other: "_Sizes") -> "_Sizes":
        return _Sizes(max(self.largest, other.largest), self.surplus + other.surplus)


def input_values(column: pl.Series, type_: ColumnType) -> tuple[Values, Mask | None]:
    """A column as the rules see it, and which of its cells cannot be read, if any."""
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Object | pl.Binary):
        raise ObligorError(f"Column {quoted(column.name)} holds {column.dtype}, not single values.")
    if type_.kind == "text":
        return categories(column, type_.blanks), None
    typed, invalid = read_column(column, type_)
    return categories(typed) if type_.kind == "boolean" else as_floats(typed), invalid
