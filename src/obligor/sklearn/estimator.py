"""What the estimators share: scikit-learn's arguments as a table and a recipe."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    column_or_1d,
    validate_data,
)

from obligor.data.frames import is_pandas, to_polars
from obligor.errors import IN_MEMORY, ObligorError, listed, quoted
from obligor.study.settings import given

_TARGET, _WEIGHT = "(outcome)", "(sample weight)"


class EstimatorError(ObligorError, ValueError):
    """A refusal that scikit-learn also knows as one."""


class BinningEstimator(BaseEstimator):  # type: ignore[misc]
    """Every column of X is a candidate, since the caller has chosen them."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _table(self, X: Any, reset: bool = False) -> pl.DataFrame:
        """X in Polars, under the names that it had in `fit`."""
        if is_pandas(X) or isinstance(X, pl.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = to_polars(X, IN_MEMORY).get_columns()
        else:
            array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            columns = [_column(each) for each in array.T]
        if reset:
            named = hasattr(self, "feature_names_in_")
            self._names = [c.name if named else f"x{n}" for n, c in enumerate(columns)]
        return pl.DataFrame([c.alias(name) for c, name in zip(columns, self._names, strict=True)])

    def _loans(self, X: Any, y: Any, sample_weight: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
        """The rows to fit, and the settings of `obligor.fit` that describe them."""
        if y is None:
            raise EstimatorError("fit requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(table, y)
        check_classification_targets(y)
        weight = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
        is_bad = self._is_bad(y, weight)
        binning = {key: getattr(self, key) for key in ("max_bins", "min_share", "shape")}
        settings = {
            "target": _TARGET,
            "bad": 1,
            "features": self._names,
            "special": self.special,
            "binning": {**(self.binning or {}), **given(binning)},
            "bins": self.bins,
        }
        table = table.with_columns(pl.Series(_TARGET, is_bad.astype(np.int8)))
        if sample_weight is not None:
            # To scikit-learn a whole weight is a repeat. Others can only be sampling weights.
            settings["count" if (weight == np.floor(weight)).all() else "weight"] = _WEIGHT
            table = table.with_columns(pl.Series(_WEIGHT, weight))
        return table, given(settings)

    def _is_bad(self, y: Any, weight: Any) -> Any:
        self.classes_ = np.unique(y)
        if len(self.classes_) > 2:
            raise EstimatorError(
                f"Only binary classification is supported, and y holds {listed(self.classes_)}."
            )
        if len(np.unique(y[weight > 0])) < 2:
            raise EstimatorError("y has only one class. A card needs goods and bads.")
        self.bad_ = self.classes_[1] if self.bad is None else self.bad
        if self.bad_ not in self.classes_.tolist():
            raise EstimatorError(f"bad is {quoted(self.bad)}, but y holds {listed(self.classes_)}.")
        return y == self.bad_


def _column(cells: Any) -> pl.Series:
    """An array of objects may hold numbers in one column and text in the next."""
    if cells.dtype != object:
        return pl.Series(cells)
    values = [None if str(each) in ("None", "nan", "<NA>") else each for each in cells.tolist()]
    if all(isinstance(each, int | float | np.number | None) for each in values):
        return pl.Series(
            [None if each is None else float(each) for each in values], dtype=pl.Float64
        )
    return pl.Series([None if each is None else str(each) for each in values], dtype=pl.String)
