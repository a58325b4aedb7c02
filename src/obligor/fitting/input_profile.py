"""How each input is filled in: blanks, zeros and the size of its numbers, as counts that add."""

from collections.abc import Mapping

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.card.baseline import InputProfile
from obligor.card.coding import Values
from obligor.card.inputs import Binding, input_values
from obligor.card.model import Card
from obligor.card.rules import IsCode
from obligor.data.text import Categories
from obligor.engine import Batch, ByKey, Rows, look_up, parallel
from obligor.fitting.masses import masses

BLANK, ZERO, SIZED, LOG_SIZE, LOG_SQUARES, ROWS = range(6)
"""The columns of a group's sums. `LOG_SIZE` sums log₂|x| over the `SIZED` rows."""

# A double's first 13 bits are its sign, its exponent and one more, so they place it within half
# an octave. Counting those places is several times faster than taking logarithms.
_KEPT_BITS = 13
_LOWEST, _HIGHEST = -40, 80
_IS_BLANK, _IS_ZERO, _UNSIZED, _FIRST_SIZE = range(4)
_LOGS = np.arange(_LOWEST, _HIGHEST + 1) / 2 + 0.25
_PLACES = _FIRST_SIZE + len(_LOGS)


def _places_by_bits() -> Ints:
    halves = np.arange(2**_KEPT_BITS) % 2 ** (_KEPT_BITS - 1)
    places = (halves - 2 * 1023).clip(_LOWEST, _HIGHEST) - _LOWEST + _FIRST_SIZE
    places[halves == 0] = _IS_ZERO
    places[halves == halves.max() - 1] = _UNSIZED  # infinity
    places[halves == halves.max()] = _IS_BLANK  # NaN
    return np.asarray(places, dtype=np.uint8)


_BY_BITS = _places_by_bits()


def special_codes(card: Card) -> dict[str, set[float]]:
    """Each input's codes, which say nothing about its unit."""
    codes: dict[str, set[float]] = {each.name: set() for each in card.inputs}
    for test in (t for each in card.characteristics for rule in each.rules for t in rule.when):
        if isinstance(test, IsCode) and test.input in codes:
            codes[test.input].add(test.value)
    return codes


def input_sums(
    values: Values, codes: set[float], group: Ints, groups: int, mass: Floats | None
) -> Floats:
    """A row of sums for each group."""
    if isinstance(values, Categories):
        by_value = [_IS_BLANK if each is None else _UNSIZED for each in values.values]
        place = look_up(np.array(by_value, dtype=np.uint8), values.codes)
    else:
        place = look_up(_BY_BITS, (values.view(np.uint64) >> 64 - _KEPT_BITS).view(np.int64))
        for code in codes - {0}:
            place[values == code] = _UNSIZED
    counts = np.bincount(group * _PLACES + place, mass, groups * _PLACES).reshape(groups, _PLACES)
    sized = counts[:, _FIRST_SIZE:]
    sums = (counts[:, _IS_BLANK], counts[:, _IS_ZERO], sized.sum(axis=1), sized @ _LOGS)
    return np.column_stack([*sums, sized @ _LOGS**2, counts.sum(axis=1)])


def profile_of(sums: Floats) -> InputProfile:
    """One group's sums as shares and a size."""
    blank, zero = (min(round(float(sums[each] / sums[ROWS]), 6), 1.0) for each in (BLANK, ZERO))
    typical = None
    if sums[SIZED]:
        doublings = np.clip(sums[LOG_SIZE] / sums[SIZED], -300, 300)  # as far as a card stores
        typical = float(f"{2**doublings:.3g}")
    return InputProfile(blank=blank, zero=zero, typical=typical)


def input_profiles(
    card: Card, rows: Rows, bindings: Mapping[str, Binding] | None = None
) -> dict[str, InputProfile]:
    """One pass. Without bindings, the rows have the card's own column names and types."""
    bound = bindings or {each.name: Binding(each.name, each) for each in card.inputs}
    codes = special_codes(card)

    def summarise(batch: Batch) -> ByKey[str, Floats]:
        group, mass = np.zeros(len(batch), dtype=np.uint8), masses(batch)[1]

        def sums(name: str) -> Floats:
            values = input_values(batch[bound[name].column], bound[name].type)[0]
            return np.asarray(input_sums(values, codes[name], group, 1, mass)[0])

        return ByKey(zip(bound, parallel(sums, bound, len(batch)), strict=True))

    return {name: profile_of(sums) for name, sums in rows.fold(summarise).items()}
