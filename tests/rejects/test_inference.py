import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import obligor
from benchmarks.rejects import LENDERS, trial
from obligor import ObligorError
from obligor.card.scoring import code_batch


def woe_matrix(card, table):
    cells = code_batch(card.compiled, table)[0]
    columns = [
        np.array([b.evidence.woe for b in term.characteristic.bins])[term.coder.bins][own]
        for term, own in zip(card.compiled.terms, cells, strict=True)
    ]
    return np.column_stack([np.ones(len(table)), *columns])


def glm(card, tables, goods, weights):
    """statsmodels takes a fractional outcome directly, where Obligor divides each reject in two."""
    x = np.vstack([woe_matrix(card, table) for table in tables])
    model = sm.GLM(
        np.concatenate(goods), x, sm.families.Binomial(), var_weights=np.concatenate(weights)
    )
    return model.fit(tol=1e-12).params


def coefficients(card):
    return [card.intercept.value, *(each.coefficient.value for each in card.characteristics)]


def bands_of(found, table):
    edges = found.tables["reject_bands"]["score_from"].drop_nulls().to_numpy()
    return edges.searchsorted(found.accepts_only.score(table)["score"].to_numpy(), "right")


def test_fuzzy_augmentation_with_no_uplift_returns_the_original_card(lender):
    found, plain = lender.infer(), obligor.fit(lender.accepts, "bad", **lender.recipe)
    assert coefficients(found.card) == coefficients(plain)
    assert_frame_equal(found.card.table(), plain.table())
    good = 1 - plain.score(lender.rejects)["pd"].to_numpy()
    tables, goods = [lender.accepts, lender.rejects], [1 - lender.accepts["bad"], good]
    expected = glm(plain, tables, goods, [np.ones(len(each)) for each in tables])
    assert coefficients(found.card) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("uplift", "share"), [(2.5, None), (0.5, 0.6)])
def test_fuzzy_augmentation_against_statsmodels(lender, uplift, share):
    found = lender.infer(uplift=uplift, section={"share": share})
    accepts, rejects = lender.accepts, lender.rejects
    pd = found.accepts_only.score(rejects)["pd"].to_numpy()
    odds = uplift * pd / (1 - pd)
    each = share / (1 - share) * len(accepts) / len(rejects) if share else 1.0
    weights = [np.ones(len(accepts)), np.full(len(rejects), each)]
    expected = glm(found.card, [accepts, rejects], [1 - accepts["bad"], 1 / (1 + odds)], weights)
    assert coefficients(found.card) == pytest.approx(expected, abs=1e-7)
    log_odds = woe_matrix(found.card, rejects) @ expected
    assert found.card.score(rejects)["pd"].to_numpy() == pytest.approx(1 / (1 + np.exp(log_odds)))
    [row] = found.sensitivity.filter("chosen").to_dicts()
    assert row["assumed_bad_rate"] == pytest.approx(np.mean(odds / (1 + odds)))
    auc = roc_auc_score(accepts["bad"], found.card.score(accepts)["pd"])
    assert row["observed_gini"] == pytest.approx(2 * auc - 1)


@pytest.mark.parametrize("uplift", [1.5, 8])
def test_parcelling_against_statsmodels(lender, uplift):
    found = lender.infer(uplift=uplift, section={"method": "parcelling"})
    accepts, rejects = lender.accepts, lender.rejects
    band = bands_of(found, accepts)
    rates = np.minimum(uplift * np.bincount(band, accepts["bad"]) / np.bincount(band), 1)
    assert (rates.max() == 1) == (uplift == 8)
    assert found.tables["reject_bands"]["assumed_bad_rate"].to_numpy() == pytest.approx(rates)
    goods = [1 - accepts["bad"], 1 - rates[bands_of(found, rejects)]]
    expected = glm(found.card, [accepts, rejects], goods, [np.ones(len(g)) for g in goods])
    assert coefficients(found.card) == pytest.approx(expected, abs=1e-7)


def test_reweighting_against_statsmodels(lender):
    found = lender.infer(section={"method": "reweighting"})
    band = bands_of(found, lender.accepts)
    weights = 1 + np.bincount(bands_of(found, lender.rejects)) / np.bincount(band)
    expected = glm(found.card, [lender.accepts], [1 - lender.accepts["bad"]], [weights[band]])
    assert coefficients(found.card) == pytest.approx(expected, abs=1e-7)


def test_reweighting_does_not_speak_for_bands_without_accepts(lender):
    worst = lender.rejects.with_columns(
        bureau_score=450, utilisation=0.99, inquiries=9, income=9000.0, term=60, home=pl.lit("Rent")
    )
    found = lender.infer(
        pl.concat([lender.rejects, worst], how="vertical_relaxed"),
        section={"method": "reweighting"},
    )
    band = found.tables["reject_bands"].row(0, named=True)
    assert (band["supported"], band["accepts_weight"], band["assumed_bad_rate"]) == (False, 1, None)
    assert band["share_of_rejects"] >= 0.5


