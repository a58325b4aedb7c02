import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

import obligor
from obligor import ObligorError, policy
from tests.tables import shuffled


@pytest.fixture(scope="module")
def scored(card, loans):
    return loans.hstack(card.score(loans))


def cutoff(card, loans, **settings):
    return policy.choose(card, loans, **settings).policy.cutoff


def test_the_cutoff_table_by_hand(card, loans, scored):
    table = policy.cutoff_table(card, loans, ead="amount", lgd=0.6, income=0.2)
    for row in table.gather_every(25).to_dicts():
        passed, stopped = (
            scored.filter((pl.col("score") >= row["cutoff"]) == side) for side in (True, False)
        )
        loss = (passed["pd"] * 0.6 * passed["amount"]).sum()
        assert row["approval_rate"] == pytest.approx(len(passed) / len(scored))
        assert row["bad_rate"] == pytest.approx(passed["bad"].mean())
        assert row["bads_caught"] == pytest.approx(stopped["bad"].sum() / scored["bad"].sum())
        assert row["precision"] == pytest.approx(stopped["bad"].mean())
        assert row["expected_loss"] == pytest.approx(loss)
        assert row["profit"] == pytest.approx(
            ((1 - passed["pd"]) * 0.2 * passed["amount"]).sum() - loss
        )


def test_each_way_to_choose(card, loans, scored):
    score, bad = scored["score"].to_numpy(), scored["bad"].to_numpy()
    options = np.unique(score)
    found = cutoff(card, loans, approval_rate=0.8)
    assert (score >= found).mean() >= 0.8 > (score > found).mean()
    assert cutoff(card, loans, bad_rate=0.06) == min(
        c for c in options if bad[score >= c].mean() <= 0.06
    )
    false_rate, true_rate, limits = roc_curve(1 - bad, score, drop_intermediate=False)
    assert cutoff(card, loans, best="ks") == limits[(true_rate - false_rate).argmax()]
    costs = [5 * bad[score >= c].sum() + (1 - bad[score < c]).sum() for c in options]
    assert (
        cutoff(card, loans, costs={"bad_approved": 5, "good_declined": 1})
        == options[np.argmin(costs)]
    )
    # A loan breaks even where the odds are LGD / income.
    assert cutoff(card, loans, best="profit", income=0.1, lgd=0.5) == pytest.approx(
        600 - 20 * np.log2(10), abs=1.5
    )


def test_default_tiers_are_percentiles_of_the_bads(card, loans):
    results = loans.hstack(policy.choose(card, loans).score(loans))
    names = ["decline", "intensive review", "moderate", "low", "very low"]
    shares = [(results.filter(bad=1)["tier"] == name).mean() for name in names]
    assert np.cumsum(shares) == pytest.approx([0.1, 0.35, 0.8, 0.95, 1], abs=0.012)
    decisions = dict(results.select("tier", "decision").unique().rows())
    assert [decisions[name] for name in names] == ["decline", "review", *["approve"] * 3]


def test_a_master_scale_and_its_tests(card, loans):
    graded = policy.choose(card, loans, tiers={"pds": [0.03, 0.08, 0.2]})
    for low, pd in zip(graded.policy.tier_bounds, [0.2, 0.08, 0.03], strict=True):
        assert graded.scale.pd(low) <= pd < graded.scale.pd(low - 1)
    table, results = policy.tier_table(graded, loans), loans.hstack(graded.score(loans))
    assert table["tier"].to_list() == list("DCBA")
    assert table["in_order"].all()
    for row in table.to_dicts():
        own = results.filter(tier=row["tier"])
        bads = own["bad"].sum()
        assert row["jeffreys_p"] == pytest.approx(
            stats.beta.cdf(own["pd"].mean(), bads + 0.5, len(own) - bads + 0.5)
        )
    backwards = policy.tier_table(graded, loans.with_columns(bad=1 - pl.col("bad")))
    assert not backwards["in_order"].all()
    assert set(backwards["calibration"]) == {"PD too low"}


