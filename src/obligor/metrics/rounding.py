"""Round a continuous risk just enough that its counts per level stay small, however many rows.

Rounding is to the nearest, so it biases no mean, and it never reverses two loans.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Outcomes
from obligor.data.names import BAD, COUNT, WEIGHT
from obligor.engine import Batch, Rows
from obligor.metrics.counts import RiskCounts
from obligor.study.evidence import EXACT_UP_TO

MOST_LEVELS = 2**17
_BITS = 52


@dataclass(frozen=True)
class Rounding:
    """Drops the last binary digits. A PD above a half is rounded by its distance from 1."""

    dropped_bits: int = 0
    is_pd: bool = False

    @classmethod
    def of(cls, rows: Rows, risk: Callable[[Batch], Floats], is_pd: bool) -> "Rounding":
        """The finest that leaves about `MOST_LEVELS`. It depends only on the set of values."""

        def levels(batch: Batch) -> _Levels:
            values = _signed(risk(batch), is_pd)
            return _Levels.of(np.sort(values[~np.isnan(values)].view(np.uint64)), 0)

        return cls(rows.fold(levels).dropped_bits, is_pd)

    @property
    def digits(self) -> int:
        """How many significant decimal digits are kept, at the least."""
        return math.floor((_BITS - self.dropped_bits + 1) * math.log10(2))

    def __call__(self, risk: Floats) -> Floats:
        if not self.dropped_bits:
            return risk
        shift, half = np.uint64(self.dropped_bits), np.uint64(1 << (self.dropped_bits - 1))
        bits = _signed(risk, self.is_pd).view(np.uint64)
        rounded = ((bits + half) >> shift << shift).view(np.float64)
        rounded[np.isnan(risk)] = np.nan
        return np.where(self.is_pd & (risk > 0.5), rounded + 1, rounded)


def counts_by_pd(rows: Rows, pd: Callable[[Batch], Floats]) -> RiskCounts:
    """Goods and bads at each PD, which among very many rows is rounded."""

    def alone(batch: Batch) -> Batch:
        known = [batch[name] for name in (BAD, COUNT, WEIGHT) if name in batch]
        return pl.DataFrame([pl.Series(pd(batch)), *known])

    def stored(batch: Batch) -> Floats:
        return batch.to_series().to_numpy()

    if rows.fold(len) <= EXACT_UP_TO:
        return rows.fold(lambda batch: RiskCounts.of(pd(batch), Outcomes.of(batch)))
    narrow = rows.map(alone).keep()
    rounded = Rounding.of(narrow, stored, is_pd=True)
    return narrow.fold(lambda batch: RiskCounts.of(rounded(stored(batch)), Outcomes.of(batch)))


def _signed(risk: Floats, is_pd: bool) -> Floats:
    return np.where(is_pd & (risk > 0.5), risk - 1, risk + 0.0)


@dataclass(frozen=True)
class _Levels:
    """The distinct values that are left once some bits are dropped, in order."""

    kept: np.ndarray
    dropped_bits: int

    @classmethod
    def of(cls, ordered: np.ndarray, dropped_bits: int) -> "_Levels":
        # Two neighbours stay apart for as long as the highest bit in which they differ is kept.
        gaps = ordered[1:] ^ ordered[:-1]
        more = 0
        if len(gaps) >= MOST_LEVELS:
            more = int(np.partition(gaps, -MOST_LEVELS)[-MOST_LEVELS]).bit_length()
        shift = np.uint64(more)
        first = np.append(True, gaps >> shift > 0)[: len(ordered)]
        return cls(ordered[first] >> shift, dropped_bits + more)

    def __add__(self, other: "_Levels") -> "_Levels":
        most = max(self.dropped_bits, other.dropped_bits)
        parts = [each.kept >> np.uint64(most - each.dropped_bits) for each in (self, other)]
        return _Levels.of(np.sort(np.concatenate(parts), kind="stable"), most)
