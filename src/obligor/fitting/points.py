"""Turn log-odds into points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from obligor.arrays import Floats
from obligor.binning.binned import Binned
from obligor.card.parts import PLACES, Bin, Characteristic, Estimate, Points
from obligor.card.scale import Calibration, Scale
from obligor.fitting.candidates import Candidates
from obligor.fitting.design import Design
from obligor.fitting.screening import Verdict
from obligor.fitting.selection import Selected
from obligor.study.scaling import Scaling


@dataclass(frozen=True)
class Additive:
    """A model whose log-odds of being good add one value per bin, and how it was chosen."""

    bins: list[Binned]
    log_odds: list[Floats]
    intercept: Estimate
    design: Design
    dropped: dict[str, Verdict]
    noise: dict[str, float]
    regression: Selected | None = None
    """The regression on WOE, if that is what gave the log-odds."""

    @classmethod
    def of(cls, candidates: Candidates, selected: Selected) -> "Additive":
        intercept, *slopes = selected.model.estimates()
        bins = [candidates.bins[name] for name in selected.names]
        log_odds = [slope.value * each.woe for each, slope in zip(bins, slopes, strict=True)]
        trail = (selected.design, selected.dropped, selected.noise)
        return cls(bins, log_odds, intercept, *trail, selected)


def choose_scale(settings: Scaling, intercept: float, log_odds: Sequence[Floats]) -> Scale:
    """The scale as set, or the one that takes the worst and best applicant to the range's ends."""
    score, pdo = settings.score, settings.pdo
    if settings.method == "linear" and settings.range:
        low, high = settings.range
        worst = intercept + sum(float(each.min()) for each in log_odds)
        best = intercept + sum(float(each.max()) for each in log_odds)
        factor = (high - low) / (best - worst)
        score = round(low + factor * (math.log(settings.odds) - worst), PLACES)
        pdo = round(factor * math.log(2), PLACES)
    return Scale(score=score, odds=settings.odds, pdo=pdo, range=settings.range)


def rounded_points(exact: float) -> dict[str, Any]:
    """The whole and exact points of a bin."""
    exact = round(exact, PLACES) + 0.0
    return {"points": round(exact), "points_exact": exact}


def scaled_parts(
    model: Additive, settings: Scaling, calibration: Calibration | None = None
) -> tuple[Scale, Points, tuple[Characteristic, ...]]:
    """The scale, the base points and the characteristics of a model.

    An offset or Platt calibration goes into the points. The coefficients stay as they were fitted.
    """
    shift, stretch = (calibration.intercept, calibration.slope) if calibration else (0.0, 1.0)
    bins, constant = model.bins, shift + stretch * model.intercept.value
    log_odds = [stretch * each for each in model.log_odds]
    slopes = model.regression.model.estimates()[1:] if model.regression else [None] * len(bins)
    scale = choose_scale(settings, constant, log_odds)
    base = scale.offset + scale.factor * constant
    spread = base / len(bins) if settings.base == "spread" else 0.0
    refuse = settings.no_evidence == "error"
    characteristics = tuple(
        Characteristic(
            name=binned.name,
            rules=binned.rules,
            coefficient=slope,
            bins=tuple(
                Bin(
                    **rounded_points(spread + scale.factor * value),
                    flag=flag,
                    refuse=refuse and not evidence.count,
                    evidence=evidence,
                )
                for value, flag, evidence in zip(
                    values.tolist(), binned.flags(), binned.evidence(), strict=True
                )
            ),
        )
        for binned, slope, values in zip(bins, slopes, log_odds, strict=True)
    )
    return scale, Points(**rounded_points(0.0 if spread else base)), characteristics
