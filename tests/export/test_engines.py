"""Every executed format gives the card's own results, on its real engine."""

from datetime import time

import polars as pl
import pytest

from benchmarks import engines, exports
from obligor import Card, export
from obligor.export.probing import expected_results
from tests.cards import generated_card

SEEDS = {"pmml": (1, 2, 3), "xlsx": (1, 2)}


def assert_agrees(run, jobs):
    for (card, rows), returned in zip(jobs, run(jobs), strict=True):
        wrong = engines.differences(expected_results(card, rows), returned)
        assert not wrong, (rows.row(wrong[0][0], named=True), wrong[:5])


def probed(card, finite=False):
    probes = export.probes(card, finite=finite)
    return card, pl.DataFrame([probes[each.name] for each in card.inputs])


@pytest.mark.parametrize("name", engines.ENGINES)
def test_probes_of_fitted_and_generated_cards(engine, card, name):
    run = engine(name)
    cards = [*map(generated_card, SEEDS.get(name, range(6))), *[card] * (name not in SEEDS)]
    assert_agrees(run, [probed(each, finite=name == "xlsx") for each in cards])


@pytest.mark.parametrize("name", engines.ENGINES)
def test_lending_club(engine, books, name):
    """The slow engines take a sample here, and every loan in the benchmark."""
    run = engine(name)
    card, loans = exports.lending_club()
    assert len(loans) == 42_535
    assert card.policy.tiers
    assert card.policy.knockouts
    sample = {"pmml": 300, "xlsx": 100}.get(name)
    assert_agrees(run, [(card, loans.sample(sample, seed=0) if sample else loans)])


def one_input(kind, rules, **more):
    bins = [{"points": at} for at in range(len(rules))]
    rules = [{"when": when, "bin": at} for at, when in enumerate(rules)]
    characteristics = [{"name": "x", "rules": rules, "bins": bins}]
    return Card.checked(
        {"inputs": [{"name": "x", "kind": kind}], "characteristics": characteristics}
    )


@pytest.mark.parametrize("name", ["duckdb", "sqlite", "postgres", "python"])
def test_hundreds_of_short_decimal_cuts(engine, name):
    cuts = [round(0.002801 + step * 1e-6, 6) for step in range(200)]
    ends = zip([None, *cuts], [*cuts, None], strict=True)
    ranges = [[{"test": "range", "input": "x", "low": low, "high": high}] for low, high in ends]
    assert_agrees(engine(name), [probed(one_input("number", [*ranges, []]))])


@pytest.mark.parametrize("name", ["sqlite", "python"])
def test_text_in_a_column_of_numbers_is_blank_or_invalid_and_never_zero(engine, name):
    card = one_input("number", [[{"test": "missing", "input": "x"}], []])
    [found] = engine(name)([(card, pl.DataFrame({"x": ["", " NA ", "about 5"]}))])
    assert [(row["score"], row["flags"]) for row in found] == [
        (0, ""),
        (0, ""),
        (None, "x: invalid"),
    ]


def test_a_four_byte_column_and_timestamps(engine):
    card, rows = probed(generated_card(1))
    rows = rows.with_columns(
        pl.selectors.float().cast(pl.Float32),
        applied=pl.col("applied").dt.combine(time(23, 59)),
    )
    assert_agrees(engine("duckdb"), [(card, rows)])
