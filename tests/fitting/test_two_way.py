import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import obligor
from benchmarks import engines
from obligor import export
from obligor.export.probing import expected_results
from tests.tables import crossed_loans, shuffled

SETTINGS = {"interactions": 3, "bins": {"debt": {"special": [-1, -2]}}}


def pairs(card):
    return {frozenset(each.inputs) for each in card.characteristics if len(each.inputs) > 1}


@pytest.fixture(scope="module")
def table():
    return crossed_loans(8000)


@pytest.fixture(scope="module")
def card(table):
    return obligor.fit(table, "bad", **SETTINGS)


def test_the_planted_pairs_are_found_and_help(table, card):
    assert pairs(card) == {frozenset({"debt", "savings"}), frozenset({"home", "tenure"})}
    new, additive = crossed_loans(20_000, seed=1), obligor.fit(table, "bad", method="joint")
    found, without = (
        obligor.metrics.gini(new["bad"], c.score(new)["pd"]) for c in (card, additive)
    )
    assert found > without + 0.05
    assert len(pairs(obligor.fit(table, "bad", **SETTINGS | {"interactions": 1}))) == 1


def test_additive_books_get_no_pairs():
    found = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(3000, 6)) + rng.normal(size=(3000, 1)) / 2
        table = pl.DataFrame(x).with_columns(bad=rng.random(3000) < expit(x.sum(axis=1) / 3 - 2))
        found += len(pairs(obligor.fit(table, "bad", interactions=3)))
    assert found <= 1


def test_repeated_rows_are_no_evidence_of_a_pair(rng):
    x = rng.normal(size=(600, 6))
    table = pl.DataFrame(x).with_columns(bad=rng.random(600) < expit(x.sum(axis=1) / 3 - 1))
    assert not pairs(obligor.fit(pl.concat([table] * 10), "bad", interactions=3))


def test_flags_that_say_nothing_alone():
    bads = {("x", 0): 50, ("x", 1): 200, ("y", 0): 200, ("y", 1): 50}
    rows = [(*cell, bad, n if bad else 1000 - n) for cell, n in bads.items() for bad in (0, 1)]
    table = pl.DataFrame(rows, ["a", "b", "bad", "n"], orient="row")
    card = obligor.fit(table, "bad", count="n", interactions=1)
    expected = [bads[a, b] / 1000 for a, b, _, _ in rows]
    assert pairs(card) == {frozenset("ab")}
    assert card.score(table)["pd"].to_list() == pytest.approx(expected, abs=0.01)
    assert card.selection().filter(column="a")["reason"][0] == "Scored in 'a × b'."


def test_noise_alone_gives_no_card(rng):
    table = pl.DataFrame(rng.normal(size=(1500, 5))).with_columns(bad=rng.random(1500) < 0.2)
    with pytest.raises(obligor.ObligorError, match="No column is left"):
        obligor.fit(table, "bad", interactions=2)


def test_a_column_with_its_own_shape_is_in_no_pair(table):
    card = obligor.fit(table, "bad", interactions=3, bins={"savings": {"shape": "descending"}})
    assert not any("savings" in each for each in pairs(card))


def test_order_batches_and_counts(table, card):
    other = shuffled(table).select(table.columns[::-1])
    assert obligor.fit(other, "bad", read={"batch_rows": 500}, **SETTINGS) == card
    few = table.head(2500).with_columns(n=1 + pl.row_index() % 3)
    counted = obligor.fit(few, "bad", count="n", **SETTINGS)
    repeated = few[np.repeat(np.arange(len(few)), few["n"])].drop("n")
    assert pairs(counted)
    assert counted.table().equals(obligor.fit(repeated, "bad", **SETTINGS).table())


def test_the_grids_are_small_and_their_counts_are_the_loans(table, card):
    for term, cells in zip(card.compiled.terms, card.shap(table).iter_columns(), strict=False):
        each = term.characteristic
        by_bin = card.shap().filter(characteristic=each.name)["shap"]
        expected = pl.DataFrame({"shap": by_bin, "n": [b.evidence.count for b in each.bins]})
        found = dict(cells.value_counts().rows())
        assert found == dict(expected.filter(pl.col("n") > 0).group_by("shap").sum().rows())
        assert len(each.bins) <= 37


def test_one_applicant_reasons_and_shap(table, card):
    odd = table.head(150).with_columns(
        home=pl.when(pl.row_index() > 9).then("home").otherwise(pl.lit("Boat"))
    )
    batch = card.score(odd, reasons=4)
    for applicant, row in zip(odd.to_dicts(), batch.to_dicts(), strict=True):
        one = card.score_one(applicant, reasons=4)
        assert (one.score, one.pd, one.flags) == (row["score"], row["pd"], row["flags"])
        assert one.reasons == tuple(filter(None, (row[f"reason_{n}"] for n in "1234")))
    assert batch["reason_1"].str.contains("×").any()
    assert batch["flags"].head(10).str.contains("×.*: other").all()
    assert card.shap(odd).sum_horizontal().to_numpy() == pytest.approx(logit(batch["pd"]))


@pytest.mark.parametrize("name", engines.ENGINES)
def test_every_export(table, card, name):
    if reason := engines.absent(name):
        pytest.skip(reason)
    probes = export.probes(card, finite=name == "xlsx")
    rows = pl.DataFrame([probes[each.name] for each in card.inputs])
    rows = rows.sample(min(len(rows), 150), seed=0) if name in ("pmml", "xlsx") else rows
    [returned] = engines.ENGINES[name]([(card, rows)])
    assert not engines.differences(expected_results(card, rows), returned)


def test_the_table_of_points_reads_back(table, card, tmp_path):
    obligor.export_card(card, to="csv", out=tmp_path / "card.csv")
    assert obligor.import_card(tmp_path / "card.csv").score(table).equals(card.score(table))


def test_a_build_from_the_command_line(table, cli, tmp_path):
    days = pl.date(2020, 1, 1) + pl.duration(days=pl.row_index() // 12)
    table.with_columns(day=days).write_csv("loans.csv")
    given = ["loans.csv", "--target", "bad", "--date", "day"]
    assert cli("build", *given, "--interactions", 2, "--out", "run").code == 0
    differences = pl.read_csv("run/tables/differences.csv").filter(metric="gini")
    assert differences.filter(against="plain WOE")["low"].min() > 0
    assert differences.filter(against="boosting")["low"].is_finite().any()
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert page.count("Two-way: what the two inputs add together") == 2
    again = obligor.build("run/study.toml", compare={"challengers": []})
    assert again.card == obligor.load("run/card.json")
    assert cli("verify", "run").code == 0
    assert cli("explain", "run/card.json", "loans.csv", "--row", 1).out.count("×") >= 2
    assert cli("monitor", "run/card.json", *given, "--out", "watch").code == 0
    assert "×" in (tmp_path / "watch/report.html").read_text(encoding="utf-8")
