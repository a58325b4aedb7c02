"""The link between a score and the odds."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from obligor.arrays import Floats
from obligor.study.values import Value

# Past these log-odds a probability would round to exactly 0 or 1.
MAX_LOG_ODDS = 36.0


class Scale(Value):
    """score = offset + factor × ln(good:bad odds). Higher is safer."""

    score: float
    """The score at the reference odds."""
    odds: float = Field(gt=0)
    """The reference odds, goods to one bad."""
    pdo: float = Field(gt=0)
    """Points to double the odds."""
    range: tuple[int, int] | None = None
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

    def pd(self, score: Floats | float) -> Floats:
        """The probability of going bad at an unclipped score.

        >>> round(float(Scale(score=600, odds=50, pdo=20).pd(620.0)), 6) == round(1 / 101, 6)
        True
        """
        log_odds = (score - self.offset) / self.factor
        bounded = np.minimum(np.maximum(log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS)
        return np.asarray(1 / (1 + np.exp(bounded)))
