"""Outcomes as lenders' files really hold them: filled in, missing, or on mistyped dates."""

from datetime import date

import polars as pl
import pytest

import obligor
from obligor import ObligorError
from obligor.report.monitoring_findings import verdict
from obligor.simulate import Trouble

LATE = pl.col("month") >= "2024-05"
BOOKED = pl.col("decision") != "decline"
OLD_RULE = (pl.col("bureau_score") >= 680) & (pl.col("utilisation").fill_null(0) < 0.7)


def one_in(rows):
    return pl.int_range(pl.len()) % rows == 0


def intercept(card, table, **settings):
    return obligor.recalibrate(card, table, target="bad", date="applied_on", **settings).intercept


def test_overrides_do_not_hide_declines_marked_good(watch, calm, used_card):
    table = calm.with_columns(bad=pl.when(BOOKED | one_in(20)).then("truth").otherwise(0))
    assert watch(table).alerts.is_empty()
    assert intercept(used_card, table) == pytest.approx(intercept(used_card, calm))


def test_knock_outs_marked_good_do_not_recalibrate(plain_card, development, calm):
    rule = {"column": "utilisation", "at_least": 0.6, "reason": "Balances are high"}
    card = obligor.policy.choose(plain_card, development, approval_rate=0.6, knockouts=[rule])
    lent = card.score(calm, reasons=1)["decision"] != "decline"
    blank = calm.with_columns(bad=pl.when(lent).then("truth"))
    filled = blank.with_columns(pl.col("bad").fill_null(0))
    assert intercept(card, filled) == pytest.approx(intercept(card, blank))


def test_declines_marked_good_under_an_unknown_cutoff_are_refused(watch, calm, plain_card):
    table = calm.with_columns(pl.col("bad").fill_null(0), lent=BOOKED)
    for run in (lambda: watch(table, plain_card), lambda: intercept(plain_card, table)):
        with pytest.raises(ObligorError, match=r"under a score of 54.*--booked"):
            run()
    assert watch(table, plain_card, booked="lent").alerts.is_empty()


def test_a_card_that_ranks_backwards_is_not_taken_for_that(watch, calm, plain_card):
    assert watch(calm.with_columns(bad=1 - pl.col("truth")), plain_card).action == "rebuild"


@pytest.mark.parametrize("why", ["cut-off", "take-up"])
def test_lending_less_does_not_make_cohorts_immature(watch, calm, plain_card, why):
    top = pl.col("score") >= pl.when(LATE).then(570).otherwise(550)
    lent = top if why == "cut-off" else BOOKED & ~(LATE & one_in(3))
    table = calm.with_columns(lent=lent, bad=pl.when(lent).then("truth"))
    found = watch(table, plain_card, booked="lent" if why == "take-up" else None)
    assert set(found.overall("periods")["outcomes"]) == {"mature"}


def test_bads_without_goods_are_never_judged(watch, calm, used_card):
    only_bads = pl.when(pl.col("bad") == 1).then("bad")
    assert not watch(calm.with_columns(bad=only_bads)).has_judged("calibration")
    lost = pl.col("month").is_in(["2024-02", "2024-03"])
    table = calm.with_columns(bad=pl.when(lost).then(only_bads).otherwise("bad"))
    assert "2024-03" not in watch(table).overall("cohorts")["period"]
    assert intercept(used_card, table) == pytest.approx(intercept(used_card, calm.filter(~lost)))


@pytest.mark.parametrize("booked", [None, "lent"])
@pytest.mark.parametrize(("bads", "goods"), [(1, 2), (4, 2)])
def test_early_bads_and_early_payers_alone_are_not_judged(
    watch, calm, used_card, booked, bads, goods
):
    closed = pl.when(pl.col("bad") == 1).then(one_in(bads)).otherwise(one_in(goods))
    table = calm.with_columns(bad=pl.when(closed).then("bad"), lent=BOOKED)
    found = watch(table, booked=booked)
    assert (found.action, found.tables["cohorts"].height) == ("investigate", 0)
    with pytest.raises(ObligorError, match="may be open loans"):
        intercept(used_card, table, booked=booked)
    compared = obligor.compare(used_card, used_card, table, target="bad", booked=booked)
    assert "metrics" not in compared.tables


