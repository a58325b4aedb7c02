from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import obligor
from obligor import ObligorError
from obligor.data import survey
from obligor.data.dictionary import distinct
from obligor.data.numbers import parse_number, parse_numbers
from obligor.data.text import BLANKS_AMONG_NUMBERS


def typed(*cells, name="x", **settings):
    return obligor.read(pl.DataFrame({name: cells}), **settings)[name].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["10.65%", " 0.7 %", "0", "-5%"], [0.1065, 0.007, 0, -0.05]),
        (
            ["$1,200.50", "(300)", "-$5", "$-6", "($7)", "8-", "−9"],
            [1200.5, -300, -5, -6, -7, -8, -9],
        ),
        (["1.234,5", "12,5", "1.234", "1 234,5", "5 €"], [1234.5, 12.5, 1234, 1234.5, 5]),
        (["-EUR 5", "(R$7)"], [-5, -7]),
        (["39,297", "1,200,000"], [39297, 1200000]),
        (["$39,297", "$950"], [39297, 950]),
        (["12,34,567.5", "1'234.5", "１２"], [1234567.5, 1234.5, 12]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1e3", "2.5E-2", "inf", "NaN", "-", "."], [1000, 0.025, float("inf"), None, None, None]),
        ([" 36 months", "1 month", "60"], [36, 1, 60]),
        (["EUR 1,200.5", "EUR 7", "(EUR 3)"], [1200.5, 7, -3]),
        (["Rs. 1200", "Rs.5"], [1200, 5]),
        (["$5", " $ -   "], [5, 0]),
        ([timedelta(days=2, hours=12)], [2.5]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["007", "12"], ["007", "12"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["None", "Rent", "NA"], ["None", "Rent", None]),
        (["0", "1", "2", "3+"] * 5, ["0", "1", "2", "3+"] * 5),
        (
            ["< 1 year", "2 years", "3 years", "10+ years"],
            ["< 1 year", "2 years", "3 years", "10+ years"],
        ),
        ([Decimal("0.35"), Decimal("1.10")], [0.35, 1.1]),
    ],
)
def test_values(cells, values):
    assert typed(*cells) == values


@pytest.mark.parametrize(
    "cell",
    [
        "2020-04-13",
        "2020/4/13",
        "13.04.2020",
        "4/13/2020",
        "13 Apr 2020",
        "April 13th, 2020",
        "13APR2020",
        "13-Apr-20",
        "2020-04-13T23:30:00-05:00",
        "4/13/2020 1:05 PM",
        datetime(2020, 4, 13, 23),
    ],
)
def test_dates(cell):
    assert typed(cell) == [date(2020, 4, 13)]


def test_months_and_short_years():
    assert typed("Dec-2011", "2011-12", "Dec-11", "12/2011") == [date(2011, 12, 1)] * 4
    assert typed("Jan-68") == [date(1968, 1, 1)]
    assert typed("Jan-35", century_from=1930) == [date(1935, 1, 1)]


def test_the_last_row_can_settle_a_column():
    assert typed(*["03/04/2020"] * 5000, "25/04/2020", batch_rows=64)[0] == date(2020, 4, 3)
    assert typed(*["1"] * 5000, "2.5", batch_rows=64)[-1] == 2.5
    assert typed(*["1.234"] * 5000, "2,5", batch_rows=64)[0] == 1234


def test_ambiguity_names_the_value_and_the_setting():
    with pytest.raises(
        ObligorError, match=r"column 'x': '03/04/2020' is ambiguous.*read.day_first"
    ):
        typed("03/04/2020", "05/06/2020")
    with pytest.raises(ObligorError, match=r"column 'x': '1,234' is ambiguous.*read.decimal"):
        typed("1,234", "950")
    assert typed("03/04/2020", day_first=False) == [date(2020, 3, 4)]
    assert typed("1,234", decimal=",") == [1.234]


def test_points_in_a_semicolon_file_are_ambiguous(tmp_path):
    (path := tmp_path / "a.csv").write_text("x;y\n1.234;a\n5.678;b\n")
    with pytest.raises(ObligorError, match=r"'1.234' is ambiguous"):
        obligor.read(path)


def test_other_columns_settle_an_open_one():
    table = {"x": ["1,234", "2,345"], "d": ["03/04/2020"] * 2, "e": ["25/04/2020"] * 2}
    assert obligor.read(table | {"y": ["0,5", "2,5"]}).row(0)[:2] == (1.234, date(2020, 4, 3))
    assert obligor.read(table | {"y": ["0.5", "2.5"]})["x"][0] == 1234


