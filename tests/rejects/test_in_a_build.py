import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import obligor
from benchmarks import real_data
from obligor import ObligorError
from obligor.report.evidence import figure_rows
from obligor.report.rejects import reject_findings

QUICK = {"target": "bad", "evidence": {"resamples": 100}, "fairness": {"protected": []}}


def build(lender, rejects=None, section=None, **settings):
    rejects = lender.rejects if rejects is None else rejects
    section = {"data": rejects, "uplift": 2, "uplifts": [], **(section or {})}
    return obligor.build(lender.accepts, rejects=section, **QUICK | lender.recipe | settings)


def test_evidence_is_of_observed_loans_alone(lender):
    plain, inferred = obligor.build(lender.accepts, **QUICK, **lender.recipe), build(lender)
    assert inferred.card.rejects.uplift == 2
    assert_frame_equal(inferred.tables["stages"], plain.tables["stages"])
    assert_frame_equal(
        inferred.predictions["id", "stage", "bad"], plain.predictions["id", "stage", "bad"]
    )
    assert inferred.predictions["pd_accepts only"].equals(plain.predictions["pd"])
    assert inferred.predictions["pd"].equals(inferred.card.score(lender.accepts)["pd"])
    assert inferred.rows("differences", against="accepts only", metric="auc")
    [chosen] = inferred.rows("reject_sensitivity", chosen=True)
    assert (chosen["stage"], chosen["observed_gini"]) == (
        "holdout",
        pytest.approx(inferred.metric("gini")),
    )
    everyone = len(lender.accepts) + len(lender.rejects)
    assert inferred.card.rejects.share == pytest.approx(len(lender.rejects) / everyone)

    shown = build(lender, lender.rejects.with_columns(bad=1), {"apply": False})
    assert shown.card == plain.card
    assert shown.predictions["pd_with rejects"].equals(inferred.predictions["pd"])
    said = " ".join(each.text for each in reject_findings(shown))
    assert "is not in the card" in said
    assert f"filled in for {len(lender.rejects):,} rows of the rejects" in said


def test_only_rejects_of_the_train_period_choose(lender):
    dated = {"date": "funded_on", "stages": {"test_from": date(2021, 1, 1)}}
    late = pl.col("funded_on") >= date(2021, 1, 1)
    changed = lender.rejects.with_columns(
        bureau_score=pl.when(late).then(450).otherwise("bureau_score")
    )
    first, second = build(lender, **dated), build(lender, changed, **dated)
    assert first.card == second.card
    [summary] = first.rows("rejects")
    assert summary["outside_period"] == len(lender.rejects.filter(late))
    accepts = len(lender.accepts.filter(~late))
    assert summary["share"] == pytest.approx(summary["rejects"] / (summary["rejects"] + accepts))
    with pytest.raises(ObligorError, match="no reject is dated in the train period"):
        build(lender, lender.rejects.filter(late), **dated)


def test_calibration_does_not_undo_the_uplift(lender):
    before, after = build(lender, calibration={"method": "platt"}).rows("reject_sensitivity")[:2]
    assert after["rejects_mean_pd"] > 1.2 * before["rejects_mean_pd"]
    with pytest.raises(ObligorError, match="isotonic curve is flat"):
        build(lender, calibration={"method": "isotonic"})


def test_a_study_a_command_and_verify(lender, cli, tmp_path, open_page):
    lender.accepts.write_csv(tmp_path / "loans.csv")
    lender.rejects.write_csv(tmp_path / "declined.csv")
    study = 'data = "loans.csv"\ntarget = "bad"\n[evidence]\nresamples = 100\n'
    (tmp_path / "study.toml").write_text(
        study + '[rejects]\ndata = "declined.csv"\nuplifts = [1]\n'
    )
    done = cli(
        "build", "study.toml", "--reject-method", "parcelling", "--uplift", 1.5, "--out", "run"
    )
    assert "rejects go bad 1.5 times as often" in done.out
    assert obligor.load("run").rejects.method == "parcelling"
    assert len(pl.read_csv("run/tables/reject_sensitivity.csv")) == 6
    [sex] = pl.read_csv("run/tables/fair_attributes.csv").to_dicts()
    assert (sex["with_rejects"], sex["applicants"]) == (
        True,
        len(lender.accepts) + len(lender.rejects),
    )
    assert cli("verify", "run", "--refit").code == 0
    page = open_page(tmp_path / "run" / "report.html")
    assert "Parcelling (chosen)" in page.locator("[data-test=rejects]").inner_text()
    assert "By sex" in page.locator("[data-test=fairness]").inner_text()

    lender.rejects[1:].write_csv(tmp_path / "declined.csv")
    assert "declined.csv has changed" in cli("verify", "run").out
    same = cli("build", "study.toml", "--rejects", "loans.csv", "--out", "other")
    assert (same.code, "rejects.data is the loan file" in same.err) == (2, True)
    none = cli("build", "loans.csv", "--target", "bad", "--uplift", 2, "--out", "other")
    assert "Name the file of declined applicants" in none.err