def test_offers_that_are_not_taken_up_hide_no_downturn(watch, history):
    table = history(8000, trouble=Trouble(5, odds=1.8))
    assert watch(table.with_columns(bad=pl.when(one_in(2)).then("bad"))).action == "recalibrate"


def test_a_card_that_was_always_out_does_not_pass_as_calm_for_its_blanks(watch, history):
    table = history(trouble=Trouble(0, odds=1.8))
    table = table.with_columns(bad=pl.when(~one_in(3)).then("bad"), lent=BOOKED & ~one_in(3))
    found = watch(table)
    [alert] = found.alerts.filter("standing").to_dicts()
    assert (found.action, alert["subject"], alert["since"]) == (
        "investigate",
        "outcomes",
        "2024-01",
    )
    assert verdict(found).text.endswith("No outcome could be judged.")
    assert "--booked" in alert["cause"]
    assert watch(table, booked="lent").action == "recalibrate"


def test_a_mistyped_year_makes_no_loan_mature(watch, calm):
    day = pl.when(one_in(9000)).then(date(2042, 1, 1)).otherwise("applied_on")
    table = calm.with_columns(bad=pl.col("bad") * ~LATE, applied_on=day)
    found = watch(table, outcome={"horizon": 4})
    assert (found.overall("cohorts")["period"].max(), found.action) == ("2024-04", None)
    assert "up to 2042-01-01: 2 rows" in " ".join(found.notes)


def test_a_ranking_that_was_not_judged_is_not_said_to_hold(watch, calm):
    causes = watch(calm.with_columns(bad=pl.col("bad") * 0)).alerts["cause"]
    assert causes.str.contains("too few bads or goods to judge the ranking").all()
    assert len(causes)


def test_recalibrating_names_a_data_fault(used_card, calm):
    table = calm.with_columns(income=pl.when(~LATE).then("income"))
    notes = obligor.recalibrate(used_card, table, target="bad", date="applied_on").notes
    assert notes[0].startswith("Data fault in income, 2024-05 to 2024-08. Blank in 100.0%")


def test_months_without_rows_are_named(watch, calm):
    found = watch(calm.filter(pl.col("month") != "2024-03"))
    assert "no rows for '2024-03'" in " ".join(found.notes)


@pytest.fixture(scope="module")
def narrow_card(development):
    """Built on the loans that an older rule had let through."""
    loans = development.filter(OLD_RULE)
    return obligor.policy.choose(obligor.fit(loans, "bad"), loans)


@pytest.mark.parametrize("booked", [None, "lent"])
def test_a_card_of_booked_loans_meets_applicants_like_with_like(
    watch, history, narrow_card, booked
):
    def action(trouble):
        table = history(trouble=trouble).with_columns(
            lent=OLD_RULE, bad=pl.when(OLD_RULE).then("truth")
        )
        return watch(table, narrow_card, booked=booked).action

    assert action(None) is None
    assert action(Trouble(5, weaker=1.2)) == "rebuild"


def test_a_shift_that_declines_may_explain_is_no_reason_to_rebuild(watch, history, narrow_card):
    calm, later = history(), history(trouble=Trouble(5, weaker=1.2))
    found = watch(calm, narrow_card, target=None)
    assert found.action == "investigate"
    assert "built on booked loans" in found.alerts.filter(rule="psi")["cause"][0]
    assert watch(calm, narrow_card, target=None, reference="card").action == "rebuild"
    assert watch(later, narrow_card, target=None).action == "rebuild"
    # Where every row was lent to, the shift is real.
    assert "rebuild" in watch(calm, narrow_card, target="truth").alerts.filter(rule="psi")["action"]


def test_a_build_is_never_replaced_by_a_report(development, calm, tmp_path):
    development.head(3000).write_parquet(tmp_path / "loans.parquet")
    (tmp_path / "study.toml").write_text('data = "loans.parquet"\ntarget = "bad"\n')
    obligor.build(tmp_path / "study.toml", out=(run := tmp_path / "run"))
    card = obligor.load(run)
    with pytest.raises(ObligorError, match="holds a card"):
        obligor.monitor(card, calm, run, force=True, date="applied_on")
    with pytest.raises(ObligorError, match="holds a card"):
        obligor.compare(card, card, calm, run, force=True)