def test_many_amounts_of_money_with_three_digits_are_thousands():
    assert typed(*(f"{n},297" for n in range(20, 60)), name="income")[19] == 39297


def test_money_may_be_padded_and_is_not_assumed_to_have_three_places():
    assert typed("00041000", "00000950", name="income") == [41000, 950]
    with pytest.raises(ObligorError, match="'1.200' is ambiguous"):
        typed("1.200", "25.000", "950", name="income")


@given(
    st.lists(st.text("0019.,$%()- eEURs", max_size=7), min_size=40, max_size=40),
    st.sampled_from(".,"),
)
def test_one_cell_is_parsed_as_a_column_is(cells, mark):
    for cell, value in zip(cells, parse_numbers(pl.Series(cells), mark, None), strict=True):
        assert parse_number(cell, mark, None) in (value, None)


def test_firsts_of_months_settle_the_order():
    cells = [f"{month:02}/01/{year}" for year in (2007, 2008) for month in range(1, 13)]
    assert typed(*cells)[7] == date(2007, 8, 1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["10%", "12.5"], "1 of its values have a percent sign and 1 do not"),
        (["$5", "€6"], "mixes currencies"),
        (["36", "60", "5 years"], "row 3: '5 years' is not a number"),
        (["36", "60", "12 abc"], "row 3: '12 abc' is not a number"),
        (["1.5", "2.5", "3,5"], r"row 3: '3,5' is not a number"),
        (
            [*map(str, range(20)), *["unknown"] * 30],
            r"row 21: 'unknown' is not a number, nor are 29 later",
        ),
        (["2020-01-01", "2020-01-02", "2020-02-30"], r"row 3: '2020-02-30' is not a date"),
        (["25/04/2020", "26/04/2020", "04/27/2020"], "not a date with the day first"),
    ],
)
def test_mixed_columns_are_refused(cells, message):
    with pytest.raises(ObligorError, match=message):
        typed(*cells)


def test_settings_name_blanks_and_types():
    assert typed("1", "2", "Unknown", missing="unknown") == [1, 2, None]
    assert typed(5, -1, missing=["-1"]) == typed("5", "-1.00", missing=["-1"]) == [5, None]
    assert typed("1/1/1900", "25/1/2020", missing=["1900-01-01"]) == [None, date(2020, 1, 25)]
    assert typed(36.0, 60.0, types={" X": "text"}) == ["36", "60"]
    assert typed(202004, 20200413, types={"x": "date"}) == [date(2020, 4, 1), date(2020, 4, 13)]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,"]),
)
def test_formatted_money_reads_back_exactly(cents, marks):
    cells = [
        f"{Decimal(each).scaleb(-2):,}".translate(str.maketrans(",.", marks)) for each in cents
    ]
    assert typed(*cells) == [each / 100 for each in cents]


def test_long_text_columns_are_coded_exactly(rng):
    values = pl.Series([None, *(f"value {i}" for i in range(3000))])
    column = values.gather(rng.zipf(1.3, 50_000) % len(values))
    found, codes = distinct(column)
    assert found.gather(codes).equals(column)
    assert found.is_unique().all()


@pytest.mark.parametrize("cell", ["1200¹", "10²", "①0"])
def test_a_raised_or_circled_digit_is_no_digit(cell):
    with pytest.raises(ObligorError, match=f"'{cell}' is not a number"):
        typed("1200", "300", cell)


@given(
    st.lists(
        st.sampled_from(["True", "false", "NA", "none", "Own", "own", "a b", "inf", "Jan 20", None])
        | st.from_regex(r"[A-Za-z][ -~]{0,5}", fullmatch=True),
        min_size=1,
    )
)
def test_a_few_words_are_surveyed_as_many_are(cells):
    def found():
        each = survey.survey(pl.Series(cells, dtype=pl.String), BLANKS_AMONG_NUMBERS, 1970)
        return +each.forms, [each.seen(kind) for kind in survey.Seen]

    quick = found()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "_QUICKER_IN_PYTHON", 0)
        assert quick == found()


@pytest.mark.parametrize("batch_rows", [1, 100])
def test_a_number_beyond_doubles_still_shows_its_decimal_mark(batch_rows):
    assert typed("007", ".1e400", batch_rows=batch_rows) == [7, float("inf")]
