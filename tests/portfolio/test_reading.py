import weakref
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from obligor import ObligorError, portfolio
from obligor.portfolio.review import review
from obligor.study.portfolio import PortfolioStudy


def faults(panel):
    return dict(panel.faults["fault", "count"].iter_rows())


def moves(panel):
    table = portfolio.roll_rates(panel).filter(pl.col("loans") > 0)
    return {(a, b): loans for a, b, loans in table["from", "to", "loans"].iter_rows()}


@pytest.fixture
def csv(tmp_path):
    def write(text, name="pay.csv"):
        (tmp_path / name).write_text(text.replace(" ", "\n"))
        return tmp_path / name

    return write


def test_an_id_of_007_stays_007_and_is_not_7(csv):
    path = csv("id,month,dpd 007,1,0 7,1,0 007,2,0 7,2,30 1e3,2,0")
    labels = portfolio.labels(path, "fpd1", id="id", month="month", dpd="dpd")
    assert labels["id"].to_list() == ["007", "1e3", "7"]


@pytest.mark.parametrize(
    "months",
    [
        ("2023-12-31", "2024-01-31"),
        ("2023-12", "2024-01"),
        ("202312", "202401"),
        ("20231231", "20240131"),
        ("Dec-2023", "Jan-2024"),
    ],
)
def test_months_in_any_usual_form_follow_each_other(csv, months):
    path = csv(f"id,month,dpd a,{months[0]},0 a,{months[1]},5")
    panel = portfolio.read_panel(path, id="id", month="month", dpd="dpd")
    assert portfolio.monthly(panel)["month"].to_list() == ["2023-12", "2024-01"]
    assert moves(panel) == {("current", "1-29"): 1}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("a,1,0 b,1,0 a,1,5", {}, r"loan 'a' has two rows for month 1, row 1 .*row 3 .*--repeats"),
        ("a,1,0 a,2,X a,3,X", {}, r"column 'dpd', row 2 .* has 'X'.*panel.codes"),
        ("a,1,0 a,2,-1", {}, r"has '-1'.*unknown"),
        ("a,1,0 a,2,1.5", {}, r"has '1.5'"),
        ("a,1,0 ,2,0", {}, r"column 'id', row 2 .* has a blank.*needs an id"),
        ("a,1,0 a,,0", {}, r"column 'month', row 2 .* has a blank"),
        ("a,1,0 a,2.5,0", {}, r"has '2.5'. A month must be"),
        ("a,soon,0", {}, r"has 'soon'. A month must be"),
        ("a,202312,0 a,202313,0", {}, r"has '202313'. Other rows are dates"),
        ("a,1,0 a,45000,0", {}, r"run from 1 to 45000"),
        ("a,1,0 a,3,0", {"gaps": "refuse"}, r"loan 'a' has a month without a status"),
        ("a,1,0 b,2,0", {"vanished": "refuse"}, r"loan 'a' stops with no known exit"),
        ("a,1,0", {"balance": "ballance"}, r"no column 'ballance' \(panel.balance\)"),
        ("a,1,0", {"status": "dpd"}, r"exactly one of dpd"),
        ("a,1,0", {"segmnets": "x"}, r"Did you mean 'segments'"),
        ("", {}, r"no rows"),
    ],
)
def test_refusals(csv, text, settings, message):
    with pytest.raises(ObligorError, match=message):
        portfolio.read_panel(
            csv(f"id,month,dpd {text}"), id="id", month="month", dpd="dpd", **settings
        )


def test_months_late_given_as_days_are_refused(history, columns):
    table = history(**{f"loan{n}": (0, [0, 1, 2, 3, 4]) for n in range(10)})
    with pytest.raises(ObligorError, match="does not count days.*--months-late"):
        portfolio.read_panel(table, **columns)


def test_status_codes_give_days_and_exits(csv):
    path = csv("id,month,s a,1,OK a,2,b1 a,3,WO b,1,ok b,2,? b,3,P")
    codes = {"OK": 0, "B1": 30, "WO": "written_off", "P": "closed"}
    with pytest.raises(ObligorError, match=r"Give '\?' a meaning"):
        portfolio.read_panel(path, id="id", month="month", status="s", codes=codes)
    panel = portfolio.read_panel(
        path, id="id", month="month", status="s", codes=codes | {"?": "unknown"}
    )
    expected = [("current", "30-59"), ("current", "absent"), ("30-59", "written_off")]
    assert moves(panel) == dict.fromkeys(expected, 1)
    assert faults(panel)["gaps"] == 1


