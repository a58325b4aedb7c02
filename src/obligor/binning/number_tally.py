"""Goods and bads along a numeric column, in a summary that adds across batches.

A column with few distinct values is counted value by value. Any other is counted in cells that
start at decimals with d significant digits, for the least d that leaves over a thousand cells
occupied. So the cells suit any unit and offset, their edges are short decimals, and they depend
only on the set of values: a part of the rows never needs fewer digits than the whole, so its
cells always merge into the whole's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.binning.decimals import MAX_DIGITS, decimal
from obligor.data.loans import Outcomes

ENOUGH_CELLS = 1000
EXACT = MAX_DIGITS + 1
"""In place of a number of digits: each cell is one value."""
EXTREMES = 4

# Cells of one significant digit. Values beyond them share the outermost or the zero cells.
_DECADES = np.arange(-40, 41)
_MANTISSAS = np.concatenate(
    [
        np.tile(np.arange(-10.0, -1), len(_DECADES)),
        [-1, 0],
        np.tile(np.arange(1.0, 10), len(_DECADES)),
    ]
)
_EXPONENTS = np.concatenate([_DECADES[::-1].repeat(9), _DECADES[[0, 0]], _DECADES.repeat(9)])
_FIRST_EDGES = decimal(_MANTISSAS, _EXPONENTS)
_LARGEST = float(_FIRST_EDGES[-1])


@dataclass(frozen=True)
class NumberTally:
    """Counts, laid out as `Outcomes.counts` gives them, in the occupied cells of one column."""

    lows: Floats
    """Each cell's lower edge, ascending. A cell ends before the next one starts."""
    counts: Floats
    digits: int
    codes: Floats
    """Counts for each special code."""
    blank: Floats
    extremes: dict[float, float]
    """Loans at each of the lowest and highest few values."""
    whole: bool
    """Every value is a whole number."""
    repeats: bool
    """Some value is known to occur twice. False proves nothing."""

    def __add__(self, other: "NumberTally") -> "NumberTally":
        lows = np.concatenate([self.lows, other.lows])
        order = np.argsort(lows, kind="stable")
        digits = min(self.digits, other.digits)
        # Manual cuts give both parts the same edges, which are kept as they are.
        edges, starts, digits = _cells(lows[order], digits or EXACT)
        counts = np.concatenate([self.counts, other.counts])[order]
        values = sorted({*self.extremes, *other.extremes})
        return NumberTally(
            edges,
            np.add.reduceat(counts, starts) if len(starts) else counts,
            digits if self.digits else 0,
            self.codes + other.codes,
            self.blank + other.blank,
            {
                value: self.extremes.get(value, 0) + other.extremes.get(value, 0)
                for value in values[:EXTREMES] + values[-EXTREMES:]
            },
            self.whole and other.whole,
            self.repeats or other.repeats,
        )

    @cached_property
    def all_counts(self) -> Floats:
        """Cells, codes and blanks together."""
        return np.vstack([self.counts, self.codes, self.blank])

    @property
    def median(self) -> float:
        """The lower edge of the cell that holds the middle value. There must be a cell."""
        loans = self.counts[:, :2].sum(axis=1).cumsum()
        return float(self.lows[loans.searchsorted(loans[-1] / 2)])

    @property
    def distinct(self) -> int | None:
        """Distinct values, codes included. None if there are too many to have been counted."""
        codes = int(self.codes[:, :2].any(axis=1).sum())
        return len(self.lows) + codes if self.digits == EXACT else None


