"""Approval rates by group, and their ratios to a reference group's."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.metrics.intervals import Interval, z_of

_WIDEST_LOG_RATIO = 40.0


@dataclass(frozen=True)
class Rate:
    """A share, and the number of independent, equally weighted applicants that would give it."""

    value: float
    size: float

    @classmethod
    def of(cls, sums: Floats) -> "Rate":
        """From ΣA, ΣN, ΣA², ΣAN and ΣN² over independent units of weight N, with A approved."""
        approved, total, approved_squares, products, squares = sums.tolist()
        value = min(approved / total, 1.0)
        spread = approved_squares - 2 * value * products + value**2 * squares
        if spread <= 1e-9 * squares:
            return cls(value, total**2 / squares)
        return cls(value, value * (1 - value) * total**2 / spread)

    def interval(self, confidence: float) -> Interval:
        """Wilson's."""
        pull = z_of(confidence) ** 2 / self.size
        centre = (self.value + pull / 2) / (1 + pull)
        margin = math.sqrt(pull * self.value * (1 - self.value) + pull**2 / 4) / (1 + pull)
        low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
        return Interval(self.value, min(low, self.value), max(high, self.value))


def _score(ratio: float, group: Rate, reference: Rate) -> float:
    """The z of the hypothesis that the true ratio is `ratio`, at the likeliest rates under it."""
    own, other = group.value * group.size, reference.value * reference.size
    a, c = (group.size + reference.size) * ratio, own + other
    b = group.size * ratio + own + reference.size + other * ratio
    base = 2 * c / (b + math.sqrt(max(b * b - 4 * a * c, 0)))
    variance = ratio * base * (1 - ratio * base) / group.size
    variance += ratio**2 * base * (1 - base) / reference.size
    return (group.value - ratio * reference.value) / math.sqrt(max(variance, 1e-300))


def impact_ratio(group: Rate, reference: Rate, confidence: float) -> Interval | None:
    """The ratio of two rates with Koopman's score interval, which holds at rates of 0 and 1."""
    if not reference.value:
        return None
    value, z = group.value / reference.value, z_of(confidence)
    centre = math.log(value) if value else -_WIDEST_LOG_RATIO

    def end(side: int) -> float:
        from scipy.optimize import bisect  # slow to load, and most builds have no groups

        def excess(log_ratio: float) -> float:
            # At the estimate z is 0, though with rates of 1 its formula gives 0 / 0.
            found = 0 if log_ratio == centre else _score(math.exp(log_ratio), group, reference)
            return found + side * z

        return math.exp(bisect(excess, centre, side * _WIDEST_LOG_RATIO, xtol=1e-12))

    return Interval(value, end(-1) if value else 0.0, end(1))


def reference_group(rates: Floats, sizes: tuple[int, ...], named: int, stated: int | None) -> int:
    """The named group with the highest rate, or the larger of two that tie."""
    if stated is not None:
        return stated
    return max(range(named), key=lambda at: (round(float(rates[at]), 12), sizes[at], -at))


def passing(by_level: Floats, share: float) -> Floats:
    """How much of each level, ascending, passes if exactly `share` of all do. Ties share."""
    above = by_level[::-1].cumsum()[::-1] - by_level
    return np.asarray(((share - above) / np.where(by_level > 0, by_level, 1)).clip(0, 1))


def with_interval(name: str, figure: Interval | None) -> dict[str, Any]:
    """A figure as the three columns that tables give it."""
    names = (name, f"{name}_low", f"{name}_high")
    return dict(zip(names, figure or (None,) * 3, strict=True))


def typed_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Rows as a table in which a column of blanks is one of numbers."""
    table = pl.DataFrame(rows, infer_schema_length=None)
    blank = [name for name, kind in table.schema.items() if kind == pl.Null]
    return table.cast(dict.fromkeys(blank, pl.Float64)).fill_nan(None)
