"""Whole jobs, for holding one engine against another.

Each takes `given`, which puts a table where the engine reads it, and the `read` settings to use.
It returns its results by name.
"""

from functools import cache

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import obligor
from obligor import Card, portfolio
from tests.tables import crossed_loans


@cache
def loans():
    """Leaks, blanks, codes, weights and borrowers with several loans."""
    table = obligor.simulate.loans(3000, seed=5)
    rng = np.random.default_rng(5)
    return table.with_columns(
        w=pl.Series(rng.uniform(0.5, 2, len(table))),
        person=pl.Series(rng.integers(0, 2600, len(table))),
    )


@cache
def book():
    return obligor.simulate.book(60, months=30, seed=3)


@cache
def card():
    return obligor.build(loans(), target="bad").card


@cache
def small_card():
    return obligor.fit(loans(), "bad", features=["bureau_score", "home"])


@cache
def behavioural_card():
    return behavioural_build(lambda table: table, {})["card"]


def _built(results):
    return {"card": results.card, "predictions": results.predictions, **_tables(results)}


def _tables(results):
    return {f"table {name}": table for name, table in results.tables.items()}


def fit(given, read):
    derived = {"burden": "amount / income"}
    return {"card": obligor.fit(given(loans()), "bad", weight="w", derived=derived, read=read)}


def joint_fit(given, read):
    """With pairs, and with bins that hold over time."""
    days = pl.date(2020, 1, 1) + pl.duration(days=pl.row_index() // 10)
    table = crossed_loans(3000).with_columns(day=days)
    settings = {"interactions": 2, "date": "day", "binning": {"stable": True}}
    return {"card": obligor.fit(given(table), "bad", read=read, **settings)}


def build(given, read):
    return _built(obligor.build(given(loans()), target="bad", date="funded_on", read=read))


def calibrated_build(given, read):
    """Without ids, and with every option that reads the rows in a way of its own."""
    settings = {
        "calibration": {"method": "platt"},
        "imbalance": {"method": "weights"},
        "compare": {"challengers": ["logistic"]},
        "evidence": {"exact_up_to": 0},
    }
    return _built(
        obligor.build(given(loans().drop("loan_id")), target="bad", read=read, **settings)
    )


def validate(given, read):
    roles = {"date": "funded_on", "segment": "home", "borrower": "person", "weight": "w"}
    results = obligor.validate(
        given(loans()), card=card(), pd="true_pd", target="bad", read=read, **roles
    )
    return _tables(results)


def review(given, read):
    results = obligor.review_portfolio(
        given(book().panel),
        loans=given(book().loans),
        card=[behavioural_card(), small_card()],
        read=read,
        **book().columns,
    )
    return _tables(results)


def panel_functions(given, read):
    panel = portfolio.read_panel(given(book().panel), read=read, **_HISTORY)
    return {
        "labels": portfolio.labels(panel, "dpd30_within_mob6"),
        "months": portfolio.behaviour_table(panel),
        "features": portfolio.behaviour_features(panel),
        "vintages": portfolio.vintages(panel),
    }


def labelled_build(given, read):
    panel = {**_HISTORY, "data": given(book().panel)}
    return _built(
        obligor.build(given(book().loans), label="dpd30_within_mob9", panel=panel, read=read)
    )


def behavioural_build(given, read):
    behaviour = {"outcome": {"horizon": 6}}
    return _built(
        obligor.build(given(book().panel), behaviour=behaviour, panel=_HISTORY, read=read)
    )


def monitor(given, read):
    roles = {"date": "funded_on", "target": "bad", "segment": "home"}
    return _tables(obligor.monitor(card(), given(loans()), read=read, **roles))


def recalibrate(given, read):
    found = obligor.recalibrate(card(), given(loans()), target="bad", method="slope", read=read)
    return {"card": found.card, "table": found.table}


def compare(given, read):
    return _tables(obligor.compare(card(), small_card(), given(loans()), target="bad", read=read))


def infer_rejects(given, read):
    accepts, declined = given(loans()[500:]), given(loans()[:500].drop("bad"))
    found = obligor.infer_rejects(accepts, declined, "bad", uplift=2, read=read)
    tables = _tables(found)
    return {"card": found.card, **tables, "table rejects": tables["table rejects"].drop("source")}


_HISTORY = {"id": "loan_id", **{name: name for name in ("month", "dpd", "exit", "balance")}}
JOBS = [
    fit,
    joint_fit,
    build,
    calibrated_build,
    validate,
    review,
    panel_functions,
    labelled_build,
    behavioural_build,
    monitor,
    recalibrate,
    compare,
    infer_rejects,
]


@cache
def in_memory(job):
    return job(lambda table: table, {})


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, wanted in expected.items():
        try:
            (assert_same_card if isinstance(wanted, Card) else assert_same_table)(
                found[name], wanted
            )
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


def assert_same_card(found, expected):
    """The same bins, characteristics, points and policy, with coefficients within 1e-8."""
    assert [each.rules for each in found.characteristics] == [
        each.rules for each in expected.characteristics
    ]
    assert found.table()["points"].equals(expected.table()["points"])
    assert (found.inputs, found.policy) == (expected.inputs, expected.policy)
    assert_same_table(found.table(), expected.table())
    assert_same_table(found.selection(), expected.selection())
    assert_frame_equal(found.coefficients(), expected.coefficients(), rel_tol=1e-5, abs_tol=1e-8)
    ours, theirs = (each.coefficients()["coefficient"] for each in (found, expected))
    assert not ((ours - theirs).abs() >= 1e-8).any()


def assert_same_table(found, expected):
    found = pl.DataFrame(found.toArrow()) if hasattr(found, "toArrow") else found
    text = (pl.selectors.enum() | pl.selectors.categorical()).cast(pl.String)
    found, expected = (each.with_columns(text) for each in (found, expected))
    assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-7, abs_tol=1e-8)
