"""Data faults: inputs that went blank, became unreadable, changed unit or stuck at one value."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from obligor.arrays import Floats
from obligor.card.baseline import InputProfile
from obligor.fitting import input_profile as sums_of
from obligor.fitting.baseline import bin_slices
from obligor.monitoring.periods import Span
from obligor.monitoring.population import Population
from obligor.monitoring.reference import Pair, Reference
from obligor.monitoring.signals import Judge, Signal
from obligor.monitoring.tally import SQUARES, WEIGHT, Tally

# Drift moves a share or a size by a fraction. A fault multiplies it.
_FACTOR = 3.0
_JUMPS = ((_FACTOR, 0.1), (10.0, 0.03))
"""A share has jumped if its odds are multiplied by so much, and it moves by so much."""
_STUCK, _VARIED = 0.98, 0.8
_MANY_UNREADABLE = 0.01
_LEAST_FOR_A_SIZE = 10
_UNITS = {
    12: "monthly and yearly amounts",
    30: "days and months",
    100: "percentages and fractions, or cents and whole units",
    365: "days and years",
    1000: "thousands and whole units",
}
_FEED = "The source of this column has probably changed. Mend that before judging the card."

Fault = tuple[float, str, str]
"""Its size, the evidence and the likely cause."""


def fault_signals(reference: Reference, spans: Sequence[Span], judge: Judge) -> Iterator[Signal]:
    """Each period on its own, however small, since a broken feed should not wait for a pool."""
    card = reference.lending.card
    profiles, size = _expected(reference)
    z = judge.z(6 * len(card.inputs))
    for span in spans:
        found: dict[str, Fault | None] = {}
        loans = _size(span.everyone)
        for each, sums in zip(card.inputs, span.everyone.inputs, strict=True):
            faults = _of_input(sums, profiles.get(each.name), (size, loans), z) if loans else ()
            found[each.name] = next(iter(faults), None)
        pair = next(reference.pairs(span), None)
        for name, fault in _of_bins(reference, pair, found, z) if pair else ():
            found[name] = fault
        for name in dict.fromkeys([*found, *(each.name for each in card.characteristics)]):
            value, evidence, cause = found.get(name) or (None, "", "")
            slight = cause.startswith("Those rows") and (value or 0) < _MANY_UNREADABLE
            yield Signal(
                **span.names,
                segment=judge.segment,
                rule="data_fault",
                subject=name,
                value=value,
                state="ok" if not evidence else "watch" if slight else "investigate",
                evidence=evidence,
                cause=cause,
            )


def _size(tally: Tally) -> float:
    return float(tally.rows[WEIGHT] ** 2 / tally.rows[SQUARES]) if tally.rows[WEIGHT] else 0.0


def _expected(reference: Reference) -> tuple[dict[str, InputProfile], float]:
    card, first = reference.lending.card, reference.first.everyone
    if reference.uses_card and card.baseline and card.baseline.inputs:
        return card.baseline.inputs, card.baseline.loans / card.baseline.squares[-1]
    pairs = zip(card.inputs, first.inputs, strict=True) if _size(first) else ()
    return {each.name: sums_of.profile_of(sums) for each, sums in pairs}, _size(first)


def differs(before: float, after: float, sizes: tuple[float, float], z: float) -> bool:
    """Whether two shares differ by `z` standard errors, on the scale that steadies rare ones."""
    gap = 2 * (math.asin(math.sqrt(min(after, 1))) - math.asin(math.sqrt(min(before, 1))))
    return abs(gap) > z * math.sqrt(1 / sizes[0] + 1 / sizes[1])


def _jumped(before: float, after: float, sizes: tuple[float, float], z: float) -> bool:
    low, high = sorted((before, after))
    large = (high * (1 - low) >= k * low * (1 - high) and high - low >= gap for k, gap in _JUMPS)
    return any(large) and differs(before, after, sizes, z)


def _of_input(
    sums: Floats, profile: InputProfile | None, sizes: tuple[float, float], z: float
) -> Iterator[Fault]:
    rows = sums[sums_of.ROWS]
    unreadable = float(sums[-1] / rows)
    unread = (
        unreadable,
        f"{unreadable:.1%} of values cannot be read as the card reads this column.",
        "Those rows are not scored. The column's format or unit may have changed; obligor score "
        "names the first such cell.",
    )
    if unreadable >= _MANY_UNREADABLE:
        yield unread
    if profile:
        blank, zero = sums[sums_of.BLANK] / rows - unreadable, sums[sums_of.ZERO] / rows
        for word, before, after in (("Blank", profile.blank, blank), ("Zero", profile.zero, zero)):
            if _jumped(before, after := max(float(after), 0), sizes, z):
                filled = word == "Zero" and after > before and blank < profile.blank / _FACTOR
                cause = "Blanks may now be filled with 0. " * bool(filled) + _FEED
                yield after, f"{word} in {after:.1%} of rows, against {before:.1%} before.", cause
        yield from _unit(sums, profile, sizes, z)
    if unreadable:
        yield unread


def _unit(
    sums: Floats, profile: InputProfile, sizes: tuple[float, float], z: float
) -> Iterator[Fault]:
    sized = sums[sums_of.SIZED]
    loans = sizes[1] * sized / sums[sums_of.ROWS]
    if profile.typical is None or loans < _LEAST_FOR_A_SIZE:
        return
    mean = sums[sums_of.LOG_SIZE] / sized
    variance = max(sums[sums_of.LOG_SQUARES] / sized - mean**2, 0)
    before = max(sizes[0] * (1 - profile.blank - profile.zero), 1)
    gap = mean - math.log2(profile.typical)
    if abs(gap) >= max(math.log2(_FACTOR), z * math.sqrt(variance * (1 / loans + 1 / before))):
        factor = 2 ** abs(gap)
        like = [text for size, text in _UNITS.items() if abs(math.log2(size / factor)) < 0.4]
        yield (
            float(2**gap),
            f"Values are {factor:,.{int(factor < 20)}f} times {'larger' if gap > 0 else 'smaller'} "
            f"than before: typically {_rounded(2**mean)}, against {_rounded(profile.typical)}.",
            f"The unit has probably changed{f', as between {like[0]}' if like else ''}. Mend that "
            "before judging the card.",
        )


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.10g}"


def _of_bins(
    reference: Reference, pair: Pair, known: dict[str, Fault | None], z: float
) -> Iterator[tuple[str, Fault]]:
    """Faults that only a characteristic's bins show."""
    card, sizes = reference.lending.card, (pair.expected.size, pair.actual.size)
    if pair.expected.bins is None:
        return
    for each, columns in zip(card.characteristics, bin_slices(card).values(), strict=True):
        if any(known.get(name) for name in each.inputs):
            continue
        before, after = (_shares(own, columns) for own in (pair.expected, pair.actual))
        other = np.array([bin_.flag == "other" for bin_ in each.bins])
        was, now, top = float(before @ other), float(after @ other), int(after.argmax())
        if now > was and _jumped(was, now, sizes, z):
            evidence = f"{now:.1%} of rows are in the bin other, against {was:.1%} before."
            yield each.name, (now, evidence, "A category is new, or has been renamed.")
        elif after[top] >= _STUCK > _VARIED > before[top] and differs(before[top], 1, sizes, z):
            evidence = f"{after[top]:.1%} of rows are in one bin, {each.labels[top]}, against "
            yield each.name, (float(after[top]), f"{evidence}{before[top]:.1%} before.", _FEED)


def _shares(population: Population, columns: slice) -> Floats:
    assert population.bins is not None
    return np.asarray(population.bins[columns] / population.bins[columns].sum())
