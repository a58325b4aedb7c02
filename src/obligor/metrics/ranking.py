"""How well a score ranks bads above goods."""

from typing import Any

import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Outcomes
from obligor.errors import ObligorError
from obligor.metrics import arguments
from obligor.metrics.counts import RiskCounts, area_and_gap
from obligor.metrics.discrimination import (
    Sweep,
    auc_estimate,
    gains_table,
    pr_auc_estimate,
    reviewed_at,
)
from obligor.metrics.intervals import BANDS, CONFIDENCE, Interval


def _ranked(bad: Any, risk: Any, weight: Any, count: Any) -> tuple[Floats, Outcomes]:
    values, each = arguments.checked(bad, risk, weight, count, "risk")
    present = each.bad if each.mass is None else each.bad[each.mass > 0]
    if present.all() or not present.any():
        raise ObligorError("The outcomes have one class only. Ranking needs goods and bads.")
    return values, each


def risk_counts(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> RiskCounts:
    """The goods and bads at each level of risk, from one sort of the rows."""
    return RiskCounts.of(*_ranked(bad, risk, weight, count))


def auc_and_ks(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> tuple[float, float]:
    """Both, for the price of one."""
    return area_and_gap(*_ranked(bad, risk, weight, count))


def auc(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """The area under the ROC curve, exact under ties.

    >>> round(auc([1, 1, 0, 0], [0.9, 0.4, 0.4, 0.1]), 3)
    0.875
    """
    return auc_and_ks(bad, risk, weight, count)[0]


def gini(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """2 × AUC − 1."""
    return 2 * auc(bad, risk, weight, count) - 1


def ks(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """The Kolmogorov-Smirnov distance between the risks of goods and bads."""
    return auc_and_ks(bad, risk, weight, count)[1]


def auc_interval(
    bad: Any, risk: Any, weight: Any = None, count: Any = None, confidence: float = CONFIDENCE
) -> Interval:
    """AUC with DeLong's interval, as `(value, low, high)`."""
    return auc_estimate(risk_counts(bad, risk, weight, count), arguments.level(confidence))


def ks_cutoff(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """The risk at which the KS gap is reached, if loans at or above it are flagged."""
    counts = risk_counts(bad, risk, weight, count)
    return float(counts.risk[min(counts.ks_level + 1, len(counts.risk) - 1)])


def pr_auc(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """The area under the precision-recall curve of the bads, as average precision."""
    return pr_auc_estimate(risk_counts(bad, risk, weight, count), CONFIDENCE).value


def capture(bad: Any, risk: Any, share: float, weight: Any = None, count: Any = None) -> float:
    """The share of all bads among the riskiest `share` of loans, rounded up. Ties share evenly."""
    if not 0 < share <= 1:
        raise ObligorError(f"share must be above 0 and at most 1, such as 0.1 (got {share}).")
    counts = risk_counts(bad, risk, weight, count)
    loans = len(bad) if count is None else float(arguments.numbers(count, "count").sum())
    reviewed = reviewed_at(share, loans) * counts.total / loans
    return Sweep(counts).caught_among(reviewed) / counts.total_bads


def gains(
    bad: Any, risk: Any, weight: Any = None, count: Any = None, bands: int = BANDS
) -> pl.DataFrame:
    """Bands of about equal size from riskiest to safest, with bad rate, lift and capture."""
    return gains_table(risk_counts(bad, risk, weight, count), arguments.band_count(bands))


def confusion(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> pl.DataFrame:
    """The confusion matrix, accuracy, precision, recall, F1 and lift at every threshold.

    A bad is a positive, and a loan is flagged if its risk is at or above the threshold.
    """
    return Sweep(risk_counts(bad, risk, weight, count)).table()


def thresholds(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> pl.DataFrame:
    """The rows of `confusion` at Youden's J, at precision equal to recall, and at the best F1."""
    return Sweep(risk_counts(bad, risk, weight, count)).usual_thresholds()
