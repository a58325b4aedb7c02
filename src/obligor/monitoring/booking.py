"""Tell booked loans from applicants: by a column, or by the cliff that a cut-off leaves."""

from collections.abc import Callable

import numpy as np
from scipy import special

from obligor.arrays import Floats, Ints, Mask
from obligor.data import outcome
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, listed, quoted
from obligor.study.monitoring import Observing

_YES = ("1", "y", "yes", "t", "approve", "approved", "accept", "accepted", "booked", "funded")
_NO = ("0", "n", "no", "f", "decline", "declined", "reject", "rejected", "withdrawn", "cancelled")

# Scores are compared over this share of the baseline on each side of a possible cut-off.
_WINDOW = 0.05
# Overrides let a few loans through. Drift tilts the scores, but never this much in so short a way.
_MOST_LEAK = 0.25
_LEAST_DECLINED = 0.015
_CLIFF_P = 1e-5
_TOO_FEW_TO_MISS = 5


def booked_rows(rows: Rows, settings: Observing, table: str) -> Callable[[Batch], Mask] | None:
    """A function that reads the `booked` column, if there is one. A blank is not booked."""
    if not (column := settings.booked):
        return None
    found = rows.fold(lambda batch: outcome.count_values(batch[column], None))
    yes = tuple(map(outcome.outcome_key, settings.booked_values)) or _YES
    keys = {value: outcome.outcome_key(value) for value in sorted(found)}
    unknown = [value for value, key in keys.items() if key not in (*yes, *_NO)]
    if (unknown and not settings.booked_values) or not set(yes) & set(keys.values()):
        raise ObligorError(
            f"{table}, column {quoted(column)} holds {listed(keys) or 'only blanks'}. Say which "
            "values mean booked with booked_values (--booked-value)."
        )
    coding = outcome.OutcomeCoding(bad=yes, good=(), indeterminate=())
    return lambda batch: np.asarray(coding.codes(batch[column]) == outcome.BAD_CODE)


def cliff(
    expected: tuple[Ints, Floats], actual: tuple[Ints, Floats], likely: tuple[int, ...] = ()
) -> int | None:
    """The score just under which loans all but vanish, if there is one.

    Each argument is scores and the loans at them. A `likely` cut-off is preferred where the loans
    cannot tell it from the best one.
    """
    scores = np.union1d(expected[0], actual[0])
    if not (expected[1].any() and actual[1].any()):
        return None
    due, seen = (
        np.append(0, np.bincount(scores.searchsorted(at), loans, len(scores)).cumsum())
        for at, loans in (expected, actual)
    )
    window, cut = _WINDOW * seen[-1], np.arange(len(scores))
    due = due * (seen[-1] / due[-1])
    low = (due.searchsorted(due[cut] - window, "right") - 1).clip(0)
    high = due.searchsorted(due[cut] + window).clip(max=len(scores))

    def contrast(low: Ints, cut: Ints, high: Ints) -> tuple[Floats, Mask]:
        """The log-likelihood ratio of a step at `cut`, and whether it is a cliff."""
        under, over = seen[cut] - seen[low], seen[high] - seen[cut]
        due_under, due_over = due[cut] - due[low], due[high] - due[cut]
        share = (due_under / np.maximum(due_under + due_over, 1e-9)).clip(1e-12, 1 - 1e-12)
        both = under + over
        ratio = special.rel_entr(under, both * share) + special.rel_entr(over, both * (1 - share))
        steep = (under * due_over < _MOST_LEAK * over * due_under) & (over > _MOST_LEAK * due_over)
        steep &= due[cut] >= _LEAST_DECLINED * due[-1]
        # In the far tail, or with many loans further down, a step is no cut-off.
        steep &= (due[-1] - due[cut] >= window) & (seen[cut] < _MOST_LEAK * due[cut])
        return ratio, steep & (special.betainc(over + 1e-9, under + 1, 1 - share) < _CLIFF_P)

    ratio, is_cliff = contrast(low, cut, high)
    if not is_cliff.any():
        return None
    best = int(np.where(is_cliff, ratio, -1).argmax())
    # Windows differ from cut to cut, so the exact place is settled within one of them.
    near = np.arange(low[best], high[best])
    ratio, is_cliff = contrast(low[[best]], near, high[[best]])
    best = int(near[np.where(is_cliff, ratio, -1).argmax()])
    for cutoff in likely:
        at = int(scores.searchsorted(cutoff))
        if abs(due[at] - due[best]) < _TOO_FEW_TO_MISS:
            return cutoff
    return int(scores[best])