@pytest.mark.usefixtures("books")
def test_the_auto_loans():
    files = (real_data.FOLDER / f"auto_{name}.csv" for name in ("accepts", "rejects"))
    found = obligor.infer_rejects(*files, "bad_ind", weight="weight")
    assert found.card.rejects.rejects == 4233
    assert_frame_equal(found.card.table(), found.accepts_only.table())
    pds = found.sensitivity.filter(method="fuzzy")["rejects_mean_pd"]
    assert pds.is_sorted()
    assert 1.5 < pds[-1] / pds[0] < 3


def test_a_column_that_the_rejects_have_in_another_unit_is_pointed_out(loans):
    rejects = loans.tail(500).drop("bad").with_columns(pl.col("income") / 1000)
    built = obligor.build(loans.select("bad", "income"), target="bad", rejects=rejects)
    assert any("record it alike" in each.text for each in reject_findings(built))


def test_an_inference_that_is_not_applied_leaves_the_card_alone(loans):
    own = loans.select("bad", "income")
    found = obligor.infer_rejects(own, own.drop("bad"), "bad", uplift=2, rejects={"apply": False})
    assert found.card == found.accepts_only
    assert "uplift 2" in repr(found)


def test_pds_that_an_uplift_raised_are_not_called_too_high(tmp_path):
    def split(table):
        luck = np.random.default_rng(0).normal(0, 0.9, len(table))
        worry = table["true_pd"].log() + luck
        return table.filter(worry <= worry.median()), table.filter(worry > worry.median())

    features = {"features": ["income", "bureau_score", "utilisation", "inquiries"]}
    accepts, rejects = split(obligor.simulate.loans(40_000, seed=3))
    section = {"data": rejects.drop("bad"), "uplift": 3, "uplifts": []}
    built = obligor.build(accepts, tmp_path / "run", rejects=section, **QUICK, **features)
    assert built.metric("mean_pd") > 1.5 * built.metric("bad_rate")
    [verdict] = built.rows("verdicts", topic="calibration")
    [plain] = obligor.build(accepts, **QUICK, **features).rows("verdicts", topic="calibration")
    assert (verdict["label"], "on purpose" in verdict["text"]) == (plain["label"], True)
    assert "accepts only" in {row["model"] for row in figure_rows(built)}
    assert not re.search("PDs? (is |are )?too high", (tmp_path / "run/report.html").read_text())

    later = split(obligor.simulate.applicants(6000, 6, seed=1))[0]
    halved = later.with_columns(bad=pl.col("bad") * (pl.col("age") % 2))
    for table, label, is_off in (
        (later, "Raised for rejects", False),
        (halved, "PDs too high", True),
    ):
        checked = obligor.validate(table, card=built.card, target="bad", evidence=QUICK["evidence"])
        assert checked.rows("verdicts", topic="calibration")[0]["label"] == label
        watched = obligor.monitor(built.card, table, date="applied_on", target="bad")
        assert watched.needs_new_card == is_off

    # Offers that are not taken up must not be mistaken for open loans for the uplift's sake.
    taken = later.with_columns(bad=pl.when(pl.int_range(pl.len()) % 3 > 0).then("bad"))
    watched = obligor.monitor(built.card, taken, date="applied_on", target="bad")
    assert watched.has_judged("calibration")
