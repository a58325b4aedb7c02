"""The partition of ordered cells with the best IV, found exactly by dynamic programming.

A *segment* is a run of cells that is large enough to be a bin. For each number of bins, and each
phase of the shape, a table holds the best IV of a partition of the first cells that ends in each
segment. Neighbouring bins constrain each other only through their two segments, so the next table
follows from the last.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np

from obligor.arrays import Floats, Ints, Mask
from obligor.binning.periods import reversed_in_a_period, z_of_difference
from obligor.binning.woe import bad_rates, weights_of_evidence
from obligor.data.loans import Totals
from obligor.study.binning import Binning, Shape

Direction: TypeAlias = Literal[1, -1, 0]
"""The bad rate rises, falls, or does either from one bin to the next."""

_PHASES: dict[Shape, tuple[Direction, ...]] = {
    "ascending": (1,),
    "descending": (-1,),
    "peak": (1, -1),
    "valley": (-1, 1),
    "none": (0,),
}
# IV is held in whole units of 2^-40, so that sums are exact and ties break the same way always.
# A partition's first bin adds `_REACHED`, so a smaller entry means that none ends in that segment.
_UNIT = 2.0**40
_REACHED = 2**52
_BAND = 2**53
# Under `auto`, a peak or valley must beat the best monotone IV by this part, and by this many
# units of noise, since it is the best of many more partitions.
_TURN_MARGIN = 0.1
_TURN_COST = 4.0
# The IV of a bin with almost no bads, or no goods, is mostly luck, so some units of it are not
# counted. Unlike a least number of bads, this still lets a large clean group stand alone.
_FRAIL_CLASS = 3
_FRAIL_COST = 8.0


@dataclass(frozen=True)
class Partition:
    """Where each bin starts, and the IV of the whole."""

    starts: list[int]
    iv: float


@cache
def _all_segments(cells: int) -> tuple[Ints, Ints]:
    """Every start and end, ordered by end."""
    ends, starts = np.tril_indices(cells + 1, -1)
    return starts, ends


class _Segments:
    """The runs of cells that may be a bin."""

    def __init__(self, counts: Floats, totals: Totals, limits: Binning) -> None:
        self.cells = len(counts)
        running = np.zeros((counts.shape[1], self.cells + 1))
        np.cumsum(counts.T, axis=1, out=running[:, 1:])
        starts, ends = _all_segments(self.cells)
        sums = running.take(ends, axis=1) - running.take(starts, axis=1)
        fit = np.flatnonzero(
            (sums[0] + sums[1] >= limits.min_rows)
            & (sums[1] >= limits.min_bads)
            & (sums[-2] + sums[-1] >= limits.min_share * totals.weight * (1 - 1e-11))
        )
        self.start, self.end, self.counts = starts[fit], ends[fit], sums.take(fit, axis=1).T
        self.rate = np.rint(bad_rates(self.counts) * 1e12).astype(np.int64)
        gain = weights_of_evidence(self.counts, totals)[1]
        frail = np.minimum(self.counts[:, 0], self.counts[:, 1]) < _FRAIL_CLASS
        gain = np.maximum(gain - frail * _FRAIL_COST * limits.bin_cost * totals.noise_iv, 0)
        self.gain = np.rint(gain * _UNIT).astype(np.int64)
        self.totals = totals
        self.least_z = NormalDist().inv_cdf(1 - limits.max_p / 2) if limits.max_p else None
        self.stable_p = limits.stable_p if limits.stable else None

    def may_follow(self, before: Ints, after: Ints | int, direction: Direction) -> Mask:
        """Whether each segment `after` may come next to the segment `before` it."""
        allowed = np.sign(self.rate[after] - self.rate[before]) * abs(direction) == direction
        after = np.broadcast_to(after, before.shape)
        if self.least_z is not None:
            z = z_of_difference(self.counts[:, -2:], self.totals, before, after)
            allowed &= np.abs(z) >= self.least_z
        if self.stable_p is not None:
            first, second = before[allowed], after[allowed]
            rises = self.rate[second] >= self.rate[first]
            safer, riskier = np.where(rises, first, second), np.where(rises, second, first)
            allowed[allowed] = ~reversed_in_a_period(
                self.counts, self.totals, safer, riskier, self.stable_p
            )
        return np.asarray(allowed)


class _ByOrder:
    """The best predecessors where only the order of bad rates matters: a running maximum."""

    def __init__(self, segments: _Segments, direction: Direction) -> None:
        rank = segments.rate * direction + 2**41
        keys = (segments.end << 42) + rank
        self._order = keys.argsort()
        # Lifting each end's segments into a band of their own restarts the maximum there.
        self._band = segments.end[self._order] * _BAND
        wanted = (segments.start << 42) + rank + (direction == 0)
        last = keys.take(self._order).searchsorted(wanted) - 1
        found = (last >= 0) & (self._band.take(last) == segments.start * _BAND)
        # A segment that nothing may precede reads a spare entry, which stays 0.
        self._last, self._floor = np.where(found, last, len(last)), found * segments.start * _BAND
        self._running = np.zeros(len(last) + 1, dtype=np.int64)

    def best(self, table: Ints) -> Ints:
        np.maximum.accumulate(table.take(self._order) + self._band, out=self._running[:-1])
        return np.asarray(self._running.take(self._last) - self._floor)


class _ByPairs:
    """The best predecessors under any rule for neighbours, from a list of the allowed pairs."""

    def __init__(self, segments: _Segments, direction: Direction) -> None:
        first = segments.end.searchsorted(segments.start)
        options = segments.end.searchsorted(segments.start, "right") - first
        after = np.arange(len(first)).repeat(options)
        before = np.arange(len(after)) + (first - (options.cumsum() - options)).repeat(options)
        allowed = segments.may_follow(before, after, direction)
        self._before = before[allowed]
        self._after, self._starts = np.unique(after[allowed], return_index=True)

    def best(self, table: Ints) -> Ints:
        best = np.zeros_like(table)
        if len(self._before):
            best[self._after] = np.maximum.reduceat(table.take(self._before), self._starts)
        return best


class _Search:
    """The tables of one column, shared between the shapes that are tried."""

    def __init__(self, segments: _Segments, limits: Binning) -> None:
        self._segments, self._limits = segments, limits
        self._steps: dict[Direction, _ByOrder | _ByPairs] = {}
        self._tables: dict[tuple[Direction, ...], Ints] = {}
        self._last = int(segments.end.searchsorted(segments.cells))

    def tables(self, phases: tuple[Direction, ...]) -> Ints:
        """For 1, 2, ... bins: the best IV ending in each segment, by the last phase or earlier."""
        if phases in self._tables:
            return self._tables[phases]
        segments, direction = self._segments, phases[-1]
        if direction not in self._steps:
            by_order = segments.least_z is None and segments.stable_p is None
            kind = _ByOrder if by_order else _ByPairs
            self._steps[direction] = kind(segments, direction)
        earlier = self.tables(phases[:-1]) if len(phases) > 1 else None
        most = min(self._limits.max_bins, segments.cells)
        tables = np.empty((most, len(segments.gain)), dtype=np.int64)
        tables[0] = (segments.gain + _REACHED) * (segments.start == 0)
        for bins, (before, table) in enumerate(pairwise(tables), start=1):
            np.add(self._steps[direction].best(before), segments.gain, out=table)
            if earlier is not None:
                np.maximum(table, earlier[bins], out=table)
        self._tables[phases] = tables
        return tables

    def regain(self, gain: Floats) -> None:
        """Start again, with another gain for each segment in place of its IV."""
        self._segments.gain = np.rint(gain * _UNIT).astype(np.int64)
        self._tables.clear()

    def best(self, shape: Shape, cost: float) -> tuple[float, int]:
        """The best IV net of the cost of its bins, and how many bins it has."""
        found = (-math.inf, 0)
        wholes = self.tables(_PHASES[shape])[:, self._last :].max(axis=1, initial=0) - _REACHED
        for bins, value in enumerate(wholes.tolist(), start=1):
            net = value / _UNIT - cost * (bins - 1)
            # A further bin has to add more than the rounding of its gain.
            if value >= 0 and bins >= self._limits.min_bins and net > found[0] + 16 / _UNIT:
                found = (net, bins)
        return found

    def partition(self, shape: Shape, bins: int) -> Partition:
        """Walk back through the tables."""
        segments, phases = self._segments, _PHASES[shape]
        table = self.tables(phases)[bins - 1]
        at = self._last + int(table[self._last :].argmax())
        value = total = table[at]
        starts = [int(segments.start[at])]
        for level in range(bins - 1, 0, -1):
            if len(phases) > 1 and self.tables(phases[:-1])[level][at] == value:
                phases = phases[:-1]
            value = value - segments.gain[at]
            options = np.flatnonzero(segments.end == segments.start[at])
            options = options[self.tables(phases)[level - 1][options] == value]
            at = int(options[segments.may_follow(options, at, phases[-1])][0])
            starts.append(int(segments.start[at]))
        return Partition(starts[::-1], float((total - _REACHED) / _UNIT))


def best_partition(
    counts: Floats, totals: Totals, limits: Binning, shape: Shape
) -> Partition | None:
    """The best partition of the cells under a shape, or None if the limits allow none.

    A peak or valley may have one side only.
    """
    segments = _Segments(counts, totals, limits)
    if not len(segments.start):
        return None
    search, cost = _Search(segments, limits), limits.bin_cost * totals.noise_iv

    def best_of(*shapes: Shape) -> tuple[float, int, Shape]:
        return max(
            ((*search.best(each, cost), each) for each in shapes), key=lambda found: found[0]
        )

    if shape == "auto":
        net, bins, shape = best_of("ascending", "descending")
        turn = best_of("peak", "valley")
        margin = _TURN_MARGIN * abs(net) + _TURN_COST * cost
        if not bins or turn[0] > net + margin + 16 / _UNIT:
            net, bins, shape = turn
    else:
        net, bins, shape = best_of(shape)
    return search.partition(shape, bins) if bins else None


class Following:
    """Partitions that follow a given curve most closely, among those that the limits allow."""

    def __init__(self, counts: Floats, totals: Totals, limits: Binning, shape: Shape) -> None:
        self._segments, self._shape = _Segments(counts, totals, limits), shape
        self._search = _Search(self._segments, limits)

    def starts(self, curve: Floats, weights: Floats, cost: float) -> list[int]:
        """Where each bin starts, for the least weighted squared error plus `cost` a bin."""
        start, end = self._segments.start, self._segments.end
        if not len(start):
            return [0]
        centred = curve - weights @ curve / weights.sum()
        sums, masses = (np.append(0, each.cumsum()) for each in (weights * centred, weights))
        # Rounded, so that partitions of a flat stretch tie, whatever order the rows were in.
        gain = (sums[end] - sums[start]) ** 2 / (masses[end] - masses[start] + 1e-15)
        self._search.regain(gain.round(10))
        bins = self._search.best(self._shape, max(cost, 1e-8))[1]
        return self._search.partition(self._shape, bins).starts if bins else [0]


def can_split(counts: Floats, totals: Totals, limits: Binning, shape: Shape) -> bool:
    """Whether any partition into two or more bins meets the limits."""
    two = limits.model_copy(update={"min_bins": 2})
    return best_partition(counts, totals, two, shape) is not None
