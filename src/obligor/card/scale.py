"""The link between a score and the odds."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from obligor.arrays import Floats
from obligor.study.values import Value

# Past these log-odds a probability would round to exactly 0 or 1.
MAX_LOG_ODDS = 36.0

Score: TypeAlias = Annotated[int, Field(gt=-(2**53), lt=2**53)]
"""Whole points, few enough for a double to hold."""


def clipped(values: Any, low: float, high: float) -> Any:
    """An array or one number within limits. NumPy would take ten times as long over one."""
    if isinstance(values, np.ndarray):
        return values.clip(low, high)
    return low if values < low else high if values > high else values


class Scale(Value):
    """score = offset + factor × ln(good:bad odds). Higher is safer."""

    score: float
    """The score at the reference odds."""
    odds: float = Field(gt=0)
    """The reference odds, goods to one bad."""
    pdo: float = Field(ge=1e-6, le=1e9)
    """Points to double the odds."""
    range: tuple[Score, Score] | None = None
    """Scores are clipped to this range. The PD is not."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError(f"the range {list(self.range)} must run from low to high")
        return self

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        return self.score - self.factor * math.log(self.odds)

    @cached_property
    def _line(self) -> tuple[float, float]:
        return self.offset, self.factor

    def pd(self, score: Floats | float) -> Any:
        """The probability of going bad at an unclipped score.

        >>> round(float(Scale(score=600, odds=50, pdo=20).pd(620.0)), 6) == round(1 / 101, 6)
        True
        """
        offset, factor = self._line
        log_odds = (score - offset) / factor
        return 1 / (1 + np.exp(clipped(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)))


class Calibration(Value):
    """How the card was calibrated.

    An offset or Platt calibration is already in the points, and is only recorded here. An
    isotonic one gives the PD, by straight lines between its knots, and changes no score.
    """

    method: Literal["offset", "platt", "isotonic"]
    intercept: float = 0.0
    """Calibrated log-odds of being good = intercept + slope × the raw ones."""
    slope: float = Field(1.0, gt=0)
    scores: tuple[float, ...] = ()
    """The knots' unclipped exact scores, ascending."""
    pds: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _knots_are_monotone(self) -> Self:
        if len(self.scores) != len(self.pds) or bool(self.scores) != (self.method == "isotonic"):
            raise ValueError("an isotonic calibration, and no other, has a PD for each score")
        rising = all(low < high for low, high in pairwise(self.scores))
        falling = all(high >= low for high, low in pairwise(self.pds))
        if not (rising and falling and all(0 < pd < 1 for pd in self.pds)):
            raise ValueError("scores must rise, and PDs must fall and lie between 0 and 1")
        return self
