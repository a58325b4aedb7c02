from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from obligor import ObligorError, portfolio
from obligor.study.behaviour import USUAL_FEATURES, Behaviour

OUTCOME = ["outcome", "bad", "reason"]
CUT = date(2022, 3, 31)


@pytest.mark.parametrize("change", ["remove", "scramble"])
@pytest.mark.parametrize("stated", [True, False])
def test_changing_later_months_changes_no_feature(book, change, stated, rng):
    unstated = {"exit", "originated", "amount", "write_off"}
    columns = {key: each for key, each in book.columns.items() if stated or key not in unstated}
    rows = book.panel.sample(fraction=0.97, seed=0).with_columns(cap=pl.col("due") * 50)
    earlier, later = rows.filter(pl.col("month") <= CUT), rows.filter(pl.col("month") > CUT)
    later = later.with_columns(pl.exclude("loan_id", "month").shuffle(1)).sample(
        fraction=0.6, seed=0
    )
    changed = earlier if change == "remove" else pl.concat([earlier, later])
    before, after = (
        portfolio.behaviour_table(each, loans=book.loans, limit="cap", **columns)
        .filter(pl.col("month") <= CUT)
        .drop(OUTCOME)
        for each in (rows, changed)
    )
    assert len(before) > 5000
    assert len(before.columns) == len(USUAL_FEATURES) + 3
    assert_frame_equal(before, after, check_exact=True)


def test_one_month_for_scoring_is_the_same_rows(panel):
    table = portfolio.behaviour_table(panel).drop(OUTCOME)
    for as_of in ("2022-03", CUT, 202203):
        found = portfolio.behaviour_features(panel, as_of=as_of)
        assert_frame_equal(found, table.filter(month=date(2022, 3, 1)))
    assert portfolio.behaviour_features(panel)["month"].unique().item() == date(2023, 6, 1)
    with pytest.raises(ObligorError, match="'2030-01'.*from 2021-01 to 2023-06"):
        portfolio.behaviour_features(panel, as_of="2030-01")


def test_who_is_scored_and_what_follows(history, columns):
    table = history(
        a=(0, [0, 0, 0, 30, 60, 90, 120, 0, 0, 60, 90]),
        b=(1, [0, 0, 0, 0, "closed"]),
        c=(1, [0, 0, 0, 0, 0, 0]),
    )
    found = portfolio.behaviour_table(table, **columns)
    outcomes = found.group_by("id").agg(
        pl.concat_str("month", pl.col("outcome").cast(str).str.head(2))
    )
    assert dict(outcomes.iter_rows()) == {
        "a": ["2ba", "3ba", "4ba", "7ba", "8im", "9im"],
        "b": ["3go", "4go"],
        "c": ["3go", "4in", "5in", "6in"],
    }
    assert found.filter(id="a")["mob"].is_null().all()
    sooner = portfolio.behaviour_table(table, {"outcome": {"days": 30, "horizon": 1}}, **columns)
    assert sooner.filter(id="a")["month", "bad"].rows() == [(2, 1), (7, 0), (8, 1)]


def test_ratios_by_hand(history, columns):
    table = history(a=(0, [0, 0, 10, 0])).with_columns(
        owed=pl.Series([100, 400, 300, 200]), paid=pl.Series([0, 50, 0, 70]), bill=50, cap=800
    )
    money = {"balance": "owed", "payment": "paid", "due": "bill"}
    row = portfolio.behaviour_features(table, **columns, **money)
    names = ["payment_ratio_1m", "payment_ratio_3m", "balance_ratio", "balance_change_3m"]
    assert np.allclose(row[names].row(0), [1.4, 0.8, 0.5, 1])
    limited = portfolio.behaviour_features(table, **columns, **money, limit="cap")
    assert limited["utilisation"].item() == 0.25


def test_a_stored_definition_needs_its_columns(panel, history, columns):
    stored = portfolio.define_behaviour(panel, None).model_dump_json()
    definition = Behaviour.model_validate_json(stored)
    with pytest.raises(ObligorError, match="payment_ratio_1m needs 'panel.payment', 'panel.due'"):
        portfolio.behaviour_features(history(a=(0, [0] * 4)), definition, **columns)
    with pytest.raises(ObligorError, match="dpd_change needs months"):
        portfolio.behaviour_table(panel, {"features": [{"kind": "dpd_change"}]})
