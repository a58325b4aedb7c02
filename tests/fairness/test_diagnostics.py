import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import obligor
from obligor.card.scoring import code_batch
from obligor.fairness.approvals import Rate, impact_ratio
from obligor.report.fairness import fairness_values
from obligor.report.fairness_findings import fairness_findings


def points_of(card, table):
    cells = code_batch(card.compiled, table)[0]
    return {
        term.characteristic.name: np.array([b.points for b in term.characteristic.bins])[
            term.coder.bins
        ][own]
        for term, own in zip(card.compiled.terms, cells, strict=True)
    }


def ratio_at(score, race, share):
    """B's approval rate over A's, when exactly `share` of all pass and ties share a place."""
    last = np.sort(score)[::-1][int(np.ceil(share * len(score) - 1e-9)) - 1]
    above, tied = score > last, score == last
    passed = above + tied * (share * len(score) - above.sum()) / tied.sum()
    return passed[race == "B"].mean() / passed[race == "A"].mean()


def test_rates_and_ratios_against_statsmodels(applicants, fitted, review):
    passed = applicants.with_columns(ok=fitted.score(applicants)["score"] >= 525)
    counts = {
        race: (ok, n) for race, ok, n in passed.group_by("race").agg(pl.sum("ok"), pl.len()).rows()
    }
    best = max(counts, key=lambda race: counts[race][0] / counts[race][1])
    rows = review.rows("fair_approvals")
    assert [row["group"] for row in rows] == ["A", "B", "C"]
    for row in rows:
        ok, size = counts[row["group"]]
        assert (row["applicants"], row["reference"]) == (size, row["group"] == best)
        assert row["approval_rate"] == pytest.approx(ok / size)
        assert (row["approval_rate_low"], row["approval_rate_high"]) == pytest.approx(
            proportion_confint(ok, size, method="wilson")
        )
        if row["group"] != best:
            ends = confint_proportions_2indep(
                ok, size, *counts[best], compare="ratio", method="score", correction=False
            )
            assert (row["ratio_low"], row["ratio_high"]) == pytest.approx(ends)
        assert row["flagged"] == (row["group"] == "B")


def test_the_ratio_where_all_or_none_are_approved():
    """With a rate of 0 or 1 on one side and 1 on the other, Koopman's ends have a closed form."""
    z2 = stats.norm.ppf(0.975) ** 2
    assert impact_ratio(Rate(1, 30), Rate(1, 40), 0.95) == pytest.approx(
        (1, 30 / (30 + z2), 1 + z2 / 40)
    )
    assert impact_ratio(Rate(0, 30), Rate(1, 40), 0.95) == pytest.approx((0, 0, z2 / (30 + z2)))
    assert impact_ratio(Rate(0.5, 30), Rate(0, 40), 0.95) is None


def test_weighted_intervals_cover_the_true_ratio(rng):
    """Three in four of the approved are sampled away, and the rest weigh four times as much."""
    covered = []
    for _ in range(400):
        rates = []
        for true in (0.6, 0.8):
            approved = rng.random(600) < true
            approved = approved[~approved | (rng.random(600) < 0.25)]
            weight = np.where(approved, 4.0, 1.0)
            own = weight * approved
            rates.append(
                Rate.of(
                    np.array([own.sum(), weight.sum(), own @ own, own @ weight, weight @ weight])
                )
            )
        _, low, high = impact_ratio(*rates, 0.95)
        covered.append(low <= 0.75 <= high)
    assert 0.92 < np.mean(covered) < 0.98


def test_ranking_and_calibration_by_group(applicants, fitted, review):
    scored = applicants.hstack(fitted.score(applicants))
    for row in review.rows("fair_performance"):
        own = scored.filter(race=row["group"])
        bad, pd = own["bad"].to_numpy() * 1.0, own["pd"].to_numpy()
        assert (row["loans"], row["bads"], row["mean_pd"]) == (
            len(own),
            bad.sum(),
            pytest.approx(pd.mean()),
        )
        assert row["gini"] == pytest.approx(2 * roc_auc_score(bad, pd) - 1)
        level = sm.GLM(
            bad, np.ones(len(own)), sm.families.Binomial(), offset=np.log(pd / (1 - pd))
        ).fit()
        assert row["intercept"] == pytest.approx(level.params[0], abs=1e-6)
    assert not any("the PD runs" in each.text for each in fairness_findings(review))


def test_a_group_whose_pd_is_too_high_is_found(applicants, fitted):
    spared = (pl.col("race") == "B") & (pl.int_range(pl.len()) % 2 == 0)
    found = obligor.fair_lending(
        fitted, applicants.with_columns(pl.col("bad") & ~spared), target="bad"
    )
    assert any(
        "PD runs higher, against what happened, for 'B' than for 'A'" in f.text
        for f in fairness_findings(found)
    )


def test_the_planted_proxy_is_found_and_gaps_add_up(applicants, fitted):
    review = obligor.fair_lending(fitted, applicants, reference={"race": "a"})
    first, *others = review.rows("fair_proxies")
    assert (first["characteristic"], first["group"], first["proxy"]) == ("area", "B", True)
    assert not any(row["proxy"] for row in others)
    table = stats.contingency.crosstab(applicants["area"], applicants["race"]).count
    assert first["cramers_v"] == pytest.approx(stats.contingency.association(table), abs=1e-3)
    assert first["p"] == pytest.approx(stats.chi2_contingency(table).pvalue)
    race, score = applicants["race"].to_numpy(), fitted.score(applicants)["score"].to_numpy()
    area = points_of(fitted, applicants)["area"][race != "C"]
    assert first["gini"] == pytest.approx(2 * roc_auc_score(race[race != "C"] == "B", area) - 1)
    gap = sum(row["points"] for row in review.rows("fair_gaps", group="B"))
    assert gap == pytest.approx(score[race == "B"].mean() - score[race == "A"].mean())
    for row in review.rows("fair_curve", group="B"):
        assert row["ratio"] == pytest.approx(ratio_at(score, race, row["overall_rate"]))


