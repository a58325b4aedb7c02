"""Obligor's binning and scorecard as scikit-learn estimators."""

from obligor.data.extras import from_extra

from_extra("sklearn", "sklearn", "obligor.sklearn")

from obligor.sklearn.classifier import ScorecardClassifier  # noqa: E402
from obligor.sklearn.encoder import WoeEncoder  # noqa: E402

__all__ = ["ScorecardClassifier", "WoeEncoder"]
