"""Rows of one borrower are not separate evidence."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import obligor
from obligor import portfolio

FEATURES = ["income", "bureau_score", "utilisation", "inquiries", "home"]


@pytest.mark.parametrize("batch_rows", [100_000, 700])
def test_a_loan_seen_three_times_says_no_more_than_once(batch_rows):
    once = obligor.simulate.loans(4000, seed=1)
    settings = {"features": FEATURES, "borrower": "loan_id", "binning": {"min_share": 0.05}}
    card = obligor.fit(once, "bad", **settings)
    assert card == obligor.fit(once, "bad", **settings | {"borrower": None}).model_copy(
        update={"columns": card.columns}
    )
    thrice = obligor.fit(pl.concat([once] * 3), "bad", read={"batch_rows": batch_rows}, **settings)
    assert thrice.coefficients()["z"].to_list() == pytest.approx(
        card.coefficients()["z"].to_list(), rel=0.02
    )


def test_errors_are_near_those_clustered_by_statsmodels(rng):
    who = np.arange(3000).repeat(4)
    x, unseen = rng.integers(0, 3, 3000)[who], rng.normal(0, 2, 3000)[who]
    bad = rng.logistic(size=len(who)) < 0.4 * x + unseen - 2
    table = pl.DataFrame({"who": who, "x": x, "bad": bad})
    card = obligor.fit(table, "bad", borrower="who", bins={"x": {"cuts": [1, 2]}})
    woe = card.table().filter(pl.col("count") > 0, characteristic="x")["woe"].to_numpy()[x]
    fitted = sm.Logit(~bad, sm.add_constant(woe)).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": who}
    )
    assert card.coefficients()["error"].to_numpy() == pytest.approx(fitted.bse, rel=0.05)


def test_rows_that_name_no_borrower_stand_alone():
    loans = obligor.simulate.loans(4000, seed=1).with_columns(
        who=pl.when(pl.col("bad") == 0).then("loan_id")
    )
    cards = (obligor.fit(loans, "bad", features=FEATURES, borrower=n) for n in ("who", None))
    assert next(cards).coefficients().equals(next(cards).coefficients())


def test_noise_that_is_constant_per_account_stays_off_a_behavioural_card(rng):
    book = obligor.simulate.book(100, months=24)
    rows = portfolio.behaviour_table(book.panel, loans=book.loans, **book.columns)
    account = rows["id"].rank("dense").to_numpy() - 1
    noise = {f"noise_{n}": rng.normal(size=account.max() + 1)[account] for n in range(20)}
    table = rows.select("id", "bad", "dpd").with_columns(**noise)
    settings = {"features": ["dpd", *noise], "binning": {"min_share": 0}}
    assert len(obligor.fit(table, "bad", borrower="id", **settings).characteristics) <= 2
    assert len(obligor.fit(table, "bad", **settings).characteristics) > 5
