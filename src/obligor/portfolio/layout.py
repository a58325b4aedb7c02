"""Where each row belongs when every loan's months lie end to end, with no month skipped.

A row's place follows from its loan's first month, so nothing is sorted, and gaps and repeats show
as places that are empty or taken twice.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from obligor.arrays import Ints
from obligor.engine import parallel, row_chunks

_ROW_BITS = 32
_CHUNK_ROWS = 2**18
_NONE = np.iinfo(np.int64).max


def _loan_codes(ids: pl.Series) -> tuple[Ints, int, int]:
    """A whole number for each row's loan, and their lowest and highest. Some may be unused."""
    if ids.dtype in (pl.Int64, pl.Int32, pl.UInt32):
        low, high = ids.to_frame("id").select(low=pl.min("id"), high=pl.max("id")).row(0)
        if high - low < len(ids):
            return ids.to_numpy(), low, high
    # Where a loan's rows are together, its id is hashed once.
    head = ids.head(1000)
    runs = ids.rle().struct.unnest() if head.n_unique() * 2 < len(head) else None
    values = ids if runs is None else runs["value"]
    if values.dtype == pl.String:
        coded = values.cast(pl.Categorical(pl.Categories.random())).to_physical()
    else:
        known = values.unique()
        coded = values.replace_strict(known, pl.int_range(len(known), dtype=pl.UInt32, eager=True))
    codes = coded.to_numpy()
    codes = codes if runs is None else np.repeat(codes, runs["len"].to_numpy())
    return codes, 0, int(codes.max())


@dataclass(frozen=True)
class Layout:
    """Each array has an entry per loan."""

    first: Ints
    first_row: Ints
    lengths: Ints
    places: Callable[[slice | Ints], Ints] | None
    """The places of some rows. None if every row is in its place already."""
    is_full: bool
    """Whether it is already known that each place has exactly one row."""

    def laid_out(self, columns: Mapping[str, tuple[np.ndarray, float]]) -> dict[str, np.ndarray]:
        """Each column's values in their places, and its filler in the places without a row."""
        if (places := self.places) is None:
            return {name: values.copy() for name, (values, _) in columns.items()}
        size, rows = int(self.lengths.sum()), len(next(iter(columns.values()))[0])
        # Most days past due and exits are zero. Where zero can fill in, only the rest need moving.
        sparse = [
            name
            for name, (values, fill) in columns.items()
            if values.dtype.kind == "i" and (self.is_full or fill == 0)
        ]
        laid = {
            name: np.full(size, 0 if name in sparse else fill, values.dtype)
            for name, (values, fill) in columns.items()
        }

        def lay(chunk: slice) -> None:
            where = places(chunk) if len(sparse) < len(columns) else None
            for name, (values, _) in columns.items():
                if name in sparse:
                    moved = np.flatnonzero(values[chunk] != 0) + chunk.start
                    laid[name][places(moved)] = values[moved]
                else:
                    laid[name][where] = values[chunk]

        parallel(lay, row_chunks(rows, _CHUNK_ROWS), rows)
        return laid


def lay_out(ids: pl.Series, month: Ints) -> Layout:
    """The layout of rows in any order."""
    codes, lowest, highest = _loan_codes(ids)
    if (starts := _starts_if_in_place(codes, month)) is not None:
        return Layout(month[starts], starts, np.diff(starts, append=len(month)), None, True)
    loans = highest - lowest + 1
    snapshots = _snapshots(month)
    if snapshots:
        first_row, last = _ends_of_snapshots(codes, lowest, loans, month, snapshots)
    else:
        first_row, last = _ends(codes, lowest, loans, month)
    used = first_row >= 0
    first = month[first_row]
    lengths = (last.astype(np.intp) - first + 1) * used
    month_zero = np.cumsum(lengths) - lengths - first

    def places(rows: slice | Ints) -> Ints:
        found: Ints = month_zero.take(codes[rows] - lowest, mode="clip")
        found += month[rows]
        return found

    # Ids that rise within each month cannot repeat, and then the count of rows rules out gaps.
    rising = (bool((codes[rows][1:] > codes[rows][:-1]).all()) for rows in snapshots)
    is_full = bool(snapshots) and int(lengths.sum()) == len(month) and all(rising)
    return Layout(first[used], first_row[used], lengths[used], places, is_full)


def _starts_if_in_place(codes: Ints, month: Ints) -> Ints | None:
    """The first row of each loan, if every loan's rows are together and one month apart."""
    starts = [np.zeros(1, dtype=np.intp)]
    for rows in row_chunks(len(month) - 1):
        later = slice(rows.start + 1, rows.stop + 1)
        same = codes[later] == codes[rows]
        if (same & (month[later] - month[rows] != 1)).any() or same.sum() * 2 < len(same):
            return None
        starts.append(np.flatnonzero(~same) + later.start)
    found = np.concatenate(starts)
    return found if np.diff(np.sort(codes[found])).all() else None


def _snapshots(month: Ints) -> list[slice]:
    """Each month's rows, if the rows are in order of month."""
    if not (month[1:] >= month[:-1]).all():
        return []
    edges = np.searchsorted(month, np.arange(month[0], month[-1] + 2, dtype=month.dtype))
    return [slice(*pair) for pair in pairwise(edges.tolist()) if pair[0] < pair[1]]


def _ends_of_snapshots(
    codes: Ints, lowest: int, loans: int, month: Ints, snapshots: list[slice]
) -> tuple[Ints, Ints]:
    """As `_ends`, for rows in order of month: a later month's rows overwrite an earlier one's."""

    def earliest() -> Ints:
        found = np.full(loans, -1, dtype=np.min_scalar_type(-len(month)))
        for rows in reversed(snapshots):
            found[codes[rows] - lowest] = np.arange(rows.start, rows.stop, dtype=found.dtype)
        return found

    def latest() -> Ints:
        found = np.zeros(loans, dtype=month.dtype)
        for rows in snapshots:
            found[codes[rows] - lowest] = month[rows.start]
        return found

    first_row, last = parallel(lambda find: find(), (earliest, latest), len(month))
    return first_row, last


def _ends(codes: Ints, lowest: int, loans: int, month: Ints) -> tuple[Ints, Ints]:
    """Each loan code's first row, or -1 if it has none, and its last month."""
    earliest = np.full(loans, _NONE)
    last = np.full(loans, month.min(), dtype=month.dtype)
    for rows in row_chunks(len(month)):
        # Month and row share one word, so that one minimum finds both.
        key = np.left_shift(month[rows], _ROW_BITS, dtype=np.int64)
        key += np.arange(rows.start, rows.stop)
        loan = codes[rows] - lowest
        np.minimum.at(earliest, loan, key)
        np.maximum.at(last, loan, month[rows])
    return np.where(earliest == _NONE, -1, earliest & (2**_ROW_BITS - 1)), last
