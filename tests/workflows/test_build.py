import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import obligor
from obligor import ObligorError
from obligor.workflows.demo import demo_loans
from tests.tables import counted_table, shuffled


@pytest.fixture(scope="module")
def built(loans):
    return obligor.build(loans, target="bad", date="funded_on")


def test_stages_by_date(built):
    stages = {row["stage"]: row for row in built.tables["stages"].to_dicts()}
    train, holdout, test = stages["train"], stages["holdout"], stages["test"]
    assert max(train["to"], holdout["to"]) < test["from"]
    assert holdout["loans"] / (train["loans"] + holdout["loans"]) == pytest.approx(0.3, abs=0.02)
    assert test["loans"] / 6000 == pytest.approx(0.2, abs=0.02)


def test_the_card_is_the_fit_of_the_train_rows(loans, built):
    train = loans.filter(built.predictions["stage"] == "train")
    assert obligor.fit(train, "bad", date="funded_on").table().equals(built.card.table())


def test_predictions_and_metrics(loans, built):
    found = built.predictions
    assert found["id"].equals(loans["loan_id"], check_names=False)
    assert found.select("score", "pd").equals(built.card.score(loans).select("score", "pd"))
    for (stage,), rows in found.group_by("stage"):
        assert built.metric("auc", stage) == pytest.approx(roc_auc_score(rows["bad"], rows["pd"]))


@pytest.mark.parametrize("without", [[], ["loan_id"]])
def test_row_order_and_batches_change_nothing(loans, without):
    table = loans.drop(without).gather_every(4)
    moved = shuffled(table).select(table.columns[::-1])
    first, second = (
        obligor.build(table, target="bad"),
        obligor.build(moved, target="bad", read={"batch_rows": 97}),
    )
    assert first.card == second.card


def test_identical_rows_and_counts_are_dealt_out_alike():
    table = counted_table((1, 1000, 50), (2, 1000, 200))
    plain = obligor.build(table, target="bad")
    counted = obligor.build(table.group_by("x", "bad").len("n"), target="bad", count="n")
    assert plain.tables["stages"]["loans"].to_list() == [1400, 600]
    assert counted.card.table().equals(plain.card.table())


def test_the_run_folder_reruns_to_the_same_card(loans, tmp_path):
    loans.write_csv(tmp_path / "loans.csv")
    settings = {
        "bins": {"Income": {"cuts": [30000], "join": {"missing": 0}}},
        "scale": {"range": [300, 850]},
    }
    first = obligor.build(tmp_path / "loans.csv", tmp_path / "run", target="bad", **settings)
    names = {path.name for path in first.folder.rglob("*")}
    assert {
        "report.html",
        "manifest.json",
        "card.json",
        "predictions.parquet",
        "card.csv",
        "metrics.csv",
    } <= names
    assert "max_bins = 8" in (first.folder / "study.toml").read_text()
    assert json.loads((first.folder / "manifest.json").read_text())["format_version"] == 1
    again = obligor.build(first.folder / "study.toml", first.folder, force=True)
    assert again.card == first.card == obligor.load(first.folder)


def test_a_folder_is_replaced_only_when_forced_and_only_if_it_is_ours(loans, tmp_path):
    out = tmp_path / "run"

    def build(**settings):
        return obligor.build(loans.head(2000), out, **{"target": "bad"} | settings)

    build()
    card = (out / "card.json").read_text()
    with pytest.raises(ObligorError, match="earlier run.*--force"):
        build()
    with pytest.raises(ObligorError, match="no column 'nope'"):
        build(force=True, target="nope")
    (out / "my notes.txt").write_text("keep me")
    with pytest.raises(ObligorError, match="also holds 'my notes.txt'"):
        build(force=True)
    (out / "manifest.json").write_text("{}")
    with pytest.raises(ObligorError, match="did not write"):
        build(force=True)
    assert (out / "card.json").read_text() == card
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_the_demo_comes_near_the_true_pd(tmp_path):
    results = obligor.demo(tmp_path / "demo")
    truth = demo_loans()[results.predictions.filter(stage="test")["row"] - 1]
    ceiling = obligor.metrics.gini(truth["bad"], truth["true_pd"])
    assert ceiling - 0.04 < results.metric("gini", "test") < ceiling + 0.02
    found = results.predictions.filter(stage="test")["pd"]
    assert np.abs(found - truth["true_pd"]).mean() < 0.025
    assert (
        results.card.selection().filter(column="account_adjustment")["step"].item()
        == "after lending"
    )
    assert results.loop.monitoring.action == "recalibrate"
    old, new = results.loop.comparison.tables["metrics"].to_dicts()
    assert old["mean_pd"] < 0.8 * new["bad_rate"] < new["mean_pd"] < 1.1 * new["bad_rate"]
    links = re.findall(r'href="([\w./]+)"', (results.folder / "index.html").read_text())
    assert sum(link.endswith("report.html") for link in links) == 4
    assert all((results.folder / link).is_file() for link in links)
    assert all(obligor.verify(results.folder / name) for name in ("monitoring", "comparison"))
    with pytest.raises(ObligorError, match="holds loans.csv, which this run reads"):
        obligor.build(results.folder / "study.toml", results.folder, force=True)


def test_formulas_stay_text_in_csv(loans, tmp_path):
    table = loans.rename({"bureau_score": "=1+1"}).with_columns(home="@" + pl.col("home"))
    obligor.build(table, tmp_path / "run", target="bad", selection={"keep": ["home"]})
    found = pl.read_csv(tmp_path / "run" / "tables" / "card.csv")
    assert "'=1+1" in found["characteristic"]
    assert not found["bin"].str.starts_with("@").any()
    assert found["points"].min() < 0
