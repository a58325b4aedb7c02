import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

import obligor
from obligor.card.scoring import code_batch
from tests.tables import counted_table


def woe_matrix(card, table):
    cells, _ = code_batch(card.compiled, table)
    woe = [
        np.array([each.evidence.woe for each in term.characteristic.bins])[term.coder.bins[own]]
        for term, own in zip(card.compiled.terms, cells, strict=True)
    ]
    return sm.add_constant(np.column_stack(woe))


def assert_matches(card, oracle):
    found = card.coefficients()
    np.testing.assert_allclose(found["coefficient"], oracle.params, atol=1e-8)
    np.testing.assert_allclose(found["error"], oracle.bse, rtol=1e-6)
    np.testing.assert_allclose(found["z"], oracle.tvalues, rtol=1e-5)
    np.testing.assert_allclose(found["p"], oracle.pvalues, rtol=1e-4, atol=1e-100)


def test_matches_statsmodels(loans, card):
    matrix = woe_matrix(card, loans)
    oracle = sm.Logit(1 - loans["bad"].to_numpy(), matrix).fit(disp=False, tol=1e-12)
    assert_matches(card, oracle)
    np.testing.assert_allclose(card.score(loans)["pd"], 1 - oracle.predict(), atol=1e-8)
    vifs = dict(card.selection().select("column", "vif").rows())
    for index, each in enumerate(card.characteristics, start=1):
        assert vifs[each.name] == pytest.approx(variance_inflation_factor(matrix, index), abs=1e-5)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_sampling_weights_give_the_sandwich_errors_and_a_true_pd(loans):
    sample = loans.filter((pl.col("bad") == 1) | (pl.int_range(pl.len()) % 4 == 0)).with_columns(
        w=4.0 - 3 * pl.col("bad")
    )
    card = obligor.fit(sample, "bad", weight="w")
    model = sm.GLM(
        1 - sample["bad"].to_numpy(),
        woe_matrix(card, sample),
        sm.families.Binomial(),
        var_weights=sample["w"].to_numpy(),
    )
    assert_matches(card, model.fit(cov_type="HC0", tol=1e-13))
    assert card.score(loans)["pd"].mean() == pytest.approx(loans["bad"].mean(), abs=0.005)


def test_complete_separation_stays_finite_and_is_noted():
    card = obligor.fit(counted_table((0, 900, 0), (1, 100, 100)), "bad", features=["x"])
    assert 0 < card.score_one({"x": 0}).pd < 0.01 < 0.9 < card.score_one({"x": 1}).pd < 1
    assert "separate goods from bads completely" in card.selection()["notes"][0]


@pytest.mark.parametrize(
    ("scale", "score", "odds", "pdo"),
    [({}, 600, 50, 20), ({"score": 700, "odds": 20, "pdo": 45, "base": "spread"}, 700, 20, 45)],
)
def test_the_stated_odds_hold(loans, card, scale, score, odds, pdo):
    card = obligor.fit(loans, "bad", scale=scale)
    scored = card.score(loans)
    expected = score + pdo / math.log(2) * np.log((1 - scored["pd"]) / scored["pd"] / odds)
    np.testing.assert_allclose(scored["score_exact"], expected, atol=1e-8)
    assert (scored["score"] - scored["score_exact"]).abs().max() <= (
        len(card.characteristics) + 1
    ) / 2
    np.testing.assert_allclose(
        scored["pd"], obligor.fit(loans, "bad").score(loans)["pd"], atol=1e-9
    )
    assert ("base" in card.table()["kind"]) == ("base" not in scale)


def test_a_range_clips_scores_but_not_the_pd(loans):
    free, clipped = (
        obligor.fit(loans, "bad", scale=s).score(loans) for s in ({}, {"range": [540, 580]})
    )
    assert clipped["score"].equals(free["score"].clip(540, 580))
    assert clipped["pd"].equals(free["pd"])


def test_a_linear_scale_spans_the_range_and_states_its_pdo(loans):
    card = obligor.fit(loans, "bad", scale={"method": "linear", "range": [300, 850]})
    points = (
        card.table()
        .group_by("characteristic")
        .agg(low=pl.min("points_exact"), high=pl.max("points_exact"))
    )
    assert (points["low"].sum(), points["high"].sum()) == pytest.approx((300, 850), abs=1e-5)
    odds = [1 / float(card.scale.pd(score)) - 1 for score in (500, 500 + card.scale.pdo)]
    assert odds[1] == pytest.approx(2 * odds[0])
