"""Bin a numeric feature."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from obligor.arrays import Floats
from obligor.binning.age import AgeRule
from obligor.binning.binned import Binned, Job, extreme_bin, finish, optimal_starts, shape_of
from obligor.binning.candidates import candidate_cuts, merge_cells, quantile_cuts
from obligor.binning.number_tally import NumberTally
from obligor.binning.sentinels import sentinel_note
from obligor.card.rules import InRange, IsCode, IsMissing, Rule, Test
from obligor.data.text import cell_text
from obligor.errors import quoted
from obligor.study.binning import Shape

MISSING = "missing"


def bin_numbers(job: Job, tally: NumberTally, age_rule: AgeRule | None = None) -> Binned:
    """Intervals, then a bin for each special code and one for blanks, unless they join another."""
    if job.settings.groups is not None:
        raise job.refusal('groups are for categories. Give cuts, or type the column as "text".')
    binned = _bin(job, tally, job.settings.shape)
    if age_rule is None or age_rule.holds(binned):
        return replace(binned, age=age_rule)
    chosen = job.settings.cuts is None and job.settings.method == "optimal"
    if chosen and job.settings.shape == "auto":
        # Risk that only falls with age gives the oldest the best points.
        binned = _bin(job, tally, age_rule.safe_shape)
        if age_rule.holds(binned):
            note = "Risk may only fall with age here, so that no age from 62 up scores less."
            return replace(binned, notes=(*binned.notes, note), age=age_rule)
    raise job.refusal(
        "they give some ages from 62 up fewer points than a younger age. Change the cuts, method "
        "or shape, or set age_rule = false."
    )


def searched_cuts(job: Job, tally: NumberTally, wanted: int) -> Floats:
    """The cuts that the optimiser chooses among."""
    settings, mass = job.settings, tally.counts[:, -2:].sum(axis=1)
    least = max(settings.min_share, settings.min_rows / job.totals.loans) * job.totals.weight
    return candidate_cuts(tally.lows, mass, wanted, least / (mass.sum() or 1))


def _bin(job: Job, tally: NumberTally, shape: Shape) -> Binned:
    settings = job.settings
    notes: list[str] = []
    apart = {
        cell_text(code): each
        for code, each in zip(settings.special or (), tally.codes, strict=True)
    }
    apart[MISSING] = tally.blank
    joins = _joins(job, list(apart))
    if settings.cuts is not None:
        cuts = np.array(settings.cuts, dtype=np.float64) + 0.0
    elif settings.method == "quantile":
        cuts = quantile_cuts(tally.lows, tally.counts[:, -2:].sum(axis=1), settings.max_bins)
    else:
        cuts = searched_cuts(job, tally, settings.candidates)
    counts = merge_cells(tally.lows, tally.counts, cuts)
    # What joins the bin of a value counts there from the start, so that the shape holds with it.
    for source, place in joins.items():
        if isinstance(place, float):
            counts[cuts.searchsorted(place, "right")] += apart[source]

    freedom = float(len(cuts))
    if settings.cuts is None and settings.method == "optimal":
        starts = optimal_starts(job, counts, shape, notes)
        freedom = _search_freedom(len(cuts), shape, settings.max_bins)
        cuts, counts = cuts[np.array(starts[1:], dtype=int) - 1], np.add.reduceat(counts, starts)
    found_shape = shape_of(counts)
    if settings.cuts is not None and found_shape == "irregular":
        notes.append("The manual cuts are kept, though their bad rate goes up and down.")
    if settings.cuts and not counts[:, :2].any(axis=1).all() and tally.extremes:
        notes.append("No training loan falls in some of the manual bins. Check the cuts' unit.")
    if note := sentinel_note(tally, job):
        notes.append(note)

    own = [source for source in apart if source not in joins]
    bin_of = {source: len(counts) + index for index, source in enumerate(own)}
    intervals, counts = counts, np.vstack([counts, *(apart[source] for source in own)])
    for source, place in joins.items():
        if isinstance(place, float):
            bin_of[source] = int(cuts.searchsorted(place, "right"))
        else:
            bin_of[source] = bin_of[place] if place == MISSING else extreme_bin(intervals, place)
            counts[bin_of[source]] += apart[source]
    filled_groups = intervals[:, :2].any() + counts[len(intervals) :, :2].any(axis=1).sum()
    rules = _rules(job, cuts, bin_of)
    return finish(job, rules, counts, found_shape, freedom + filled_groups - 1, notes)


def _rules(job: Job, cuts: Floats, bin_of: dict[str, int]) -> list[Rule]:
    name = job.name
    tests: list[tuple[Test, int]] = [(IsMissing(input=name), bin_of[MISSING])]
    tests += [
        (IsCode(input=name, value=code), bin_of[cell_text(code)])
        for code in job.settings.special or ()
    ]
    edges = pairwise([None, *cuts.tolist(), None])
    tests += [(InRange(input=name, low=a, high=b), index) for index, (a, b) in enumerate(edges)]
    return [Rule(when=(test,), bin=index) for test, index in tests]


def _joins(job: Job, sources: list[str]) -> dict[str, float | str]:
    """Where blanks and codes go, with a code that joins the blanks following them."""
    joins: dict[str, float | str] = {}
    for key, place in job.settings.join.items():
        source = MISSING if key.lower() == MISSING else _number_text(key)
        if source not in sources:
            raise job.refusal(f"join names {quoted(key)}, which is not missing or a special code.")
        if isinstance(place, str) and place not in (MISSING, "riskiest", "safest"):
            raise job.refusal(
                f'join sends {key} to {quoted(place)}. Give a number, "missing", "riskiest" or '
                '"safest".'
            )
        if source != place:
            joins[source] = place
    return {key: joins.get(MISSING, to) if to == MISSING else to for key, to in joins.items()}


def _number_text(text: str) -> str:
    try:
        return cell_text(float(text))
    except ValueError:
        return text


def _search_freedom(cuts: int, shape: Shape, max_bins: int) -> float:
    """Degrees of freedom of a chi-squared that bounds the best IV of noise under a shape.

    The best monotone fit to noise has about ln(cuts) steps. The factors come from simulation,
    and a test holds the rate of false passes that they give.
    """
    factor = {"ascending": 0.8, "descending": 0.8, "none": 0.7 * max_bins}.get(shape, 2.5)
    return min(cuts, 1 + factor * math.log(cuts)) if cuts else 0.0
