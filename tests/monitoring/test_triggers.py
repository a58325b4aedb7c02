from datetime import date

import numpy as np
import polars as pl
import pytest

import obligor
from benchmarks import alerts
from obligor import ObligorError
from obligor.monitoring.booking import cliff
from obligor.simulate import Trouble

LATE = pl.col("month") >= "2024-06"


def actions(results, rule):
    found = results.alerts.filter(rule=rule, segment="(all)").sort("period")
    return dict(found["period", "action"].rows())


def test_a_calm_lender_is_quiet_however_its_file_is_laid_out(watch, watched, calm, used_card):
    assert watched.alerts.is_empty()
    booked = watch(calm.drop_nulls("bad"))
    assert booked.alerts.is_empty()
    assert (booked.lending.booked_only, booked.lending.cutoff) == (True, used_card.policy.cutoff)
    assert set(booked.tables["stability"]["population"]) == {"booked"}
    flagged = calm.with_columns(took=pl.col("decision"), bad=pl.col("bad").fill_null(0))
    assert watch(flagged, booked="took", booked_values=["approve", "review"]).alerts.is_empty()
    filled = watch(flagged)
    assert filled.alerts.is_empty()
    assert filled.tables["cohorts"].equals(watched.tables["cohorts"])


def test_a_cutoff_that_the_card_does_not_know_is_found(watch, calm, plain_card):
    found = watch(calm.filter(pl.col("score") >= 555), plain_card)
    assert (found.lending.cutoff, found.alerts.height) == (555, 0)


def test_a_raised_cutoff_is_no_reason_to_rebuild(watch, calm):
    found = watch(calm.drop_nulls("bad").filter(~LATE | (pl.col("score") >= 570)))
    assert set(found.alerts.filter(pl.col("rule") != "csi")["rule", "value"].rows()) == {
        ("cutoff", 570)
    }
    assert found.action == "watch"


@pytest.mark.parametrize("has_baseline", [True, False])
def test_nor_is_it_against_the_first_periods(watch, history, plain_card, has_baseline):
    card = plain_card if has_baseline else plain_card.model_copy(update={"baseline": None})
    table = history(6000).filter(pl.col("score") >= pl.when(LATE).then(560).otherwise(520))
    found = watch(table.with_columns(bad="truth"), card, reference="first")
    assert set(found.alerts.filter(pl.col("rule") != "csi")["rule", "value"].rows()) == {
        ("cutoff", 560)
    }
    assert "lowest scores are no longer lent to" in " ".join(found.notes)


def test_knock_outs_leave_the_baseline_of_booked_loans(plain_card, development, watch, calm):
    rule = {"column": "inquiries", "at_least": 2, "reason": "Searches"}
    card = obligor.policy.choose(plain_card, development, approval_rate=0.6, knockouts=[rule])
    booked = card.score(calm)["decision"] != "decline"
    assert watch(calm.filter(booked), card, target="truth").alerts.is_empty()
    assert "Searches" in watch(calm, card).tables["reason_mix"]["reason"]


@pytest.mark.parametrize("shift", [-40, -15, 15, 40])
def test_drift_is_never_taken_for_a_cutoff(rng, shift):
    def counted(mean):
        return np.unique(rng.normal(mean, 30, 100_000).round().astype(int), return_counts=True)

    assert cliff(counted(550), counted(550 + shift)) is None


def test_psi_must_be_high_twice_running(watch, history):
    found = watch(history(trouble=Trouble(5, weaker=1.2)), target=None)
    applicants = found.alerts.filter(subject="score of applicants").sort("period")
    assert applicants["action"].to_list() == ["investigate", "rebuild", "rebuild"]
    assert "mostly through bureau_score" in applicants["cause"][0]
    assert found.alerts.row(0, named=True)["standing"]
    assert found.needs_new_card


@pytest.mark.parametrize(
    ("odds", "words"), [(1.8, "too hopeful: tighten"), (0.4, "room to loosen")]
)
def test_a_missed_bad_rate_calls_for_recalibration(watch, history, odds, words):
    found = watch(history(4000, trouble=Trouble(5, odds=odds)))
    assert actions(found, "calibration") == {"2024-06": "watch"} | dict.fromkeys(
        ("2024-07", "2024-08"), "recalibrate"
    )
    assert words in found.alerts["cause"][0]


