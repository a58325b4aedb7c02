import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import obligor
from obligor.sklearn import ScorecardClassifier, WoeEncoder

FEATURES = ["income", "bureau_score", "utilisation", "home", "purpose"]
pytestmark = pytest.mark.filterwarnings("ignore:Everyone gets the same probability")


@pytest.fixture(scope="module")
def xy(loans):
    table = loans.drop_nulls("bad").to_pandas()
    table.index = table.index[::-1] * 3
    return table[FEATURES], table["bad"].astype(int)


@estimator_checks.parametrize_with_checks([WoeEncoder(), ScorecardClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
    ],
)
def test_checks_on_names_and_set_output(check):
    getattr(estimator_checks, check)("WoeEncoder", WoeEncoder())


def test_the_encoder_gives_each_rows_woe_with_its_index(xy):
    X, y = xy
    woe = WoeEncoder().set_output(transform="pandas").fit_transform(X, y)
    assert list(woe.columns) == FEATURES
    assert woe.index.equals(X.index)
    assert WoeEncoder().fit_transform(X, y).equals(woe)
    for value, outcomes in y.groupby(woe["utilisation"]):
        if len(outcomes) >= 100:
            shares = (1 - outcomes).sum() / (1 - y).sum(), outcomes.sum() / y.sum()
            assert value == pytest.approx(np.log(shares[0] / shares[1]))


def test_the_classifier_is_the_card_that_fit_gives(xy):
    X, y = xy
    card = obligor.fit(X.assign(bad=y), "bad", features=FEATURES)
    model = ScorecardClassifier(bad="default").fit(X, y.map({1: "default", 0: "repaid"}))
    assert model.card_.table().equals(card.table())
    assert model.predict_proba(X)[:, 0] == pytest.approx(card.score(X)["pd"].to_numpy())
    assert model.points(X, reasons=2).equals(card.score(X, reasons=2))


def test_the_classifier_takes_a_method(xy):
    X, y = xy
    card = obligor.fit(X.assign(bad=y), "bad", features=FEATURES, method="joint")
    assert ScorecardClassifier(method="joint").fit(X, y).card_.table().equals(card.table())


def test_arrays_and_polars_tables_give_the_same(xy):
    X, y = xy
    wanted = WoeEncoder().fit_transform(X, y)
    for same in (X.to_numpy(), pl.from_pandas(X)):
        assert np.array_equal(WoeEncoder().fit_transform(same, y.to_numpy()), wanted)


def test_grid_searches(xy):
    pipeline = make_pipeline(WoeEncoder(), LogisticRegression()).set_output(transform="pandas")
    grids = [(pipeline, "woeencoder__max_bins"), (ScorecardClassifier(), "max_bins")]
    for model, name in grids:
        search = GridSearchCV(model, {name: [2, 6]}, scoring="roc_auc", cv=2).fit(*xy)
        assert search.best_params_ == {name: 6}
        assert search.best_score_ > 0.65


def test_noise_gives_a_warning_and_the_bad_rate(rng):
    X, y = np.ones((200, 2)), rng.random(200) < 0.3
    with pytest.warns(UserWarning, match="Everyone gets the same probability"):
        model = ScorecardClassifier().fit(X, y)
    assert model.predict_proba(X)[:, 1] == pytest.approx(y.mean())
    with pytest.raises(obligor.ObligorError, match="there is no card"):
        model.points(X)


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import obligor.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "obligor[sklearn]"' in done.stderr
