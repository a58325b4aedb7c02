import re
import tomllib
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import obligor
from obligor import ObligorError
from obligor.report.model_findings import all_findings
from obligor.study.file import load_study
from tests.tables import shuffled


def said(results):
    return " ".join(finding.text for finding in all_findings(results))


def windows(results):
    return {row["stage"]: (row["from"], row["to"]) for row in results.rows("stages")}


def test_the_waterfall_accounts_for_every_row(book, run):
    table = run.tables["exclusions"]
    assert table["reason"].to_list() == [
        "rows read",
        "too young for the horizon",
        "outside the stage windows",
    ]
    assert table["rows"][1] == (book["funded_on"] > date(2021, 9, 30)).sum()
    assert table["remaining"][[0, -1]].to_list() == [len(book), len(run.predictions)]
    assert windows(run)["test"] == (date(2020, 10, 1), date(2021, 9, 28))


def test_changing_every_test_outcome_leaves_the_card_unchanged(book, study, run):
    late = pl.col("funded_on") >= date(2020, 10, 1)
    flipped = book.with_columns(
        bad=pl.when(late).then(1 - pl.col("bad")).otherwise("bad"),
        charged_off_on=pl.when(late).then("funded_on").otherwise("charged_off_on"),
    )
    changed = obligor.build(flipped, **study)
    assert changed.card == run.card
    assert changed.metric("gini", "test") == pytest.approx(-run.metric("gini", "test"))


def test_row_order_and_batches_change_no_table(book, study, run):
    again = obligor.build(
        shuffled(book), **study, compare={"pd": "true_pd"}, read={"batch_rows": 5003}
    )
    assert again.card == run.card
    for name, table in run.tables.items():
        assert_frame_equal(again.tables[name], table, rel_tol=1e-8, abs_tol=1e-9)


def horizon_case(events, **outcome):
    table = pl.DataFrame(
        [("2020-01-31", 0, None, 0.1), ("2020-01-31", 1, "2020-06-01", 0.2), *events],
        ["on", "bad", "event", "pd"],
        orient="row",
    )
    outcome = {"horizon": 12, "event_date": "event", "as_of": "2021-06-30"} | outcome
    return obligor.validate(table, target="bad", bad=1, date="on", pd="pd", outcome=outcome)


def test_bad_means_within_the_horizon_and_young_bads_are_left_out():
    events = [("2020-01-31", 1, "2021-01-31", 0.3), ("2020-01-31", 1, "2021-02-01", 0.4)]
    events += [("2020-06-30", 0, "2020-07-01", 0.5), ("2020-07-01", 1, "2020-09-01", 0.6)]
    found = horizon_case(events)
    assert found.predictions["bad"].to_list() == [0, 1, 1, 0, 0]
    assert (found.loans.late_bads, found.loans.left_out) == (1, {"too young for the horizon": 1})
    assert horizon_case(events, event_lag=5).predictions["bad"].to_list() == [0, 1, 0, 0, 0]


def test_bads_with_no_date_or_an_impossible_one():
    undated = [("2020-01-31", 1, None, 0.3)]
    with pytest.raises(ObligorError, match="'event', row 3: the loan is bad but has no event date"):
        horizon_case(undated)
    assert horizon_case(undated, undated="decision_date").predictions["bad"][2] == 1
    with pytest.raises(ObligorError, match="row 3: the event on 2019-05-01 is before the decision"):
        horizon_case([("2020-01-31", 1, "2019-05-01", 0.3)])


@pytest.mark.parametrize("calibrate", [["2016-01-01", "2016-06-30"], ["2019-01-01", "2020-06-30"]])
def test_overlap_is_refused_with_dates_that_work(book, study, calibrate):
    stages = study["stages"] | {"calibrate": calibrate}
    with pytest.raises(
        ObligorError, match="24-month outcomes of the .* not settled until"
    ) as refused:
        obligor.build(book, **study | {"stages": stages})
    offered = re.search(r"would work: (.*\])\.", str(refused.value))[1].replace("], ", "]\n")
    assert not obligor.build(
        book, **study | {"stages": tomllib.loads(offered)}
    ).staged.timeline.overlaps


def test_overlap_may_be_allowed_and_is_then_reported(book, study):
    stages = study["stages"] | {"calibrate": ["2016-01-01", "2016-06-30"], "allow_overlap": True}
    assert "The study allows this overlap" in said(
        obligor.build(book, **study | {"stages": stages})
    )


