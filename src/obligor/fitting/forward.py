"""A shortlist of candidates, for when there are too few bads to fit them all at once."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from obligor.arrays import Floats
from obligor.data.loans import Totals
from obligor.errors import counted
from obligor.fitting.design import Derivatives, Design
from obligor.fitting.regression import regress
from obligor.fitting.screening import Verdict
from obligor.study.settings import Selection

_ROUNDS = 3
_ROUGH_STEP = 0.05
# However few the bads are, this many terms may be fitted.
_ALWAYS_ROOM = 3


def room_for_terms(totals: Totals, limits: Selection) -> int:
    """How many coefficients the loans of the rarer class can carry."""
    events = round(min(totals.effective_goods, totals.effective_bads), 6)
    return max(int(events / limits.min_events), _ALWAYS_ROOM, len(limits.keep))


def crowded_out(design: Design, names: Sequence[str], limits: Selection) -> dict[str, Verdict]:
    """The candidates that forward selection does not reach before the room is used up.

    Terms enter by their score tests, so the model of all the candidates is never fitted. The
    tests are taken again a few times, at the exact fit of those that have entered.
    """
    room = room_for_terms(design.totals, limits)
    if len(names) <= room:
        return {}
    inside = [0, *(at for at, name in enumerate(names, start=1) if name in limits.keep)]
    at = np.append(design.log_odds, np.zeros(len(names)))
    for round_ in range(1, _ROUNDS + 1):
        if len(inside) > 1:
            own = partial(design.derivatives, [names[each - 1] for each in inside[1:]])
            at[inside] = regress(own, at[inside], _ROUGH_STEP).coefficients
        _enter(design.derivatives(names, at), inside, 1 + room * round_ // _ROUNDS)
    reason = (
        f"Others add more, and at min_events = {limits.min_events:g} there is room for "
        f"{counted(room, 'term')}."
    )
    left = (name for index, name in enumerate(names, start=1) if index not in inside)
    return dict.fromkeys(left, Verdict("few bads", reason))


def _enter(here: Derivatives, inside: list[int], size: int) -> None:
    """Add to `inside` the terms with the highest positive score, each given those before it."""
    gradient: Floats = here.gradient.copy()
    information: Floats = here.information.copy()
    for place in range(max(size, len(inside))):
        if place == len(inside):
            z = gradient / np.sqrt(information.diagonal().clip(1e-9))
            z[inside] = 0
            if (z := z.round(6)).max() <= 0:
                return
            inside.append(int(z.argmax()))
        shares = information[inside[place]] / information[inside[place], inside[place]]
        gradient -= shares * gradient[inside[place]]
        information -= np.outer(shares, information[inside[place]])