class _Sorted:
    """A batch's values in order, able to count the loans between any two positions."""

    def __init__(self, values: Floats, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        if outcomes.mass is None:
            # Two plain sorts are several times faster than one that carries the outcome along.
            self.values = np.sort(values)
            self._bads = np.sort(values[outcomes.bad_rows])
        else:
            # One NaN would make NumPy take a sort that is six times slower.
            blank = np.isnan(values)
            filled = np.flatnonzero(~blank)
            self._order = np.append(filled[values[filled].argsort()], np.flatnonzero(blank))
            self.values = values[self._order]

    def counts(self, starts: Ints) -> Floats:
        """Counts in the runs that begin at `starts`: each a change of value, the first 0."""
        rows = np.diff(starts, append=len(self.values))
        if self._outcomes.mass is None:
            bads = np.diff(self._bads.searchsorted(self.values[starts]), append=len(self._bads))
            return np.array([rows - bads, bads], dtype=np.float64).T
        run = np.empty(len(self.values), dtype=np.min_scalar_type(len(starts)))
        run[self._order] = np.arange(len(starts), dtype=run.dtype).repeat(rows)
        return self._outcomes.counts(run, len(starts))


def tally_numbers(
    values: Floats, outcomes: Outcomes, codes: Sequence[float], cuts: Sequence[float] | None = None
) -> NumberTally:
    """The tally of one batch. With manual `cuts` the cells are theirs, and `digits` is 0."""
    ordered = _Sorted(values, outcomes)
    filled = int(ordered.values.searchsorted(np.nan))
    numbers = ordered.values[:filled]
    code_runs = np.column_stack([numbers.searchsorted(codes, side) for side in ("left", "right")])
    if (code_runs[:, 0] < code_runs[:, 1]).any():
        numbers = np.concatenate(np.split(numbers, code_runs.ravel())[::2])
    extremes = _extremes(numbers)
    if len(numbers) and max(-numbers[0], numbers[-1]) > _LARGEST:
        numbers = numbers.clip(-_LARGEST, _LARGEST)
    changes = numbers[1:] != numbers[:-1]
    if cuts is None:
        lows, _, digits = _cells(numbers, EXACT, changes)
    else:
        lows, digits = np.array([-_LARGEST, *cuts]), 0

    # Cut the sorted rows wherever a cell, a code or an extreme value begins or ends.
    ends = [ordered.values.searchsorted(extremes, side) for side in ("left", "right")]
    marks = [np.array([0, filled]), ordered.values.searchsorted(lows), code_runs.ravel(), *ends]
    starts = np.sort(np.concatenate([*marks, [len(values)]]))
    starts = starts[:-1][starts[:-1] < starts[1:]]
    runs, firsts = ordered.counts(starts), ordered.values[starts]
    slots = np.maximum(lows.searchsorted(firsts, "right") - 1, 0)
    for index, code in enumerate(codes):
        slots[firsts == code] = len(lows) + index
    slots[np.isnan(firsts)] = len(lows) + len(codes)
    size = len(lows) + len(codes) + 1
    # Stored column by column, which makes sums along either axis several times faster.
    counts = np.array([np.bincount(slots, each, size) for each in runs.T], dtype=np.float64).T

    at_extremes = runs[starts.searchsorted(ends[0]), :2].sum(axis=1)
    sample = lows if digits == EXACT else numbers[:: len(numbers) // 64 + 1]
    whole = _are_whole(sample) and (digits == EXACT or _are_whole(numbers))
    return NumberTally(
        lows,
        counts[: len(lows)],
        digits,
        counts[len(lows) : -1],
        counts[-1],
        dict(zip(extremes, at_extremes.tolist(), strict=True)),
        whole,
        repeats=not changes.all(),
    )


def _are_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def _extremes(numbers: Floats) -> list[float]:
    found: set[float] = set()
    low, high = 0, len(numbers)
    for _ in range(EXTREMES):
        if low < high:
            found |= {float(numbers[low]), float(numbers[high - 1])}
            low = int(numbers.searchsorted(numbers[low], "right"))
            high = int(numbers.searchsorted(numbers[high - 1], "left"))
    return sorted(found)


def _cells(
    numbers: Floats, most_digits: int, changes: np.ndarray | None = None
) -> tuple[Floats, Ints, int]:
    """The occupied cells of sorted numbers: lower edges, first positions, and digits."""
    if not len(numbers):
        return numbers, np.zeros(0, dtype=np.intp), most_digits
    if most_digits == EXACT:
        changes = numbers[1:] != numbers[:-1] if changes is None else changes
        if np.count_nonzero(changes) < ENOUGH_CELLS:
            starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
            return numbers[starts] + 0.0, starts, EXACT
    mantissas, exponents, edges, digits = _MANTISSAS, _EXPONENTS, _FIRST_EDGES, 1
    while True:
        starts = numbers.searchsorted(edges)
        occupied = np.diff(starts, append=len(numbers)) > 0
        if occupied.sum() > ENOUGH_CELLS or digits == min(most_digits, MAX_DIGITS):
            return edges[occupied], starts[occupied], digits
        mantissas = (10 * mantissas[occupied, None] + np.arange(10)).ravel()
        exponents = (exponents[occupied] - 1).repeat(10)
        edges, digits = decimal(mantissas, exponents), digits + 1
