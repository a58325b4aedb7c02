"""Find the patterns in a table of events by cohort and month on book.

The model is events ~ Poisson(exposure × a rate for each MOB × exp(Σ βx)), where each x is a
pattern: a step in calendar time, a step or a ramp over cohorts, or one cohort's burst. The MOB
rates are profiled out, so the size of each cohort sets how much it can say.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from obligor.arrays import Floats, Ints
from obligor.study.panel import DiagnosisSettings

Shape: TypeAlias = Literal["calendar_step", "cohort_step", "cohort_ramp", "early_burst", "cohort"]
_MOST_PATTERNS = 5
_FEWEST_EVENTS = 10
_STEP_COHORTS, _RAMP_COHORTS = 2, 4
_EXTRA_NOISE_P = 0.1
_NEWTON_STEPS = 25
_LARGEST_EFFECT = 6.0


@dataclass(frozen=True)
class Pattern:
    """A candidate: its shape, the cohort or calendar month where it starts, and its x."""

    shape: Shape
    start: int
    x: Floats
    """From 0 to 1 for each cohort and MOB."""


@dataclass(frozen=True)
class Found:
    """A pattern that the events bear out."""

    pattern: Pattern
    ratio: float
    """The rate where x is 1, over the rate where it is 0."""
    low: float
    high: float
    p_value: float
    """Corrected for the number of patterns that were tried."""


def candidates(exposure: Floats, burst_mob: int) -> Iterator[Pattern]:
    """Every pattern that some loans at a MOB are in and others are not."""
    grid = np.indices(exposure.shape)
    cohort, mob = grid[0], grid[1]
    present = np.flatnonzero(exposure.any(axis=1))
    seen = exposure > 0
    every = []
    for place, start in enumerate(present.tolist()):
        later = len(present) - place
        if len(present) > 2:
            every.append(
                Pattern("early_burst", start, (cohort == start) * (mob <= burst_mob) * 1.0)
            )
            every.append(Pattern("cohort", start, (cohort == start) * 1.0))
        if min(place, later) >= _STEP_COHORTS:
            every.append(Pattern("cohort_step", start, (cohort >= start) * 1.0))
        if place and later >= _RAMP_COHORTS:
            ramp = np.clip((cohort - start + 1) / (present[-1] - start + 1), 0, 1)
            every.append(Pattern("cohort_ramp", start, ramp))
    months = np.unique((cohort + mob)[seen]).tolist()
    every += [Pattern("calendar_step", start, (cohort + mob >= start) * 1.0) for start in months]
    for pattern in every:
        high, low = pattern.x.max(0, where=seen, initial=0), pattern.x.min(0, where=seen, initial=1)
        if (high > low).any():
            yield pattern


@dataclass(frozen=True)
class _Fit:
    effects: Floats
    information: Floats
    expected: Floats
    log_likelihood: float


def _shares(weights: Floats) -> Floats:
    """Each cohort's share of its MOB."""
    return np.asarray(weights / np.maximum(weights.sum(axis=-2, keepdims=True), 1e-300))


def _fit(events: Floats, exposure: Floats, patterns: Sequence[Pattern]) -> _Fit:
    x = np.array([each.x for each in patterns]).reshape(len(patterns), *events.shape)
    effects, totals = np.zeros(len(x)), events.sum(axis=0)
    for _ in range(_NEWTON_STEPS):
        shares = _shares(exposure * np.exp(np.tensordot(effects, x, 1)))
        centred = x - (x * shares).sum(axis=1, keepdims=True)
        information = np.einsum("icm,jcm->ij", centred * (shares * totals), centred)
        information += 1e-6 * np.eye(len(x))
        step = np.linalg.solve(information, (centred * events).sum(axis=(1, 2)))
        step /= max(1.0, np.abs(step).max(initial=0))
        moved = np.clip(effects + step, -_LARGEST_EFFECT, _LARGEST_EFFECT)
        if np.abs(moved - effects).max(initial=0) < 1e-8:
            break
        effects = moved
    return _Fit(effects, information, shares * totals, float(special.xlogy(events, shares).sum()))


