"""Cards on a panel: the collections list, and predicted against actual."""

from datetime import date

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import beta

import obligor
from obligor import ObligorError, portfolio
from obligor.portfolio.predictions import agreement

LABEL = "dpd30_within_mob12"
QUICK = {"evidence": {"resamples": 100}}


@pytest.fixture(scope="module")
def behavioural(panel):
    return obligor.build(panel, panel=panel, behaviour={}, **QUICK).card


@pytest.fixture(scope="module")
def application(book, panel):
    return obligor.build(book.loans.drop("true_pd"), panel=panel, label=LABEL, **QUICK).card


def test_the_list_is_the_cards_scores_in_order_of_balance_at_risk(panel, behavioural):
    listed = portfolio.collections_list(panel, behavioural, as_of="2022-09")
    features = portfolio.behaviour_features(panel, as_of="2022-09")
    scores = features.select("id", "balance").hstack(behavioural.score(features, reasons=3))
    same = ["id", "balance", "score", "pd", "reason_1", "reason_2", "reason_3"]
    assert_frame_equal(listed.sort("id").select(same), scores.select(same))
    assert np.allclose(listed["at_risk"], listed["pd"] * listed["balance"])
    assert listed["at_risk"].is_sorted(descending=True)
    assert listed["rank"].to_list() == list(range(1, len(listed) + 1))
    assert listed.filter(pl.col("dpd") >= 30)["reason_1"].str.contains(" ").all()


def test_the_list_of_a_month_ignores_later_ones(book, panel, behavioural):
    then = book.panel.filter(pl.col("month") <= date(2022, 9, 30)).reverse()
    assert_frame_equal(
        portfolio.collections_list(then, behavioural, loans=book.loans, **book.columns),
        portfolio.collections_list(panel, behavioural, as_of=date(2022, 9, 1)),
    )


def test_an_extract_shorter_than_the_cards_memory_is_refused_or_flagged(book, panel):
    looks_back = {"features": [{"kind": "worst_dpd", "months": 6}]}
    card = obligor.build(panel, panel=panel, behaviour=looks_back, **QUICK).card

    def listed(since, loans=book.loans):
        rows = book.panel.filter(pl.col("month") >= since)
        return portfolio.collections_list(rows, card, loans=loans, **book.columns)

    with pytest.raises(ObligorError, match="needs 6 months of history.*Give the whole history"):
        listed(date(2023, 2, 1))
    assert_frame_equal(listed(date(2023, 1, 1)), listed(date(2000, 1, 1)))
    undated = pl.when(pl.col("funded_on") < date(2023, 2, 1)).then("funded_on")
    flagged = listed(date(2000, 1, 1), book.loans.with_columns(undated)).filter(
        flags="short history"
    )
    assert set(
        flagged.join(book.loans, left_on="id", right_on="loan_id")["funded_on"].dt.month()
    ) == {2, 3, 4}


def test_days_past_due_stays_on_the_card_where_it_varies(panel, behavioural):
    assert "dpd" in [each.name for each in behavioural.characteristics]
    never_late = {"outcome": {"days": 1, "horizon": 1}}
    assert not obligor.build(panel, panel=panel, behaviour=never_late, **QUICK).study.selection.keep


def test_a_forecast_alone_never_starts_legal_action(panel, behavioural):
    bands = {"contact_pd": 0, "restructure_pd": 0, "legal_pd": 0}
    listed = portfolio.collections_list(panel, behavioural, collections=bands)
    days = listed.group_by("action").agg(low=pl.min("dpd"), high=pl.max("dpd")).sort("action")
    (_, legal, _), (_, late, most), (_, _, current) = days.rows()
    assert days["action"].to_list() == ["legal", "restructure", "contact"]
    assert current == 0 < late <= most < 60 <= legal


def test_accounts_that_owe_nothing_or_an_unknown_amount(book, behavioural):
    usual = portfolio.collections_list(book.panel, behavioural, loans=book.loans, **book.columns)
    paid, blank = usual["id"][:2]
    last = pl.col("month") == pl.col("month").max()
    balance = pl.when(last, loan_id=paid).then(-5.0).when(last, loan_id=blank).then(None)
    rows = book.panel.with_columns(balance=balance.otherwise("balance"))
    listed = portfolio.collections_list(rows, behavioural, loans=book.loans, **book.columns)
    assert listed.filter(id=paid)["action", "at_risk"].row(0) == ("none", 0)
    assert (listed["id"][-1], listed["action"][-1] != "none") == (blank, True)


def test_every_open_account_is_in_one_band(book, behavioural):
    found = obligor.review_portfolio(book.panel, loans=book.loans, card=behavioural, **book.columns)
    bands, now = found.tables["collection_bands"], found.tables["monthly"].row(-1, named=True)
    assert bands["accounts"].sum() == now["loans"] > len(found.collections)
    assert bands["balance"].sum() == pytest.approx(now["balance"])


