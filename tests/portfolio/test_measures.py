import polars as pl
import pytest
from polars.testing import assert_frame_equal

from obligor import ObligorError, portfolio


def test_vintages_by_amount_keep_repaid_loans_and_leave_unreached_ages_empty(history, columns):
    table = history(old=(0, [0] * 4), a=(1, [0, 30, 0]), b=(1, [0, "closed"]), c=(2, [0, 0]))
    table = table.with_columns(lent=pl.when(id="a").then(300).otherwise(100))
    found = portfolio.vintages(table, levels=30, **columns, amount="lent")
    assert portfolio.triangle(found, "ever_dpd30").rows() == [("1", 0, 0.5, 0.5), ("2", 0, 0, None)]
    assert portfolio.triangle(found, "at_dpd30", "amount_rate").row(0) == ("1", 0, 0.75, 0)
    with pytest.raises(ObligorError, match="Did you mean 'ever_dpd30'"):
        portfolio.triangle(found, "ever_30")


def test_a_quarter_is_as_old_as_its_youngest_loan(panel):
    months, quarters = (
        portfolio.vintages(panel, period=period).filter(measure="ever_dpd30").drop_nulls("rate")
        for period in ("month", "quarter")
    )
    quarter = quarters.filter(cohort="2022-Q4")
    assert quarter["mob"].max() == months.filter(cohort="2022-12")["mob"].max() == 6
    own = months.filter(pl.col("cohort").is_in(["2022-10", "2022-11", "2022-12"]), mob=6)
    assert quarter["rate"][-1] == pytest.approx(own["bads"].sum() / own["loans"].sum())


def test_segments_add_up_to_the_whole(panel):
    keys, sums = ["cohort", "mob", "measure"], ["loans", "bads", "amount"]
    parts = portfolio.vintages(panel, by="Channel").drop_nulls("loans")
    whole = portfolio.vintages(panel).drop_nulls("loans").select(*keys, *sums)
    assert_frame_equal(parts.group_by(keys).agg(pl.sum(*sums)), whole, check_row_order=False)


def test_a_month_by_hand(history, columns):
    table = history(a=(0, [0, 10]), b=(0, [40, 0]), c=(0, [100, "written_off"]), d=(0, [0, 0]))
    table = table.with_columns(
        owed=pl.Series([100, 100, 200, 100, 300, 0, 400, 400]),
        back=pl.Series([0, 0, 0, 0, 0, 60, 0, 0]),
        earned=pl.Series([0, 0, 0, 8, 0, 0, 0, 12]),
    )
    panel = portfolio.read_panel(table, **columns, balance="owed", recovery="back", income="earned")
    month = portfolio.monthly(panel).row(1, named=True)
    expected = {
        **{"loans": 3, "written_off": 1, "balance": 600, "write_off": 300},
        **{"entry_rate": 0.5, "cure_rate": 0.5, "worsen_rate": 0},
        **{"balance_entry_rate": 0.2, "balance_cure_rate": 0.4},
        "net_charge_off_rate": 12 * 240 / 800,
        "risk_adjusted_margin": 12 * (20 - 240) / 800,
    }
    assert {key: month[key] for key in expected} == pytest.approx(expected)
    buckets = portfolio.delinquency(panel).filter(month="0")
    assert buckets["balance_rate"].to_list() == [0.5, 0, 0.2, 0, 0.3]


def test_a_write_off_flag_takes_the_balance(history, columns):
    table = history(a=(0, [90, 120])).with_columns(owed=500, gone=pl.Series(["N", "Y"]))
    months = portfolio.monthly(table, **columns, balance="owed", write_off="gone")
    assert months["write_off"].to_list() == [0, 500]


def test_no_charge_off_rate_is_invented(history):
    table = history(a=(0, [0, 120])).with_columns(owed=500)
    months = portfolio.monthly(table, id="id", month="month", dpd="dpd", balance="owed")
    assert "net_charge_off_rate" not in months.columns


def test_money_and_rolls_add_up(book, panel):
    months = portfolio.monthly(panel)
    for ours, theirs in (("write_off",) * 2, ("recovery",) * 2, ("income", "interest")):
        assert months[ours].sum() == pytest.approx(book.panel[theirs].sum())
    rolls = portfolio.roll_rates(panel, by_month=True).group_by("month", "from")
    sums = rolls.agg(pl.sum("rate", "balance_rate")).drop("month", "from")
    assert sums.to_numpy() == pytest.approx(1)


def test_origination_mix(book, panel):
    mix = portfolio.origination_mix(panel)
    assert mix["attribute"].unique(maintain_order=True).to_list()[:3] == ["size", "rate", "channel"]
    assert mix.group_by("attribute", "cohort").agg(pl.sum("share"))[
        "share"
    ].to_numpy() == pytest.approx(1)
    band = mix.filter(attribute="size")["band"][0]
    cut = float(band.removeprefix("under ").replace(",", ""))
    assert mix.filter(band=band)["loans"].sum() == (book.loans["amount"] < cut).sum()
