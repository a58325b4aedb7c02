"""Whether a card's baseline stands for all applicants, or only for those who were lent to.

A card does not know how its loans were chosen. Declined applicants score lower, so if its baseline
lacks them, a file of all applicants lies below it from the first period on.
"""

import math
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from obligor.metrics.intervals import CONFIDENCE
from obligor.metrics.stability import shift_between
from obligor.monitoring.periods import Span
from obligor.monitoring.population import Population, score_edges
from obligor.monitoring.signals import Judge
from obligor.monitoring.tally import OBSERVED, Tally

Scope: TypeAlias = Literal["applicants", "booked", "unclear"]

_BANDS = 10
_LEAST_GAP = 0.1
"""In standard deviations of the score. It makes a PSI of about 0.01."""
_NEARLY_ALL = 0.98
_MUCH_NEARER = 0.5


def baseline_scope(
    baseline: Population, first: Span, lent: Tally | None, cutoff: int | None, judge: Judge
) -> Scope:
    """By the first period. `lent` is those of its rows that are known to be loans, if any are."""
    applicants = Population.of(first.everyone)
    if not _is_lower(applicants, baseline, judge):
        return "applicants"
    if lent is None or not lent.loans:
        return "unclear"
    if lent.loans >= _NEARLY_ALL * first.everyone.loans:
        return "applicants"
    like, loans, all_ = (e.from_score(cutoff) for e in (baseline, Population.of(lent), applicants))
    if not (like.total and loans.total):
        return "unclear"
    fits = min(judge.triggers.psi_investigate, _MUCH_NEARER * _psi(like, all_))
    return "booked" if _psi(like, loans) < fits else "unclear"


def with_outcomes_only(tally: Tally) -> Tally:
    """Its counts by score, without the rows that have no outcome."""
    by_score = np.zeros_like(tally.by_score)
    by_score[:, OBSERVED] = tally.by_score[:, OBSERVED]
    return replace(tally, by_score=by_score)


def _is_lower(rows: Population, baseline: Population, judge: Judge) -> bool:
    if not rows.total:
        return False
    spread = math.sqrt((baseline.scores - baseline.mean) ** 2 @ baseline.loans / baseline.total)
    chance = judge.z() * math.sqrt(1 / rows.size + 1 / baseline.size)
    return baseline.mean - rows.mean > spread * max(_LEAST_GAP, chance)


def _psi(expected: Population, actual: Population) -> float:
    edges, sizes = score_edges(expected, _BANDS), (expected.size, actual.size)
    return shift_between(expected.in_bands(edges), actual.in_bands(edges), sizes, CONFIDENCE).psi
