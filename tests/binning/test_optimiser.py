"""The optimiser against brute force, which shares no code with it."""

import math
from itertools import combinations, groupby, pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportions_ztest

from obligor.binning.optimiser import best_partition
from obligor.data.loans import Totals
from obligor.study.binning import Binning

MOVES = {
    "ascending": [(), (1,)],
    "descending": [(), (-1,)],
    "peak": [(), (1,), (-1,), (1, -1)],
    "valley": [(), (1,), (-1,), (-1, 1)],
}


def iv_if_allowed(cells, starts, limits):
    goods, bads = map(sum, zip(*cells, strict=True))
    bins = [
        tuple(map(sum, zip(*cells[a:b], strict=True))) for a, b in pairwise([*starts, len(cells)])
    ]
    least = max(limits.min_rows, limits.min_share * (goods + bads) - 1e-9)
    if not limits.min_bins <= len(bins) <= limits.max_bins:
        return None
    if any(g + b < least or b < limits.min_bads for g, b in bins):
        return None
    moves = [np.sign(b2 * (g1 + b1) - b1 * (g2 + b2)) for (g1, b1), (g2, b2) in pairwise(bins)]
    if limits.shape != "none" and tuple(m for m, _ in groupby(moves)) not in MOVES[limits.shape]:
        return None
    for (g1, b1), (g2, b2) in pairwise(bins) if limits.max_p else ():
        if (
            not (b1 + b2 and g1 + g2)
            or proportions_ztest([b1, b2], [g1 + b1, g2 + b2])[1] > limits.max_p
        ):
            return None
    iv, cost = 0, limits.bin_cost * (1 / goods + 1 / bads)
    for g, b in bins:
        prior = 1 / min(goods, bads) if not g or not b or g + b < 30 else 0
        own = (g / goods - b / bads) * math.log((g / goods + prior) / (b / bads + prior))
        iv += max(own - 8 * cost * (min(g, b) < 3), 0)
    return iv - cost * (len(bins) - 1)


def optimised(cells, limits):
    goods, bads = map(sum, zip(*cells, strict=True))
    totals = Totals(goods + bads, goods, bads, goods, bads, goods, bads)
    return best_partition(np.array(cells, dtype=float), totals, limits, limits.shape)


@settings(max_examples=600)
@given(
    st.lists(st.tuples(st.integers(0, 90), st.integers(0, 30)).filter(sum), min_size=2, max_size=8),
    st.builds(
        Binning,
        shape=st.sampled_from([*MOVES, "none"]),
        max_bins=st.integers(3, 8),
        min_bins=st.sampled_from([1, 1, 2, 3]),
        min_rows=st.sampled_from([1, 30, 60]),
        min_bads=st.sampled_from([0, 1, 8]),
        min_share=st.sampled_from([0, 0.1, 0.25]),
        max_p=st.sampled_from([None, None, 0.05, 0.4]),
        bin_cost=st.sampled_from([0, 0, 1]),
    ),
)
def test_equals_brute_force(cells, limits):
    assume(all(map(sum, zip(*cells, strict=True))))
    inner = range(1, len(cells))
    every = ([0, *cuts] for size in range(len(cells)) for cuts in combinations(inner, size))
    allowed = [iv for starts in every if (iv := iv_if_allowed(cells, starts, limits)) is not None]
    found = optimised(cells, limits)
    if not allowed:
        assert found is None
    else:
        assert iv_if_allowed(cells, found.starts, limits) == pytest.approx(max(allowed), abs=1e-9)


def test_auto_prefers_monotone_unless_the_turn_is_clear():
    slight = [(1000 - b, b) for b in (50, 100, 150, 200, 185)]
    clear = [(1000 - b, b) for b in (200, 100, 50, 100, 200)]
    assert optimised(slight, Binning()).starts == [0, 1, 2, 3]
    assert optimised(clear, Binning()).starts == [0, 1, 2, 3, 4]
