"""Counts per period, for bins whose order must hold over time.

They travel in the middle columns of every array of counts: loans first, then the good and bad
weight of each period, then the weight of all. So whatever adds or merges counts carries them too.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from obligor.arrays import Floats, Ints, Mask
from obligor.data.loans import Outcomes, Totals
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, quoted

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_USUAL_PERIODS = 8
_MOST_PERIODS = 120


@dataclass(frozen=True)
class Periods:
    """Calendar months, quarters or years that cover the training loans."""

    column: str
    months: int
    first: int
    count: int

    @classmethod
    def of(cls, rows: Rows, column: str, length: str) -> "Periods":
        """`auto` is the shortest length that gives at most eight."""

        def ends(batch: Batch) -> tuple[int, ...]:
            months = _months(batch, column)
            months = months[months >= 0]
            return (int(months.min()), int(months.max())) if len(months) else ()

        found = rows.fold(ends) or (0,)
        first, last = min(found), max(found)
        few = (n for n in _MONTHS_IN.values() if last // n - first // n < _USUAL_PERIODS)
        months = _MONTHS_IN.get(length) or next(few, _MONTHS_IN["year"])
        count = last // months - first // months + 1
        if not 2 <= count <= _MOST_PERIODS:
            raise ObligorError(
                f"binning.stable needs 2 to {_MOST_PERIODS} periods, and {quoted(column)} gives "
                f"{count:,} in the training rows. Check the dates, or change binning.period."
            )
        return cls(column, months, first // months, count)

    def outcomes(self, batch: Batch) -> "PeriodOutcomes":
        each, months = Outcomes.of(batch), _months(batch, self.column)
        period = np.where(months < 0, self.count, months // self.months - self.first)
        return PeriodOutcomes(each.bad, each.count, each.weight, period, self.count)


def _months(batch: Batch, column: str) -> Ints:
    """Months since the year 0, or -1 without a date."""
    days = batch[column].dt
    return (days.year() * 12 + days.month() - 1).fill_null(-1).to_numpy().astype(np.intp)


@dataclass(frozen=True)
class PeriodOutcomes(Outcomes):
    """Outcomes whose counts have the columns of each period. A loan without a date is in none."""

    period: Ints
    periods: int

    @cached_property
    def mass(self) -> Floats:
        plain = Outcomes(self.bad, self.count, self.weight).mass
        return np.ones(len(self.bad)) if plain is None else plain

    def counts(self, group: Ints, groups: int) -> Floats:
        whole, width = super().counts(group, groups), 2 * (self.periods + 1)
        cell = group.astype(np.intp) * width + 2 * self.period + self.bad
        by_period = np.bincount(cell, self.mass, groups * width).reshape(groups, width)
        return np.hstack([whole[:, :2], by_period[:, :-2], whole[:, -2:]])


def reversed_in_a_period(
    counts: Floats, totals: Totals, safer: Ints, riskier: Ints, level: float
) -> Mask:
    """Whether, in any period, each `safer` bin is the riskier of its pair by more than noise.

    The test is the one-sided pooled z-test, with `level` shared out among the periods.
    """
    periods = range(2, counts.shape[1] - 2, 2)
    found = np.zeros(len(safer), dtype=bool)
    for column in periods:
        least_z = NormalDist().inv_cdf(1 - level / len(periods))
        found |= z_of_difference(counts[:, column : column + 2], totals, safer, riskier) < -least_z
    return found


def z_of_difference(weights: Floats, totals: Totals, first: Ints, second: Ints) -> Floats:
    """The pooled two-proportion z, on effective counts, of the `second` bins being riskier."""
    goods = weights[:, 0] * (totals.effective_goods / totals.good_weight)
    bads = weights[:, 1] * (totals.effective_bads / totals.bad_weight)
    # Differences of running sums leave dust where a count is 0.
    goods, bads = goods.round(8), bads.round(8)
    g1, b1, g2, b2 = goods[first], bads[first], goods[second], bads[second]
    margins = (g1 + b1) * (g2 + b2) * (g1 + g2) * (b1 + b2)
    ratio = np.divide(g1 + b1 + g2 + b2, margins, out=np.zeros(len(g1)), where=margins > 0)
    return np.asarray((g1 * b2 - g2 * b1) * np.sqrt(ratio))