def _best(events: Floats, expected: Floats, x: Floats) -> Ints:
    """The candidates in order of the likelihood that each adds alone."""
    effects, totals = np.zeros((len(x), 1, 1)), events.sum(axis=0)
    observed = (x * events).sum(axis=(1, 2))
    for _ in range(6):
        shares = _shares(expected * np.exp(effects * x))
        mean = (x * shares).sum(axis=1)
        variance = ((x * x * shares).sum(axis=1) - mean**2) @ totals
        effects[:, 0, 0] += np.clip((observed - mean @ totals) / (variance + 1e-9), -1, 1)
    gain = special.xlogy(events, _shares(expected * np.exp(effects * x))).sum(axis=(1, 2))
    return np.argsort(-gain.round(6), kind="stable")


def _noise(events: Floats, expected: Floats, fitted: int) -> list[tuple[float, int]]:
    """Pearson's dispersion of the cells, the cohorts and the months, with degrees of freedom."""
    cohort, mob = np.indices(events.shape)
    found = []
    for group, used in (
        (np.arange(events.size), np.count_nonzero(expected.sum(axis=0) >= 5)),
        (cohort.ravel(), 1),
        ((cohort + mob).ravel(), 1),
    ):
        seen, due = (np.bincount(group, each.ravel()) for each in (events, expected))
        enough = due >= 2
        if (freedom := int(enough.sum() - used - fitted)) >= 4:
            found.append(
                (float(((seen - due)[enough] ** 2 / due[enough]).sum() / freedom), freedom)
            )
    return found


def _chance(gain: float, noise: Sequence[tuple[float, int]]) -> float:
    """The p-value of a gain in log-likelihood, against the noisiest view of the book.

    Where the noise is clearly more than Poisson's, its size is only an estimate, so the test is F.
    """
    deviance = max(2 * gain, 0)
    chances = [special.chdtrc(1, deviance)]
    for ratio, freedom in noise:
        is_extra = special.chdtrc(freedom, ratio * freedom) < _EXTRA_NOISE_P
        scaled = deviance / max(ratio, 1)
        chances.append(special.fdtrc(1, freedom, scaled) if is_extra else special.chdtrc(1, scaled))
    return float(max(chances))


def find_patterns(events: Floats, exposure: Floats, settings: DiagnosisSettings) -> list[Found]:
    """Add patterns while they pass a Bonferroni test, then drop those that the noise explains."""
    tried = list(candidates(exposure, settings.burst_mob))
    if not tried or events.sum() < _FEWEST_EVENTS:
        return []
    x = np.array([each.x for each in tried])

    def p_value(gain: float, noise: Sequence[tuple[float, int]] = ()) -> float:
        return min(1.0, _chance(gain, noise) * len(tried))

    def best_beside(others: list[Pattern]) -> tuple[Pattern, float]:
        base = _fit(events, exposure, others)
        shortlist = [tried[index] for index in _best(events, base.expected, x)[:12]]
        fits = [_fit(events, exposure, [*others, each]).log_likelihood for each in shortlist]
        best = int(np.argmax(np.round(fits, 6)))
        return shortlist[best], fits[best] - base.log_likelihood

    chosen: list[Pattern] = []
    while len(chosen) < _MOST_PATTERNS:
        pattern, gain = best_beside(chosen)
        if p_value(gain) > settings.false_alarm_rate:
            break
        chosen.append(pattern)
        # An earlier choice may have been standing in for the one just made.
        for index in range(len(chosen) - 1):
            chosen[index] = best_beside(_without(chosen, index))[0]
    while chosen:
        fit = _fit(events, exposure, chosen)
        noise = _noise(events, fit.expected, 2 * len(chosen))
        rest = [_fit(events, exposure, _without(chosen, i)) for i in range(len(chosen))]
        gains = [fit.log_likelihood - each.log_likelihood for each in rest]
        if p_value(min(gains), noise) > settings.false_alarm_rate:
            del chosen[int(np.argmin(gains))]
            continue
        dispersion = max([1.0, *(ratio for ratio, _ in noise)])
        errors = np.sqrt(dispersion * np.diag(np.linalg.inv(fit.information)))
        margins = np.minimum(errors * special.ndtri(0.5 + settings.confidence / 2), 50)
        found = [
            Found(each, exp(b), exp(b - margin), exp(b + margin), p_value(gain, noise))
            for each, b, margin, gain in zip(chosen, fit.effects, margins, gains, strict=True)
        ]
        large = [each for each in found if max(each.ratio, 1 / each.ratio) >= settings.min_ratio]
        return sorted(large, key=lambda each: each.p_value)
    return []


def _without(patterns: list[Pattern], index: int) -> list[Pattern]:
    return patterns[:index] + patterns[index + 1 :]
