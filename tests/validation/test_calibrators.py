import sys

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import obligor
from obligor import ObligorError
from obligor.card.scale import Scale
from obligor.fitting import calibrators
from obligor.metrics.counts import RiskCounts
from obligor.report.model_findings import all_findings
from tests.tables import shuffled


@pytest.fixture(scope="module")
def recipe(study):
    return {key: study[key] for key in ("target", "features", "special")}


def test_platt_is_fitted_on_the_calibrate_rows_and_folded_into_the_points(run):
    rows = run.predictions.filter(stage="calibrate")
    terms = sm.add_constant(-special.logit(rows["pd_raw"].to_numpy()))
    fitted = sm.Logit(1 - rows["bad"].to_numpy(), terms).fit(disp=0)
    calibration = run.card.calibration
    assert (calibration.intercept, calibration.slope) == pytest.approx(fitted.params, abs=1e-6)
    assert rows["pd"].to_numpy() == pytest.approx(1 - fitted.predict(), abs=1e-7)
    assert rows["pd"].to_numpy() == pytest.approx(run.card.scale.pd(rows["score_exact"].to_numpy()))


def test_the_baseline_describes_the_calibrated_scores(run):
    train = run.predictions.filter(stage="train").group_by("score").agg(pl.sum("bad")).sort("score")
    assert (run.card.baseline.scores, run.card.baseline.bads) == (
        tuple(train["score"]),
        tuple(train["bad"]),
    )


def test_isotonic_changes_only_the_pd_and_its_ties_are_reported(book, study):
    results = obligor.build(book, **study, calibration={"method": "isotonic"})
    assert results.card.table().equals(results.alternatives["raw"].table())
    rows = results.predictions.filter(stage="calibrate")
    expected = IsotonicRegression().fit_transform(rows["pd_raw"], rows["bad"])
    inner = (expected > np.unique(expected)[1]) & (expected < np.unique(expected)[-2])
    assert rows["pd"].to_numpy()[inner] == pytest.approx(expected[inner], abs=1e-9)
    assert rows["pd"].mean() == pytest.approx(rows["bad"].mean())
    assert results.metric("auc", "test") < results.metric("auc", "test", "raw")
    assert any("Isotonic calibration ties loans" in each.text for each in all_findings(results))


@pytest.mark.parametrize("bads", [[0, 0, 1, 1], [1, 1, 0, 0], [0, 1, 0, 1], [0, 0, 0, 1]])
@pytest.mark.parametrize("step", [1e-14, 0.1])
def test_isotonic_stays_inside_0_and_1(bads, step):
    bads = np.array(bads, dtype=float)
    counts = RiskCounts.of_groups(0.1 + step * np.arange(4), 1 - bads, bads)
    assert all(
        0 < pd < 1 for pd in calibrators.isotonic(counts, Scale(score=600, odds=50, pdo=20)).pds
    )


def test_platt_never_turns_a_card_upside_down():
    counts = RiskCounts.of_groups(np.array([0.1, 0.3]), np.array([70.0, 90]), np.array([30.0, 10]))
    with pytest.raises(ObligorError, match="upside down on 160 goods and 40 bads"):
        calibrators.platt(counts)


def test_offsets(book, recipe, rng):
    aimed = obligor.fit(book, **recipe, calibration={"bad_rate": 0.03})
    assert aimed.score(book)["pd"].mean() == pytest.approx(0.03)
    sample = book.filter((pl.col("bad") == 1) | (rng.random(len(book)) < 0.25))
    results = obligor.build(sample, **recipe, calibration={"sampling_ratio": 0.25})
    assert results.card.score(book)["pd"].mean() == pytest.approx(book["true_pd"].mean(), rel=0.07)
    assert results.metric("bad_rate") == pytest.approx(0.1, abs=0.015)
    with pytest.raises(ObligorError, match="fit uses every row. Use build"):
        obligor.fit(book, **recipe, calibration={"method": "platt"})


@pytest.mark.parametrize("method", ["weights", "smote"])
def test_the_pd_stays_true_under_each_treatment_of_imbalance(book, recipe, method):
    card = obligor.fit(book, **recipe, imbalance={"method": method})
    found, plain = card.score(book), obligor.fit(book, **recipe).score(book)
    assert not found.equals(plain)
    assert found["pd"].mean() == pytest.approx(book["true_pd"].mean(), rel=0.05)
    error, plain_error = ((each["pd"] - book["true_pd"]).abs().mean() for each in (found, plain))
    assert error < plain_error + 0.002
    assert found["score"].mean() == pytest.approx(plain["score"].mean(), abs=1)
    assert obligor.fit(shuffled(book), **recipe, imbalance={"method": method}) == card


def test_class_weights_equal_scikit_learn(book):
    card = obligor.fit(book, "bad", features=["home", "channel"], imbalance={"method": "weights"})
    woe = []
    for each in card.characteristics:
        bins = card.table().filter(characteristic=each.name)
        by_value = {
            value: w for label, w in bins.select("bin", "woe").rows() for value in label.split(", ")
        }
        woe.append(book[each.name].replace_strict(by_value).to_numpy())
    oracle = LogisticRegression(C=1e12, class_weight="balanced", tol=1e-10).fit(
        np.column_stack(woe), 1 - book["bad"]
    )
    expected = [oracle.intercept_[0] - special.logit(book["bad"].mean()), *oracle.coef_[0]]
    assert card.coefficients()["coefficient"].to_list() == pytest.approx(expected, abs=1e-4)


def test_smote_takes_counts_as_repeats_and_honours_weights(book, recipe):
    smote = recipe | {"imbalance": {"method": "smote"}}
    table = book.head(4000).with_columns(n=pl.int_range(4000) % 2 + 1, w=pl.col("bad") * -3 + 4)
    repeated = table[np.arange(4000).repeat(table["n"])]
    assert (
        obligor.fit(table, **smote, count="n")
        .table()
        .equals(obligor.fit(repeated, **smote).table())
    )
    pd = obligor.fit(table, **smote, weight="w").score(table)["pd"]
    assert pd.dot(table["w"]) == pytest.approx(table["bad"].dot(table["w"]))


def test_treatments_and_challengers_side_by_side(book, study):
    results = obligor.build(
        book,
        **study,
        imbalance={"compare": ["weights", "smote"]},
        compare={"challengers": ["logistic", "boosting"]},
    )
    table = results.tables["comparison"]
    assert table["model"].to_list() == [
        "card",
        "raw",
        "class weights",
        "SMOTE",
        "logistic",
        "boosting",
        "constant",
    ]
    assert table["gini"][:-1].min() > 0.3
    assert set(results.alternatives) == {"raw", "class weights", "SMOTE"}


def test_a_missing_extra_says_what_to_install(book, recipe, monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn.over_sampling", None)
    with pytest.raises(ObligorError, match=r"pip install .obligor\[imbalance\]"):
        obligor.fit(book, **recipe, imbalance={"method": "smote"})


def test_rivals_are_corrected_for_the_sampling_too(loans, rng):
    sample = loans.filter((pl.col("bad") == 1) | pl.Series(rng.random(len(loans)) < 0.2))
    results = obligor.build(
        sample,
        target="bad",
        bad=1,
        calibration={"sampling_ratio": 0.2},
        imbalance={"compare": ["weights"]},
        compare={"challengers": ["logistic"]},
    )
    for model in ("card", "class weights", "logistic"):
        assert results.metric("mean_pd", model=model) == pytest.approx(
            loans["bad"].mean(), rel=0.15
        )
