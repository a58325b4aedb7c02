import numpy as np
import polars as pl
import pytest
import shap
from hypothesis import given, settings
from hypothesis import strategies as st

import obligor
from obligor import Card, ObligorError, policy
from tests.fitting.test_regression import woe_matrix


def points_by_characteristic(card, table):
    return pl.DataFrame(
        [
            dict(card.explain(row).table["characteristic", "points"].rows())
            for row in table.to_dicts()
        ]
    )


@pytest.mark.parametrize("method", ["cutoff", "average"])
def test_reasons_are_the_largest_shortfalls_from_the_baseline(card, loans, method):
    table = loans.head(500)
    texts = {"income": "Income too low"}
    ruled = policy.choose(
        card, table, cutoff=545, reasons={"method": method, "band": 15, "texts": texts}
    )
    points, results = points_by_characteristic(card, table), ruled.score(table, reasons=4)
    compared = (
        points.filter(results["score"].is_between(545, 559)) if method == "cutoff" else points
    )
    means = compared.mean().row(0, named=True)
    for own, found in zip(
        points.to_dicts(), results.select(pl.col("^reason_.*$")).rows(), strict=True
    ):
        short = sorted(
            (name for name in own if own[name] < means[name]), key=lambda n: own[n] - means[n]
        )
        assert [each for each in found if each] == [texts.get(name, name) for name in short[:4]]


def hand_card(points, cutoff):
    def characteristic(name, own):
        rules = [
            {"when": [{"test": "code", "input": name, "value": i}], "bin": i}
            for i in range(len(own) - 1)
        ]
        return {
            "name": name,
            "rules": [*rules, {"when": [], "bin": len(own) - 1}],
            "bins": [{"points": p} for p in own],
        }

    names = [f"x{i}" for i in range(len(points))]
    return Card.checked(
        {
            "inputs": [{"name": name, "kind": "number"} for name in names],
            "characteristics": list(map(characteristic, names, points)),
            "policy": {"cutoff": cutoff, "approve_from": cutoff},
        }
    )


@given(
    st.lists(st.lists(st.integers(-30, 30), min_size=2, max_size=4), min_size=1, max_size=4),
    st.floats(0, 1),
)
def test_every_decline_of_any_card_has_a_reason(points, strictness):
    low, high = sum(map(min, points)), sum(map(max, points))
    card = hand_card(points, round(low + strictness * (high - low)))
    everyone = np.indices([len(own) for own in points]).reshape(len(points), -1)
    results = card.score({f"x{i}": column for i, column in enumerate(everyone)}, reasons=1)
    assert not results.filter(decision="decline")["reason_1"].has_nulls()
    assert results.filter(score=high)["reason_1"].is_null().all()


@settings(max_examples=12)
@given(st.floats(0.02, 0.98), st.sampled_from(["auto", "average"]))
def test_every_decline_of_a_fitted_card_has_a_reason(card, loans, rate, method):
    results = policy.choose(card, loans, approval_rate=rate, reasons={"method": method}).score(
        loans, reasons=1
    )
    assert not results.filter(decision="decline")["reason_1"].has_nulls()


def test_ties_follow_the_order_of_the_card():
    card = hand_card([[0, 10], [0, 10], [0, 30]], 10)
    assert card.score_one({"x0": 0, "x1": 0, "x2": 0}, reasons=4).reasons == ("x2", "x0", "x1")
    with pytest.raises(ObligorError, match="reasons must be from 0 to 20"):
        card.score({"x0": [0], "x1": [0], "x2": [0]}, reasons=-1)


def test_shap_equals_the_linear_explainer(card, loans):
    woe, coefficients = (
        woe_matrix(card, loans)[:, 1:],
        -card.coefficients()["coefficient"].to_numpy(),
    )
    oracle = shap.LinearExplainer(
        (coefficients[1:], coefficients[0]), shap.maskers.Independent(woe, max_samples=len(woe))
    )
    found = card.shap(loans)
    np.testing.assert_allclose(found.drop("(expected)"), oracle.shap_values(woe), atol=1e-8)
    assert found["(expected)"][0] == pytest.approx(oracle.expected_value)
    pd = card.score(loans)["pd"]
    np.testing.assert_allclose(found.sum_horizontal(), np.log(pd / (1 - pd)), atol=1e-8)
    ranked = dict(card.contributions()["characteristic", "mean_abs_shap"].rows())
    assert ranked == pytest.approx({name: found[name].abs().mean() for name in ranked})


def test_contributions_by_hand(card, loans):
    bins = (
        card.table().filter(pl.col("kind") != "base").join(card.coefficients(), on="characteristic")
    )
    parts = bins.group_by("characteristic").agg(
        iv=pl.sum("iv"),
        range=pl.max("points") - pl.min("points"),
        odds=(pl.col("share") * (pl.col("coefficient") * pl.col("woe")).abs()).sum(),
    )
    weight = sum(parts[name] / parts[name].sum() for name in ("iv", "range", "odds")) / 3
    found = card.contributions()
    assert dict(found["characteristic", "impact"].rows()) == pytest.approx(
        dict(zip(parts["characteristic"], weight * parts["range"], strict=True))
    )
    assert (found["grade"][0], found["grade"][-1]) == ("critical", "low")


def test_explain_a_row_of_a_file(cli, card, loans, open_page, tmp_path):
    ruled = policy.choose(card, loans).model_copy(update={"id": "loan_id"})
    ruled.save("card.json")
    loans.write_csv("loans.csv", separator=";", decimal_comma=True)
    results = ruled.score(loans, reasons=4)
    index = results["decision"].index_of("decline")
    found = obligor.explain("card.json", "loans.csv", id=loans["loan_id"][index])
    assert (
        found.result.score
        == results["score"][index]
        == card.base.points + found.table["points"].sum()
    )
    assert found.percentile == pytest.approx((results["score"] < found.result.score).mean())

    done = cli("explain", "card.json", "loans.csv", "--row", index + 1, "--out", "one.html")
    assert "decline" in done.out
    page = open_page(tmp_path / "one.html")
    assert tuple(page.locator("[data-test=reasons] li").all_inner_texts()) == found.result.reasons
    assert "no row 0. It has 6,000 rows" in cli("explain", "card.json", "loans.csv", "--row", 0).err


def test_notebook_display_escapes_text(loans):
    table = loans.rename({"income": "<b>income"})
    card = obligor.fit(table, "bad")
    explanation = card.explain(table.row(0, named=True))
    for each in (card, obligor.fit_bins(table, "bad"), explanation):
        assert "&lt;b&gt;income" in each._repr_html_()
    assert len(explanation.plot().data[0].x) == len(card.characteristics)
