"""A scorecard as a scikit-learn classifier."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.data.frames import like
from obligor.errors import ObligorError
from obligor.fitting.fit import fit
from obligor.sklearn.estimator import BinningEstimator, EstimatorError
from obligor.study.settings import given

_NOTHING_LEFT = "No column is left for the card"


class ScorecardClassifier(ClassifierMixin, BinningEstimator):  # type: ignore[misc]
    """Bin, select, regress and scale. `card_` is the fitted `obligor.Card`.

    `bad` is the label that means bad, by default the later of the two. The other parameters are
    those of `obligor.fit`, and None is its default. If no column is selected, there is a warning,
    `card_` is None and everyone gets the training bad rate, so that a grid search goes on.
    """

    def __init__(
        self,
        *,
        method: str | None = None,
        interactions: int | None = None,
        max_bins: int | None = None,
        min_share: float | None = None,
        shape: str | None = None,
        min_iv: float | None = None,
        max_features: int | None = None,
        special: Iterable[float] | None = None,
        binning: Mapping[str, Any] | None = None,
        bins: Mapping[str, Mapping[str, Any]] | None = None,
        selection: Mapping[str, Any] | None = None,
        scale: Mapping[str, Any] | None = None,
        bad: Any = None,
    ) -> None:
        self.max_bins, self.min_share, self.shape = max_bins, min_share, shape
        self.min_iv, self.max_features, self.special = min_iv, max_features, special
        self.binning, self.bins, self.selection = binning, bins, selection
        self.method, self.scale, self.bad = method, scale, bad
        self.interactions = interactions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, settings = self._loans(X, y, sample_weight)
        limits = given({"min_iv": self.min_iv, "max_features": self.max_features})
        settings |= {"selection": {**(self.selection or {}), **limits}, "scale": self.scale}
        settings |= given({"method": self.method, "interactions": self.interactions})
        weights = None if sample_weight is None else np.asarray(sample_weight)
        self.bad_rate_ = float(np.average(table[settings["target"]].to_numpy(), weights=weights))
        try:
            self.card_: Card | None = fit(table, **settings)
        except ObligorError as error:
            if not str(error).startswith(_NOTHING_LEFT):
                raise
            warnings.warn(f"Everyone gets the same probability. {error}", stacklevel=2)
            self.card_ = None
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        check_is_fitted(self, "card_")
        table = self._table(X)
        pd = np.full(len(table), self.bad_rate_)
        if self.card_ is not None:
            pd = self.card_.score(table)["pd"].to_numpy()
        return np.column_stack([pd if label == self.bad_ else 1 - pd for label in self.classes_])

    def predict(self, X: Any) -> Any:
        """The likelier class. A lender's cut-off is seldom at even odds: see `points`."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def points(self, X: Any, reasons: int = 0) -> Any:
        """What `card.score` gives. scikit-learn keeps the name `score` for accuracy."""
        check_is_fitted(self, "card_")
        if self.card_ is None:
            raise EstimatorError("No column was selected, so there is no card and no points.")
        return like(self.card_.score(self._table(X), reasons=reasons), X)
