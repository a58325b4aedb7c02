"""Tell totals and remarks from loans. A row that could be an applicant is always kept."""

import re

import numpy as np
import polars as pl

from obligor.data import numbers
from obligor.data.names import LINE
from obligor.data.records import FILLED, Record, cells_of, records_where
from obligor.engine import Batch, Rows

_MOST_FOOTER_LINES = 20
_MOST_SUMS_TRIED = 10
_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|totaal|totale|summe|gesamt)"
_BARE_TOTAL = _TOTAL + r"\s*:?\s*$"
_STATISTIC = re.compile(r"(?i)(sum|average|avg|mean|count)\b")
_REMARK = re.compile(
    r"(?i)(source|notes?|exported|generated|printed|report|confidential|end of|page)\b.*[ :]"
    r"|total.*:|\(?[\d,]+ (rows?|records?)|(eof|end|trl|trailer|confidential|```|\x1a)$"
)


class _Last(tuple[Record, ...]):
    """The records that could be a footer."""

    def __add__(self, other: tuple[Record, ...]) -> "_Last":  # type: ignore[override]
        return _Last((*self, *other)[-_MOST_FOOTER_LINES:])


def summary_rows(records: Rows) -> list[Record]:
    """Subtotals anywhere, and the totals and remarks at the end."""
    if not records.fold(lambda batch: int(cells_of(batch).width > 1)):
        return []
    found = _subtotals(records)
    subtotals = [each.line for each in found]

    def last(batch: Batch) -> _Last:
        return _Last(records_where(batch, _loans(batch, subtotals), most=-_MOST_FOOTER_LINES))

    for record in reversed(records.fold(last)):
        if not _is_footer(records, record, [each.line for each in (*found, record)]):
            break
        found.append(record)
    return sorted(found, key=lambda each: each.line)


def _loans(batch: Batch, other_lines: list[int]) -> pl.Series:
    return batch[FILLED] & ~batch[LINE].is_in(other_lines)


def _subtotals(records: Rows) -> list[Record]:
    """Rows labelled Total in a column of ids or names, where that cannot be a category."""

    def labelled(batch: Batch) -> pl.Series:
        return batch.to_series().str.contains(_BARE_TOTAL).fill_null(False)

    if records.fold(lambda batch: int(labelled(batch).sum())) < 2:
        return []
    firsts = records.map(lambda batch: batch.to_series().unique().to_frame("first")).group("first")
    if firsts.fold(lambda batch: batch["first"].n_unique()) * 2 <= records.fold(len):
        return []
    return records.fold(lambda batch: records_where(batch, labelled(batch)))


def _is_footer(records: Rows, record: Record, other_lines: list[int]) -> bool:
    filled = [(i, cell.strip()) for i, cell in enumerate(record.cells) if cell and cell.strip()]
    position, label = filled[0]

    def sharing(batch: Batch) -> int:
        return int((_column(batch, position) == record.cells[position]).sum())

    def without_label(batch: Batch) -> int:
        return batch.to_series().filter(_loans(batch, other_lines)).replace("", None).null_count()

    if records.fold(sharing) > 1:
        return False  # a value that other rows share is data
    if re.match(_BARE_TOTAL, label) or (len(filled) <= 2 and _REMARK.match(label)):
        return True
    # A phrase alone on its line is a remark if it has no separators, or stands apart.
    phrase = len(filled) == 1 and " " in label and re.search(r"[^\W\d]{3}", label)
    if phrase and (record.fields == 1 or _follows_a_gap(records, record.line)):
        return True
    named = bool(re.match(_TOTAL, label) or _STATISTIC.match(label))
    if not named and (position == 0 or records.fold(without_label)):
        return False
    tried = [(i, cell) for i, cell in filled if re.search("[0-9]", cell)][:_MOST_SUMS_TRIED]
    return any(_sums_up(records, i, cell, other_lines, or_mean=named) for i, cell in tried)


def _column(batch: Batch, position: int) -> pl.Series:
    """Only a batch with an over-long record has a column beyond the header."""
    cells = cells_of(batch)
    return (
        cells.to_series(position) if position < cells.width else cells.to_series().clear(len(cells))
    )


def _follows_a_gap(records: Rows, line: int) -> bool:
    before = records.fold(lambda batch: _Last(records_where(batch, batch[LINE] < line, most=-1)))
    return bool(before) and not any(before[-1].cells)


def _sums_up(
    records: Rows, position: int, cell: str, other_lines: list[int], or_mean: bool
) -> bool:
    """Whether the cell is the sum, or the mean, of the loans above it."""

    def as_mark(mark: numbers.Mark) -> bool:
        def parsed(cells: pl.Series) -> pl.Series:
            return numbers.parse_numbers(numbers.normalised(cells), mark, None)

        def sums(batch: Batch) -> list[tuple[float, ...]]:
            own = _column(batch, position).filter(_loans(batch, other_lines))
            above = parsed(own).drop_nulls().to_numpy()
            ends = above.min(initial=np.inf), above.max(initial=-np.inf)
            return [(above.sum(), len(above), float(np.count_nonzero(above)), *ends)]

        if not (value := parsed(pl.Series([cell]))[0]):
            return False
        total, size, not_zero, low, high = np.array(records.fold(sums)).T
        if not_zero.sum() < 3 or low.min() == high.max():
            return False
        figures = [total.sum(), total.sum() / size.sum()] if or_mean else [total.sum()]
        return bool(np.isclose(figures, value, rtol=1e-3, atol=0).any())

    return as_mark(".") or as_mark(",")
