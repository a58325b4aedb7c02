import numpy as np
import polars as pl
import pytest

import obligor
from obligor import ObligorError, policy
from obligor.report.model_findings import all_findings


@pytest.fixture(scope="module")
def chosen(card, loans):
    return policy.choose(card, loans, approval_rate=0.8)


def test_a_build_chooses_on_train_alone(loans):
    settings = {"target": "bad", "date": "funded_on", "policy": {"bad_rate": 0.06}}
    first = obligor.build(loans, **settings)
    unseen = first.predictions.filter(pl.col("stage") != "train")["id"]
    flipped = pl.col("bad").cast(bool) ^ pl.col("loan_id").is_in(unseen.implode())
    second = obligor.build(loans.with_columns(bad=flipped.cast(int)), bad=1, **settings)
    assert second.card.policy == first.card.policy
    assert first.rows("policy", stage="train")[0]["bad_rate"] <= 0.06


def test_a_policy_can_be_shown_and_not_stored(loans):
    knockouts = [{"column": "region", "missing": True, "reason": "No address"}]
    settings = {"target": "bad", "features": ["bureau_score"]}
    built = obligor.build(loans, **settings, policy={"apply": False, "knockouts": knockouts})
    assert built.card.score({"bureau_score": [700]}).columns[-1] == "flags"
    assert built.with_policy.policy.knockouts


def test_swap_sets_against_a_count_by_hand(chosen, loans, rng):
    new = obligor.fit(loans, "bad", features=["bureau_score", "utilisation"])
    hidden = pl.Series(rng.random(len(loans)) < 0.1)
    table = loans.with_columns(bad=pl.when(~hidden).then("bad"))
    swaps = policy.swap_sets(chosen, new, table)
    before = chosen.score(loans)["score"] >= swaps.old_cutoff
    after = new.score(loans)["score"] >= swaps.new_cutoff
    assert (swaps.old_approval_rate, swaps.new_approval_rate) == pytest.approx(
        (before.mean(), after.mean())
    )
    assert after.mean() == pytest.approx(before.mean(), abs=0.02)
    for name, rows in (("swap in", after & ~before), ("swap out", before & ~after)):
        [found] = swaps.sets.filter(set=name).to_dicts()
        outcomes = table["bad"].filter(rows)
        assert (found["loans"], found["unobserved"]) == (len(outcomes), outcomes.null_count())
        assert found["bad_rate"] == pytest.approx(outcomes.mean())
    shares = swaps.profile.group_by("characteristic").agg(pl.sum("swap_in"))["swap_in"]
    assert np.allclose(shares, 1)


def test_two_cutoffs_of_one_card(chosen, loans):
    sets = policy.swap_sets(chosen, chosen, loans, old_cutoff=540, new_cutoff=520).sets
    between = chosen.score(loans)["score"].is_between(520, 539).sum()
    assert sets.filter(set="swap in")["loans"].item() == between
    assert sets.filter(set="swap out")["loans"].item() == 0


def test_a_file_gives_what_its_table_does(chosen, loans, tmp_path):
    loans.write_csv(tmp_path / "loans.csv", separator=";", decimal_comma=True)
    from_file = policy.cutoff_table(chosen, tmp_path / "loans.csv", ead="AMOUNT")
    assert from_file.equals(policy.cutoff_table(chosen, loans, ead="amount"))


def test_an_unknown_keyword_is_refused(chosen, loans):
    with pytest.raises(ObligorError, match="Unknown keyword 'lgds'. Did you mean 'lgd'"):
        policy.cutoff_table(chosen, loans, lgds=0.4)


def test_the_cards_own_weight_applies_unless_it_is_turned_off(loans):
    table = loans.with_columns(w=5.0 - 4 * pl.col("bad"))
    card = obligor.fit(table, "bad", weight="w", features=["bureau_score"])
    weighted = np.average(table["bad"], weights=table["w"])
    assert policy.cutoff_table(card, table)["bad_rate"][0] == pytest.approx(weighted)
    for plain in (policy.cutoff_table(card, table, weight=None), policy.cutoff_table(card, loans)):
        assert plain["bad_rate"][0] == pytest.approx(loans["bad"].mean())
    findings = all_findings(obligor.validate(table, target="bad", card=card))
    assert any("fitted on a weighted sample" in each.text for each in findings)


