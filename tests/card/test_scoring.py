import math
import subprocess
import sys
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import obligor
from obligor import Card, ObligorError
from tests.tables import counted_table, row


def by_hand(card, applicant):
    """The sum of the printed points, reading only the printed table."""
    total = 0
    for (name,), bins in card.table().group_by("characteristic"):
        value = applicant.get(name)
        matches = {"base": lambda b: True}
        if value is None:
            matches["missing"] = lambda b: True
        elif isinstance(value, str):
            matches |= {
                "categories": lambda b, v=value: v in b["bin"].split(", "),
                "other": lambda b: True,
            }
        else:
            matches["special"] = lambda b, v=value: float(b["bin"].split()[1]) == v
            matches["interval"] = lambda b, v=value: b["low"] <= v < b["high"]
        total += next(
            b["points"]
            for kind, holds in matches.items()
            for b in bins.filter(kind=kind).to_dicts()
            if holds(b)
        )
    return total


def test_the_score_is_the_sum_of_the_printed_points(loans, card):
    sample = loans.head(150).with_columns(loan_to_income=pl.col("amount") / pl.col("income"))
    assert card.score(sample)["score"].to_list() == [
        by_hand(card, each) for each in sample.to_dicts()
    ]


def test_one_applicant_equals_the_batch(loans, card):
    first = loans.row(0, named=True)
    cuts = card.table().filter(characteristic="utilisation")["low"].drop_nulls()
    edges = [
        first | {"utilisation": math.nextafter(cut, to)} for cut in cuts for to in (-1, cut, 2)
    ]
    odd = [
        {"income": 0.0},
        {"income": None},
        {"income": math.inf},
        {"home": " rENT"},
        {"home": "Igloo", "purpose": None},
        {"home": "NA"},
    ]
    applicants = [*loans.head(300).to_dicts(), *edges, *(first | each for each in odd)]
    batch = card.score(pl.DataFrame(applicants)).to_dicts()
    singles = [asdict(card.score_one(each)) for each in applicants]
    assert [{key: each[key] for key in batch[0]} for each in singles] == batch
    assert batch[-2]["flags"] in (
        "home: other; purpose: no_evidence",
        "purpose: no_evidence; home: other",
    )


def test_one_applicant_as_people_pass_it(loans, card):
    plain = loans.row(0, named=True) | {"income": 39297.0, "months_employed": None}
    forms = [
        {f" {key.upper()}": value for key, value in plain.items()},
        plain | {"income": "39,297", "months_employed": ""},
        plain | {"income": "$39,297.00", "months_employed": pd.NA},
        plain
        | {"income": np.int64(39297), "months_employed": np.nan, "home": np.str_(plain["home"])},
        pd.Series(plain),
    ]
    assert {card.score_one(each) for each in forms} == {card.score_one(plain)}
    for change, message in [
        ({"income": "lots"}, "'income': 'lots' is not a number"),
        ({"income": [1]}, "single value"),
    ]:
        with pytest.raises(ObligorError, match=message):
            card.score_one(plain | change)
    with pytest.raises(ObligorError, match="lacks 'income'.*Is 'incom' meant"):
        card.score_one({key.replace("income", "incom"): value for key, value in plain.items()})


def test_no_rows_and_all_blank_columns(loans, card):
    assert card.score(loans.clear()).schema == card.score(loans).schema
    blank = loans.head(2).with_columns(income=None, home=None)
    assert card.score(blank)["score"][0] == card.score_one(blank.row(0, named=True)).score


@pytest.mark.parametrize("stored", [(True, False), ("True", "False")])
def test_a_flag_as_text_or_as_a_boolean(stored):
    card = obligor.fit(counted_table((stored[0], 500, 100), (stored[1], 500, 20)), "bad")
    results = {card.score_one({"x": value}) for value in (True, "TRUE", "true ", 1, "yes")}
    assert [each.flags for each in results] == [""]
    assert card.score({"x": [True, False]})["score"][0] == results.pop().score


def test_invalid_rows_stop_the_scoring_or_are_flagged(loans, card):
    table = loans.head(4).with_columns(pl.col("income").cast(pl.String))
    table[2, "income"] = "about 5"
    with pytest.raises(ObligorError, match=r"column 'income', row 3: 'about 5'.*--on-invalid flag"):
        card.score(table)
    scored = card.score(table, on_invalid="flag")
    assert scored.row(2) == (None, None, None, "income: invalid")
    assert scored[[0, 1, 3]].equals(card.score(loans[[0, 1, 3]]))


