"""Check the age-62 rule on a finished card, from its rules and points alone.

Whatever else is true of an applicant, every age from 62 up must get at least the points of any
younger age, and no knock-out may decline the old where it passes the young. After US Regulation B,
12 CFR 1002.6(b)(2). The check takes the card through every age, so it holds for two-way
characteristics, and for several that share an age.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.binning.age import ELDERLY
from obligor.card.coding import CategoryAxis, Coder, NumberAxis
from obligor.card.derived import evaluate, needed_by
from obligor.card.model import Card
from obligor.data import vocabulary
from obligor.data.names import Names
from obligor.errors import quoted
from obligor.fairness.ages import DAYS_A_YEAR, OLDEST, YOUNGEST, band_of, years_per_unit

HOLDS, BROKEN, UNCLEAR = "holds", "broken", "unclear"
_SCHEMA = {
    "column": pl.String,
    "used_by": pl.String,
    "status": pl.String,
    "shortfall": pl.Int64,
    "older_age": pl.Int64,
    "younger_age": pl.Int64,
    "detail": pl.String,
}
# Weekly steps that are never whole years, which could be special codes. They skip the days around
# the 62nd birthday, where a cut in days is only as exact as its leap years.
_AGES = ELDERLY + (np.arange(52 * (YOUNGEST - ELDERLY), 52 * (OLDEST - ELDERLY)) + 0.5) / 52
_EARLIEST_BIRTH_YEAR = 1900
_SOME_DAY = float(np.datetime64("2020-01-28").astype(int))


class _UnclearError(Exception):
    """The card does not say which ages its bins hold."""


class _UnitlessError(_UnclearError):
    """The column runs with age, or against it, but no value of it is known to be 62."""


@dataclass(frozen=True)
class _Probes:
    """Applicants who differ in age alone: each one's age, and atom on each axis that follows it."""

    ages: Floats
    atoms: dict[tuple[int, str], Ints]
    """By the coder's place in the card and the name of its axis."""


def age_rule_table(card: Card, age: str | None = None) -> pl.DataFrame:
    """A row for each age that the card uses. `age` names one that is not named like an age."""
    inputs = [each.name for each in card.inputs]
    stated = age and Names([*inputs, *(f.name for f in card.derived)], "The card").get(age)
    ages = [name for name in inputs if name == stated or vocabulary.is_applicant_age(name)]
    for feature in card.derived:
        own = feature.name == stated or vocabulary.is_applicant_age(feature.name)
        if own and not _sources(card, feature.name).intersection(ages):
            ages.append(feature.name)
    return pl.DataFrame([row for name in ages for row in _checked(card, name)], _SCHEMA)


def _sources(card: Card, name: str) -> set[str]:
    derived, inputs = needed_by([name], card.derived)
    return {*inputs, *(each.name for each in derived)}


def _checked(card: Card, age: str) -> Iterator[dict[str, Any]]:
    names = [each.name for each in card.characteristics]
    names += (
        [f"the knock-out {quoted(k.reason)}" for k in card.policy.knockouts] if card.policy else []
    )
    axes = {
        (place, name): axis
        for place, coder in enumerate(card.compiled.coders)
        for name, axis in coder.axes.items()
        if age in _sources(card, name)
    }
    if not axes:
        return
    row = {"column": age, "used_by": ", ".join(dict.fromkeys(names[place] for place, _ in axes))}
    try:
        yield row | _verdict(card, _probes(card, age, axes))
    except _UnclearError as error:
        if isinstance(error, _UnitlessError) and _never_falls(card, age, axes):
            detail = "Points never fall as age rises."
            yield row | {"status": HOLDS, "shortfall": 0, "detail": detail}
            return
        yield row | {"status": UNCLEAR, "detail": str(error)}


def _never_falls(
    card: Card, born: str, axes: Mapping[tuple[int, str], NumberAxis | CategoryAxis]
) -> bool:
    """For a year of birth: whether the rule holds whichever of its cuts is the 62nd birthday."""
    own = {key: a for key, a in axes.items() if key[1] == born and isinstance(a, NumberAxis)}
    if len(own) < len(axes) or not vocabulary.counts_from_birth(born):
        return False
    cuts = sorted({cut for axis in own.values() for cut in axis.cuts})
    if not cuts or median(cuts) < _EARLIEST_BIRTH_YEAR:
        return False
    values = np.array([-np.inf, *cuts])
    atoms = {key: axis.atoms(values) for key, axis in own.items()}
    return all(
        _verdict(card, _Probes(np.where(values < cut, ELDERLY, 0.0), atoms))["status"] == HOLDS
        for cut in cuts
    )


