"""A shortlist, for when there are too many candidates, or too few bads, to fit them all."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from obligor.arrays import Floats
from obligor.data.loans import Totals
from obligor.errors import counted
from obligor.fitting.design import Derivatives, Design
from obligor.fitting.regression import regress
from obligor.fitting.screening import Verdict
from obligor.study.selection import Selection

_ROUNDS = 3
_ROUGH_STEP = 0.05
# A pass costs the square of the candidates, so later rounds look only at the likelier ones.
_LEAST_POOL = 300
# Far more than a card has.
_MOST_TERMS = 150
# However few the bads are, this many terms may be fitted.
_ALWAYS_ROOM = 3


def room_for_terms(totals: Totals, limits: Selection) -> int:
    """How many coefficients the loans of the rarer class can carry."""
    events = round(min(totals.effective_goods, totals.effective_bads), 6)
    return max(int(events / limits.min_events), _ALWAYS_ROOM, len(limits.keep))


def crowded_out(
    design: Design, names: Sequence[str], flat: Derivatives, limits: Selection
) -> dict[str, Verdict]:
    """The candidates that forward selection does not reach before the room is used up.

    Terms enter by their score tests, so the model of all the candidates is never fitted. `flat`
    is taken with every slope at 0. The tests are taken again a few times, at the exact fit of
    those that have entered.
    """
    carried = room_for_terms(design.totals, limits)
    room = min(carried, max(_MOST_TERMS, limits.max_features or 0, len(limits.keep)))
    if len(names) <= room:
        return {}
    kept = [0, *(at for at, name in enumerate(names, start=1) if name in limits.keep)]
    pool, size = list(names), max(2 * room, _LEAST_POOL)
    if len(names) > size:
        places = sorted(_entered(flat, kept, 1 + size, only_positive=False))
        pool, flat = [names[each - 1] for each in places[1:]], flat.among(places)
    inside = [0, *(at for at, name in enumerate(pool, start=1) if name in limits.keep)]
    at, here = np.append(design.log_odds, np.zeros(len(pool))), flat
    for round_ in range(1, _ROUNDS + 1):
        if len(inside) > 1:
            own = partial(design.derivatives, [pool[each - 1] for each in inside[1:]])
            at[inside] = regress(own, at[inside], _ROUGH_STEP).coefficients
            here = design.derivatives(pool, at)
        inside = _entered(here, inside, 1 + room * round_ // _ROUNDS)
    entered = {pool[each - 1] for each in inside[1:]}
    if len(entered) < room:
        verdict = Verdict("sign", "Beside the others it adds nothing with the right sign.")
    elif room < carried:
        verdict = Verdict("stepwise", f"It is not among the {room} candidates that add most.")
    else:
        limit = f"at min_events = {limits.min_events:g} there is room for {counted(room, 'term')}"
        verdict = Verdict("few bads", f"Others add more, and {limit}.")
    return {name: verdict for name in names if name not in entered}


def _entered(
    here: Derivatives, first: list[int], size: int, only_positive: bool = True
) -> list[int]:
    """`first`, then the terms with the highest score, each given those before it.

    This is a Cholesky factorisation whose next pivot is the term that enters.
    """
    inside = list(first)
    gradient: Floats = here.gradient.copy()
    variance: Floats = here.information.diagonal().copy()
    factor = np.zeros((max(size, len(inside)), len(gradient)))
    for place in range(len(factor)):
        if place == len(inside):
            z = (gradient / np.sqrt(variance.clip(1e-9))).round(6)
            z[inside] = -np.inf
            if only_positive and z.max() <= 0:
                break
            inside.append(int(z.argmax()))
        term = inside[place]
        spread = np.sqrt(max(variance[term], 1e-9))
        factor[place] = (here.information[term] - factor[:place, term] @ factor[:place]) / spread
        gradient -= factor[place] * gradient[term] / spread
        variance -= factor[place] ** 2
    return inside
