import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import chi2

from obligor import simulate

MOB = pl.int_range(pl.len()).over("loan_id")


@pytest.fixture(scope="module")
def book():
    return simulate.book(500, months=44, downturn_from=20, fraud_in=3)


def test_the_same_seed_gives_the_same_book():
    assert_frame_equal(simulate.book(20).panel, simulate.book(20).panel)


def test_every_unit_lent_is_repaid_written_off_or_still_owed(book):
    sums = book.panel.group_by("loan_id").agg(
        (pl.sum("payment") - pl.sum("interest") + pl.sum("write_off") + pl.last("balance")).alias(
            "sum"
        )
    )
    both = sums.join(book.loans, on="loan_id")
    assert (both["sum"] - both["amount"]).abs().max() < 0.5
    assert set(book.panel["exit"].drop_nulls()) == {"repaid", "prepaid", "written_off"}


def test_the_true_pd_is_true(book):
    lost = book.panel.filter(MOB <= 24).group_by("loan_id").agg(bad=pl.max("write_off") > 0)
    old = book.loans.filter(pl.col("funded_on") < pl.date(2022, 9, 1)).join(lost, on="loan_id")
    fifth = pl.col("true_pd").rank("ordinal") * 5 // (pl.len() + 1)
    pd = pl.col("true_pd")
    misses = old.group_by(fifth).agg(z2=(pl.col("bad") - pd).sum() ** 2 / (pd * (1 - pd)).sum())
    assert chi2.sf(misses["z2"].sum(), df=5) > 0.001


def test_a_burst_doubles_early_delinquency():
    def early(**switch):
        book = simulate.book(8000, months=5, **switch)
        return book.panel.filter(MOB <= 4, pl.col("dpd") >= 30, pl.len().over("loan_id") == 5)[
            "loan_id"
        ].n_unique()

    assert early(fraud_in=0) / early() == pytest.approx(2, rel=0.15)