def test_a_ragged_row_can_be_flagged(tmp_path):
    card = obligor.fit(counted_table((1, 500, 20), (2, 500, 100)), "bad")
    (path := tmp_path / "new.csv").write_text("id,x,y\na,1,0\nb,1,2,0\nc,2,0\n")
    assert card.score(path, on_invalid="flag")["flags"].to_list() == ["", "row: invalid", ""]
    assert card.score(path, on_invalid="flag")["score"].null_count() == 1


class TestConventions:
    european = counted_table(("1.234", 500, 100), ("12,5", 500, 20))

    def test_the_card_remembers_the_decimal_mark(self):
        card = obligor.fit(self.european, "bad")
        assert card.score_one({"x": "1.234"}) == card.score_one({"x": 1234})

    def test_a_file_may_show_another_but_a_stray_cell_may_not(self):
        card = obligor.fit(obligor.read(self.european), "bad")
        assert card.score(self.european).equals(card.score(obligor.read(self.european)))
        stray = card.score({"x": ["1.234", "2.345", "3.456", "1,5"]}, on_invalid="flag")
        assert stray["score"].to_list() == [card.score_one({"x": 1.234}).score] * 3 + [None]
        pair = card.score({"x": ["41,500", "1,5"]}, on_invalid="flag")
        assert pair["score"].to_list() == [card.score_one({"x": 41500}).score, None]

    def test_a_percentage_is_refused_where_training_had_plain_numbers(self):
        card = obligor.fit(counted_table((20, 500, 20), (80, 500, 100)), "bad")
        with pytest.raises(ObligorError, match="'85%' is a percentage, but"):
            card.score_one({"x": "85%"})
        with pytest.raises(ObligorError, match="is a percentage, but"):
            card.score({"x": ["85\N{FULLWIDTH PERCENT SIGN}"]})

    @pytest.mark.parametrize(
        ("texts", "typed"), [(("01", "02"), (1, 2.0)), (("Y", "N"), (True, False))]
    )
    def test_text_that_another_tool_has_typed(self, texts, typed):
        card = obligor.fit(counted_table((texts[0], 500, 20), (texts[1], 500, 100)), "bad")
        assert card.score({"x": typed}).equals(card.score({"x": texts}))
        assert card.score_one({"x": typed[0]}) == card.score_one({"x": texts[0]})

    def test_a_percentage_without_its_sign_is_refused(self):
        card = obligor.fit(counted_table(("20%", 500, 20), ("80%", 500, 100)), "bad")
        assert card.score_one({"x": 0.2}) == card.score_one({"x": "20%"})
        with pytest.raises(ObligorError, match="is not a percentage"):
            card.score_one({"x": 5})

    def test_another_unit_is_refused(self):
        card = obligor.fit(counted_table(("36 months", 500, 20), ("60 months", 500, 100)), "bad")
        with pytest.raises(ObligorError, match="'5 years' is not a number"):
            card.score_one({"x": "5 years"})


def test_bins_without_evidence():
    table = counted_table((1, 500, 20), (2, 500, 100))
    lowest, neutral, strict = (
        obligor.fit(table, "bad", scale={"no_evidence": each})
        for each in ("lowest", "neutral", "error")
    )
    assert row(lowest.table(), "missing")["points"] == lowest.table()["points"].min()
    assert row(neutral.table(), "missing")["points"] == 0
    assert neutral.score_one({"x": None}).flags == "x: no_evidence"
    for score in (lambda: strict.score({"x": [1, None]}), lambda: strict.score_one({"x": None})):
        with pytest.raises(ObligorError, match="no training loan fell in the bin 'missing'"):
            score()
    assert strict.score({"x": [1, None]}, on_invalid="flag")["score"].null_count() == 1


