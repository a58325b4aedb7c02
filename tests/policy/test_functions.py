import numpy as np
import polars as pl
import pytest

import obligor
from obligor import ObligorError, policy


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