def test_an_unknown_exit_code_is_refused(history, columns):
    with pytest.raises(ObligorError, match="Give '09' a meaning in panel.exits"):
        portfolio.read_panel(history(a=(0, [0, "09"]), b=(0, [0, "Charged Off"])), **columns)


def test_repeats_keep_the_worse_row_in_any_order(history, columns):
    table = pl.concat([history(a=(0, [0, 0]), b=(0, [0, 0])), history(a=(1, [35]))])
    for rows in (table, table.reverse()):
        panel = portfolio.read_panel(rows, **columns, repeats="worst")
        assert moves(panel) == {("current", "30-59"): 1, ("current", "current"): 1}
        assert faults(panel)["repeats"] == 1


def test_gaps_are_absent_or_carried(history, columns):
    table = history(a=(0, [10, None, None, 0]))
    absent, carried = (portfolio.read_panel(table, **columns, gaps=r) for r in ("absent", "carry"))
    assert moves(absent) == {("1-29", "absent"): 1}
    assert moves(carried) == {("1-29", "1-29"): 2, ("1-29", "current"): 1}
    assert faults(absent)["gaps"] == faults(carried)["gaps"] == 2


def test_late_accounts_that_vanish_are_an_exit_state(history, columns):
    table = history(a=(0, [30, 60]), b=(0, [30, 0]), c=(0, [30]), d=(0, [30]))
    rates = portfolio.roll_rates(table, **columns).filter(pl.col("loans") > 0)
    assert dict(rates["to", "rate"].iter_rows()) == {"current": 0.25, "60-89": 0.25, "absent": 0.5}
    assert moves(portfolio.read_panel(table, **columns, vanished="closed"))["30-59", "closed"] == 2


def test_a_loan_that_stops_owing_nothing_or_at_its_term_is_repaid(history, columns):
    table = history(old=(0, [0] * 9), a=(1, [0, 0]), b=(1, [0] * 4), c=(1, [0, 0]))
    balance = pl.when((pl.col("id") == "a") & (pl.col("month") == 2)).then(0).otherwise(100)
    panel = portfolio.read_panel(
        table.with_columns(owed=balance), **columns, balance="owed", term=3
    )
    assert (faults(panel)["inferred"], faults(panel)["vanished"]) == (2, 1)
    assert moves(panel)["current", "closed"] == 2


def test_the_first_exit_stands(history, columns):
    panel = portfolio.read_panel(history(a=(0, [0, "closed", 90, 120])), **columns)
    assert moves(panel) == {("current", "closed"): 1}
    assert faults(panel)["after_exit"] == 2


def test_the_loan_table(csv):
    pay = csv("id,month,dpd 01,2024-02,0 01,2024-03,0 02,2024-03,0 03,2024-02,0 03,2024-03,0")
    columns = {"id": "id", "loan_id": "ref", "month": "month", "dpd": "dpd", "originated": "made"}
    loans = csv("ref,made 01,2024-01-15 01,2024-01-15 03,2020-01-01 09,2024-01-01", "loans.csv")
    panel = portfolio.read_panel(pay, loans, **columns)
    assert faults(panel) == {"unknown_age": 1, "before_panel": 1, "unmatched": 1, "no_history": 1}
    assert portfolio.labels(panel, "fpd1")["originated", "outcome"].rows() == [
        (date(2024, 1, 1), "good"),
        (None, "indeterminate"),
        (date(2020, 1, 1), "indeterminate"),
    ]
    for text, message in (
        ("01,2024-01-15 01,2024-02-15", "rows that differ for the same loan: '01'"),
        ("1,2024-01-15", "No id of the panel is in loans.csv.*007 is not 7"),
        ("01,3", "both be dates"),
        ("01,2031-01-01", "loan '01' was originated after its history ends"),
    ):
        with pytest.raises(ObligorError, match=message):
            portfolio.read_panel(pay, csv(f"ref,made {text}", "loans.csv"), **columns)


def test_two_origination_months_are_refused(history, columns):
    table = history(a=(1, [0, 0])).with_columns(made=pl.Series([0, 1]))
    with pytest.raises(ObligorError, match="loan 'a' has more than one origination month"):
        portfolio.read_panel(table, **columns, originated="made")


