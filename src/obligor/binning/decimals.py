"""Arithmetic on short decimals, exact in doubles."""

import numpy as np

from obligor.arrays import Floats, Ints

MAX_DIGITS = 15
_EXACT_POWERS = np.array([float(f"1e{exponent}") for exponent in range(23)])
# A value stored in four bytes may lie this far, relatively, below the decimal it stands for.
_SINGLE_PRECISION = 2.0**-23


def decimal(mantissa: Floats, exponent: Ints) -> Floats:
    """The double that typing mantissa × 10^exponent gives. The mantissa is a whole number."""
    size = np.abs(exponent)
    power = _EXACT_POWERS.take(size, mode="clip")
    # Both operands are exact, so the one operation rounds correctly.
    values: Floats = np.where(exponent >= 0, mantissa * power, mantissa / power)
    if size.max(initial=0) >= len(_EXACT_POWERS):
        mantissas, exponents = np.broadcast_arrays(mantissa, exponent)
        far = np.abs(exponents) >= len(_EXACT_POWERS)
        pairs = zip(mantissas[far].tolist(), exponents[far].tolist(), strict=True)
        values[far] = [float(f"{m:.0f}e{e}") for m, e in pairs]
    return values


def shortest_between(below: Floats, at: Floats) -> Floats:
    """For each pair, the roundest decimal c with below < c <= at.

    >>> shortest_between(np.array([0.0, 0.00312, 36.0]), np.array([1.0, 0.00347, 60.0])).tolist()
    [1.0, 0.0034, 50.0]
    """
    clear = below + np.abs(below) * _SINGLE_PRECISION
    below = np.where(clear < at, clear, below)
    cuts = np.where((below < 0) & (at >= 0), 0.0, at)
    open_ = np.flatnonzero(cuts)
    size = np.maximum(np.abs(below[open_]), np.abs(at[open_]))
    decade = np.floor(np.log10(size)).astype(np.int64)
    # Five digits settle nearly every pair, so the rest are tried only where needed.
    for first in range(0, MAX_DIGITS, 5):
        if not len(open_):
            break
        exponent = np.maximum(decade[:, None] - np.arange(first, first + 5), -300)
        top = at[open_, None]
        mantissa = np.rint(top / 10.0**exponent)
        mantissa -= decimal(mantissa, exponent) > top
        # At each length, a last digit of 5 is rounder than any other.
        mantissas = np.stack([mantissa - mantissa % 5, mantissa], axis=2).reshape(len(open_), -1)
        options = decimal(mantissas, exponent.repeat(2, axis=1))
        fits = options > below[open_, None]
        found = fits.any(axis=1)
        cuts[open_[found]] = options[found, fits.argmax(axis=1)[found]]
        open_, decade = open_[~found], decade[~found]
    return cuts + 0.0
