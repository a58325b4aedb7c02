import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import special

import obligor
from benchmarks import coverage
from obligor.report.model_findings import all_findings
from tests.tables import shuffled


def validate(table, **settings):
    return obligor.validate(table, target="bad", **settings)


def test_check_value():
    bad = np.zeros(10_000, dtype=int)
    bad[:26], bad[-63:] = 1, 1
    row = validate(pl.DataFrame({"bad": bad, "s": np.arange(10_000)}), score="s").rows(
        "workload", model="s", capacity=0.1
    )[0]
    assert (row["reviewed"], row["captured"], row["events"], row["tied"]) == (1000, 26, 89, 0)
    assert (f"{row['precision']:.2%}", f"{row['capture']:.2%}") == ("2.60%", "29.21%")


def test_lists_are_rounded_up_and_ties_break_by_id(book):
    table = shuffled(book.head(1001).with_columns(pl.col("true_pd").round(1)))
    results = validate(table, pd="true_pd", read={"batch_rows": 97})
    ordered = table.sort("true_pd", "loan_id", descending=[True, False])
    rows = results.rows("workload", model="true_pd")
    assert [row["reviewed"] for row in rows] == [51, 101, 201]
    for row in rows:
        assert row["captured"] == ordered["bad"][: row["reviewed"]].sum()
        last = ordered["true_pd"][row["reviewed"] - 1]
        assert (row["ties_broken_by"], row["tied"]) == ("id", (ordered["true_pd"] == last).sum())


def test_without_ids_no_result_depends_on_order_and_counts_are_repeats(book):
    table = book.head(3000).select("bad", "inquiries", pl.col("true_pd").round(2))
    models = {"pd": "true_pd", "risk": "inquiries"}
    plain = validate(table.sort("bad"), **models)
    counted = validate(
        table.group_by(table.columns).len("n"), count="n", read={"batch_rows": 7}, **models
    )
    for name in plain.tables.keys() - {"exclusions"}:
        assert_frame_equal(counted.tables[name], plain.tables[name], abs_tol=1e-9)
    assert plain.rows("workload", model="constant")[0]["capture"] == pytest.approx(0.05)


def test_the_bootstrap_on_counts_matches_one_on_rows(book, rng):
    table = book.head(3000)
    bad, ours, theirs = (table[name].to_numpy() for name in ("bad", "true_pd", "utilisation"))
    gaps = []
    for _ in range(600):
        drawn = rng.integers(0, 3000, 3000)
        first, second = (obligor.metrics.gini(bad[drawn], each[drawn]) for each in (ours, theirs))
        gaps.append(first - second)
    row = validate(table, pd="true_pd", risk="utilisation").rows(
        "differences", against="utilisation", metric="gini"
    )[0]
    assert (row["low"], row["high"]) == pytest.approx(np.quantile(gaps, [0.025, 0.975]), abs=0.01)
    assert (row["verdict"], row["resampled"]) == ("better", "loans")


def test_the_unit_is_months_from_twenty_and_copies_of_a_borrower_add_no_certainty(book):
    def gap(table, **settings):
        return validate(table, pd="true_pd", **settings).rows("differences", metric="gini")[0]

    months = book["funded_on"].dt.month_start().rank("dense")
    assert gap(book.filter(months <= 20), date="funded_on")["resampled"] == "months"
    assert gap(book.filter(months <= 19), date="funded_on")["resampled"] == "loans"
    once = gap(book.head(2000))
    copies = gap(pl.concat([book.head(2000).rename({"loan_id": "person"})] * 4), borrower="person")
    assert copies["high"] - copies["low"] == pytest.approx(once["high"] - once["low"], rel=0.15)


def test_intervals_and_tests_are_clustered_by_borrower(book):
    table = book.head(2000).rename({"loan_id": "person"})
    once = validate(table, pd="true_pd")
    copies = validate(
        pl.concat([table] * 4), pd="true_pd", borrower="person", read={"batch_rows": 999}
    )
    for metric in ("auc", "pr_auc", "brier", "slope", "intercept", "bad_rate"):
        assert copies.interval(metric) == pytest.approx(once.interval(metric), abs=5e-4)
    assert_frame_equal(*(each.tables["calibration_tests"] for each in (once, copies)), abs_tol=0.01)


def test_the_clustered_slope_equals_statsmodels(book):
    table = book.head(3000).with_columns(person=pl.row_index() // 3)
    terms = sm.add_constant(special.logit(table["true_pd"].to_numpy()))
    oracle = sm.Logit(table["bad"].to_numpy(), terms).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": table["person"].to_numpy().astype(int)}
    )
    found = validate(table, pd="true_pd", borrower="person").interval("slope")
    assert found[1:] == pytest.approx(oracle.conf_int()[1], abs=1e-4)


def test_too_few_events(book):
    results = validate(book.head(150), pd="true_pd", score="bureau_score")
    assert set(results.tables["differences"]["verdict"]) == {"too few events"}
    assert any(
        "too few events to tell two models apart" in each.text for each in all_findings(results)
    )


def test_an_older_card_and_a_patchy_score_are_compared_on_the_same_rows(book, study, tmp_path):
    older = obligor.fit(book.head(3000), "bad", features=["utilisation"])
    older.save(tmp_path / "old.json")
    table = book.with_columns(raw=pl.when(pl.col("bureau_score") > 0).then("bureau_score"))
    table.write_parquet(tmp_path / "loans.parquet")
    (tmp_path / "study.toml").write_text(
        'data = "loans.parquet"\ntarget = "bad"\n[compare]\ncard = "old.json"\nscore = "raw"'
    )
    results = obligor.build(tmp_path / "study.toml", tmp_path / "run", features=study["features"])
    assert results.predictions["pd_old"].equals(older.score(book)["pd"], check_names=False)
    common = results.predictions.filter(stage="holdout").drop_nulls("score_raw 2")
    assert results.tables["comparison"].select("model", "loans").rows() == [
        (name, len(common)) for name in ("card", "old", "raw 2", "constant")
    ]
    assert obligor.verify(results.folder, refit=True).ok


@pytest.mark.parametrize("goods_kept", [1.0, 0.25])
def test_intervals_cover_and_tests_rarely_reject_a_true_model(goods_kept):
    found = coverage.rates(
        coverage.one_model, coverage.Population.of(40_000), 150, 4000, goods_kept
    )
    assert all(
        rate > 0.88 if name.startswith("covers") else rate < 0.11 for name, rate in found.items()
    ), found