@pytest.mark.parametrize("method", ["fuzzy", "parcelling", "reweighting"])
def test_inferred_outcomes_add_no_evidence(lender, method):
    uplift = 1 if method == "reweighting" else 3
    found = lender.infer(uplift=uplift, section={"method": method, "share": 0.95})
    before, after = found.accepts_only, found.card
    assert coefficients(after) != coefficients(before)
    pairs = zip(before.characteristics, after.characteristics, strict=True)
    for old, new in [
        (before.intercept, after.intercept),
        *((a.coefficient, b.coefficient) for a, b in pairs),
    ]:
        assert new.error >= old.error
        assert abs(new.z) <= abs(old.z)
        assert new.p >= old.p
    observed = ["characteristic", "bin", "count", "bads", "bad_rate", "woe"]
    assert_frame_equal(after.table()[observed], before.table()[observed])
    assert after.columns == before.columns
    assert sum(after.baseline.bads) == lender.accepts["bad"].sum()
    assert set(after.baseline.scores) == set(after.score(lender.accepts)["score"])


def test_an_assumption_never_reverses_a_characteristic(lender):
    owners = lender.rejects.with_columns(home=pl.lit("Own"))
    found = lender.infer(owners, uplift=10, selection={"keep": ["home"]})
    assert found.tables["reject_points"].filter(characteristic="home")["multiplier"][
        0
    ] == pytest.approx(0.1)
    assert min(coefficients(found.card)[1:]) > 0


@pytest.mark.parametrize("scale", [{"base": "spread"}, {"method": "linear", "range": [300, 850]}])
def test_the_scale_changes_no_pd(lender, scale):
    usual, other = (lender.infer(uplift=2, scale=each).card for each in ({}, scale))
    assert other.score(lender.rejects)["pd"].to_numpy() == pytest.approx(
        usual.score(lender.rejects)["pd"].to_numpy()
    )
    ends = [
        other.base.exact + sum(end(b.exact for b in c.bins) for c in other.characteristics)
        for end in (min, max)
    ]
    assert ends == pytest.approx(scale["range"]) if "range" in scale else other.base.points == 0


@pytest.mark.parametrize(
    "settings", [{"imbalance": {"method": "weights"}}, {"calibration": {"bad_rate": 0.02}}]
)
def test_no_uplift_undoes_no_calibration_or_treatment(lender, settings):
    found = lender.infer(**settings)
    assert_frame_equal(found.card.table(), found.accepts_only.table())


def test_a_joint_card_keeps_its_pinned_points(lender):
    joint = {"method": "joint", "bins": lender.recipe["bins"] | {"home": {"points": {"Rent": -7}}}}
    same, moved = (lender.infer(uplift=uplift, **joint) for uplift in (1, 3))
    assert_frame_equal(same.card.table(), same.accepts_only.table())
    points = moved.tables["reject_points"]
    changed = points.filter(pl.col("points_inferred") != pl.col("points_accepts_only"))
    assert "bureau_score" in changed["characteristic"]
    assert "home" not in changed["characteristic"]


def test_order_batches_counts_and_the_unit_of_weight_change_nothing(lender):
    section = {"method": "parcelling", "uplift": 2}
    twice = pl.concat([lender.rejects] * 2).sample(fraction=1, shuffle=True, seed=1)
    repeated = lender.infer(twice, section=section, read={"batch_rows": 1500})
    counted = lender.infer(
        lender.rejects.with_columns(n=2),
        lender.accepts.with_columns(w=0.01),
        section | {"count": "n"},
        weight="w",
    )
    assert coefficients(counted.card) == pytest.approx(coefficients(repeated.card), abs=1e-8)
    for name in ("reject_bands", "reject_sensitivity", "reject_points"):
        assert_frame_equal(counted.tables[name], repeated.tables[name])


def test_weights_in_both_files_give_the_share(lender):
    found = lender.infer(
        lender.rejects.with_columns(w=6), lender.accepts.with_columns(w=2), weight="w"
    )
    heavy = 3 * len(lender.rejects)
    assert found.card.rejects.share == pytest.approx(heavy / (heavy + len(lender.accepts)))


def test_unreadable_rejects_are_counted(lender):
    income = (
        pl.when(pl.int_range(pl.len()) < 5)
        .then(pl.lit("refused"))
        .otherwise(pl.col("bureau_score").cast(pl.String))
    )
    [summary] = (
        lender.infer(lender.rejects.with_columns(bureau_score=income)).tables["rejects"].to_dicts()
    )
    assert (summary["unscored"], summary["rejects"]) == (5, len(lender.rejects) - 5)


@pytest.mark.parametrize(
    ("change", "section", "message"),
    [
        (
            lambda t: t.drop("bureau_score"),
            {},
            "table of rejects lacks 'bureau_score', which the card needs",
        ),
        (lambda t: t.head(0), {}, "has column names but no rows"),
        (lambda t: t, {"method": "reweighting", "uplift": 2}, "has no uplift"),
        (lambda t: t, {"uplift": 0}, "uplift: should be greater than or equal to 0.01"),
        (lambda t: t, {"weight": "wait"}, r"no column 'wait' \(rejects.weight\)"),
        (lambda t: t.with_columns(w=-1), {"weight": "w"}, "row 1: '-1' cannot be a weight"),
    ],
)
def test_refusals(lender, change, section, message):
    with pytest.raises(ObligorError, match=message):
        lender.infer(change(lender.rejects), section=section)


def test_an_uplift_helps_only_where_the_declines_knew_more():
    at_random, _, _, informed, _ = LENDERS
    for lender, helps in ((at_random, False), (informed, True)):
        found = trial(lender, seed=0, size=4000)
        assert (found["Fuzzy, uplift 2.5"]["log_loss"] < found["Accepts only"]["log_loss"]) == helps
