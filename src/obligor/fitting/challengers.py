"""Models without bins or points, fitted on the same rows, to show what the card's form costs."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.column_type import as_floats
from obligor.data.extras import from_extra
from obligor.data.fingerprint import fingerprints
from obligor.data.large import held
from obligor.data.loans import Outcomes
from obligor.data.text import categories, category_key
from obligor.engine import Batch
from obligor.fitting.candidates import Candidates
from obligor.fitting.prepare import Prepared

_MOST_CATEGORIES = 50
_LEAST_CATEGORY_ROWS = 20
# With fewer loans of a class than this, none can be spared to say when boosting should stop.
_ENOUGH_TO_STOP_EARLY = 50
# The logistic regression holds numbers within these training quantiles, against stray values.
_TRIM = (0.005, 0.995)


def fit_challenger(
    kind: Literal["logistic", "boosting"], prepared: Prepared[Any], found: Candidates, seed: int
) -> Callable[[Batch], Floats]:
    """The PD of a challenger that sees every candidate, on the training rows only."""
    from_extra("sklearn", "sklearn", "compare.challengers")
    names = sorted(name for name in found.ranked() if found.tallies[name].all_counts[:-1].any())
    train = held(found.rows, f'compare.challengers = "{kind}"')
    # An order that the content fixes, since boosting draws the rows that it stops on.
    each = Outcomes.of(train)
    mass = np.ones(len(train)) if each.mass is None else each.mass
    order = np.lexsort([mass, each.bad, fingerprints(train, names)])
    train, bad, mass = train[order], each.bad[order], mass[order]
    mass = mass * (found.totals.loans / found.totals.weight)
    readers = [_reader(train[name], prepared, kind == "logistic") for name in names]

    def features(batch: Batch) -> Floats:
        pairs = zip(readers, names, strict=True)
        return np.column_stack([part for read, name in pairs for part in read(batch[name])])

    model = _logistic() if kind == "logistic" else _boosting(seed, bad)
    weights = {"model__sample_weight" if kind == "logistic" else "sample_weight": mass}
    model.fit(features(train), bad, **weights)
    return lambda batch: model.predict_proba(features(batch))[:, 1] if len(batch) else np.zeros(0)


def _reader(
    train: pl.Series, prepared: Prepared[Any], linear: bool
) -> Callable[[pl.Series], list[Any]]:
    """A column as numbers: itself and a flag for each code, or a flag for each common category."""
    type_ = prepared.loans.types[train.name]
    if type_.kind != "number":

        def keys(column: pl.Series) -> pl.Series:
            found = categories(column, type_.blanks)
            spelt = [category_key(value or "", type_.case_sensitive) for value in found.values]
            return pl.Series("key", spelt, pl.String).gather(found.codes)

        sizes = keys(train).value_counts().sort("count", "key", descending=True)
        sizes = sizes.filter((pl.col("count") >= _LEAST_CATEGORY_ROWS) | (pl.row_index() == 0))
        common = sizes["key"].head(_MOST_CATEGORIES).to_list()
        return lambda column: [(own == key).to_numpy() for own in [keys(column)] for key in common]

    codes = prepared.recipe.binning_of(train.name).special or ()
    ordinary = as_floats(train)
    ordinary = ordinary[np.isfinite(ordinary) & ~np.isin(ordinary, codes)]
    quantiles = [_TRIM[0], 0.5, _TRIM[1]] if linear else [0, 0.5, 1]
    low, median, high = np.quantile(ordinary, quantiles) if len(ordinary) else (0, 0, 0)

    def read(column: pl.Series) -> list[Any]:
        values = as_floats(column)
        flags = [np.isnan(values), *(values == code for code in codes)]
        filler = median if linear or not len(ordinary) else np.nan
        return [np.where(np.any(flags, axis=0), filler, values.clip(low, high)), *flags]

    return read


def _logistic() -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    model = LogisticRegression(solver="newton-cholesky", max_iter=200)
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def _boosting(seed: int, bad: np.ndarray) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    stops = bool(min(bad.sum(), (~bad).sum()) >= _ENOUGH_TO_STOP_EARLY)
    return HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=600 if stops else 60,
        max_leaf_nodes=8,
        min_samples_leaf=40,
        l2_regularization=5.0,
        early_stopping=stops,
        validation_fraction=0.15,
        n_iter_no_change=25,
        random_state=seed % 2**32,
    )
