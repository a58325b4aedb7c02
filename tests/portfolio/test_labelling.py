import polars as pl
import pytest

from obligor import ObligorError, portfolio
from obligor.study.label import Label


@pytest.fixture
def outcome(history, columns):
    """The label of one loan, in a panel that runs from month 0 to month 12."""

    def label(name, cells, first=1, **options):
        table = history(loan=(first, cells), other=(0, [0] * 13))
        row = portfolio.labels(table, name, **columns, **options).row(0, named=True)
        assert row["bad"] == {"good": 0, "bad": 1}.get(row["outcome"])
        return row["reason"] or row["outcome"]

    return label


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("dpd30_within_mob3", [0, 5, 30, 0, 0], "bad"),
        ("dpd30_within_mob3", [0, 0, 0, 29, 59], "good"),
        ("dpd30_at_mob3", [0, 5, 35, 0, 0], "good"),
        ("dpd30_at_mob3", [0, 0, 5, 35, 0], "bad"),
        ("dpd30_at_mob3", [0, 0, 5, None, 0], "no status"),
        ("dpd90_at_mob6", [0, 0, 0, "closed"], "good"),
        ("dpd90_within_mob6", [0, 0, 0, "closed"], "good"),
        ("dpd90_at_mob6", [0, 5, "written_off"], "bad"),
        ("dpd90_within_mob6", [0, 5, "written_off"], "bad"),
        ("dpd90_within_mob3", [0, 0, 0, 0, "written_off"], "good"),
        ("dpd90_within_mob6", [0, 0, 0], "vanished"),
        ("dpd90_at_mob6", [0, 0, 0], "vanished"),
        ("dpd30_within_mob6", [0, 30, 0], "bad"),
        ("dpd30_at_mob6", [0, 5, 35], "bad"),
        ("fpd1", [0, 1, 0], "bad"),
        ("fpd1", [0, 0, 20], "good"),
        ("fpd1", [0], "vanished"),
        ("fpd30", [0, 10, 40, 0], "bad"),
        ("fpd30", [0, 30, 0, 0], "bad"),
        ("fpd30", [0, 10, 10, 40], "good"),
        ("fpd30", [0, 0, 30, 60], "good"),
        ("fpd30", [0, 0], "good"),
        ("fpd30", [0, 10], "vanished"),
        ("fpd30", [0, 10, "closed"], "good"),
        ("fpd30", [0, "closed"], "good"),
        ("fpd30", [0, 10, "written_off"], "bad"),
        ("fpd60", [0, 30, 30, 60], "good"),
        ("fpd60", [0, 10, 41, 69], "bad"),
    ],
)
def test_outcomes(outcome, name, cells, expected):
    assert outcome(name, cells) == expected


def test_a_young_loan_is_immature_even_if_already_bad(outcome):
    assert outcome("dpd30_within_mob6", [0, 30, 60], first=10) == "too young"
    assert outcome("dpd30_within_mob2", [0, 30, 60], first=10) == "bad"


def test_a_loan_in_the_first_month_has_no_known_age(outcome):
    assert outcome("fpd1", [0, 5], first=0) == "unknown early history"


def test_the_band(outcome):
    late = [0, 5, 35, 0]
    assert outcome("dpd60_within_mob3", late, indeterminate_from=30) == "in the band"
    assert outcome("dpd60_at_mob3", late, indeterminate_from=30) == "good"
    with pytest.raises(ObligorError, match="must be below the 30 days"):
        outcome("dpd30_within_mob3", late, indeterminate_from=30)


def test_a_label_that_cannot_be_reached_is_refused_with_one_that_can(outcome, panel):
    with pytest.raises(ObligorError, match="longest term is 3 months. Use dpd60_at_mob3"):
        outcome("dpd90_at_mob6", [0, 0], term=3)
    assert outcome("dpd60_at_mob3", [0] * 4, term=3) == "good"
    with pytest.raises(ObligorError, match="Use dpd90_within_mob4"):
        portfolio.labels(panel, "dpd90_within_mob2")
    with pytest.raises(ObligorError, match="'bad90' is not a label. Write fpdN"):
        portfolio.labels(panel, "bad90")


def test_a_label_is_a_value_that_survives_json():
    label = Label.named("DPD90_within_mob12", 30)
    assert Label.model_validate_json(label.model_dump_json()) == label
    assert (label.name, label.horizon(1), Label.named("fpd30").horizon(1)) == (
        "dpd90_within_mob12",
        12,
        2,
    )


def test_the_choosing_table(history, columns):
    table = history(
        old=(0, [0] * 9),
        early=(1, [0, 30, 60, 90, "written_off"]),
        cured=(1, [0, 30, 0, 0, 0, 0, 0, 0]),
        later=(1, [0, 0, 0, 0, 30, 60, 90, 120]),
        clean=(1, [0, "closed"]),
        young=(6, [0, 30, 60]),
    )
    found = portfolio.compare_labels(table, ["dpd30_within_mob2", "dpd60_within_mob6"], **columns)
    assert found["seasoned", "bads", "immature", "bad_rate", "caught", "confirmed"].rows() == [
        (5, 3, 0, 0.6, 0.5, 0.5),
        (4, 2, 1, 0.5, 1.0, 1.0),
    ]
    short = portfolio.compare_labels(table, **columns, term=3)
    assert short["label"].to_list() == ["fpd1", "fpd30", "dpd30_within_mob3"]


def test_first_payment_default_by_cohort(book, panel):
    first = book.panel.filter(pl.int_range(pl.len()).over("loan_id") == 1)
    found = portfolio.originations(panel)
    assert found["fpd1_bads"].sum() == (first["dpd"] > 0).sum()
    assert found["fpd1_loans"].sum() == len(first)
    assert found["fpd30_rate"].tail(3).is_null().to_list() == [False, True, True]
