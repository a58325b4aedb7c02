"""What a column's curve is expected to look like, before the rows are seen."""

import numpy as np
from scipy.special import ndtri

from obligor.arrays import Floats

# Variances, against that of a random walk over one standard deviation of a number.
_TREND = 0.5
_CODE = 3.0
_CATEGORY = 3.0


def curve_basis(shares: Floats, intervals: int, rank: int) -> Floats:
    """Cells by curves, whose weighted sum has the prior when the weights are standard normal.

    Along the first `intervals` cells it is a straight line plus a random walk, both in normal
    scores, which penalises the differences between neighbours. Other cells are independent. Only
    the `rank` smoothest curves along the intervals are kept.
    """
    apart = np.flatnonzero(shares[intervals:]) + intervals
    curves = np.zeros((len(shares), 0))
    if intervals > 1 and shares[:intervals].any():
        along = _along_intervals(shares[:intervals], rank)
        curves = np.vstack([along, np.zeros((len(shares) - intervals, along.shape[1]))])
    alone = np.eye(len(shares))[:, apart] * np.sqrt(_CODE if intervals else _CATEGORY)
    basis = np.hstack([curves, alone])
    return np.asarray(basis - shares @ basis / shares.sum())


def _along_intervals(shares: Floats, rank: int) -> Floats:
    # The floor gives an empty manual bin a place, and the thin tails a say in what is kept.
    shares = shares / shares.sum() + 1e-4
    shares /= shares.sum()
    scores = ndtri(shares.cumsum() - shares / 2)
    covariance = _TREND * np.outer(scores, scores) - np.abs(scores[:, None] - scores) / 2
    covariance -= shares @ covariance
    covariance -= (covariance @ shares)[:, None]
    root = np.sqrt(shares + 1e-3)
    sizes, curves = np.linalg.eigh(covariance * np.outer(root, root))
    kept = slice(-min(rank, len(shares) - 1), None)
    return np.asarray(curves[:, kept] * np.sqrt(sizes[kept]) / root[:, None])
