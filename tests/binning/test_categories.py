import polars as pl
import pytest

import obligor
from obligor import ObligorError
from tests.tables import bins_of, counted_table, row, shuffled

HOMES = [("RENT", 1000, 200), ("OWN", 1000, 50), ("MORTGAGE", 1000, 51)]


def test_categories_are_grouped_by_risk_and_rare_ones_are_not_named():
    card = obligor.fit(
        counted_table(*HOMES, ("Yacht of a celebrity", 3, 0), (" rent", 5, 1)), "bad"
    )
    assert card.table()["bin"][1:].to_list() == ["MORTGAGE, OWN", "RENT", "other", "missing"]
    assert card.table()["count"][1:].to_list() == [2000, 1005, 3, 0]
    assert "Yacht" not in card.to_json()


def test_case_does_not_matter_and_new_categories_never_gain():
    card = obligor.fit(counted_table(*HOMES, *((f"rare {i}", 10, 0) for i in range(20))), "bad")
    scored = card.score({"x": ["RENT", " rent ", "new", "rare 1"]})
    assert scored["flags"].to_list() == ["", "", "x: other", "x: other"]
    assert scored["score"][0] == scored["score"][1]
    assert row(card.table(), "other")["points"] == 0


def test_case_can_matter():
    table = counted_table(("a", 500, 20), ("A", 500, 100))
    card = obligor.fit(table, "bad", read={"case_sensitive": ["x"]})
    assert card.score_one({"x": "a"}).score > card.score_one({"x": "A"}).score


def test_a_category_called_other_is_told_from_the_bin():
    bins = bins_of(counted_table(("Other", 500, 20), ("Sales", 500, 100)))
    assert bins["bin"].to_list() == ['"Other"', "Sales", "other", "missing"]


def test_manual_groups_are_kept():
    table = counted_table(*HOMES, (None, 100, 30))
    own = {"groups": [["rent", "own"], "Mortage"], "join": {"missing": "Rent"}}
    bins = obligor.fit_bins(table, "bad", bins={"x": own})
    assert bins.table().select("bin", "count").rows() == [
        ("RENT, OWN or missing", 2100),
        ("Mortage", 0),
        ("other", 1000),
    ]
    assert "Did you mean 'MORTGAGE'" in bins.summary()["notes"][0]
    with pytest.raises(ObligorError, match="'own' is in the groups twice"):
        obligor.fit_bins(table, "bad", bins={"x": {"groups": [["OWN"], ["own"]]}})


def test_numeric_codes_can_be_grouped():
    card = obligor.fit(
        counted_table((1, 500, 20), (2, 500, 100), (3, 500, 25)),
        "bad",
        bins={"x": {"groups": [[1, 3], [2]]}},
    )
    assert (
        card.score({"x": [1.0, 3.0]})["score"].to_list() == [card.score_one({"x": "1"}).score] * 2
    )


def test_a_listed_column_with_very_many_values_keeps_its_common_ones():
    table = counted_table(*HOMES, *((f"v{i}", 1, int(i % 9 == 0)) for i in range(10_500)))
    whole = bins_of(table)
    assert whole["count"].to_list() == [2000, 1000, 10_500, 0]
    assert bins_of(shuffled(table), read={"batch_rows": 3000}).equals(whole)


def test_plot(loans):
    bins = obligor.fit_bins(loans, "bad")
    assert sum(bins.plot("HOME").data[0].y) == pytest.approx(1)
    assert bins.table("home").filter(pl.col("count") > 0)["bad_rate"].to_list() == list(
        bins.plot("home").data[2].y
    )
    with pytest.raises(ObligorError, match="'loan_id' was not binned: An identifier"):
        bins.plot("loan_id")