def test_automatic_stages_keep_the_gap_or_say_that_they_cannot(book, study):
    automatic = study | {"stages": {}, "calibration": {"method": "platt"}}
    found = windows(obligor.build(book, **automatic))
    for earlier, later in (("train", "calibrate"), ("calibrate", "test")):
        assert 730 < (found[later][0] - found[earlier][1]).days < 770
    short = obligor.build(book.filter(pl.col("funded_on").dt.year() < 2016), **automatic)
    assert "The history is too short to leave a gap" in said(short)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stages": {"test": ["2020-01-01", "2020-12-31"]}}, "name the train window too"),
        (
            {
                "stages": {
                    "train": ["2014-01-01", "2016-01-01"],
                    "test": ["2015-01-01", "2020-12-31"],
                }
            },
            "test starts on 2015-01-01, but train runs until",
        ),
        (
            {"stages": {"train": ["2001-01-01", "2002-01-01"]}},
            "holds no loans.*runs from 2014-01-01",
        ),
        ({"outcome": {"horizon": 24, "event_date": "charged_off_on"}}, "event_date needs as_of"),
        ({"outcome": {"horizon": 24, "as_of": "2015-01-01"}}, "no loan is 24 months old"),
        ({"date": None}, "outcome.horizon counts from the decision date"),
        (
            {"stages": {"train": ["2014-01-01", "2016-01-01"]}, "calibration": {"method": "platt"}},
            "needs calibrate loans",
        ),
        (
            {"borrower": "term", "features": ["income"]},
            "Every 'term' .borrower. of the calibrate period",
        ),
    ],
)
def test_refusals(book, study, settings, message):
    with pytest.raises(ObligorError, match=message):
        obligor.build(book, **study | settings)


def test_a_borrower_stays_in_one_stage(loans, rng):
    table = loans.with_columns(person=rng.integers(0, 4000, len(loans)))
    results = obligor.build(
        table, target="bad", date="funded_on", borrower="person", calibration={"method": "platt"}
    )
    assert (
        results.predictions.group_by("borrower").agg(pl.col("stage").n_unique())["stage"].max() == 1
    )
    assert results.loans.left_out["borrower already in an earlier stage"] == len(table) - len(
        results.predictions
    )
    assert set(results.tables["differences"]["resampled"]) == {"borrowers"}


def test_repeated_rows_across_stages_are_pointed_out(loans, run):
    twice = pl.concat([loans, loans.with_columns(pl.col("loan_id") + "b")])
    assert re.search(
        r"holdout stage has [\d,]+ rows equal to a train row.*set borrower",
        said(obligor.build(twice, target="bad")),
    )
    assert "equal to a train row" not in said(run)


def test_three_stages_on_lending_club(books, tmp_path):
    book = books["Lending Club"]
    results = obligor.build(
        book.path,
        tmp_path / "run",
        **book.outcome,
        date="issue_d",
        features=book.only,
        outcome={
            "horizon": 12,
            "event_date": "last_pymnt_d",
            "event_lag": 5,
            "undated": "decision_date",
            "as_of": "2017-04-30",
        },
        stages={
            "train": ["2007-06-01", "2009-06-30"],
            "calibrate": ["2010-07-01", "2010-09-30"],
            "test": ["2011-10-01", "2011-12-31"],
            "holdout": 0,
        },
    )
    assert "83 bads had no 'last_pymnt_d'" in said(results)
    assert list(windows(results)) == ["train", "calibrate", "test"]
    assert not results.staged.timeline.overlaps
    assert obligor.verify(results.folder).ok


def test_the_flags_of_build_are_shorthand_for_the_sections(cli, book):
    book.drop("true_pd").write_parquet("loans.parquet")
    flags = "--target bad --date funded_on --horizon 12 --event-date charged_off_on --event-lag 1 --as-of 2022-06-30"
    flags += " --calibration offset --imbalance weights --capacity 0.02 --out run"
    done = cli("build", "loans.parquet", *flags.split())
    assert (done.code, "between stages, while earlier outcomes settle" in done.out) == (0, True)
    study = load_study(Path("run/study.toml"))
    assert (study.outcome.event_lag, study.imbalance.method, study.evidence.capacities) == (
        1,
        "weights",
        (0.02,),
    )
    assert obligor.load("run").calibration.method == "offset"


def test_a_derived_feature_draws_the_same_holdout(loans):
    table = loans.drop("loan_id")
    plain = obligor.build(table, target="bad")
    derived = obligor.build(table, target="bad", derived={"burden": "amount / income"})
    assert derived.predictions["stage"].equals(plain.predictions["stage"])