def test_a_miss_with_a_lost_ranking_calls_for_a_rebuild(watch, history):
    found = watch(history(4000, trouble=Trouble(5, odds=1.5, ranking=0.2)))
    assert actions(found, "calibration")["2024-08"] == "rebuild"


@pytest.mark.parametrize(("months", "shape"), [(1, "sudden"), (8, "gradual")])
def test_the_shape_of_a_fall(watch, history, months, shape):
    found = watch(history(5000, 12, Trouble(4, ranking=0.15, over_months=months)))
    assert actions(found, "gini")["2024-12"] == "rebuild"
    assert found.overall("cohorts")["fall"][-1] == shape


def test_an_alert_that_has_ended_does_not_stand(watch, calm):
    spike = pl.col("month").is_in(["2024-03", "2024-04"]) & (pl.col("age") % 10 == 0)
    found = watch(calm.with_columns(bad=pl.max_horizontal("bad", spike) + 0 * pl.col("bad")))
    assert actions(found, "calibration")["2024-04"] in ("recalibrate", "rebuild")
    assert found.action is None


def test_triggers_can_be_set(watch, history):
    table = history(trouble=Trouble(5, weaker=0.7))
    assert watch(table).action == "investigate"
    assert watch(table, triggers={"psi_rebuild": 0.12}).action == "rebuild"
    with pytest.raises(ObligorError, match="Did you mean 'gini_drop'"):
        watch(table, triggers={"gini_dorp": 0.2})


def test_small_periods_are_pooled_with_a_note(watch, history):
    found = watch(history(70, 8))
    assert found.overall("scores", population="applicants")["pooled_from", "period"].rows() == [
        ("2024-01", "2024-03"),
        ("2024-04", "2024-06"),
        ("2024-07", "2024-08"),
    ]
    assert (
        found.overall("checks", rule="psi", period="2024-08")["state"].unique().item() == "too few"
    )
    assert any("pooled until they hold 200 loans" in note for note in found.notes)
    assert found.alerts.is_empty()


def test_segments_differ_without_alerts_until_one_moves(watch, calm):
    table = calm.with_columns(branch=pl.format("b{}", pl.int_range(pl.len()) % 25))
    assert watch(table, segment=["branch", "bureau_score"], period="quarter").alerts.is_empty()
    worse = (
        pl.when(LATE, channel="Broker").then(pl.col("utilisation") + 0.4).otherwise("utilisation")
    )
    found = watch(calm.with_columns(utilisation=worse), segment="channel")
    assert set(found.alerts["segment"]) - {"(all)"} == {"channel = Broker"}
    assert found.action == "investigate"


@pytest.mark.parametrize(
    ("column", "broken", "words"),
    [
        ("income", pl.lit(None), "Blank in 100.0%"),
        ("income", pl.col("income") / 12, "monthly and yearly"),
        ("income", pl.col("income") / 1000, "thousands"),
        ("utilisation", pl.col("utilisation") * 100, "percentages"),
        ("utilisation", pl.format("{} pct", "utilisation"), "cannot be read"),
        ("months_employed", pl.col("months_employed").fill_null(0), "Blank in 0.0%"),
        ("home", pl.col("home").replace("Rent", "Tenant"), "new, or has been renamed"),
        ("bureau_score", pl.lit(700), "in one bin"),
    ],
)
def test_data_faults(watch, calm, column, broken, words):
    table = calm.with_columns(pl.when(LATE).then(broken).otherwise(column).alias(column))
    faults = watch(table, target=None).alerts.filter(rule="data_fault")
    assert set(faults["subject"]) == {column}
    assert faults["period"].min() == "2024-06"
    assert words in faults["evidence"][0] + faults["cause"][0]


def test_young_bads_without_their_good_peers_are_not_judged(watch, calm):
    unsettled = LATE & (pl.col("bad") == 0) & (pl.col("age") % 3 > 0)
    found = watch(calm.with_columns(bad=pl.when(~unsettled).then("bad")))
    assert found.overall("cohorts")["period"].max() == "2024-05"
    assert found.alerts.is_empty()


