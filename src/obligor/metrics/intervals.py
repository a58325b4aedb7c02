"""Estimates with their confidence intervals."""

import math
from statistics import NormalDist
from typing import NamedTuple

from obligor.study.evidence import Measuring

CONFIDENCE = Measuring().confidence
BANDS = Measuring().bands


class Interval(NamedTuple):
    """A figure, and the range that holds its true value with the stated confidence."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def normal(
        cls,
        value: float,
        variance: float,
        confidence: float,
        within: tuple[float, float] = (-math.inf, math.inf),
    ) -> "Interval":
        """value ± z × √variance, kept within what is possible."""
        if not math.isfinite(variance):
            return cls(value)
        margin = z_of(confidence) * math.sqrt(max(variance, 0))
        return cls(value, max(value - margin, within[0]), min(value + margin, within[1]))


def z_of(confidence: float) -> float:
    """The standard normal value that leaves 1 − confidence in the two tails."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))