def test_derived_features_take_raw_columns():
    table = counted_table(
        ("Jan-2019", 500, 100), ("Dec-2009", 500, 20), name="opened"
    ).with_columns(asked=date(2020, 1, 31), n=2)
    derived = {"months": "months_between(opened, asked)", "years": "max(months, 0) / (6 * n)"}
    card = obligor.fit(
        table, "bad", derived=derived, features=["years"], bins={"years": {"cuts": [1, 1.01]}}
    )
    assert {each.name for each in card.inputs} == {"opened", "asked", "n"}
    one_year = {"opened": date(2020, 3, 31), "asked": "2021-03-01", "n": 2}
    assert (
        card.score_one(one_year).score
        == card.base.points + row(card.table(), "[1, 1.01)")["points"]
    )
    assert card.score_one(one_year | {"n": 0}).flags == "years: no_evidence"


def test_a_hand_made_card_with_a_two_way_characteristic():
    young = {"test": "range", "input": "age", "high": 30}
    rents = {"test": "categories", "input": "home", "values": ["rent"]}
    rules = [
        {"when": [young, rents], "bin": 0},
        {"when": [young], "bin": 1},
        {"when": [], "bin": 2},
    ]
    card = Card.checked(
        {
            "inputs": [{"name": "age", "kind": "number"}, {"name": "home", "kind": "text"}],
            "characteristics": [
                {"name": "both", "rules": rules, "bins": [{"points": p} for p in (-5, 10, 20)]}
            ],
        }
    )
    applicants = pl.DataFrame({"age": [25, 25, 30, None], "home": ["RENT", None, "rent", "rent"]})
    assert card.score(applicants).select("score", "pd").rows() == [
        (p, None) for p in (-5, 10, 20, 20)
    ]
    assert [card.score_one(each).score for each in applicants.to_dicts()] == [-5, 10, 20, 20]


def test_scoring_loads_no_heavy_library(card, loans, tmp_path):
    card.save(tmp_path / "card.json")
    loans.head(5).write_csv(tmp_path / "loans.csv")
    program = (
        "import sys, obligor; obligor.score('card.json', 'loans.csv', 'out.csv');"
        "print({'scipy', 'plotly', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"set()"
    )


def test_a_special_code_is_blank_inside_a_formula():
    table = counted_table((10, 500, 20), (30, 500, 100), (-999, 200, 100))
    card = obligor.fit(
        table, "bad", derived={"half": "x / 2"}, features=["half"], bins={"X": {"special": [-999]}}
    )
    assert row(card.table(), "missing")["count"] == len(table.filter(x=-999))
    assert card.score_one({"x": -999}) == card.score_one({"x": None})


def test_one_applicant_beside_a_special_code(loans):
    card = obligor.fit(loans, "bad", features=["income"], special=[0, 40_000])
    near = [math.nextafter(code, to) for code in (0, 40_000) for to in (-1, code, 1e9)]
    incomes = [*near, -0.0, 40_000, -math.inf, math.inf, math.nan]
    batch = card.score(pl.DataFrame({"income": incomes}, strict=False))
    singles = [card.score_one({"income": each}) for each in incomes]
    assert [(one.score, one.score_exact, one.pd, one.flags) for one in singles] == batch.rows()


@pytest.mark.parametrize("kind", ["pandas", "parquet"])
def test_a_column_off_the_card_still_settles_a_decimal_mark(tmp_path, loans, kind):
    card = obligor.fit(loans, "bad", features=["income"])
    data = pl.DataFrame({"income": ["90.000"] * 4, "other": ["0,5"] * 4, "unread": 1})
    data.write_parquet(path := tmp_path / "new.parquet")
    scores = card.score(data.to_pandas() if kind == "pandas" else path)["score"]
    assert list(scores) == [card.score_one({"income": 90_000}).score] * 4
    assert scores[0] != card.score_one({"income": 90}).score


@pytest.mark.parametrize("name", ["income", "home"])
def test_odd_objects_are_read_or_refused(loans, card, name):
    first = loans.row(0, named=True)
    for text in ("NaN", "Infinity"):
        as_decimal, as_float = (card.score_one(first | {name: t(text)}) for t in (Decimal, float))
        assert as_decimal == as_float
    with pytest.raises(ObligorError, match="must be a single value"):
        card.score_one(first | {name: SimpleNamespace()})


def test_no_rows_may_hold_a_category_as_doubles(loans, card):
    assert card.score(loans.with_columns(home=1.0).clear()).is_empty()
