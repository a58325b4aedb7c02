"""Bin a categorical feature: order the categories by risk, then cut that order."""

from itertools import pairwise

import numpy as np

from obligor.arrays import Floats
from obligor.binning.binned import Binned, Job, extreme_bin, finish, optimal_starts
from obligor.binning.category_tally import CategoryTally
from obligor.binning.woe import bad_rates
from obligor.card.rules import InCategories, IsMissing, Rule
from obligor.data.text import category_key, cell_text, clean
from obligor.errors import listed, nearest, quoted
from obligor.study.binning import FeatureBinning


def least_loans_to_name(settings: FeatureBinning, loans: float) -> float:
    """Rarer categories are not named on the card, which keeps both noise and people out of it."""
    return max(settings.min_category_rows, settings.min_category_share * loans)


def grouped_keys(settings: FeatureBinning, case_sensitive: bool) -> list[list[str]]:
    """The manual groups, as category keys."""
    return [
        [category_key(clean(cell_text(value)) or "", case_sensitive) for value in group]
        for group in settings.groups or ()
    ]


def bin_categories(job: Job, tally: CategoryTally) -> Binned:
    """Groups of categories, then `other`, then blanks unless they join a group."""
    settings = job.settings
    if settings.cuts is not None or "special" in job.own_settings:
        raise job.refusal("cuts and special codes are for numbers, and this is text. Give groups.")
    notes: list[str] = []
    found = dict(tally.categories)
    by_key = {category_key(name, tally.case_sensitive): name for name in found}
    place = _blank_place(job, by_key, tally.case_sensitive)
    blank, empty = tally.blank, np.zeros_like(tally.blank)
    least = least_loans_to_name(settings, job.totals.loans)
    named = [name for name, counts in found.items() if counts[:2].sum() >= least]
    if place in found:
        found[place] = found[place] + blank

    if settings.groups is not None:
        groups = _manual_groups(job, by_key, tally.case_sensitive, named, notes)
        freedom = len(groups)
    else:
        groups = _optimal_groups(job, {name: found[name] for name in named}, notes)
        freedom = len(named)
    rows = [sum((found.pop(name, empty) for name in group), empty) for group in groups]
    other = len(groups)
    counts = np.vstack([*rows, sum(found.values(), tally.unnamed)])
    if place is None:
        blank_bin, counts = other + 1, np.vstack([counts, blank])
    elif place in tally.categories:
        blank_bin = next((index for index, group in enumerate(groups) if place in group), other)
    else:
        blank_bin = extreme_bin(counts[: other or 1], place)
        counts[blank_bin] += blank

    rules = [Rule(when=(IsMissing(input=job.name),), bin=blank_bin)]
    rules += [
        Rule(when=(InCategories(input=job.name, values=tuple(group)),), bin=index)
        for index, group in enumerate(groups)
    ]
    rules.append(Rule(when=(), bin=other))
    freedom += int(counts[other:, :2].any(axis=1).sum()) - 1
    return finish(job, rules, counts, "grouped", freedom, notes)


def _blank_place(job: Job, by_key: dict[str, str], case_sensitive: bool) -> str | None:
    """The category that blanks join, or `riskiest` or `safest`; None for a bin of their own."""
    join = {key.lower(): cell_text(place) for key, place in job.settings.join.items()}
    place = join.pop("missing", "missing")
    if join:
        raise job.refusal(f"join names {listed(join)}, but in text only missing can join a bin.")
    if (key := category_key(place.strip(), case_sensitive)) in by_key and place != "missing":
        return by_key[key]
    if place not in ("missing", "riskiest", "safest"):
        raise job.refusal(f"join sends blanks to {quoted(place)}, which is not a category.")
    return None if place == "missing" else place


def _optimal_groups(job: Job, found: dict[str, Floats], notes: list[str]) -> list[list[str]]:
    if not found:
        return []
    counts = np.vstack(list(found.values()))
    rates = bad_rates(counts)
    order = np.argsort(rates, kind="stable")
    unordered = list(found)
    names, counts = [unordered[index] for index in order], counts[order]
    # Categories with equal rates are one cell, and so are neighbours where there are very many.
    cells = np.flatnonzero(np.diff(rates[order], prepend=-1))
    quantiles = job.settings.method == "quantile"
    most = job.settings.max_bins if quantiles else job.settings.candidates
    if len(cells) > most:
        mass = counts[:, -2:].sum(axis=1)
        below = ((mass.cumsum() - mass) / mass.sum()).round(11)[cells]
        cells = cells[np.unique(np.floor(below * most), return_index=True)[1]]
    if not quantiles:
        cells = cells[optimal_starts(job, np.add.reduceat(counts, cells), "ascending", notes)]
    return [sorted(names[a:b], key=str.lower) for a, b in pairwise([*cells.tolist(), len(names)])]


def _manual_groups(
    job: Job, by_key: dict[str, str], case_sensitive: bool, common: list[str], notes: list[str]
) -> list[list[str]]:
    """The groups as given, in the data's spelling where the data has the category."""
    keys = grouped_keys(job.settings, case_sensitive)
    groups: list[list[str]] = []
    used = set()
    for own_keys, values in zip(keys, job.settings.groups or (), strict=True):
        groups.append([])
        for key, value in zip(own_keys, values, strict=True):
            if not key:
                raise job.refusal(f"{quoted(value)} is a blank. Place blanks with join.")
            if key in used:
                raise job.refusal(f"{quoted(value)} is in the groups twice.")
            used.add(key)
            groups[-1].append(by_key.get(key) or clean(cell_text(value)) or key)
    left = [name for name in common if category_key(name, case_sensitive) not in used]
    for key in sorted(used - by_key.keys()):
        match = nearest(key, left)
        notes.append(
            f"No training loan has the category {quoted(key)}."
            + (f" Did you mean {quoted(match)}?" if match else "")
        )
    if left:
        notes.append(f"{listed(left)} {'are' if left[1:] else 'is'} in no group, so in other.")
    return groups
