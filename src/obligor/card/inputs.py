"""Read a card's inputs from a table, in the types that the card stores."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from obligor.arrays import Mask
from obligor.card.coding import Values
from obligor.data.column_type import ColumnType, as_floats, read_column
from obligor.data.dictionary import is_text
from obligor.data.inference import AmbiguityError, Conventions, settle
from obligor.data.names import Names
from obligor.data.table import Table
from obligor.data.text import categories
from obligor.data.typed import ambiguity, survey_columns
from obligor.errors import ObligorError, listed, nearest, quoted
from obligor.study.settings import Reading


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
        file = Conventions.of(surveys.values(), table.semicolons)
        for column, name in unread.items():
            try:
                types[name], note = settle(
                    column, types[name], surveys[column], file, reading, from_card=True
                )
            except AmbiguityError as error:
                raise ambiguity(table, column, error) from None
            notes += [f"Column {quoted(column)}: {note}."] if note else []
    return {name: Binding(columns[name], types[name]) for name in inputs}, notes


def input_values(column: pl.Series, type_: ColumnType) -> tuple[Values, Mask | None]:
    """A column as the rules see it, and which of its cells cannot be read, if any."""
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Object | pl.Binary):
        raise ObligorError(f"Column {quoted(column.name)} holds {column.dtype}, not single values.")
    if type_.kind == "text":
        return categories(column, type_.blanks), None
    typed, invalid = read_column(column, type_)
    return categories(typed) if type_.kind == "boolean" else as_floats(typed), invalid
