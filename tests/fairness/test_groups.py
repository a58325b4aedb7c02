from datetime import date

import numpy as np
import polars as pl
import pytest

import obligor
from obligor import ObligorError
from obligor.report.fairness_findings import fairness_findings

AGES = {"under 25": 40, "25 to under 35": 40, "50 to under 62": 40, "62 and over": 80}


def sizes(review):
    return dict(review.tables["fair_approvals"]["group", "applicants"].rows())


def with_race(applicants, **groups):
    race = [None if name == "blank" else name for name, size in groups.items() for _ in range(size)]
    return applicants.head(len(race)).with_columns(race=pl.Series(race))


def test_small_groups_are_pooled_and_never_named(applicants, fitted, tmp_path):
    table = with_race(applicants, Many=300, MANY=20, Some=30, Rareone=29, Raretwo=5, blank=3)
    review = obligor.fair_lending(fitted, table, tmp_path / "run", target="bad")
    assert sizes(review) == {"Many": 320, "Some": 30, "(other)": 37}
    for path in (tmp_path / "run").rglob("*.*"):
        assert "Rareone" not in path.read_text(encoding="utf-8")


def test_a_pool_that_is_itself_small_is_only_counted(applicants, fitted):
    review = obligor.fair_lending(
        fitted, with_race(applicants, A=300, B=100, Rare=4, blank=50), target="bad"
    )
    assert sizes(review) == {"A": 300, "B": 100, "(blank)": 50}
    assert review.rows("fair_attributes")[0]["not_shown"] == 4
    assert review.rows("fair_approvals", reference=True)[0]["group"] != "(blank)"


def test_one_large_group_is_a_note(applicants, fitted, tmp_path):
    review = obligor.fair_lending(fitted, with_race(applicants, A=300, B=29), tmp_path / "run")
    assert "fair_approvals" not in review.tables
    assert any("lacks two groups of 30" in each.text for each in fairness_findings(review))


@pytest.mark.parametrize("unit", ["years", "months", "days back", "birth date"])
def test_ages_in_any_unit_fall_in_the_same_bands(applicants, fitted, unit):
    years = np.repeat([24, 25, 61, 62, 80], 40)
    columns = {
        "years": {"age": years},
        "months": {"age_months": 12 * years},
        "days back": {"DAYS_BIRTH": -np.ceil(years * 365.25)},
        "birth date": {
            "date_of_birth": pl.Series([date(2021 - each, 3, 1) for each in years.tolist()])
        },
    }[unit]
    table = applicants.head(200).drop("race").with_columns(**columns, applied=date(2021, 3, 1))
    assert sizes(obligor.fair_lending(fitted, table, date="applied")) == AGES


def test_groups_are_found_by_their_values_or_cut_as_asked(applicants, fitted):
    table = applicants.select(
        pl.exclude("race"), x7=pl.col("race").replace({"A": "Male", "B": "Female", "C": "Male"})
    )
    assert set(sizes(obligor.fair_lending(fitted, table))) == {"Female", "Male"}
    review = obligor.fair_lending(fitted, table, protected="DEBT", cuts={"debt": [0]})
    assert sizes(review) == {
        "under 0": (table["debt"] < 0).sum(),
        "0 and over": (table["debt"] >= 0).sum(),
    }
    assert any(f.level == "problem" and "uses 'debt'" in f.text for f in fairness_findings(review))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": "rase"}, r"no column 'rase' \(fairness.protected\). Did you mean 'race'"),
        ({"protected": "debt"}, "Say where to cut it in fairness.cuts"),
        (
            {"reference": {"race": "Z"}},
            "has no group 'Z' of 30 applicants or more. Choose from 'A', 'B', 'C'",
        ),
        ({"cuts": {"race": [1]}}, "'race' does not hold numbers"),
        ({"protected": "area", "reference": {"race": "A"}}, "list it in fairness.protected"),
        ({"cutoff": 500, "approval_rate": 0.5}, "give cutoff or approval_rate, not both"),
        ({"min_group": 1}, "min_group: should be greater than or equal to 10"),
        ({"protected": "bad", "target": "bad"}, "'bad' has another part to play"),
        ({"protcted": "race"}, "Did you mean 'protected'"),
        ({"bad": [1]}, "need the outcome column"),
    ],
)
def test_refusals(applicants, fitted, settings, message):
    with pytest.raises(ObligorError, match=message):
        obligor.fair_lending(fitted, applicants, **settings)


def test_nothing_protected_is_refused(applicants, fitted):
    with pytest.raises(ObligorError, match="looks like a protected attribute"):
        obligor.fair_lending(fitted, applicants.drop("race"))


@pytest.mark.parametrize("cutoff", [0, 5000])
def test_a_cutoff_that_passes_all_or_none(applicants, fitted, tmp_path, cutoff):
    review = obligor.fair_lending(fitted, applicants, tmp_path / "run", target="bad", cutoff=cutoff)
    assert set(review.tables["fair_approvals"]["ratio"]) == {None if cutoff else 1}


def test_the_command_on_a_typed_card(applicants, typed_card, cli, tmp_path, open_page):
    typed_card(
        ("area", "east", 10), ("area", "west", 40), ("bureau", "< 0", 5), ("bureau", ">= 0", 30)
    )
    named = {"A": "<img src=x onerror=alert(1)>", "B": "=1+1"}
    applicants.with_columns(pl.col("race").replace(named)).write_csv("applicants.csv")
    done = cli(
        "fairness",
        "typed.csv",
        "applicants.csv",
        "--target",
        "bad",
        "--reference",
        "race=C",
        "--out",
        "run",
    )
    assert done.code == 0
    assert "The card has no cut-off, so 40 was taken" in done.out
    assert "'area' may stand in for 'race'" in done.out
    assert "'=1+1" in (tmp_path / "run/tables/fair_approvals.csv").read_text()
    assert named["A"] in open_page(tmp_path / "run/report.html").locator("main").inner_text()
    assert cli("verify", "run", "--refit").code == 0
    applicants.write_csv("applicants.csv")
    assert "fair_approvals.csv has" in cli("verify", "run", "--refit").out
    assert "needs a value: write COL=A,B" in cli("fairness", "typed.csv", "--cuts", "62").err
