"""Tell totals and remarks from loans. A row that could be an applicant is always kept."""

import re

import numpy as np
import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data import numbers

_MOST_FOOTER_LINES = 20
_MOST_SUMS_TRIED = 10
_TOTAL = r"(?i)^\s*(grand |sub-?)?(totals?|totaal|totale|summe|gesamt)"
_BARE_TOTAL = _TOTAL + r"\s*:?\s*$"
_STATISTIC = re.compile(r"(?i)(sum|average|avg|mean|count)\b")
_REMARK = re.compile(
    r"(?i)(source|notes?|exported|generated|printed|report|confidential|end of|page)\b.*[ :]"
    r"|total.*:|\(?[\d,]+ (rows?|records?)|(eof|end|trl|trailer|confidential|```|\x1a)$"
)


def summary_rows(cells: pl.DataFrame, fields: Ints, keep: Mask) -> list[int]:
    """The indexes of subtotals anywhere, and of the totals and remarks at the end."""
    if cells.width < 2:
        return []
    keep = keep.copy()
    found = _subtotals(cells.to_series())
    keep[found] = False
    for index in np.flatnonzero(keep)[: -_MOST_FOOTER_LINES - 1 : -1].tolist():
        keep[index] = False
        if not _is_footer(cells, int(fields[index]), index, keep):
            break
        found.append(index)
    return sorted(found)


def _subtotals(first: pl.Series) -> list[int]:
    """Rows labelled Total in a column of ids or names, where that cannot be a category."""
    labelled = first.str.contains(_BARE_TOTAL).arg_true()
    return labelled.to_list() if len(labelled) > 1 and first.n_unique() * 2 > len(first) else []


def _is_footer(cells: pl.DataFrame, fields: int, index: int, loans: Mask) -> bool:
    record = cells.row(index)
    filled = [(i, cell.strip()) for i, cell in enumerate(record) if cell and cell.strip()]
    position, label = filled[0]
    if (cells.to_series(position) == record[position]).sum() > 1:
        return False  # a value that other rows share is data
    if re.match(_BARE_TOTAL, label) or (len(filled) <= 2 and _REMARK.match(label)):
        return True
    # A phrase alone on its line is a remark if it has no separators, or stands apart.
    phrase = len(filled) == 1 and " " in label and re.search(r"[^\W\d]{3}", label)
    if phrase and (fields == 1 or (index > 0 and not any(cells.row(index - 1)))):
        return True
    named = re.match(_TOTAL, label) or _STATISTIC.match(label)
    unlabelled = (
        position > 0 and cells.to_series().filter(loans).replace("", None).count() == loans.sum()
    )
    if not named and not unlabelled:
        return False
    tried = [i for i, cell in filled if re.search("[0-9]", cell)][:_MOST_SUMS_TRIED]
    return any(_sums_up(cells.to_series(i), index, loans, or_mean=bool(named)) for i in tried)


def _sums_up(column: pl.Series, index: int, loans: Mask, or_mean: bool) -> bool:
    """Whether the cell is the sum, or the mean, of the loans above it."""
    cells = numbers.normalised(column)
    for mark in (".", ","):
        values = numbers.parse_numbers(cells, mark, None)
        above, value = values.filter(loans).drop_nulls().to_numpy(), values[index]
        if not value or np.count_nonzero(above) < 3 or np.ptp(above) == 0:
            continue
        figures = [above.sum(), above.mean()] if or_mean else [above.sum()]
        if np.isclose(figures, value, rtol=1e-3, atol=0).any():
            return True
    return False
