"""Recalibrating, rebuilding from an earlier card, and comparing."""

import hashlib

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.metrics import roc_auc_score

import obligor
from obligor import ObligorError
from obligor.simulate import Trouble


@pytest.fixture(scope="module")
def downturn(history):
    return history(2000, 6, Trouble(0, odds=1.8, ranking=0.8))


def rules(card):
    return {each.name: each.rules for each in card.characteristics}


def test_an_offset_moves_only_the_base(used_card, downturn, watch):
    new = obligor.recalibrate(used_card, downturn, target="bad").card
    loans = downturn.drop_nulls("bad")
    assert new.score(loans)["pd"].mean() == pytest.approx(loans["bad"].mean())
    assert new.characteristics == used_card.characteristics
    assert new.policy == used_card.policy
    assert new.parent.sha256 == hashlib.sha256(used_card.to_json().encode()).hexdigest()
    declined = new.score(downturn, reasons=1).filter(decision="decline")
    assert declined["reason_1"].null_count() == 0
    assert watch(downturn).action == "recalibrate"
    assert watch(downturn, new).alerts.is_empty()


@pytest.mark.parametrize("scale", [{}, {"base": "spread", "range": [520, 600]}])
def test_a_slope_is_the_logistic_regression(development, downturn, scale):
    card = obligor.fit(development, "bad", scale=scale)
    loans = downturn.drop_nulls("bad")
    terms = sm.add_constant(-special.logit(card.score(loans)["pd"].to_numpy()))
    fitted = sm.Logit(1 - loans["bad"].to_numpy(), terms).fit(disp=0)
    found = obligor.recalibrate(card, downturn, target="bad", method="slope")
    assert (found.intercept, found.slope) == pytest.approx(fitted.params, abs=1e-6)
    assert found.card.score(loans)["pd"].to_numpy() == pytest.approx(1 - fitted.predict(), abs=1e-7)
    assert rules(found.card) == rules(card)
    assert bool(found.card.base.points) == (not scale)
    again = obligor.recalibrate(found.card, downturn, target="bad", method="slope").card
    assert again.calibration.slope == pytest.approx(found.slope, abs=1e-6)


def test_the_policy_can_follow_the_scores(used_card, downturn):
    new = obligor.recalibrate(used_card, downturn, target="bad", keep="approvals").card
    assert new.score(downturn)["tier", "decision"].equals(downturn["tier", "decision"])


def test_a_baseline_of_booked_loans_is_not_held_against_applicants(used_card, downturn, watch):
    new = obligor.recalibrate(used_card, downturn.drop_nulls("bad"), target="bad").card
    assert new.baseline.booked_only
    assert watch(downturn, new).alerts.is_empty()


def test_only_mature_loans_of_the_span_recalibrate(used_card, downturn):
    young = (pl.col("month") == "2024-06") & (pl.col("bad") == 0)
    table = downturn.with_columns(bad=pl.when(~young).then("bad"))
    found = obligor.recalibrate(
        used_card, table, target="bad", date="applied_on", since="2024-03-01"
    )
    used = downturn.filter(pl.col("month").is_in(["2024-03", "2024-04", "2024-05"]))["bad"]
    assert found.table["loans", "bads"].row(1) == (used.count(), used.sum())
    with pytest.raises(ObligorError, match="at least 30 of each"):
        obligor.recalibrate(used_card, downturn.head(100), target="bad")


def test_comparing_against_the_rows(used_card, development, downturn):
    new = obligor.fit(development, "bad", features=["bureau_score", "utilisation", "channel"])
    new = obligor.policy.choose(new, development, approval_rate=0.8)
    tables = obligor.compare(used_card, new, downturn, target="bad").tables
    both = downturn.hstack(new.score(downturn).select(pl.all().name.prefix("new_")))
    loans = both.drop_nulls("bad")
    old_auc, new_auc = (roc_auc_score(loans["bad"], loans[name]) for name in ("pd", "new_pd"))
    gap = tables["differences"].filter(metric="auc").row(0, named=True)
    assert gap["low"] < gap["difference"] == pytest.approx(new_auc - old_auc)
    moves = both.group_by("tier", "new_tier").len()
    assert set(tables["migration"]["old_tier", "new_tier", "loans"].rows()) == set(moves.rows())
    swaps = dict(tables["swaps"].filter(basis="own cut-offs")["set", "loans"].rows())
    before, after = (both[name] != "decline" for name in ("decision", "new_decision"))
    assert (swaps["swap in"], swaps["swap out"]) == (
        (~before & after).sum(),
        (before & ~after).sum(),
    )
    changes = tables["characteristics"]
    assert dict(changes["characteristic", "change"].rows()).items() >= {
        ("channel", "added"),
        ("home", "dropped"),
        ("utilisation", "new points"),
    }
    assert changes.filter(new_iv_rank=1)["characteristic"].item() == "bureau_score"
    assert tables["bins"]["new_points"].sum() == new.table()["points"].sum()


