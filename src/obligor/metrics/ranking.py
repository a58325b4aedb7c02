"""How well a score ranks bads above goods."""

from typing import Any

from obligor.data.loans import Outcomes
from obligor.errors import ObligorError
from obligor.metrics import arguments
from obligor.metrics.counts import RiskCounts


def risk_counts(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> RiskCounts:
    """The checked arguments as counts per level of risk."""
    is_bad = arguments.outcomes(bad)
    rows = len(is_bad)
    outcomes = Outcomes(
        is_bad, arguments.weights(count, "count", rows), arguments.weights(weight, "weight", rows)
    )
    counts = RiskCounts.of(arguments.numbers(risk, "risk", rows), outcomes)
    if not counts.has_both_classes:
        raise ObligorError("The outcomes have one class only. Ranking needs goods and bads.")
    return counts


def auc(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """The area under the ROC curve, exact under ties.

    >>> round(auc([1, 1, 0, 0], [0.9, 0.4, 0.4, 0.1]), 3)
    0.875
    """
    return risk_counts(bad, risk, weight, count).auc


def gini(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """2 × AUC − 1."""
    return risk_counts(bad, risk, weight, count).gini


def ks(bad: Any, risk: Any, weight: Any = None, count: Any = None) -> float:
    """The Kolmogorov-Smirnov distance between the risks of goods and bads."""
    return risk_counts(bad, risk, weight, count).ks