@pytest.mark.parametrize("target", ["bad", None])
def test_dropping_each_characteristic_against_a_refit(applicants, fitted, target):
    review = obligor.fair_lending(
        fitted, applicants, target=target, cutoff=525, reference={"race": "A"}
    )
    points, race = points_of(fitted, applicants), applicants["race"].to_numpy()
    share, good = (fitted.score(applicants)["score"] >= 525).mean(), ~applicants["bad"].to_numpy()
    rows = review.rows("fair_drops", group="B")
    assert [row["dropped"] for row in rows] == ["(nothing)", *points]
    for row in rows:
        kept = np.column_stack([own for name, own in points.items() if name != row["dropped"]])
        score = kept.sum(axis=1)
        if target:
            score = (kept @ sm.Logit(good, sm.add_constant(kept)).fit(disp=0).params[1:]).round(9)
        assert row["ratio"] == pytest.approx(
            ratio_at(score, race, share), abs=2e-3 if target else 1e-9
        )
        assert row["gini"] == (
            pytest.approx(2 * roc_auc_score(good, score) - 1, abs=3e-4) if target else None
        )
    assert max(rows, key=lambda row: row["ratio"])["dropped"] == "area"


def test_order_batches_counts_and_the_unit_of_weight_change_nothing(applicants, fitted):
    some = applicants.head(1500)
    twice = pl.concat([some] * 2).sample(fraction=1, shuffle=True, seed=2)
    repeated = obligor.fair_lending(fitted, twice, target="bad", read={"batch_rows": 700})
    counted = obligor.fair_lending(
        fitted, some.with_columns(n=2, w=0.01), target="bad", count="n", weight="w"
    )
    assert repeated.tables.keys() == counted.tables.keys()
    for name, table in repeated.tables.items():
        assert_frame_equal(counted.tables[name], table)


def test_a_borrowers_repeated_rows_add_no_certainty(applicants, fitted, review):
    thrice = pl.concat([applicants.with_row_index("who")] * 3)
    found = obligor.fair_lending(
        fitted, thrice, borrower="who", cutoff=525, read={"batch_rows": 5000}
    )
    same = ["effective_applicants", "ratio", "ratio_low", "ratio_high"]
    assert_frame_equal(found.tables["fair_approvals"][same], review.tables["fair_approvals"][same])


def test_applicants_without_outcomes_count_for_approval_only(applicants, fitted, review):
    booked = fitted.score(applicants)["score"] >= 525
    found = obligor.fair_lending(
        fitted, applicants.with_columns(pl.when(booked).then("bad")), target="bad", cutoff=525
    )
    assert_frame_equal(found.tables["fair_approvals"], review.tables["fair_approvals"])
    assert found.tables["fair_performance"]["loans"].sum() == booked.sum()
    assert found.unobserved == {"no outcome": (~booked).sum()}


def test_a_build_uses_its_policy_and_measures_on_unseen_loans(applicants):
    rule = {"column": "debt", "at_least": 1.5, "reason": "Too much debt"}
    built = obligor.build(
        applicants, target="bad", policy={"knockouts": [rule]}, evidence={"resamples": 100}
    )
    decided = applicants.hstack(built.card.score(applicants))
    for row in built.rows("fair_approvals"):
        passing = ["approve"] + ["review"] * (row["decision"] == "not declined")
        assert row["approval_rate"] == pytest.approx(
            decided.filter(race=row["group"])["decision"].is_in(passing).mean()
        )
    assert built.tables["fair_approvals"]["decision"].n_unique() == 2
    assert (
        built.tables["fair_performance"]["loans"].sum()
        == built.rows("stages", stage="holdout")[0]["loans"]
    )


@pytest.mark.parametrize("fairness", [{"protected": ["Bureau"]}, {"age": "bureau"}])
def test_what_a_study_calls_protected_is_not_scored(applicants, fairness):
    settings = {
        "fairness": fairness | {"cuts": {"bureau": [0]}},
        "derived": {"twice": "2 * bureau"},
    }
    built = obligor.build(applicants, target="bad", **settings)
    assert {each.name for each in built.card.characteristics} == {"area", "debt"}


def test_rejects_that_leave_a_protected_column_blank_do_not_count_as_recorded(applicants):
    def with_rejects(rejects):
        built = obligor.build(applicants.head(2000), target="bad", rejects=rejects.drop("bad"))
        return built.tables["fair_attributes"]["with_rejects"].item()

    assert with_rejects(applicants.tail(300))
    assert not with_rejects(applicants.tail(300).with_columns(race=pl.lit("")))


def test_a_group_with_too_few_outcomes_is_not_said_to_be_treated_alike(applicants, fitted):
    known = applicants.with_columns(pl.when(pl.col("race") != "A").then("bad"))
    review = obligor.fair_lending(fitted, known, target="bad")
    texts = [each.text for each in fairness_findings(review)]
    assert any("too few outcomes" in text and text.endswith("for 'A'.") for text in texts)
    assert not any("no group differs" in text for text in texts)
    _, curve, _, reliability = fairness_values(review)["attributes"][0]["charts"]
    colours = [{t["name"]: t["line"]["color"] for t in c.traces} for c in (curve, reliability)]
    assert colours[1].items() < colours[0].items()
