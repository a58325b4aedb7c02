"""Bins whose order must hold in every period."""

from datetime import date
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import proportions_ztest

import obligor
from obligor import ObligorError
from obligor.binning.optimiser import best_partition
from obligor.data.loans import Totals
from obligor.study.binning import Binning
from tests.tables import shuffled

STABLE = {"date": "day", "binning": {"stable": True}}


def iv_if_stable(cells, starts, shape):
    """`cells` is by cell, period, and good or bad."""
    bins = np.add.reduceat(cells, starts)
    for before, after in pairwise(bins):
        rises = after[:, 1].sum() / after.sum() - before[:, 1].sum() / before.sum()
        if shape == "ascending" and rises <= 0:
            return None
        for a, b in zip(before, after, strict=True):
            against = "larger" if rises > 0 else "smaller"
            p = proportions_ztest([a[1], b[1]], [a.sum(), b.sum()], alternative=against)[1]
            if p < 0.05 / len(before):
                return None
    goods, bads = (bins.sum(axis=1) / bins.sum(axis=(0, 1))).T
    return ((goods - bads) * np.log(goods / bads)).sum()


@pytest.mark.parametrize("shape", ["ascending", "none"])
@pytest.mark.parametrize("seed", range(6))
def test_equals_brute_force(seed, shape):
    rng = np.random.default_rng(seed)
    bads = rng.binomial(200, np.linspace(0.15, 0.3, 6)[:, None] + rng.uniform(-0.1, 0.1, (6, 3)))
    cells = np.stack([200 - bads, bads], axis=2).astype(float)
    whole, (goods, bads) = cells.sum(axis=1), cells.sum(axis=(0, 1))
    found = best_partition(
        np.hstack([whole, cells.reshape(6, -1), whole]),
        Totals(3600, goods, bads, goods, bads, goods, bads),
        Binning(stable=True, bin_cost=0),
        shape,
    )
    every = ([0, *cuts] for size in range(6) for cuts in combinations(range(1, 6), size))
    best = max(iv_if_stable(cells, starts, shape) or 0 for starts in every)
    assert iv_if_stable(cells, found.starts, shape) == pytest.approx(best)


@pytest.fixture(scope="module")
def table():
    """Above 2, `fickle` is riskier in three years and much safer in the fourth."""
    rng = np.random.default_rng(0)
    steady, fickle = rng.integers(0, 4, (2, 16_000))
    year = rng.integers(0, 4, 16_000)
    rate = (
        0.05 + 0.04 * steady + 0.12 * (fickle > 1) + (fickle > 2) * np.where(year < 3, 0.15, -0.1)
    )
    columns = {"steady": steady, "fickle": fickle, "bad": rng.random(16_000) < rate}
    days = pl.Series("day", [date(2020 + each, 6, 1) for each in range(4)]).gather(year)
    return pl.DataFrame(columns).with_columns(days)


def cuts(result, name):
    return result.table().filter(characteristic=name, kind="interval")["low"][1:].to_list()


@pytest.mark.parametrize("method", ["woe", "joint"])
def test_only_the_cut_that_reverses_goes(table, method):
    free, stable = (obligor.fit(table, "bad", method=method, **each) for each in ({}, STABLE))
    assert 3 in cuts(free, "fickle")
    assert 3 not in cuts(stable, "fickle")
    assert 2 in cuts(stable, "fickle")
    assert cuts(stable, "steady") == cuts(free, "steady") == [1, 2, 3]


def test_categories_weights_and_rows_without_a_date(table):
    table = table.with_columns(
        pl.col("fickle").replace_strict(dict(enumerate("abcd"))),
        pl.when(pl.row_index() % 50 > 0).then("day"),
        w=1 + pl.row_index() % 2,
    )
    card = obligor.fit(table, "bad", weight="w", **STABLE)
    own = card.table().filter(characteristic="fickle")
    assert "c, d" in own["bin"]
    assert own["count"].sum() == len(table)
    again = obligor.fit(shuffled(table), "bad", weight="w", read={"batch_rows": 900}, **STABLE)
    assert again == card


def test_it_needs_dates_in_two_periods(table):
    with pytest.raises(ObligorError, match="binning.stable needs a date column"):
        obligor.fit_bins(table, "bad", binning={"stable": True})
    with pytest.raises(ObligorError, match="needs 2 to 120 periods, and 'day' gives 1 "):
        obligor.fit_bins(table.with_columns(day=date(2020, 1, 1)), "bad", **STABLE)
