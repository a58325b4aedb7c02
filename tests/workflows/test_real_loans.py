import polars as pl
import pytest

import obligor
from benchmarks.real_data import BOOKS

AFTER_LENDING = "^(out_prncp|total_pymnt|total_rec|recoveries|collection_rec|last_|funded)"
HONEST = {
    "HMEQ": ["DEBTINC"],
    "HELOC": ["ExternalRiskEstimate"],
    "Give Me": [
        "RevolvingUtilizationOfUnsecuredLines",
        "NumberOfTimes90DaysLate",
        "NumberOfTime30-59DaysPastDueNotWorse",
    ],
    "German": ["checking_status"],
    "Auto": ["fico_score"],
}


def names(card):
    return pl.Series([each.name for each in card.characteristics])


def test_lending_club_as_it_is(books):
    book = books["Lending Club"]
    results = obligor.build(book.path, date="issue_d", **book.outcome)
    assert (
        not names(results.card)
        .str.contains(f"{AFTER_LENDING}|grade|int_rate|installment|zip")
        .any()
    )
    assert 0.36 < results.metric("gini", "test") < 0.50


def test_lending_club_repayments_are_found_without_their_names(books):
    book = books["Lending Club"]
    table = obligor.read(book.path)
    leaks = ["total_pymnt", "total_rec_prncp", "recoveries", "collection_recovery_fee"]
    table = table.select(*book.only, *leaks, book.target).rename(
        {name: f"v{i}" for i, name in enumerate(leaks)}
    )
    assert not names(obligor.fit(table, **book.outcome)).str.contains(r"^v\d").any()


@pytest.mark.parametrize("name", HONEST)
def test_other_books_build_and_keep_their_honest_predictors(books, name):
    results = obligor.build(books[name].path, **books[name].outcome)
    assert set(HONEST[name]) <= set(names(results.card))
    assert 0.35 < results.metric("gini", "holdout") < 0.9


def test_the_raw_export_builds_and_is_scored_by_the_older_card(books):
    path = BOOKS["Lending Club"].path.with_name("lending_club_2015_raw.csv.gz")
    results = obligor.build(path, target="loan_status", bad="Charged Off", good="Fully Paid")
    assert not names(results.card).str.contains(AFTER_LENDING).any()
    older = obligor.fit(
        books["Lending Club"].load(), "bad", features=["term", "revol_util", "annual_inc"]
    )
    assert older.score(path).equals(older.score(obligor.read(path)))
    assert older.score(path)["score"].n_unique() > 20
