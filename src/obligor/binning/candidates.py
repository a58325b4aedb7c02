"""Choose the cuts that the optimiser may use: short decimals near evenly spaced quantiles."""

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.binning.decimals import shortest_between

# How far from its quantile, as a part of the distance to the next, a cut may go to be rounder.
_CANDIDATE_LEEWAY = 0.35
_QUANTILE_LEEWAY = 0.03


def candidate_cuts(lows: Floats, mass: Floats, wanted: int, least_share: float) -> Floats:
    """Cuts between cells. A value that many loans share gets one on each side.

    `least_share` is the smallest bin allowed, as a share of `mass`. It adds a cut in each tail.
    """
    if len(lows) <= wanted + 1:
        return shortest_between(lows[:-1], lows[1:])
    shares = mass / mass.sum()
    # Capping the common values leaves the candidates to the rest of the distribution.
    capped = np.minimum(shares, 2 / wanted)
    first, last = _windows(
        capped / capped.sum(), np.arange(1, wanted) / wanted, _CANDIDATE_LEEWAY / wanted
    )
    if 0 < least_share < 0.1:
        tails = np.array([1.15 * least_share, 1 - 1.15 * least_share])
        tail_first, tail_last = _windows(shares, tails, 0.15 * least_share)
        first, last = np.append(first, tail_first), np.append(last, tail_last)
    # An empty window lies inside one cell, whose two sides then stand in for it.
    inside = first > last
    sides = np.concatenate([first[inside], last[inside]])
    return _roundest(lows, np.append(first[~inside], sides), np.append(last[~inside], sides))


def quantile_cuts(lows: Floats, mass: Floats, bins: int) -> Floats:
    """Cuts that give bins of nearly equal size. Ties can leave fewer."""
    if len(lows) < 2:
        return np.zeros(0)
    shares, targets = mass / mass.sum(), np.arange(1, bins) / bins
    first, last = _windows(shares, targets, _QUANTILE_LEEWAY / bins)
    nearest = 1 + np.abs(_shares_below(shares)[1:-1] - targets[:, None]).argmin(axis=1)
    inside = first > last
    return _roundest(lows, np.where(inside, nearest, first), np.where(inside, nearest, last))


def _shares_below(shares: Floats) -> Floats:
    # Rounded, since sums of weights differ in their last digits from one row order to another.
    return np.concatenate([[0], shares.cumsum()]).round(11)


def _windows(shares: Floats, targets: Floats, leeway: float) -> tuple[Ints, Ints]:
    """The first and last cell that starts within `leeway` of each target share."""
    below = _shares_below(shares)
    return below.searchsorted(targets - leeway), below.searchsorted(targets + leeway, "right") - 1


def _roundest(lows: Floats, first: Ints, last: Ints) -> Floats:
    """The roundest cut just before one of the cells in each window, and one cut per gap."""
    first, last = np.maximum(first, 1), np.minimum(last, len(lows) - 1)
    usable = first <= last
    cuts = np.unique(shortest_between(lows[first[usable] - 1], lows[last[usable]]))
    return cuts[np.unique(lows.searchsorted(cuts), return_index=True)[1]]


def merge_cells(lows: Floats, counts: Floats, cuts: Floats) -> Floats:
    """Counts in the intervals between cuts, some of which may be empty."""
    interval = cuts.searchsorted(lows, "right")
    columns = [np.bincount(interval, each, len(cuts) + 1) for each in counts.T]
    return np.column_stack(columns).astype(np.float64)
