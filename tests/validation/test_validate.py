from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import obligor
from obligor import ObligorError

LATE = pl.col("funded_on").dt.year() >= 2020


def verdicts(results):
    return {row["topic"]: (row["level"], row["label"]) for row in results.rows("verdicts")}


def judged(book, pd):
    return verdicts(
        obligor.validate(book.with_columns(p=pd), target="bad", pd="p", date="funded_on")
    )


def odds_times(factor, power=1):
    odds = factor * (pl.col("true_pd") / (1 - pl.col("true_pd"))) ** power
    return odds / (1 + odds)


def test_verdicts_on_a_true_a_noise_a_miscalibrated_and_a_drifted_model(book, rng):
    assert {level for level, _ in judged(book, "true_pd").values()} == {"good"}
    noise = judged(book, pl.col("true_pd").shuffle(0))
    assert (noise["ranking"], noise["stability"][0]) == (
        ("problem", "No better than chance"),
        "good",
    )
    low = judged(book, odds_times(0.5))
    assert (low["ranking"][0], low["calibration"]) == ("good", ("problem", "PDs too low"))
    assert judged(book, odds_times(3.2, 1.7))["calibration"] == ("problem", "PDs too extreme")
    assert judged(book, pl.when(LATE).then(odds_times(2.5)).otherwise("true_pd"))["stability"] == (
        "problem",
        "Shifted",
    )
    faded = judged(book, pl.when(LATE).then(pl.col("true_pd").shuffle(0)).otherwise("true_pd"))
    assert faded["stability"] == ("attention", "Ranking fades")


def test_a_build_on_a_drifted_book_says_so(book, study):
    score = pl.col("bureau_score")
    drifted = book.with_columns(
        bureau_score=pl.when(LATE & (score > 0)).then(score - 70).otherwise(score)
    )
    results = obligor.build(drifted, **study)
    assert verdicts(results)["stability"][0] == verdicts(results)["calibration"][0] == "problem"
    rows = {row["subject"]: row for row in results.rows("stability", group="test")}
    assert [name for name, row in rows.items() if row["band"] != "stable"] == [
        "(score)",
        "bureau_score",
    ]
    train, test = (results.predictions.filter(stage=stage)["score"] for stage in ("train", "test"))
    total = rows.pop("(score)")
    assert total["psi"] == pytest.approx(obligor.metrics.psi(train, test))
    assert total["points_shift"] == pytest.approx(test.mean() - train.mean())
    assert total["points_shift"] == pytest.approx(sum(row["points_shift"] for row in rows.values()))


def test_woe_by_period_marks_reversals(book):
    card = obligor.fit(book, "bad", features=["utilisation"], bins={"utilisation": {"cuts": [0.5]}})
    turned = book.with_columns(
        utilisation=pl.when(LATE).then(1 - pl.col("utilisation")).otherwise("utilisation")
    )
    table = obligor.validate(turned, target="bad", card=card, date="funded_on").tables[
        "woe_by_period"
    ]
    assert table.filter("reversed")["period"].to_list() == ["2020", "2021"]
    year = book.filter(pl.col("funded_on").dt.year() == 2014)
    low, bad = year["utilisation"].to_numpy() < 0.5, year["bad"].to_numpy() == 1
    assert table["woe"][0] == pytest.approx(np.log(low[~bad].mean() / low[bad].mean()))