def test_knockouts_limits_and_rates(card, loans):
    table = loans.with_columns(loss=0.3 + (pl.col("term") > 36) / 4)
    knockouts = [
        {"column": "bureau_score", "below": 600, "reason": "Low bureau score"},
        {"column": "Region", "values": "north", "missing": True, "reason": "Outside our area"},
    ]
    pricing = {"funding_cost": 0.03, "operating_cost": 0.01, "margin": 0.02, "years": 2}
    limits = {"High": 2000, "moderate": 5000, "low": 9000, "very low": 9000}
    ruled = policy.choose(
        card,
        table,
        approval_rate=0.6,
        knockouts=knockouts,
        limits=limits,
        pricing=pricing,
        lgd="loss",
    )
    results = table.hstack(ruled.score(table, reasons=2))
    low, north = pl.col("bureau_score").is_between(0, 599), pl.col("region") == "North"
    assert set(results.filter(low).select("decision", "reason_1", "limit", "rate").rows()) == {
        ("decline", "Low bureau score", None, None)
    }
    assert set(results.filter(low & north)["reason_2"]) == {"Outside our area"}
    assert "approve" in results.filter(bureau_score=-999)["decision"]
    approved = results.filter(decision="approve")
    assert len(approved) / len(results) == pytest.approx(0.6, abs=0.012)
    assert set(approved.filter(tier="moderate")["limit"]) == {5000}
    # At the break-even rate, the goods' interest pays for the costs and the loss.
    earned = (approved["rate"] - 0.02) * (1 - approved["pd"]) * 2
    np.testing.assert_allclose(earned, 0.04 * 2 + approved["pd"] * approved["loss"])
    for row in results.head(200).to_dicts():
        one = ruled.score_one(row, reasons=2)
        assert (one.tier, one.decision, one.limit, one.rate) == (
            row["tier"],
            row["decision"],
            row["limit"],
            row["rate"],
        )
        assert one.reasons == tuple(filter(None, (row["reason_1"], row["reason_2"])))


def test_order_batches_and_counts_change_nothing(card, loans, rng):
    table = loans.with_columns(n=pl.Series(rng.integers(1, 4, len(loans))))
    repeated = shuffled(table[np.repeat(np.arange(len(table)), table["n"])])
    counted = policy.choose(card, table, count="n", best="ks")
    assert policy.choose(card, repeated, best="ks", read={"batch_rows": 999}) == counted


def test_a_policy_survives_saving_and_unscored_rows_get_no_decision(card, loans, tmp_path):
    ruled = policy.choose(card, loans, cutoff=540, approve_from=550)
    ruled.save(tmp_path / "card.json")
    assert obligor.load(tmp_path / "card.json") == ruled
    broken = loans.head(1).with_columns(income=pl.lit("?!"))
    assert (
        ruled.score(broken, on_invalid="flag", reasons=1)
        .select("tier", "decision", "reason_1")
        .row(0)
        == (None,) * 3
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cutoff": 500, "best": "ks"}, "only one of cutoff and best"),
        ({"cutoff": 900}, "cut-off 900 is above the card's highest score"),
        ({"cutoff": 550, "approve_from": 540}, "approve_from 540 is under the cut-off 550"),
        ({"bad_rate": 0.001}, "bad_rate = 0.001 cannot be met"),
        ({"limits": {"moderat": 1}}, "Did you mean 'moderate'"),
        ({"lgd": "term"}, "column 'term', row 1: '.0?.' cannot be used for policy.lgd"),
        ({"knockouts": [{"column": "home", "below": 1, "reason": "r"}]}, "holds categories"),
        ({"knockouts": [{"column": "incom", "below": 1, "reason": "r"}]}, "Did you mean 'income'"),
        (
            {
                "knockouts": [{"column": "income", "below": 60000, "reason": "r"}],
                "approval_rate": 0.9,
            },
            "knock-outs alone leave",
        ),
        ({"reasons": {"texts": {"incom": "Low income"}}}, "reasons.texts.*Did you mean 'income'"),
    ],
)
def test_refusals(card, loans, settings, message):
    with pytest.raises(ObligorError, match=message):
        policy.choose(card, loans, **settings)


def test_swap_sets(card, loans, scored):
    old = obligor.fit(loans, "bad", features=["utilisation", "income", "term"])
    old = policy.choose(old, loans, approval_rate=0.7)
    before = old.score(loans)["decision"] != "decline"
    found = policy.swap_sets(old, card, loans.with_columns(bad=pl.when(before).then("bad")))
    after = scored["score"] >= found.new_cutoff
    sets = {row["set"]: row for row in found.sets.to_dicts()}
    assert found.new_approval_rate == pytest.approx(before.mean(), abs=0.01)
    assert sets["swap in"]["loans"] == sets["swap in"]["unobserved"] == (after & ~before).sum()
    assert sets["swap in"]["bad_rate"] is None
    assert sets["swap out"]["bad_rate"] == pytest.approx(
        loans.filter(before & ~after)["bad"].mean()
    )
    renters = found.profile.filter(characteristic="home").filter(pl.col("bin").str.contains("Rent"))
    homes = renters["bin"].item().split(", ")
    assert renters["swap_out"].item() == pytest.approx(
        loans.filter(before & ~after)["home"].is_in(homes).mean()
    )
    tighter = policy.swap_sets(card, card, loans, old_cutoff=540, new_cutoff=550).sets
    assert tighter["loans"][1:3].to_list() == [0, scored["score"].is_between(540, 549).sum()]
