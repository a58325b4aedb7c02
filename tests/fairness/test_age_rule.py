from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import obligor
from obligor.card.model import Card
from obligor.study.formula import parse_formula


def verdict(card, **settings):
    [row] = obligor.fair_lending(card, **settings).rows("age_rule")
    return row


def ranges(name, cuts):
    ends = pairwise([None, *cuts, None])
    return [
        *({"test": "range", "input": name, "low": a, "high": b} for a, b in ends),
        {"test": "missing", "input": name},
    ]


def characteristic(name, cases, points):
    rules = [{"when": tests, "bin": at} for at, tests in enumerate(cases)]
    return {"name": name, "rules": rules, "bins": [{"points": int(each)} for each in points]}


def banded(name, cuts, points):
    return characteristic(name, [[test] for test in ranges(name, cuts)], [*points, 0])


def card_of(inputs, *characteristics, **parts):
    inputs = [{"name": name, "kind": kind} for name, kind in inputs.items()]
    return Card.checked({"inputs": inputs, "characteristics": characteristics, **parts})


def test_random_cards_against_scoring_every_applicant(rng):
    """Age is scored alone and with income, so only the sum of the two decides."""
    people = pl.DataFrame({"age": np.arange(18, 100)}).join(
        pl.DataFrame({"income": [0, 9, None]}), how="cross"
    )
    seen = set()
    for _ in range(60):
        cuts, more = (
            sorted(rng.choice([30, 50, 61, 62, 63, 75], 2, replace=False).tolist())
            for _ in range(2)
        )
        cases = [[a, b] for a in ranges("age", more) for b in ranges("income", [5])]
        card = card_of(
            {"age": "number", "income": "number"},
            banded("age", cuts, rng.integers(0, 6, 3) + np.arange(3) * 4),
            characteristic("age and income", cases, rng.integers(0, 5, len(cases))),
        )
        score, old = pl.col("score"), pl.col("age") >= 62
        gaps = (
            people.hstack(card.score(people))
            .group_by("income")
            .agg(score.filter(~old).max() - score.filter(old).min())
        )
        shortfall, row = max(gaps["score"].max(), 0), verdict(card)
        assert (row["shortfall"], row["status"]) == (shortfall, "broken" if shortfall else "holds")
        seen.add(row["status"])
    assert seen == {"holds", "broken"}


@pytest.mark.parametrize(
    ("name", "cuts", "points", "status"),
    [
        ("age", [30, 62], [10, 30, 30], "holds"),
        ("age", [30, 50, 62], [30, 10, 20, 30], "holds"),
        ("age", [30, 63], [30, 10, 30], "broken"),
        ("age", [30, 62, 80], [10, 20, 30, 19], "broken"),
        ("age_months", [360, 744], [30, 10, 30], "holds"),
        ("age_months", [360, 745], [30, 10, 30], "broken"),
        ("DAYS_BIRTH", [-22645, -10000], [30, 10, 30], "holds"),
        ("DAYS_BIRTH", [-22645, -10000], [20, 10, 30], "broken"),
        ("birth_year", [1960, 1990], [30, 20, 10], "holds"),
        ("birth_year", [1960, 1990], [10, 20, 30], "unclear"),
    ],
)
def test_units_and_edges(name, cuts, points, status):
    assert verdict(card_of({name: "number"}, banded(name, cuts, points)))["status"] == status


@pytest.mark.parametrize(("oldest", "status"), [(30, "holds"), (29, "broken")])
def test_an_age_derived_from_dates(oldest, status):
    derived = [{"name": "years", "expression": parse_formula("months_between(dob, applied) / 12")}]
    card = card_of(
        {"dob": "date", "applied": "date"},
        banded("years", [30, 62], [30, 10, oldest]),
        derived=derived,
    )
    assert verdict(card)["status"] == status


def test_an_age_mixed_with_another_input_cannot_be_checked():
    derived = [{"name": "mix", "expression": parse_formula("income / age")}]
    row = verdict(
        card_of({"age": "number", "income": "number"}, banded("mix", [5], [0, 9]), derived=derived)
    )
    assert (row["status"], "mixes age with 'income'" in row["detail"]) == ("unclear", True)


