"""Statistics of a score against outcomes. A higher `risk` is always worse."""

from obligor.metrics.ranking import auc, gini, ks

__all__ = ["auc", "gini", "ks"]