def test_a_horizon_leaves_out_young_loans_that_are_marked_good(watch, calm, used_card):
    table = calm.with_columns(bad=pl.col("bad") * ~LATE)
    assert watch(table).needs_new_card
    outcome = used_card.outcome.model_copy(update={"horizon": 3})
    card = used_card.model_copy(update={"outcome": outcome})
    for given in ({}, {"as_of": date(2024, 9, 15)}):
        found = watch(table, card, outcome=given)
        assert (found.overall("cohorts")["period"].max(), found.action) == ("2024-05", None)


def test_a_pd_is_not_judged_on_another_horizon(watch, calm, used_card):
    outcome = used_card.outcome.model_copy(update={"horizon": 24})
    card = used_card.model_copy(update={"outcome": outcome})
    early = calm.with_columns(bad=pl.col("bad") * (pl.col("age") % 2))
    found = watch(early, card, outcome={"horizon": 1})
    assert (found.has_judged("gini"), found.has_judged("calibration")) == (True, False)
    new = obligor.recalibrate(card, early, date="applied_on", target="bad", outcome={"horizon": 1})
    assert new.card.outcome.horizon == 1


def test_outcomes_that_have_not_come_yet(watch, calm):
    for early in (pl.lit(None, pl.Int8), pl.lit(0)):
        found = watch(calm.head(300).with_columns(bad=early))
        assert not found.has_judged("gini")


def test_outcomes_from_a_payment_history(plain_card):
    book = obligor.simulate.book(3000)
    panel = {"data": book.panel, "id": "loan_id", "month": "month", "dpd": "dpd", "exit": "exit"}
    panel |= {"originated": "funded_on"}
    label = "dpd30_within_mob12"
    found = obligor.monitor(plain_card, book.loans, date="funded_on", panel=panel, label=label)
    labels = obligor.portfolio.labels(
        obligor.portfolio.read_panel(book.panel, book.loans, **book.columns), label
    )
    assert found.overall("cohorts")["bads"].sum() == labels["bad"].sum()
    assert found.overall("periods")["outcomes"].to_list()[-12:] == ["immature"] * 12


def test_a_card_with_only_points_is_compared_with_its_first_periods(watch, history, plain_card):
    typed = plain_card.model_copy(update={"baseline": None, "scale": None})
    found = watch(history(trouble=Trouble(5, weaker=1.2)), typed)
    assert actions(found, "psi")["2024-08"] == "rebuild"
    assert not found.has_judged("calibration")
    with pytest.raises(ObligorError, match="has no baseline"):
        watch(history(100, 1), typed, reference="card")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"date": None}, "--date"),
        ({"date": "aplied_on"}, "Did you mean 'applied_on'"),
        ({"date": "home"}, "is not a date"),
        ({"booked": "region"}, "Say which values mean booked"),
        ({"target": "region"}, "more than two values"),
        ({"segment": ["home", "HOME"]}, "twice"),
        ({"period": "week"}, "'month' or 'quarter'"),
    ],
)
def test_refusals(watch, calm, settings, words):
    with pytest.raises(ObligorError, match=words):
        watch(calm.head(500), **settings)


def test_rows_that_cannot_be_scored_at_all_are_refused(watch, calm):
    with pytest.raises(ObligorError, match="column 'income', row 1"):
        watch(calm.head(50).with_columns(income=pl.lit("high")))
    with pytest.raises(ObligorError, match="no rows"):
        watch(calm.head(0))


def test_the_experiment_in_small():
    found = alerts.experiment(range(2), (20_000,), size=40_000)
    assert not found.filter(change=alerts.QUIET)["alarmed"].any()
    assert (found.filter(pl.col("change") != alerts.QUIET)["months"].fill_null(99) <= 3).all()


def test_lending_club_in_2010_and_2011(books):
    book = books["Lending Club"]
    table = obligor.read(book.path).select(*book.only, book.target, "issue_d")
    later = pl.col("issue_d") >= date(2010, 1, 1)
    card = obligor.fit(table.filter(~later), features=book.only, **book.outcome)
    found = obligor.monitor(card, table.filter(later), date="issue_d", target=book.target)
    assert found.overall("cohorts")["loans"].sum() == 34_258
    assert found.overall("cohorts")["gini"].is_between(0.1, 0.5).all()
    # From 2010 on, nobody under a FICO score of 660 was lent to.
    assert "fico_range_low" in found.alerts.filter(rule="csi", standing=True)["subject"]
