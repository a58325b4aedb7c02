"""Each figure against one that is worked out from the rows."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

import obligor
from obligor.report.monitoring_findings import extent

MONTH = "2024-03"


def psi(expected, actual):
    e, a = np.array(expected) / sum(expected), np.array(actual) / sum(actual)
    return float(((a - e) * np.log(a / e)).sum())


def assert_same(first, second, tables=None):
    for name in tables or first.tables:
        assert_frame_equal(first.tables[name], second.tables[name], rel_tol=1e-6)


@pytest.mark.parametrize("population", ["applicants", "booked"])
def test_psi_csi_and_points(watched, calm, development, used_card, population):
    old = development.hstack(used_card.score(development))
    new = calm.filter(month=MONTH)
    if population == "booked":
        old, new = (each.filter(pl.col("score") >= used_card.policy.cutoff) for each in (old, new))
    found = watched.overall("stability", period=MONTH, population=population)
    score = found.filter(subject="(score)").row(0, named=True)
    assert score["psi"] == pytest.approx(obligor.metrics.psi(old["score"], new["score"]))
    assert score["points_shift"] == pytest.approx(new["score"].mean() - old["score"].mean())
    assert found["points_shift"].sum() == pytest.approx(2 * score["points_shift"], abs=1e-6)
    cuts = used_card.table().filter(characteristic="months_employed", kind="interval")["low"][1:]
    counts = [
        [*np.bincount(np.searchsorted(cuts, c.drop_nulls(), "right")), c.null_count()]
        for c in (old["months_employed"], new["months_employed"])
    ]
    assert found.filter(subject="months_employed")["psi"].item() == pytest.approx(psi(*counts))


def test_approvals_tiers_and_reasons(watched, calm, development, used_card):
    month, old = calm.filter(month=MONTH), used_card.score(development, reasons=1)
    approvals = watched.overall("approvals", period=MONTH).row(0, named=True)
    assert approvals["approval_rate"] == pytest.approx((month["decision"] != "decline").mean())
    assert approvals["reference_rate"] == pytest.approx((old["decision"] != "decline").mean())
    tiers = watched.overall("tier_mix", period=MONTH, population="applicants")
    assert dict(tiers["tier", "loans"].rows()) == dict(month["tier"].value_counts().rows())
    reasons = watched.overall("reason_mix", period=MONTH)
    for column, rows in (("share", month), ("reference_share", old)):
        shares = rows.filter(decision="decline")["reason_1"].value_counts(normalize=True)
        found = reasons.filter(pl.col(column) > 0)["reason", column]
        assert dict(found.rows()) == pytest.approx(dict(shares.rows()))


def test_cohorts_and_tiers(watched, calm):
    loans = calm.filter(month=MONTH).drop_nulls("bad")
    found = watched.overall("cohorts", period=MONTH).row(0, named=True)
    bads, goods = (loans.filter(bad=each)["score"] for each in (1, 0))
    assert found["auc"] == pytest.approx(roc_auc_score(loans["bad"], -loans["score"]))
    assert found["gini_low"] < found["gini"] == pytest.approx(2 * found["auc"] - 1)
    assert found["ks_low"] < found["ks"] == pytest.approx(stats.ks_2samp(bads, goods).statistic)
    tier = watched.overall("tiers", period=MONTH, tier="low").row(0, named=True)
    for row, own in ((found, loans), (tier, loans.filter(tier="low"))):
        size, events, pd = len(own), own["bad"].sum(), own["pd"].mean()
        assert (row["loans"], row["bads"], row["mean_pd"]) == (size, events, pytest.approx(pd))
        expected = stats.beta.cdf(pd, events + 0.5, size - events + 0.5)
        assert row["jeffreys_p"] == pytest.approx(expected)


def test_the_expected_gini_is_the_truncated_baselines(watched, development, used_card):
    old = development.hstack(used_card.score(development))
    passed = old.filter(pl.col("decision") != "decline")
    whole, cut = (2 * roc_auc_score(each["bad"], -each["score"]) - 1 for each in (old, passed))
    expected = watched.overall("cohorts")["expected_gini"].mean()
    assert whole - 0.08 > cut > expected > cut - 0.025


def test_order_and_batches_change_nothing(watch, calm):
    table = calm.filter(pl.col("month") <= MONTH)
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    first = watch(table, segment="channel")
    assert_same(first, watch(shuffled, segment="channel", read={"batch_rows": 997}))


def test_a_streamed_file_gives_the_same(watch, calm, watched, tmp_path):
    calm.write_csv(tmp_path / "new.csv")
    assert_same(watched, watch(tmp_path / "new.csv", read={"stream": True, "batch_rows": 5000}))


def test_counts_are_repeats_and_only_ratios_of_weights_matter(watch, calm, watched, rng):
    table = calm.head(4000).with_columns(n=rng.integers(0, 4, 4000))
    repeated = table[np.arange(len(table)).repeat(table["n"])]
    assert_same(watch(repeated), watch(table, count="n"))
    assert_same(watched, watch(calm.with_columns(w=0.01), weight="w"))


def test_a_sample_of_the_goods_is_weighted_back(watch, calm, rng):
    weight = pl.when(pl.col("bad") == 0).then(4.0).otherwise(1.0)
    sample = calm.with_columns(w=weight).filter(pl.lit(rng.random(len(calm))) < 1 / pl.col("w"))
    assert watch(sample, weight="w").alerts.is_empty()


def test_a_card_built_on_sampled_goods_has_the_populations_baseline(development, watch, calm, rng):
    sample = development.filter((pl.col("bad") == 1) | (rng.random(len(development)) < 0.1))
    card = obligor.fit(sample, "bad", bad=1, calibration={"sampling_ratio": 0.1})
    assert card.baseline.bad_rate == pytest.approx(development["bad"].mean(), abs=0.01)
    assert watch(calm, card, target="truth").alerts.is_empty()


def test_later_months_never_change_the_past(watch, history):
    table = history(400, 12, obligor.simulate.Trouble(4, odds=2.5, weaker=0.8))
    early = watch(table.filter(pl.col("month") <= "2024-09")).alerts
    late = watch(table).alerts.filter(pl.col("period") <= "2024-09")
    columns = ["period", "rule", "subject", "action", "evidence"]
    assert "calibration" in early["rule"]
    assert early.select(columns).sort(columns).equals(late.select(columns).sort(columns))


def test_two_way_characteristics_are_followed_by_their_bins(rng):
    a, b = rng.normal(size=(2, 12_000))
    bad = rng.random(12_000) < np.where((a > 0) == (b > 0), 0.3, 0.05)
    table = pl.DataFrame({"a": a, "b": b, "bad": bad})
    card = obligor.fit(table, "bad", interactions=1)
    pair = next(each.name for each in card.characteristics if len(each.inputs) == 2)
    new = table.with_columns(b=pl.col("a"), day=pl.date(2024, 1, 1))
    assert pair in obligor.monitor(card, new, date="day").alerts.filter(rule="csi")["subject"]


def test_data_without_a_name_reads_well_in_a_sentence(watch, watched, calm):
    assert extent(watched).startswith("16,000 applicants in the table, ")
    with pytest.raises(obligor.ObligorError, match="^The table has no column 'day'"):
        watch(calm, date="day")
