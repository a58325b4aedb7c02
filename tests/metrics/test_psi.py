import numpy as np
import pandas as pd
import polars as pl
import pytest

from obligor import ObligorError, metrics


def by_hand(expected, actual):
    e, a = (np.array(each) / sum(each) for each in (expected, actual))
    return ((a - e) * np.log(a / e)).sum()


def test_deciles_are_frozen_on_the_baseline(rng):
    before, after = rng.normal(size=1000), rng.normal(0.4, 1, 700)
    counts = np.bincount(np.sort(before)[100::100].searchsorted(after, side="right"))
    assert metrics.psi(before, after) == pytest.approx(by_hand([100] * 10, counts))
    assert metrics.psi(before, before) == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [(np.arange(500), np.arange(1000, 1500)), ([5] * 500, [9] * 500), ([5] * 500, [1] * 500)],
)
def test_populations_that_do_not_overlap(before, after):
    assert 5 < metrics.psi(before, after) < 20


def test_most_values_tie():
    before, after = [0] * 950 + list(range(1, 51)), [0] * 700 + [7] * 300
    assert metrics.psi(before, after) == pytest.approx(by_hand([950, 50], [700, 300]))


@pytest.mark.parametrize(
    "column", [list, pl.Series, pd.Series, lambda v: pd.Series(v, dtype="category")]
)
def test_blanks_and_new_categories_have_bins(column):
    before, after = ["a"] * 92 + [None] * 8, ["A "] * 74 + [None] * 26
    assert metrics.psi(column(before), column(after)) == pytest.approx(by_hand([92, 8], [74, 26]))
    assert metrics.psi(column(["a"] * 100), column(["a"] * 60 + ["new"] * 40)) > 1


def test_blank_numbers_weights_counts_and_shares():
    expected = by_hand([92, 8], [74, 26])
    assert metrics.psi(
        [1.0] * 92 + [None] * 8, np.array([1.0] * 74 + [np.nan] * 26)
    ) == pytest.approx(expected)
    assert metrics.psi(
        [1, 2], [1, 2], expected_weight=[92, 8], actual_weight=[74, 26]
    ) == pytest.approx(expected)
    assert metrics.psi_of_counts([92, 8], [740, 260]) == pytest.approx(expected)
    assert metrics.psi([0.92, 0.08], [0.74, 0.26]) == pytest.approx(expected)


def test_refusals():
    with pytest.raises(ObligorError, match="holds numbers, and the other categories"):
        metrics.psi([1, 2], ["a", "b"])
    with pytest.raises(ObligorError, match="actual must be one column"):
        metrics.psi([1, 2], [])
