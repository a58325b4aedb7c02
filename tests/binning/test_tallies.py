from functools import reduce
from operator import add

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from obligor.binning.decimals import shortest_between
from obligor.binning.number_tally import tally_numbers
from obligor.data.loans import Outcomes
from tests.tables import bins_of

FINITE = st.floats(-1e30, 1e30)


@given(FINITE, FINITE)
def test_the_shortest_decimal_lies_between(a, b):
    low, high = sorted([a, b])
    [cut] = shortest_between(np.array([low]), np.array([high]))
    assert low < cut <= high or low == high


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-30, 0), (1e12, 0), (1, 1e9), (1e-3, -5)])
def test_tallies_add_to_the_tally_of_the_whole(rng, unit, offset, weighted):
    values = rng.standard_t(2, 6000) * unit + offset
    values[:300], values[300:400], values[400:402] = np.nan, -999, [np.inf, -np.inf]
    bad, weight = rng.random(6000) < 0.2, rng.random(6000)

    def tally(rows):
        return tally_numbers(
            values[rows], Outcomes(bad[rows], None, weight[rows] if weighted else None), [-999.0]
        )

    whole = tally(np.arange(6000))
    parts = reduce(add, map(tally, np.split(rng.permutation(6000), [0, 1, 8, 900, 3000])))
    assert (parts.digits, parts.extremes) == (whole.digits, whole.extremes)
    np.testing.assert_array_equal(parts.lows, whole.lows)
    np.testing.assert_allclose(parts.all_counts, whole.all_counts)
    assert whole.all_counts[:, :2].sum() == 6000
    assert (whole.blank[:2].sum(), whole.codes[0, :2].sum()) == (300, 100)


@pytest.mark.parametrize(
    ("unit", "offset"), [(1e-9, 0), (1e7, 0), (1, 1e6), (1000, 1.6e9), (0.01, -50)]
)
def test_bins_are_as_good_and_as_short_in_any_unit_and_at_any_offset(rng, unit, offset):
    x = rng.normal(size=20_000)
    bad = rng.random(20_000) < 1 / (1 + np.exp(2 - x))
    plain = bins_of(pl.DataFrame({"x": x, "bad": bad}))
    moved = bins_of(pl.DataFrame({"x": x * unit + offset, "bad": bad}))
    assert moved["iv"].sum() == pytest.approx(plain["iv"].sum(), rel=0.02)
    for cut in moved["low"].drop_nulls()[1:]:
        hundredths = (cut - offset) / unit * 100
        assert hundredths == pytest.approx(round(hundredths), abs=1e-5)
