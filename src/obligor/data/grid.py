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
from obligor.data.records import FIELDS, FILLED, Record, cells_of, records_where
from obligor.data.summary_rows import summary_rows
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, counted, quoted

HEAD_RECORDS = 200
_AROUND_A_NAME = ' "\ufeff'  # a joined file brings its byte-order mark, which hides a quote
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Grid:
    """The records below a header, all as text."""

    cells: pl.DataFrame
    fields: Ints
    """How many fields each record had."""
    lines: Ints
    """The line on which each record starts, counted from 1."""

    def records(self) -> Batch:
        """The cells, with each record's fields and line, and whether it holds anything."""
        return self.cells.with_columns(
            pl.Series(FIELDS, self.fields, dtype=pl.Int64),
            pl.Series(LINE, self.lines, dtype=pl.Int64),
            pl.Series(FILLED, ~_empty_rows(self.cells)),
        )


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
        # Among few columns, one without a name is a large share. A title does not reach both ends.
        has_a_gap = width == full - 1 > 1 and positions[-1] - left == width
        if width > 0.75 * full or (has_a_gap and _are_words(records[index])):
            _refuse_numbers(records[index], name)
            return index
    raise AssertionError("the record that set `full` always qualifies")


def _are_words(record: Sequence[str | None]) -> bool:
    return not any(cell and cell.strip()[:1].isdigit() for cell in record)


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
    header: Sequence[str | None], header_line: int, records: Rows, name: str, mark_ragged: bool
) -> tuple[Rows, list[str]]:
    """The table, with each row's line, and notes on what was skipped."""
    notes = [f"Skipped {counted(header_line - 1, 'line')} above the header."] * (header_line > 1)
    named = [i for i, cell in enumerate(header) if cell and cell.strip()]
    if not named:
        raise ObligorError(f"{name}, line {header_line}: the header is empty.")
    skipped = summary_rows(records)
    notes += [f"Skipped line {each.line}, a total or remark: {each.text}." for each in skipped]
    if repeats := records.fold(lambda batch: _repeated_headers(batch, header, named)):
        notes.append(f"Skipped the header where it is repeated, first on line {repeats[0]}.")
    # With one column, an empty line among the others is a blank value.
    last = (
        records.fold(lambda b: b[LINE].filter(b[FILLED]).tail(1).to_list())
        if len(header) == 1
        else []
    )
    body = _Body(
        named[-1] + 1, len(header), [each.line for each in skipped] + repeats, max(last, default=0)
    )
    ragged = records.fold(lambda b: records_where(b, body.ragged(b), most=1))
    if ragged and not mark_ragged:
        raise _ragged_refusal(records, body, ragged[0], name)
    names = column_names(header, f"{name}, line {header_line}")
    unnamed = sorted({*range(len(header))} - {*named})
    used = sorted({*named, *(records.fold(lambda b: body.in_use(b, unnamed)) if unnamed else ())})
    has_marks = bool(ragged)

    def table(batch: Batch) -> Batch:
        loans = body.loans(batch, has_marks)
        marks = [loans[each] for each in (RAGGED, LINE) if each in loans]
        found = pl.DataFrame([*(loans.to_series(i).alias(names[i]) for i in used), *marks])
        _refuse_long_cells(found, name)
        return found

    return records.map(table), notes


def _repeated_headers(batch: Batch, header: Sequence[str | None], named: list[int]) -> list[int]:
    """The lines that hold the header again, as files that were joined end to end do."""
    if len(named) < 2:
        return []
    for position in reversed(named):
        name = str(header[position]).strip(_AROUND_A_NAME)
        # The quick search leaves few cells to strip.
        batch = batch.filter(batch.to_series(position).str.contains(name, literal=True))
        batch = batch.filter(batch.to_series(position).str.strip_chars(_AROUND_A_NAME) == name)
        if batch.is_empty():
            return []
    return batch[LINE].to_list()


@dataclass(frozen=True)
class _Body:
    """Which records are rows of the table."""

    least_fields: int
    most_fields: int
    skipped_lines: list[int]
    blanks_until_line: int

    def kept(self, batch: Batch) -> Mask:
        kept = batch[FILLED] | (batch[LINE] < self.blanks_until_line)
        return (kept & ~batch[LINE].is_in(self.skipped_lines)).to_numpy()

    def ragged(self, batch: Batch) -> Mask:
        ragged = batch[FIELDS].to_numpy() < self.least_fields
        for column in cells_of(batch).get_columns()[self.most_fields :]:
            ragged |= ~_blank(column)
        return ragged & self.kept(batch) if ragged.any() else ragged

    def loans(self, batch: Batch, with_marks: bool) -> Batch:
        kept = self.kept(batch)
        if with_marks:
            marks = pl.Series(RAGGED, self.ragged(batch))
            # Only the first cell, often the id, is sure to be in its column.
            others = (each.set(marks, None) for each in cells_of(batch).get_columns()[1:])
            batch = batch.with_columns(*others, marks)
        return batch if kept.all() else batch.filter(kept)

    def in_use(self, batch: Batch, positions: list[int]) -> list[int]:
        """Which of these columns hold anything."""
        kept = self.kept(batch)
        whole = kept & ~self.ragged(batch)
        return [i for i in positions if not _blank(batch.to_series(i))[whole if i else kept].all()]


def _blank(column: pl.Series) -> Mask:
    return (column.str.strip_chars() == "").fill_null(True).to_numpy()


def _empty_rows(cells: pl.DataFrame) -> Mask:
    empty = np.ones(cells.height, dtype=bool)
    for column in cells.iter_columns():
        if not empty.any():
            break
        empty &= _blank(column)
    return empty


def _ragged_refusal(records: Rows, body: _Body, record: Record, name: str) -> ObligorError:
    row = records.fold(
        lambda batch: int((batch[LINE].filter(body.kept(batch)) <= record.line).sum())
    )
    return ObligorError(
        f"{name}, row {row} (line {record.line}): {counted(record.fields, 'field')} where the "
        f"header has {body.least_fields}: {record.text}. Mend the row, and put quotes around any "
        "value that holds the separator."
    )


def _refuse_long_cells(table: pl.DataFrame, name: str) -> None:
    lengths = table.select(pl.selectors.string().str.len_bytes().max())
    for column, longest in lengths.row(0, named=True).items():
        if (longest or 0) > limits.MAX_CELL_CHARACTERS:
            too_long = (table[column].str.len_chars() > limits.MAX_CELL_CHARACTERS).arg_true()
            if len(too_long):
                line = table[LINE][too_long[0]]
                raise limits.long_cell(f"{name}, column {quoted(column)}, line {line}")