def test_weighted_figures_by_segment_equal_scikit_learn(book):
    table = book.with_columns(
        w=pl.col("term") / 7,
        channel=pl.when(pl.row_index() < 5).then(pl.lit("Rare")).otherwise("channel"),
    )
    results = obligor.validate(
        table, target="bad", pd="true_pd", score="bureau_score", weight="w", segment="Channel"
    )
    assert results.metric("brier") == pytest.approx(
        brier_score_loss(table["bad"], table["true_pd"], sample_weight=table["w"])
    )
    rows = {row["segment"]: row for row in results.rows("by_segment", model="bureau_score")}
    assert list(rows) == ["(other)", "Branch", "Broker", "Online"]
    own = table.filter(channel="Broker")
    assert rows["Broker"]["loans"] == len(own)
    assert rows["Broker"]["auc"] == pytest.approx(
        roc_auc_score(own["bad"], -own["bureau_score"], sample_weight=own["w"])
    )
    youden = results.rows("thresholds", model="bureau_score", rule="youden")[0]
    flagged = table.filter(bad=1).select(
        ((pl.col("bureau_score") <= youden["threshold"]) * pl.col("w")).sum() / pl.sum("w")
    )
    assert youden["recall"] == pytest.approx(flagged.item())


def test_the_command_points_out_a_backwards_column_and_does_not_flip_it(cli, book, run):
    book.head(3000).with_columns(pl.when(pl.row_index() > 9).then("utilisation")).write_csv(
        "loans.csv"
    )
    done = cli(
        "validate",
        "loans.csv",
        "--target",
        "bad",
        "--score",
        "utilisation",
        "--card",
        run.folder,
        "--capacity",
        "0.03",
        "--out",
        "v",
    )
    assert done.code == 0
    assert "'utilisation' ranks backwards" in done.out
    assert "Left out 10 rows: not scored by 'utilisation'" in done.out
    table = pl.read_csv("v/tables/metrics.csv").filter(metric="auc")
    assert table["model"].to_list() == ["run", "utilisation", "constant"]
    assert table["value"][1] < 0.5
    assert "ranks backwards" in Path("v/report.html").read_text("utf-8")
    assert cli("verify", "v", "--refit").code == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pd": "term"}, r"column 'term', row 1: '\d+' is not a probability from 0 to 1"),
        ({"pd": "true_p"}, "no column 'true_p' .pd.. Did you mean 'true_pd'"),
        ({"score": "home"}, "column 'home', row 1"),
        ({"pd": "bad"}, "'bad' is the outcome"),
        ({}, "Name a model"),
        ({"pd": "true_pd", "evidence": {"capacities": [10]}}, "evidence.capacities.*less than 1"),
        ({"pd": "true_pd", "evidence": {"resample": "months"}}, "needs a date column"),
    ],
)
def test_refusals(book, settings, message):
    with pytest.raises(ObligorError, match=message):
        obligor.validate(book.head(500), target="bad", **settings)


@pytest.mark.parametrize(
    "pd", [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.5, 0.5, 0.5], [0.0, 0.0, 0.0], [0.1, 0.9, 0.2]]
)
def test_three_loans_with_extreme_pds_still_get_a_report(tmp_path, pd):
    results = obligor.validate(
        pl.DataFrame({"bad": [0, 1, 0], "p": pd}), tmp_path / "v", target="bad", pd="p"
    )
    assert "good" not in results.tables["verdicts"]["level"]
    assert obligor.verify(results.folder).ok


def test_the_page_keeps_text_as_text_and_its_switch_needs_no_script(book, tmp_path, open_page):
    name = "</script><b>{{7*7}}"
    table = (
        book.head(6000)
        .with_columns(pl.col("home").replace("Rent", "<b>=1"))
        .rename({"true_pd": name})
    )
    results = obligor.validate(
        table,
        tmp_path / "v",
        target="bad",
        pd=name,
        score="bureau_score",
        date="funded_on",
        segment="home",
    )
    page = open_page(results.folder / "report.html")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".js-plotly-plot").count() == page.locator(".chart").count() > 10
    assert page.locator("b").count() == 0
    assert name in "".join(page.locator("[data-test=ranking] svg text").all_text_contents())
    page = open_page(
        results.folder / "report.html", java_script_enabled=False, reduced_motion="reduce"
    )
    for row in results.rows("workload", model=name):
        page.locator("[data-test=capacity-switch] label").get_by_text(
            f"{row['capacity']:.0%}", exact=True
        ).click()
        assert f"{row['capture']:.2%}" in page.locator("[data-test=capacity]:visible").inner_text()
