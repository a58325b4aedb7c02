"""The tools of the Gini table. Each fits on some loans and gives the PDs of others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from warnings import catch_warnings

import numpy as np
import polars as pl

import obligor

TARGET = "bad"


@dataclass(frozen=True)
class Fold:
    train: pl.DataFrame
    test: pl.DataFrame
    special: list[float]

    def as_pandas(self) -> tuple[Any, np.ndarray, Any]:
        """Training features and outcomes, and test features, with text as shared categories."""
        both = pl.concat([self.train, self.test]).drop(TARGET)
        text = ~pl.selectors.numeric()
        both = both.with_columns(text.cast(pl.String).cast(pl.Categorical)).to_pandas()
        return both[: len(self.train)], self.train[TARGET].to_numpy(), both[len(self.train) :]


@dataclass(frozen=True)
class Ranker:
    """`predict` gives the test loans' PDs, and the rows of its card that hold training loans."""

    predict: Callable[[Fold], tuple[np.ndarray, int | None]]
    package: str = "obligor"


def fit_card(fold: Fold, **settings: Any) -> obligor.Card:
    features = fold.train.drop(TARGET).columns
    return obligor.fit(
        fold.train, TARGET, bad=1, features=features, special=fold.special, **settings
    )


def _ours(fold: Fold, **settings: Any) -> tuple[np.ndarray, int]:
    card = fit_card(fold, **settings)
    return card.score(fold.test)["pd"].to_numpy(), int((card.table()["count"] > 0).sum())


def _optbinning(fold: Fold, unusual: float | str) -> tuple[np.ndarray, int]:
    from sklearn.linear_model import LogisticRegression

    from benchmarks.peer import binning_process

    train, test = (each.drop(TARGET).to_pandas() for each in (fold.train, fold.test))
    bad = fold.train[TARGET].to_numpy()
    # Declaring rare codes pushes some flags under its least bin of 5%, which costs it Gini.
    common = [code for code in fold.special if train.isin([code]).mean().max() >= 0.02]
    codes = {str(code): [code] for code in fold.special} if common else None
    process = binning_process(train, special_codes=codes).fit(train, bad)
    woe = partial(process.transform, metric_special=unusual, metric_missing=unusual)
    model = LogisticRegression(max_iter=1000).fit(woe(train), bad)
    tables = (process.get_binned_variable(name).binning_table.build()[:-1] for name in train)
    return model.predict_proba(woe(test))[:, 1], sum((t["Count"] > 0).sum() for t in tables)


def _explainable_boosting(fold: Fold) -> tuple[np.ndarray, None]:
    from interpret.glassbox import ExplainableBoostingClassifier

    train, bad, test = fold.as_pandas()
    model = ExplainableBoostingClassifier(interactions=0, outer_bags=4, n_jobs=1, random_state=0)
    with catch_warnings(action="ignore"):  # that its plots do not show blanks
        return model.fit(train, bad).predict_proba(test)[:, 1], None


def _lightgbm(fold: Fold) -> tuple[np.ndarray, None]:
    import lightgbm
    from sklearn.model_selection import train_test_split

    train, bad, test = fold.as_pandas()
    fit, stop, fit_bad, stop_bad = train_test_split(
        train, bad, test_size=0.15, stratify=bad, random_state=0
    )
    trees = {"learning_rate": 0.03, "num_leaves": 15, "feature_fraction": 0.5}
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1, "seed": 0, **trees},
        lightgbm.Dataset(fit, fit_bad),
        num_boost_round=2000,
        valid_sets=[lightgbm.Dataset(stop, stop_bad)],
        callbacks=[lightgbm.early_stopping(100, verbose=False)],
    )
    return booster.predict(test), None


OURS = {
    "Obligor, default": Ranker(_ours),
    "Obligor, joint": Ranker(partial(_ours, method="joint")),
    "Obligor, joint with up to 3 pairs": Ranker(partial(_ours, interactions=3)),
}
OPTBINNING = "optbinning, blanks and codes as observed"
PEERS = {
    "optbinning, blanks and codes at WOE 0": Ranker(partial(_optbinning, unusual=0), "optbinning"),
    OPTBINNING: Ranker(partial(_optbinning, unusual="empirical"), "optbinning"),
    "Explainable boosting, additive": Ranker(_explainable_boosting, "interpret"),
    "LightGBM": Ranker(_lightgbm, "lightgbm"),
}