def test_comparing_needs_no_outcomes_and_no_policy(plain_card, downturn, tmp_path):
    found = obligor.compare(plain_card, plain_card, downturn, tmp_path / "run")
    assert "metrics" not in found.tables
    assert found.tables["swap_cutoffs"]["old_approval_rate"].item() == pytest.approx(0.8, abs=0.01)
    assert found.tables["score_changes"]["change"].to_list() == [0]


def test_a_study_keeps_an_earlier_cards_bins(loans, downturn, tmp_path):
    bins = {
        "bureau_score": {"special": [-999], "join": {"missing": "riskiest", "-999": 600}},
        "home": {"join": {"missing": "Rent"}},
    }
    settings = {"derived": {"ratio": "amount / income"}, "scale": {"pdo": 40, "base": "spread"}}
    old = obligor.fit(loans, "bad", bins=bins, selection={"keep": ["ratio", "home"]}, **settings)
    old.save(tmp_path / "old.json")
    downturn.drop("bad").write_parquet(tmp_path / "new.parquet")
    study = 'data = "new.parquet"\ntarget = "truth"\nstart_from = "old.json"\n'
    (tmp_path / "study.toml").write_text(study)
    built = obligor.build(tmp_path / "study.toml", tmp_path / "run")
    assert rules(built.card) == rules(old)
    assert (built.card.scale, built.card.parent) == (old.scale, old.as_parent("rebuilt"))
    train = downturn[built.predictions.filter(stage="train")["row"] - 1]
    row = built.card.table().filter(pl.col("bin").str.contains("Rent")).row(0, named=True)
    named = row["bin"].removesuffix(" or missing").split(", ")
    own = train["home"].is_in(named).to_numpy(), train["truth"].to_numpy() == 1
    assert row["woe"] == pytest.approx(np.log(own[0][~own[1]].mean() / own[0][own[1]].mean()))
    assert obligor.verify(tmp_path / "run", refit=True).ok
    with pytest.raises(ObligorError, match="which this run reads"):
        obligor.build(
            downturn, tmp_path / "run", target="truth", start_from=tmp_path / "run", force=True
        )


def test_a_card_rebuilt_on_booked_loans_says_so(used_card, downturn, tmp_path):
    used_card.save(tmp_path / "old.json")
    freed = {"income": {"cuts": [40_000]}}
    built = obligor.build(downturn, target="bad", start_from=tmp_path / "old.json", bins=freed)
    assert built.card.baseline.booked_only
    assert len(rules(built.card)["income"]) == 3


def test_the_commands_close_the_loop(cli, used_card, calm, downturn, tmp_path, open_page):
    used_card.save(tmp_path / "card.json")
    calm.write_parquet(tmp_path / "calm.parquet")
    hostile = pl.col("channel").replace("Broker", "=1+1<img src=x>")
    downturn.with_columns(hostile).write_csv(tmp_path / "new.csv")
    rows = ("--date", "applied_on", "--target", "bad")
    assert cli("monitor", "card.json", "calm.parquet", *rows[:2], "--out", "calm").code == 0
    alerted = cli("monitor", "card.json", "new.csv", *rows, "--segment", "channel", "--out", "run")
    assert (alerted.code, "Recalibrate the card" in alerted.out) == (1, True)
    found = pl.read_csv(tmp_path / "run" / "tables" / "alerts.csv")
    assert found["period", "rule", "action"].row(0) == ("2024-06", "calibration", "recalibrate")

    refused = cli("recalibrate", "card.json", "new.csv", *rows, "--out", "card.json", "--force")
    assert (refused.code, obligor.load(tmp_path / "card.json")) == (2, used_card)
    with pytest.raises(ObligorError, match="being recalibrated"):
        obligor.recalibrate(used_card, downturn, tmp_path / "card.json", target="bad", force=True)
    assert cli("recalibrate", "card.json", "new.csv", *rows, "--out", "next.json").code == 0
    compared = cli("compare", "card.json", "next.json", "new.csv", *rows, "--out", "both")
    assert "the old one, recalibrated" in compared.out
    assert [cli("verify", name).code for name in ("calm", "run", "both")] == [0, 0, 0]

    page = open_page(tmp_path / "run" / "report.html", viewport={"width": 390, "height": 800})
    assert "too hopeful" in page.inner_text("[data-test=verdict]")
    assert page.locator("[data-test=grid-checks] .s-recalibrate").count() == 5
    assert "=1+1<img src=x>" in page.inner_text("[data-test=grid-segments]")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