@pytest.mark.parametrize(
    ("bands", "status"),
    [
        ({"18-29": 5, "30-61": 20, "62+": 20}, "holds"),
        ({"under 30": 25, "30 to 64": 20, "65 and over": 25}, "broken"),
        ({"18-29": 5, "30-59": 20}, "broken"),
        ({"young": 5, "old": 20}, "unclear"),
    ],
)
def test_bands_of_text(bands, status):
    cases = [[{"test": "categories", "input": "age_band", "values": [band]}] for band in bands]
    card = card_of(
        {"age_band": "text"}, characteristic("age_band", [*cases, []], [*bands.values(), 0])
    )
    assert verdict(card)["status"] == status


@pytest.mark.parametrize(
    ("declined", "status"), [([1, 0, 0, 0], "holds"), ([0, 0, 1, 0], "broken")]
)
def test_knockouts_on_age(declined, status):
    rules = [
        {"when": [test], "bin": bin_}
        for test, bin_ in zip(ranges("age", [18, 75]), declined, strict=True)
    ]
    policy = {"cutoff": 0, "approve_from": 0, "knockouts": [{"reason": "Age", "rules": rules}]}
    card = card_of(
        {"age": "number", "income": "number"}, banded("income", [5], [0, 9]), policy=policy
    )
    assert verdict(card)["status"] == status


def test_only_a_persons_age_is_checked_unless_named():
    card = card_of(
        {"vehicle_age": "number", "x1": "number"},
        banded("vehicle_age", [5], [9, 0]),
        banded("x1", [70], [9, 0]),
    )
    assert obligor.fair_lending(card).tables == {}
    assert verdict(card, age="X1")["detail"].startswith(
        "An applicant of 70 can get 9 fewer points than one of 61"
    )


@pytest.mark.parametrize("rule", [True, False])
def test_a_fitted_card_keeps_the_rule_unless_it_is_turned_off(rng, rule):
    age = rng.integers(18, 85, 5000)
    table = pl.DataFrame({"age": age, "bad": rng.random(5000) < 0.06 + ((age - 48) / 60) ** 2})
    card = obligor.fit(
        table, "bad", features=["age"], binning={"age_rule": rule}, selection={"keep": ["age"]}
    )
    assert verdict(card)["status"] == ("holds" if rule else "broken")


def test_the_command_fails_an_imported_card_that_breaks_the_rule(typed_card, cli):
    typed_card(
        ("Age", "< 30", 10),
        ("Age", "[30, 60)", 40),
        ("Age", ">= 60", 35),
        ("Sex", "F", 3),
        ("Sex", "M", 0),
    )
    done = cli("fairness", "typed.csv", "--out", "run")
    assert done.code == 1
    assert "An applicant of 62 can get 5 fewer points than one of 59" in done.out
    assert "The card uses 'Sex', a protected attribute (sex)" in done.out
    assert "2 files recomputed" in cli("verify", "run").out


def test_a_joint_fit_keeps_the_rule_through_reject_inference(rng):
    """The old are the riskier where debt is high, which the points may not show."""
    age, debt, bureau = rng.integers(18, 85, 5000), *rng.normal(size=(2, 5000))
    log_odds = (
        -2
        - 0.5 * bureau
        + (debt > 0) * np.where(age < 35, 1.5, 0.6 * (age > 65))
        - 0.8 * (age < 35) * (debt <= 0)
    )
    table = pl.DataFrame({"age": age, "debt": debt, "bureau": bureau})
    table = table.with_columns(bad=rng.random(len(age)) < 1 / (1 + np.exp(-log_odds)))
    declined = table.filter(pl.col("age") > 60).drop("bad")
    settings = {"features": ["age", "debt", "bureau"], "method": "joint", "interactions": 1}
    found = obligor.infer_rejects(
        table, declined, "bad", uplift=4, rejects={"uplifts": []}, **settings
    )
    assert found.card.table()["points"].to_list() != found.accepts_only.table()["points"].to_list()
    assert verdict(found.accepts_only)["status"] == verdict(found.card)["status"] == "holds"
