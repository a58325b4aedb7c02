"""How far a population has moved."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from obligor.arrays import Floats
from obligor.data.column_type import as_floats
from obligor.data.text import categories, category_key
from obligor.errors import ObligorError
from obligor.metrics import arguments
from obligor.metrics.bands import band_edges, in_bands
from obligor.metrics.intervals import BANDS, CONFIDENCE

EMPTY_BIN_LOANS = 0.5
"""What a bin that is empty on one side only is taken to hold there, so that PSI stays finite."""
# Shares do not say how many loans are behind them.
_LOANS_BEHIND_SHARES = 10_000


class Shift(NamedTuple):
    """A population stability index, bin by bin."""

    expected: Floats
    """Shares."""
    actual: Floats
    parts: Floats
    noise: float
    """The level that chance alone stays below."""

    @property
    def psi(self) -> float:
        return float(self.parts.sum())


def psi_noise(expected: float, actual: float, bins: int, confidence: float = CONFIDENCE) -> float:
    """(1/n + 1/m) × χ²(B − 1), after Yurdakul and Naranjo, for samples of n and m loans.

    >>> round(psi_noise(200, 200, 10), 3)
    0.169
    """
    quantile = float(special.chdtri(bins - 1, 1 - confidence)) if bins > 1 else 0.0
    return (1 / expected + 1 / actual) * quantile


def shift_between(
    expected: Floats, actual: Floats, sizes: tuple[float, float], confidence: float
) -> Shift:
    """PSI = Σ (a − e) ln(a / e), from the weight in each bin and the effective sample sizes."""
    shares = [each / each.sum() for each in (expected, actual)]
    used = (expected > 0) | (actual > 0)
    e, a = (
        np.where(own > 0, own, np.minimum(EMPTY_BIN_LOANS / size, np.where(used, other, 1)))
        for own, other, size in zip(shares, shares[::-1], sizes, strict=True)
    )
    parts = (a - e) * np.log(a / e) * used
    return Shift(shares[0], shares[1], parts, psi_noise(*sizes, int(used.sum()), confidence))


def psi_of_counts(expected: Any, actual: Any) -> float:
    """PSI from the loans, or the shares, in each of the same bins.

    >>> round(psi_of_counts([50, 50], [40, 60]), 4)
    0.0405
    """
    first = arguments.numbers(expected, "expected")
    second = arguments.numbers(actual, "actual")
    if len(first) != len(second):
        raise ObligorError(f"expected has {len(first)} bins, and actual has {len(second)}.")
    for name, counts in (("expected", first), ("actual", second)):
        arguments.weights(counts, name, len(counts))
        if not counts.any():
            raise ObligorError(f"{name} holds no loans.")
    n, m = (_LOANS_BEHIND_SHARES if _are_shares(each) else each.sum() for each in (first, second))
    return shift_between(first, second, (n, m), CONFIDENCE).psi


def psi(
    expected: Any,
    actual: Any,
    bins: int = BANDS,
    expected_weight: Any = None,
    actual_weight: Any = None,
) -> float:
    """PSI between two samples of numbers or categories, on bins frozen on `expected`.

    Blanks have a bin of their own, and so do categories that `expected` lacks. Two equally long
    lists that each add up to 1 are shares already; for counts, use `psi_of_counts`.
    """
    if bins < 2:
        raise ObligorError(f"bins must be 2 or more (got {bins}).")
    first, second = _sample(expected, "expected"), _sample(actual, "actual")
    weights = [
        _sample_weights(weight, name, len(sample))
        for weight, name, sample in (
            (expected_weight, "expected_weight", first),
            (actual_weight, "actual_weight", second),
        )
    ]
    numeric = [each.dtype.is_numeric() or each.dtype.is_temporal() for each in (first, second)]
    if numeric[0] != numeric[1] and first.count() and second.count():
        raise ObligorError("One of expected and actual holds numbers, and the other categories.")
    if any(numeric):
        values = [as_floats(first), as_floats(second)]
        if len(first) == len(second) and all(map(_are_shares, values)):
            return psi_of_counts(*values)
        counts = _number_counts(values, weights, bins)
    else:
        counts = _category_counts([first, second], weights)
    n, m = (float(each.sum() ** 2 / (each @ each)) for each in weights)
    return shift_between(counts[0], counts[1], (n, m), CONFIDENCE).psi


def _are_shares(values: Floats) -> bool:
    return len(values) > 1 and bool((values >= 0).all()) and abs(values.sum() - 1) < 1e-6


def _sample(values: Any, name: str) -> pl.Series:
    if np.ndim(values) != 1 or not len(values):
        raise ObligorError(f"{name} must be one column with at least one value.")
    if getattr(values, "dtype", None) is np.dtype(object) or isinstance(values, list | tuple):
        values = [None if isinstance(each, float) and each != each else each for each in values]
    return pl.Series(values, strict=False)


def _sample_weights(weight: Any, name: str, length: int) -> Floats:
    found = arguments.weights(weight, name, length)
    if found is not None and not found.any():
        raise ObligorError(f"{name} is 0 in every row.")
    return np.ones(length) if found is None else found


def _number_counts(samples: list[Floats], weights: list[Floats], bins: int) -> list[Floats]:
    known = [~np.isnan(each) for each in samples]
    levels, level = np.unique(samples[0][known[0]], return_inverse=True)
    loans = np.bincount(level, weights[0][known[0]]).astype(np.float64)
    edges = band_edges(levels, loans, bins) if loans.any() else np.zeros(0)
    return [
        np.append(in_bands(values[filled], weight[filled], edges), weight[~filled].sum())
        for values, weight, filled in zip(samples, weights, known, strict=True)
    ]


def _category_counts(samples: list[pl.Series], weights: list[Floats]) -> list[Floats]:
    found = [categories(each) for each in samples]
    keys = [[value and category_key(value) for value in each.values] for each in found]
    seen = [keys[0][code] for code in np.unique(found[0].codes)]
    place = {key: index for index, key in enumerate(dict.fromkeys([None, *seen]))}
    return [
        np.bincount(
            np.array([place.get(key, len(place)) for key in own])[each.codes],
            weight,
            len(place) + 1,
        ).astype(np.float64)
        for own, each, weight in zip(keys, found, weights, strict=True)
    ]