def test_an_application_card_against_sql(book, panel, application):
    found = portfolio.predicted_against_actual(panel, application, book.loans)
    loans, months = book.loans.hstack(application.score(book.loans)), book.panel
    with duckdb.connect() as sql:
        sql.register("loans", loans.to_arrow())
        sql.register("months", months.to_arrow())
        theirs = sql.sql(
            """WITH each_loan AS (SELECT strftime(any_value(funded_on), '%Y-%m') AS cohort,
                any_value(pd) AS pd, min(datediff('month', funded_on, month)) FILTER (dpd >= 30) AS late
                FROM loans JOIN months USING (loan_id) GROUP BY loan_id),
            aged AS (SELECT *, least(12, datediff('month', (cohort || '-01')::DATE, DATE '2023-06-01'))
                AS mob FROM each_loan)
            SELECT cohort, mob, count(*) AS loans, avg(pd) AS predicted,
                avg(coalesce(late <= 12, false)::INT) AS actual,
                avg(pd) * (SELECT avg((late <= a.mob)::INT) FROM aged WHERE mob = 12 AND late <= 12)
                AS expected
            FROM aged a GROUP BY cohort, mob ORDER BY cohort"""
        ).pl()
    assert_frame_equal(found.select(theirs.columns), theirs, check_dtypes=False)
    row = found.row(0, named=True)
    ends = beta(row["bads"] + 0.5, row["loans"] - row["bads"] + 0.5).interval(0.95)
    assert np.allclose((row["low"], row["high"]), ends)
    assert found["mature"].sum() == 18


def test_a_young_cohort_shows_no_rate_for_a_label_that_can_cure(book, panel, application):
    found = portfolio.predicted_against_actual(
        panel, application, book.loans, label="dpd30_at_mob6"
    )
    young = found.filter(~pl.col("mature"))
    assert (len(young), young["actual"].count(), young["predicted"].count()) == (6, 0, 6)


def test_counts_equal_repeats(book, application, behavioural):
    twins = book.loans["loan_id"].gather_every(3).implode()
    doubled = [
        pl.concat(
            [
                each,
                each.filter(pl.col("loan_id").is_in(twins)).with_columns(pl.col("loan_id") + "b"),
            ]
        )
        for each in (book.panel, book.loans)
    ]
    counted = book.loans.with_columns(n=1 + pl.col("loan_id").is_in(twins))
    for card in (application, behavioural):
        assert_frame_equal(
            portfolio.predicted_against_actual(doubled[0], card, doubled[1], **book.columns),
            portfolio.predicted_against_actual(
                book.panel, card, counted, count="n", **book.columns
            ),
        )


def test_a_behavioural_card_by_month_and_by_vintage(panel, behavioural):
    rows = portfolio.behaviour_table(panel).drop_nulls("bad")
    rows = rows.with_columns(behavioural.score(rows)["pd"], pl.col("month").dt.strftime("%Y-%m"))
    theirs = rows.group_by("month").agg(predicted=pl.mean("pd"), actual=pl.mean("bad"))
    months = portfolio.predicted_against_actual(panel, behavioural, by="month")
    assert_frame_equal(months.select(theirs.columns), theirs.sort("month"))
    assert np.allclose(months["effective_loans"], months["loans"])
    cohorts = portfolio.predicted_against_actual(panel, behavioural)
    assert (cohorts["effective_loans"] < cohorts["loans"] / 2).all()


def test_pooled_ratios_cover_the_truth(rng):
    def covered():
        actual = rng.binomial(500, 0.02, 6) / 500
        rates = {"predicted": 0.02, "expected": 0.02, "effective_loans": 500.0, "bads": 0}
        _, low, high = agreement(pl.DataFrame({"actual": actual, **rates})).ratio
        return low <= 1 <= high

    assert 0.92 <= np.mean([covered() for _ in range(400)]) <= 0.99


def test_mix_by_tier_and_unreadable_loans(book, application):
    column = next(each.name for each in application.inputs if each.kind == "number")
    loans = book.loans.with_columns(pl.col(column).cast(str).alias(column))
    loans[0, column] = "lots"
    columns = {"id": "loan_id", "month": "month", "dpd": "dpd", "originated": "funded_on"}
    found = obligor.review_portfolio(book.panel, loans=loans, card=application, **columns)
    mix = found.tables["origination_mix"].filter(attribute="card tier")
    tiers = application.score(book.loans[1:])["tier"].value_counts()
    assert dict(mix.group_by("band").agg(pl.sum("loans")).rows()) == dict(tiers.rows()) | {
        "(blank)": 1
    }
    assert "leaves 1 loan unscored" in found.panel.notes[-1]


def test_write_offs_as_a_label(book, panel):
    lost = book.panel.join(book.loans, on="loan_id").filter(
        pl.col("write_off") > 0,
        pl.col("funded_on") < date(2021, 2, 1),
        pl.col("month") < date(2022, 8, 1),
    )
    labels = portfolio.labels(panel, "writeoff_within_mob18").filter(originated=date(2021, 1, 1))
    assert set(labels.filter(bad=1)["id"]) == set(lost["loan_id"]) != set()
    with pytest.raises(ObligorError, match="no column shows write-offs"):
        portfolio.labels(
            book.panel, "writeoff_within_mob18", id="loan_id", month="month", dpd="dpd"
        )


def test_refusals(book, panel, application, behavioural):
    def review(**settings):
        return obligor.review_portfolio(
            book.panel, id="loan_id", month="month", dpd="dpd", **settings
        )

    for job, message in (
        (lambda: portfolio.collections_list(panel, application), "Build a behavioural card"),
        (lambda: review(card=application), r"one row per loan, in panel.loans \(--loans\)"),
        (lambda: review(card=application, as_of="2022-01"), "needs a behavioural card"),
        (lambda: review(card=behavioural, as_of="2031-01"), "from 2021-01 to 2023-06"),
        (lambda: review(card=[behavioural, behavioural.model_copy()]), "two behavioural cards"),
        (lambda: review(card_label="fpd1"), "needs an application card"),
        (lambda: review(collections={"legal_pd": 0.1}), "must rise"),
    ):
        with pytest.raises(ObligorError, match=message):
            job()
