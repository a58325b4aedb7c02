"""Declined applicants who are marked good, as when blank outcomes become 0."""

import numpy as np
from scipy import special

from obligor.arrays import Floats, Mask
from obligor.errors import ObligorError
from obligor.fitting.masses import BAD_LOAN
from obligor.monitoring.booking import cliff
from obligor.monitoring.periods import Span
from obligor.monitoring.tally import EXPECTED, LOANS, WEIGHT, Tally

# Real declines go bad more often than booked loans. Overrides leave a few bads among filled ones.
_MOST_OF_THE_BOOKED_RATE = 0.5
_BY_CHANCE = 3e-7


def declines_marked_good(whole: Span) -> bool:
    """Whether the rows that the policy declines have outcomes, and far too few bads.

    Where the bads stop at some other score, nothing says who was declined, and that is refused.
    """
    booked = whole.booked
    if booked is None:
        return False
    filled = _far_too_few(_sums(whole.everyone) - _sums(booked), _sums(booked))
    _refuse_a_cliff(booked if filled else whole.everyone)
    return filled


def _sums(tally: Tally, kept: Mask | slice = slice(None)) -> Floats:
    """How many went bad, and the weight of all that have an outcome."""
    bads, weight = tally.by_score[kept, BAD_LOAN, LOANS], tally.observed[kept, WEIGHT]
    return np.array([bads.sum(), weight.sum()])


def _far_too_few(declined: Floats, booked: Floats) -> bool:
    found, due = max(declined[0], 0), declined[1] * booked[0] / booked[1] if booked[1] else 0.0
    return bool(found < _MOST_OF_THE_BOOKED_RATE * due and special.pdtr(found, due) < _BY_CHANCE)


def _refuse_a_cliff(tally: Tally) -> None:
    due = tally.observed[:, EXPECTED if tally.observed[:, EXPECTED].any() else WEIGHT]
    bads = tally.by_score[:, BAD_LOAN, LOANS]
    if (score := cliff((tally.scores, due), (tally.scores, bads))) is None:
        return
    # A broken input can give ordinary loans low scores. Those go bad as often as the rest.
    if _far_too_few(_sums(tally, tally.scores < score), _sums(tally, tally.scores >= score)):
        raise ObligorError(
            f"Bads all but stop under a score of {score}, though rows there have outcomes. Those "
            "look like declined applicants who are marked good. Leave their outcomes blank, or "
            "name the column that says who was booked (--booked)."
        )
