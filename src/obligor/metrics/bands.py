"""Bands of about equal size that never split a tie."""

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.metrics.counts import RiskCounts

# Ties can leave a few loans between two bands. Under this share of a band, they join one.
_SLIVER = 0.21


def band_edges(levels: Floats, loans: Floats, bands: int) -> Floats:
    """Edges of bands `[low, high)` over ascending levels. A level that fills a band stands alone.

    >>> band_edges(np.arange(6.0), np.ones(6), 3).tolist()
    [2.0, 4.0]
    """
    up_to = loans.cumsum()
    size = up_to[-1] / bands * (1 - 1e-12)
    reached = up_to.searchsorted(size * np.arange(1, bands))
    heavy = reached[loans[reached] >= size * 1.000001]
    beyond = np.append(levels, np.nextafter(levels[-1], np.inf))
    return np.unique(beyond[np.concatenate([heavy, reached + 1])])


def band_starts(counts: RiskCounts, bands: int) -> Ints:
    """The first level of each band. With no more levels than bands, each is one, as a grade is."""
    if len(counts.risk) <= bands:
        return np.arange(len(counts.risk))
    edges = band_edges(counts.risk, counts.loans, bands)
    before, least = np.append(0, counts.loans.cumsum()), _SLIVER * counts.total / bands
    starts = [0]
    for start in counts.risk.searchsorted(edges).tolist():
        if min(before[start] - before[starts[-1]], before[-1] - before[start]) >= least:
            starts.append(start)
    return np.array(starts)


def in_bands(levels: Floats, values: Floats, edges: Floats) -> Floats:
    """The sum of `values` in each band, including the bands that have no level."""
    band = edges.searchsorted(levels, side="right")
    return np.bincount(band, values, len(edges) + 1).astype(np.float64)
