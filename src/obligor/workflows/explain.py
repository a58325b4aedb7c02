"""Explain one row of a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from obligor.card.explanation import Explanation
from obligor.card.file import CardSource, as_card, card_files
from obligor.card.inputs import bind_inputs
from obligor.card.model import Card
from obligor.card.scoring import table_coder
from obligor.data.column_type import ColumnType, read_column
from obligor.data.names import ROW
from obligor.data.table import Source, Table, open_table
from obligor.data.text import categories, cell_text
from obligor.engine import Batch, collect
from obligor.errors import ObligorError, counted, quoted
from obligor.files import refuse_to_overwrite, write_text
from obligor.study.reading import Reading


def explain(
    card: CardSource,
    data: Source,
    *,
    row: int | None = None,
    id: object = None,
    reasons: int = 4,
    out: str | os.PathLike[str] | None = None,
    read: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Explanation:
    """Explain the applicant in `row`, counted from 1, or with this `id`. `out` gets a page."""
    if (row is None) == (id is None):
        raise ObligorError("Say which applicant with either row (--row) or id (--id).")
    if out is not None:
        out = Path(out).expanduser()
        refuse_to_overwrite(out, force, inputs=[*card_files(card), data])
        if out.suffix.lower() not in (".html", ".htm"):
            raise ObligorError(f"{out.name}: an explanation is written as .html.")
    card, reading = as_card(card), Reading.checked(read or {}, where="read")
    table = open_table(data, reading)
    found = (
        _row(table, row) if row is not None else _row_with_id(card, table, cell_text(id).strip())
    )
    # The whole table settles how cells are read, as it does for `score`.
    table_coder(card.compiled, table, reading)[0](found)
    bindings, _ = bind_inputs(card.compiled.inputs, table, reading)
    applicant = {name: _cell(found, each.column, each.type) for name, each in bindings.items()}
    explanation = card.explain(applicant, reasons)
    if out is not None:
        from obligor.report.explanation import explanation_page

        title = f"Row {row}" if id is None else f"Applicant {id}"
        write_text(out, explanation_page(explanation, title, table.name))
    return explanation


def _cell(row: Batch, column: str, type_: ColumnType) -> Any:
    value = read_column(row[column], type_)[0][0]
    # A fraction this large is taken only with its sign.
    return (
        f"{value * 100!r}%"
        if value and type_.largest_fraction and abs(value) > type_.largest_fraction
        else value
    )


def _row(table: Table, row: int) -> Batch:
    found = collect(table.rows.map(lambda batch: batch.filter(batch[ROW] == row)))
    if found.is_empty():
        size = counted(table.rows.fold(len), "row")
        raise ObligorError(f"{table.name} has no row {row}. It has {size}, counted from 1.")
    return found


def _row_with_id(card: Card, table: Table, wanted: str) -> Batch:
    if card.id is None:
        raise ObligorError("This card names no id column. Give the row (--row).")
    column = table.names.find(card.id, "the card's id")

    found = collect(
        table.rows.map(lambda batch: batch.filter(categories(batch[column]).equal(wanted)))
    )
    if len(found) != 1:
        raise ObligorError(
            f"{table.name}, column {quoted(column)}: {counted(len(found), 'row')} with the id "
            f"{quoted(wanted)}. Give the row (--row)."
        )
    return found