def _verdict(card: Card, probes: _Probes) -> dict[str, Any]:
    """The worst pair of an older and a younger age, at the worst values of the other inputs."""
    is_old = probes.ages >= ELDERLY
    kinds = np.column_stack([is_old, *probes.atoms.values()])
    first = np.sort(np.unique(kinds, axis=0, return_index=True)[1])
    old, young = first[is_old[first]], first[~is_old[first]]
    if not (len(old) and len(young)):
        raise _UnclearError(f"Its bands do not reach both sides of {ELDERLY}.")
    shortfall, declined = np.zeros((2, len(old), len(young)), dtype=np.int64)
    for place in dict.fromkeys(place for place, _ in probes.atoms):
        coder = card.compiled.coders[place]
        scored = place < len(card.characteristics)
        points = [b.points for b in card.characteristics[place].bins] if scored else [0, -1]
        atoms = {name: own for (at, name), own in probes.atoms.items() if at == place}
        older, younger = (_by_probe(coder, np.array(points), atoms, rows) for rows in (old, young))
        worst = np.array([(younger - each).max(axis=1) for each in older])
        if scored:
            shortfall += worst
        else:
            declined |= worst > 0
    if not (declined.any() or shortfall.max() > 0):
        detail = f"Every age from {ELDERLY} up gets at least the points of any younger age."
        return {"status": HOLDS, "shortfall": 0, "detail": detail}
    pair = np.unravel_index((declined if declined.any() else shortfall).argmax(), shortfall.shape)
    older_age, younger_age = int(probes.ages[old[pair[0]]]), int(probes.ages[young[pair[1]]])
    younger_age = max(younger_age, _last_age(probes, kinds, young[pair[1]]))
    gap = max(int(shortfall.max()), 0)
    fate = "is knocked out, unlike" if declined.any() else f"can get {gap:,} fewer points than"
    fate = fate.replace(" 1 fewer points", " 1 point less")
    detail = f"An applicant of {older_age} {fate} one of {younger_age} who is otherwise the same."
    found = {"shortfall": gap, "older_age": older_age, "younger_age": younger_age}
    return {"status": BROKEN, "detail": detail, **found}


def _last_age(probes: _Probes, kinds: Ints, probe: int) -> int:
    """The oldest age that the card treats as it treats this probe."""
    return int(probes.ages[(kinds == kinds[probe]).all(axis=1)].max())


def _by_probe(coder: Coder, points: Ints, atoms: Mapping[str, Ints], rows: Ints) -> Ints:
    """A row of points per probe, with a column for each case of the other inputs."""
    grid = points[coder.bins].reshape([axis.blank + 1 for axis in coder.axes.values()])
    places = [list(coder.axes).index(name) for name in atoms]
    grid = np.moveaxis(grid, places, range(len(places)))
    return np.asarray(grid[tuple(own[rows] for own in atoms.values())].reshape(len(rows), -1))


def _probes(
    card: Card, age: str, axes: Mapping[tuple[int, str], NumberAxis | CategoryAxis]
) -> _Probes:
    numeric = {key: axis for key, axis in axes.items() if isinstance(axis, NumberAxis)}
    if not numeric:
        return _band_probes({k: a for k, a in axes.items() if isinstance(a, CategoryAxis)})
    values = _age_values(card, age, numeric)
    for feature in needed_by((name for _, name in axes), card.derived)[0]:
        if feature.name in values or age not in _sources(card, feature.name):
            continue
        try:
            values[feature.name] = evaluate(feature.expression, values)
        except KeyError as error:
            raise _UnclearError(
                f"{quoted(feature.name)} mixes age with {quoted(error.args[0])}, so its bins are "
                "not bands of age."
            ) from None
    return _Probes(_AGES, {key: axis.atoms(values[key[1]]) for key, axis in numeric.items()})


def _age_values(
    card: Card, age: str, axes: Mapping[tuple[int, str], NumberAxis]
) -> dict[str, Floats]:
    """The age column at each probe's age, in the unit that the card's cuts show."""
    dates = [each.name for each in card.inputs if each.kind == "date"]
    if age in dates:
        born = np.floor(_SOME_DAY - _AGES * DAYS_A_YEAR)
        # months_between counts calendar months, so each is born in the month of the decision.
        months = np.datetime64("2020-01") - np.floor(_AGES * 12).astype("timedelta64[M]")
        first = months.astype("datetime64[D]").astype(np.float64)
        today = {name: np.full(len(_AGES), _SOME_DAY) for name in dates}
        return today | {age: born.clip(first, first + 27)}
    cuts = [cut for (_, name), axis in axes.items() if name == age for cut in axis.cuts]
    if cuts and (unit := years_per_unit(median(cuts))):
        return {age: _AGES / unit}
    if not cuts and not vocabulary.counts_from_birth(age):
        return {age: _AGES}
    raise _UnitlessError("Its cuts are not ages in years, months or days.")


def _band_probes(axes: Mapping[tuple[int, str], CategoryAxis]) -> _Probes:
    """Each named band at each whole age that it holds."""
    labels = sorted({label for axis in axes.values() for label in axis.named})
    bands = {label: band_of(label) for label in labels}
    if unread := [label for label, band in bands.items() if band is None]:
        raise _UnclearError(f"The band {quoted(unread[0])} does not say which ages it holds.")
    probes = [
        (age, label)
        for age in range(YOUNGEST, OLDEST)
        for label, band in bands.items()
        if band and band[0] <= age < band[1]
    ]
    # Ages above the last named band fall in `other`.
    if probes and (last := probes[-1][0]) < ELDERLY:
        probes.append((max(last + 1, ELDERLY), ""))
    atoms = {key: np.array([a.atom(label) for _, label in probes]) for key, a in axes.items()}
    return _Probes(np.array([age for age, _ in probes], dtype=np.float64), atoms)
