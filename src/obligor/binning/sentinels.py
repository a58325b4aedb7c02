"""Point out values, such as -999 or 98, that look like codes rather than amounts."""

import re

import numpy as np

from obligor.binning.binned import Job
from obligor.binning.number_tally import EXTREMES, NumberTally
from obligor.data.text import cell_text

_NINES = re.compile(r"-?9+[5-9](\.9+)?")


def likely_codes(tally: NumberTally, least_loans: float) -> list[float]:
    """Common whole values at either end that stand far from the rest, or alone below zero."""
    values = sorted(tally.extremes)
    if not tally.digits or len(tally.lows) <= EXTREMES + 1:
        return []
    loans = tally.counts[:, :2].sum(axis=1)
    found = []
    for side, ends in ((1, values[:EXTREMES]), (-1, values[: -EXTREMES - 1 : -1])):
        # The codes are the outermost values, and the first value after them is an ordinary one.
        for size in range(EXTREMES - 1, 0, -1):
            codes, ordinary = ends[:size], ends[size]
            common = [code for code in codes if tally.extremes[code] >= least_loans]
            if common and _stand_apart(codes, ordinary, side, tally.lows, loans):
                found += common
                break
    return sorted(found)


def _stand_apart(
    codes: list[float], ordinary: float, side: int, lows: np.ndarray, loans: np.ndarray
) -> bool:
    nines = all(_NINES.fullmatch(cell_text(code)) for code in codes)
    if not nines and not all(code.is_integer() for code in codes):
        return False
    if side == 1 and codes[-1] < 0 <= ordinary:
        return True
    rest = (lows - ordinary) * side >= 0
    if 0 in codes or rest.sum() < 3:
        return False
    shares = loans[rest].cumsum() / loans[rest].sum()
    low, high = lows[rest][shares.searchsorted([0.01, 0.99])]
    return bool(abs(codes[-1] - ordinary) > (high - low) * (0.5 if nines else 3) > 0)


def sentinel_note(tally: NumberTally, job: Job) -> str | None:
    """A note on undeclared codes. Only values that enough loans share are named."""
    codes = likely_codes(tally, job.settings.min_category_rows)
    if not codes:
        return None
    shown = ", ".join(map(cell_text, codes))
    return (
        f"{shown} {'look like special codes' if len(codes) > 1 else 'looks like a special code'}, "
        f"but {'were' if len(codes) > 1 else 'was'} binned among the numbers. "
        f"To give each a bin, set special = [{shown}]."
    )
