"""Ranking statistics with their errors, and what each threshold would do, from counts."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.metrics.bands import band_starts
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import Interval, z_of

_SHARE = (0.0, 1.0)


def delong_variance(counts: RiskCounts) -> float:
    """var(V10) / bads + var(V01) / goods, with ties counting half and ddof 1.

    V10 is the share of goods that a bad outranks, and V01 the share of bads that outrank a good.
    With sampling weights, each class's effective size takes the place of its count.
    """
    goods, bads = counts.effective_goods, counts.effective_bads
    if min(goods, bads) <= 1 + 1e-9:
        return math.nan
    v10 = counts.goods_up_to - counts.goods / (2 * counts.total_goods)
    v01 = 1 - counts.bads_up_to + counts.bads / (2 * counts.total_bads)
    return counts.variance(
        (v01 - counts.auc) * (math.sqrt(goods / (goods - 1)) / counts.total_goods),
        (v10 - counts.auc) * (math.sqrt(bads / (bads - 1)) / counts.total_bads),
    )


def auc_estimate(counts: RiskCounts, confidence: float) -> Interval:
    """AUC with DeLong's interval."""
    return Interval.normal(counts.auc, delong_variance(counts), confidence, _SHARE)


def as_gini(auc: Interval) -> Interval:
    return Interval(*(None if each is None else 2 * each - 1 for each in auc))  # type: ignore[arg-type]


def ks_estimate(counts: RiskCounts, confidence: float) -> Interval:
    """KS, with the binomial errors of the two shares at its cut-off, less its upward bias."""
    level = counts.ks_level
    safe = np.arange(len(counts.risk)) <= level
    variance = counts.variance(
        (safe - counts.goods_up_to[level]) / counts.total_goods,
        (safe - counts.bads_up_to[level]) / counts.total_bads,
    )
    _, low, high = Interval.normal(
        max(counts.ks - _ks_bias(counts), 0), variance, confidence, _SHARE
    )
    return Interval(counts.ks, low, max(high or 0, counts.ks))


def _ks_bias(counts: RiskCounts) -> float:
    """How much taking the widest of many noisy gaps adds, on average.

    Near its peak the gap is a parabola, c t², plus a random walk of variance σ² t, whose maximum
    averages (σ⁴ / c)^⅓. The curvature is that of two normal classes with this KS. Where the walk
    is seen only at steps of Δ, as with few distinct scores, the maximum is 0.58 σ √Δ lower.
    """
    noise = math.sqrt(1 / counts.effective_goods + 1 / counts.effective_bads)
    half = z_of(min(max(counts.ks, 1e-6), 1 - 1e-6))
    curvature = half / NormalDist().pdf(half)
    step = counts.loans[counts.ks_level : counts.ks_level + 2].mean() / counts.total
    # With no peak at all, the mean of Kolmogorov's distribution is the most that it can be.
    smooth = min((noise**4 / curvature) ** (1 / 3), 0.87 * noise)
    return float(max(smooth - 0.58 * noise * math.sqrt(step), 0))


def pr_auc_estimate(counts: RiskCounts, confidence: float) -> Interval:
    """Average precision for the bads, Σ Δrecall × precision, with a delta-method interval."""
    caught, flagged = (each[::-1].cumsum()[::-1] for each in (counts.bads, counts.loans))
    precision, recall_steps = caught / flagged, counts.bads / counts.total_bads
    value = float(recall_steps @ precision)
    of_good = -(recall_steps * precision / flagged).cumsum()
    of_bad = (precision - value) / counts.total_bads + (recall_steps / flagged).cumsum() + of_good
    return Interval.normal(value, counts.variance(of_good, of_bad), confidence, _SHARE)


def reviewed_at(capacity: float, loans: float) -> int:
    """How many loans a capacity reviews: rounded up, but not for a rounding error.

    >>> reviewed_at(0.07, 100), reviewed_at(0.05, 101)
    (7, 6)
    """
    return math.ceil(capacity * loans * (1 - 1e-12))


@dataclass(frozen=True)
class Sweep:
    """What is flagged as the threshold falls. A loan is flagged if its risk is at or above it."""

    counts: RiskCounts

    @cached_property
    def caught(self) -> Floats:
        return self.counts.bads[::-1].cumsum()

    @cached_property
    def flagged(self) -> Floats:
        return self.counts.loans[::-1].cumsum()

    def caught_among(self, reviewed: float) -> float:
        """Bads among the riskiest loans. Loans that tie at the last place share it evenly."""
        return float(np.interp(reviewed, np.append(0, self.flagged), np.append(0, self.caught)))

    def table(self, steps: Ints | slice = slice(None)) -> pl.DataFrame:
        """The confusion matrix and its rates at some steps, or at every threshold."""
        counts, caught, flagged = self.counts, self.caught[steps], self.flagged[steps]
        alarms = flagged - caught
        passed = np.maximum(counts.total_goods - alarms, 0)
        columns = {
            "threshold": counts.risk[::-1][steps],
            "flagged_share": flagged / counts.total,
            "true_positives": caught,
            "false_positives": alarms,
            "false_negatives": np.maximum(counts.total_bads - caught, 0),
            "true_negatives": passed,
            "recall": caught / counts.total_bads,
            "false_positive_rate": alarms / counts.total_goods,
            "precision": caught / flagged,
            "accuracy": (caught + passed) / counts.total,
            "f1": 2 * caught / (flagged + counts.total_bads),
            "lift": caught / flagged / counts.bad_rate,
        }
        return pl.DataFrame(columns)

    def usual_steps(self) -> dict[str, int]:
        """Youden's J, precision equal to recall, and best F1. The higher threshold wins a tie."""
        counts, caught, flagged = self.counts, self.caught, self.flagged
        merits = {
            "youden": caught / counts.total_bads - (flagged - caught) / counts.total_goods,
            # Precision equals recall where as many loans are flagged as there are bads.
            "precision_equals_recall": -np.abs(flagged - counts.total_bads) / counts.total,
            "best_f1": 2 * caught / (flagged + counts.total_bads),
        }
        return {rule: int((m >= m.max() - 1e-12).argmax()) for rule, m in merits.items()}

    def usual_thresholds(self) -> pl.DataFrame:
        steps = self.usual_steps()
        table = self.table(np.array(list(steps.values())))
        return table.insert_column(0, pl.Series("rule", list(steps)))

    def curve(self, points: int) -> pl.DataFrame:
        """About `points` steps, spread over the loans and the bads, with the usual thresholds."""
        path = self.flagged / self.flagged[-1] + self.caught / self.caught[-1]
        spread = path.searchsorted(np.linspace(0, 2, points + 1)[1:] - 1e-12)
        return self.table(np.unique(np.append(spread, list(self.usual_steps().values()))))


def gains_table(counts: RiskCounts, bands: int) -> pl.DataFrame:
    """Bands from riskiest to safest, with lift and the share of bads captured so far."""
    starts = band_starts(counts, bands)
    loans, bads = (np.add.reduceat(each, starts)[::-1] for each in (counts.loans, counts.bads))
    columns = {
        "band": np.arange(1, len(starts) + 1),
        "safest": counts.risk[starts][::-1],
        "riskiest": counts.risk[np.append(starts[1:], 0) - 1][::-1],
        "loans": loans,
        "bads": bads,
        "bad_rate": bads / loans,
        "lift": bads / loans / counts.bad_rate,
        "cumulative_share": loans.cumsum() / counts.total,
        "capture": bads.cumsum() / counts.total_bads,
        "cumulative_lift": bads.cumsum() / loans.cumsum() / counts.bad_rate,
    }
    return pl.DataFrame(columns)
