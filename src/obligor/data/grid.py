"""From a grid of text cells, as a CSV file or a worksheet holds them, to a table.

Finds the header under any title, drops empty rows and total lines, and refuses ragged rows.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data import limits
from obligor.data.names import LINE, RAGGED, column_names
from obligor.data.summary_rows import summary_rows
from obligor.errors import ObligorError, counted, quoted

HEAD_RECORDS = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Grid:
    """The records below a header, all as text."""

    cells: pl.DataFrame
    fields: Ints
    """How many fields each record had."""
    lines: Ints
    """The line on which each record starts, counted from 1."""


def find_header(records: Sequence[Sequence[str | None]], name: str) -> int:
    """The index of the first record that fills about as many cells as the table does."""
    filled = [[i for i, cell in enumerate(record) if cell and cell.strip()] for record in records]
    widths = sorted(len(positions) for positions in filled if positions)
    if not widths:
        raise ObligorError(f"{name} is empty.")
    # Not the very widest record: that may be a ragged one.
    full = widths[-1] if len(widths) < 3 else widths[min(len(widths) * 9 // 10, len(widths) - 2)]
    left = min(positions[0] for positions in filled if positions)
    for index, positions in enumerate(filled):
        # A row-number column on the left often has no name.
        width = len(positions) + (bool(positions) and positions[0] == left + 1)
        if width > 0.75 * full:
            _refuse_numbers(records[index], name)
            return index
    raise AssertionError("the record that set `full` always qualifies")


def _refuse_numbers(header: Sequence[str | None], name: str) -> None:
    cells = [cell.strip() for cell in header if cell and cell.strip()]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    counts_up = numbers == [str(i) for i in range(len(numbers))]  # pandas' default names
    if len(numbers) * 2 > len(cells) and not (counts_up and len(numbers) > 2):
        raise ObligorError(
            f"{name} seems to have no header: its first row is mostly numbers, such as "
            f"{quoted(numbers[0])}. Add column names, or set read.header_line (--header-line)."
        )


def tidy(
    header: Sequence[str | None], header_line: int, grid: Grid, name: str, mark_ragged: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """The table, with each row's line, and notes on what was skipped."""
    notes = [f"Skipped {counted(header_line - 1, 'line')} above the header."] * (header_line > 1)
    named = [i for i, cell in enumerate(header) if cell and cell.strip()]
    if not named:
        raise ObligorError(f"{name}, line {header_line}: the header is empty.")
    keep = ~_empty_rows(grid.cells)
    if len(header) == 1 and keep.any():
        # With one column, an empty line among the others is a blank value.
        keep[: np.flatnonzero(keep)[-1]] = True
    for index in summary_rows(grid.cells, grid.fields, keep):
        keep[index] = False
        text = _record_text(grid, index)
        notes.append(f"Skipped line {grid.lines[index]}, a total or remark: {text}.")
    ragged = _ragged(grid, least=named[-1] + 1, most=len(header)) & keep
    if ragged.any() and not mark_ragged:
        _refuse_ragged(grid, ragged, keep, named[-1] + 1, name)

    cells = grid.cells if keep.all() else grid.cells.filter(keep)
    marks = [pl.Series(RAGGED, ragged[keep])] if ragged.any() else []
    if marks:
        # Only the first cell, often the id, is sure to be in its column.
        cells = cells.with_columns(each.set(marks[0], None) for each in cells.get_columns()[1:])
    names = column_names(header, f"{name}, line {header_line}")
    columns = [
        column.alias(names[i])
        for i, column in enumerate(cells.get_columns()[: len(header)])
        if (header[i] or "").strip() or not _blank(column).all()
    ]
    table = pl.DataFrame([*columns, *marks, pl.Series(LINE, grid.lines[keep], dtype=pl.Int64)])
    _refuse_long_cells(table, name)
    return table, notes


def _blank(column: pl.Series) -> Mask:
    return (column.str.strip_chars() == "").fill_null(True).to_numpy()


def _empty_rows(cells: pl.DataFrame) -> Mask:
    empty = np.ones(cells.height, dtype=bool)
    for column in cells.iter_columns():
        if not empty.any():
            break
        empty &= _blank(column)
    return empty


def _record_text(grid: Grid, index: int) -> str:
    return quoted(", ".join(cell.strip() for cell in grid.cells.row(index) if cell))


def _ragged(grid: Grid, least: int, most: int) -> Mask:
    ragged = grid.fields < least
    for column in grid.cells.get_columns()[most:]:
        ragged |= ~_blank(column)
    return ragged


def _refuse_ragged(grid: Grid, ragged: Mask, keep: Mask, width: int, name: str) -> None:
    index = int(ragged.argmax())
    raise ObligorError(
        f"{name}, row {keep[: index + 1].sum()} (line {grid.lines[index]}): "
        f"{counted(grid.fields[index], 'field')} where the header has {width}: "
        f"{_record_text(grid, index)}. Mend the row, and put quotes around any value that holds "
        "the separator."
    )


def _refuse_long_cells(table: pl.DataFrame, name: str) -> None:
    lengths = table.select(pl.selectors.string().str.len_bytes().max())
    for column, longest in lengths.row(0, named=True).items():
        if (longest or 0) > limits.MAX_CELL_CHARACTERS:
            too_long = (table[column].str.len_chars() > limits.MAX_CELL_CHARACTERS).arg_true()
            if len(too_long):
                line = table[LINE][too_long[0]]
                raise limits.long_cell(f"{name}, column {quoted(column)}, line {line}")