def tables(rows, loans, **settings):
    panel = portfolio.read_panel(rows, loans, **settings)
    found = review(panel, PortfolioStudy(panel=panel.settings)).tables
    return found | {"behaviour": portfolio.behaviour_table(panel)}


def test_order_batches_and_kind_of_table_change_nothing(book):
    rows = book.panel.filter(pl.col("loan_id").str.ends_with("7"))
    expected = tables(rows, book.loans, **book.columns)
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    for arranged, read in ((shuffled, {"batch_rows": 997}), (rows.sort("month").to_pandas(), {})):
        found = tables(arranged, book.loans.reverse(), **book.columns, read=read)
        for name, table in expected.items():
            assert_frame_equal(found[name], table, rel_tol=1e-7)


def test_a_count_is_a_repeat_and_only_the_ratios_of_weights_matter(book):
    loans = book.loans.with_columns(n=pl.int_range(pl.len()) % 3, tiny=0.01)
    copies = pl.DataFrame({"copy": [1, 2]})
    repeated = [
        table.join(copies, how="cross")
        .filter(pl.col("copy") <= pl.col("n"))
        .with_columns(loan_id=pl.format("{}-{}", "loan_id", "copy"))
        for table in (book.panel.join(loans["loan_id", "n"], on="loan_id"), loans)
    ]
    expected = tables(*repeated, **book.columns)
    counted = tables(book.panel, loans, **book.columns, count="n")
    weighted = tables(book.panel, loans, **book.columns, count="n", weight="tiny")
    for name in set(expected) - {"faults", "behaviour"}:
        assert_frame_equal(counted[name], expected[name], rel_tol=1e-7)
        rates = pl.selectors.matches("rate$|ratio|share|loans|projected|low|high|p_value")
        assert_frame_equal(weighted[name].select(rates), expected[name].select(rates), rel_tol=1e-7)


def test_rare_segments_are_not_named(history, columns):
    table = history(**{f"loan{n}": (n > 0, [0, 0]) for n in range(45)})
    number = pl.col("id").str.strip_prefix("loan").cast(int)
    shop = pl.when(number < 2).then(pl.lit("Jo's")).when(number % 3 == 0).then(pl.lit("WEB "))
    found = portfolio.vintages(
        table.with_columns(shop=shop.otherwise(pl.lit("Web"))), by="shop", **columns
    )
    assert dict(found.filter(mob=0, measure="at_dpd30")["segment", "loans"].iter_rows()) == {
        "Web": 43,
        "(other)": 1,
    }


def test_a_panel_lets_go_of_its_memory(history, columns):
    panel = portfolio.read_panel(history(a=(0, [0, 5])), **columns)
    chunk = panel.fold(lambda each: [weakref.ref(each)])[0]
    del panel
    assert chunk() is None


@pytest.mark.parametrize("order", [["month", "id"], ["id", "month"]])
def test_a_repeat_cannot_hide_behind_a_gap(history, columns, order):
    table = history(a=(0, [0, None, 30]), b=(0, [0, 0, 0]))
    table = pl.concat([table, table.filter(id="b", month=1)]).sort(order)
    with pytest.raises(ObligorError, match="loan 'b' has two rows for month 1"):
        portfolio.read_panel(table, **columns)


@pytest.mark.parametrize("kept", [1, 0.9])
def test_stacked_snapshots_read_as_any_other_order(book, kept):
    rows = book.panel.cast({"loan_id": pl.Int64}).sample(fraction=kept, shuffle=True, seed=0)
    named = {"id": "loan_id", "month": "month", "dpd": "dpd", "exit": "exit", "balance": "balance"}
    shuffled, stacked = (
        portfolio.behaviour_table(each, **named) for each in (rows, rows.sort("month", "loan_id"))
    )
    assert_frame_equal(shuffled, stacked)


def test_dates_saved_as_day_numbers_are_not_taken_for_months():
    table = pl.DataFrame({"id": "a", "month": [44227, 44255, 44286], "dpd": 0})
    with pytest.raises(ObligorError, match="44227.*look like counts of days"):
        portfolio.read_panel(table, id="id", month="month", dpd="dpd")
    months = table.with_columns(month=pl.Series([24290, 24291, 24292]))
    assert portfolio.read_panel(months, id="id", month="month", dpd="dpd").loan_months == 3