def test_a_horizon_is_never_dropped(loans, rng):
    months = pl.Series(rng.choice(["3mo", "20mo"], len(loans)))
    table = loans.with_columns(went=pl.col("funded_on").dt.offset_by(months))
    outcome = {"horizon": 12, "event_date": "went", "as_of": loans["funded_on"].max()}
    timing = {"date": "funded_on", "outcome": outcome}
    card = obligor.fit(table, "bad", features=["bureau_score"], **timing)
    with pytest.raises(ObligorError, match="predicts bad within 12 months"):
        policy.choose(card, table, bad_rate=0.03)
    findings = all_findings(obligor.validate(table, target="bad", card=card))
    assert any("measured on bad with no horizon" in each.text for each in findings)

    mature = table["funded_on"].dt.offset_by("12mo") <= outcome["as_of"]
    expected = (mature.sum(), (mature & (table["bad"] == 1) & (months == "3mo")).sum())
    assert (
        policy.cutoff_table(card, table, **timing)["approved", "approved_bads"].row(0) == expected
    )
    sets = policy.swap_sets(card, card, table, approval_rate=0.8, **timing).sets
    assert sets["loans", "observed", "bads"].sum().row(0) == (len(table), *expected)


def test_an_lgd_column_prices_the_tiers_and_must_be_a_fraction(card, loans, caplog):
    table = loans.with_columns(loss=0.9)
    priced = policy.choose(card, table, lgd="loss", pricing={"funding_cost": 0.03})
    tiers = policy.tier_table(priced, table)
    assert np.allclose(tiers["rate"], (0.03 + 0.9 * tiers["pd"]) / (1 - tiers["pd"]))
    mistyped = table.head(1).with_columns(loss=90)
    with pytest.raises(ObligorError, match="'loss'.*fraction"):
        priced.score(mistyped)
    with pytest.raises(ObligorError, match="'loss'.*fraction"):
        priced.score_one(mistyped.row(0, named=True))
    policy.choose(priced, table, approval_rate=0.9)
    assert "had pricing, and its new policy has none" in caplog.text


@pytest.mark.parametrize("settings", [{}, {"cutoff": 560}, {"approval_rate": 0.3}])
def test_a_narrow_range_still_gives_every_decline_a_reason(loans, settings):
    card = obligor.fit(loans, "bad", scale={"range": [560, 580], "base": "spread"})
    card = policy.choose(card, loans, **settings)
    declined = card.score(loans, reasons=1).filter(decision="decline")
    assert declined["reason_1"].null_count() == 0
    assert card.base.points + sum(card.reasons.baselines.values()) >= card.policy.cutoff


def test_four_percentiles_of_ones_own_decide_as_the_usual_ones_do(card, loans):
    usual = policy.choose(card, loans, tiers={"bad_percentiles": [10, 35, 80, 95]})
    assert usual.policy == policy.choose(card, loans).policy
    own = policy.choose(card, loans, tiers={"bad_percentiles": [20, 50, 80, 95]}).policy
    assert [own.cutoff, own.approve_from] == own.tier_bounds[:2]


def test_a_policy_that_does_not_do_what_it_seems_to_is_pointed_out(card, loans, caplog):
    policy.choose(
        card,
        loans,
        tiers={"scores": [580], "names": ["Decline", "Accept"]},
        knockouts=[{"column": "home", "values": "Rnet", "reason": "Tenant"}],
    )
    assert "The tier 'Decline' can be approved" in caplog.text
    assert "The knock-out on 'home' declines none" in caplog.text


def test_a_special_code_off_the_card_passes_a_knockout(card, loans):
    table = loans.with_columns(months=pl.Series(np.resize([-7, 2, 30], len(loans))))
    rule = {"column": "months", "below": 6, "reason": "Recent arrears"}
    scored = policy.choose(card, table, knockouts=[rule], special=[-7]).score(table, reasons=1)
    assert scored["reason_1"].eq_missing("Recent arrears").equals(table["months"] == 2)


def test_no_default_passes_a_loan_that_is_likelier_bad_than_good(rng):
    x = rng.normal(size=4000)
    table = pl.DataFrame({"x": x, "bad": rng.random(4000) < 1 / (1 + np.exp(1.2 - 2 * x))})
    scored = obligor.build(table, target="bad").card.score(table)
    passed = scored.filter(pl.col("decision") != "decline")
    assert passed["pd"].max() <= 0.51 < scored["pd"].max()
    assert len(passed) > 2000
    decisions = {"decline": "decline", "intensive review": "review"}
    for tier, decision in scored["tier", "decision"].unique().rows():
        assert decision == decisions.get(tier, "approve")
