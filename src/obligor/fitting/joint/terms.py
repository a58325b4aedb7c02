"""Choose the columns and pairs of the smooth model, and fit it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from obligor.arrays import Floats
from obligor.binning.binned import Job
from obligor.data.column_type import ColumnType
from obligor.fitting import filters
from obligor.fitting.candidates import Candidates
from obligor.fitting.joint.cells import Column, can_be_narrow
from obligor.fitting.joint.grids import Pair
from obligor.fitting.joint.likelihood import Likelihood
from obligor.fitting.joint.pairs import MOST_SIDES, best_pair, possible_pairs, with_folds
from obligor.fitting.joint.prior import curve_basis
from obligor.fitting.joint.smooth import USUAL_VARIANCE, Smooth, fit_smooth
from obligor.fitting.screening import Verdict
from obligor.fitting.selection import Selected, filtered
from obligor.study.settings import Recipe

_REDUNDANT = ("correlation", "VIF", "clustering")
# A WOE fit is too sure of itself, so the information is taken at a part of it.
_START_SHARE = 0.85
_RANKS = (6, 16)


@dataclass(frozen=True)
class Terms:
    """The smooth model, what it is made of, and why the other candidates are not in it."""

    smooth: Smooth
    columns: dict[str, Column]
    pairs: dict[str, Pair]
    counts: dict[str, Floats]
    """Of each pair, by cell."""
    dropped: dict[str, Verdict]
    noise: dict[str, float]


def smooth_terms(
    recipe: Recipe, types: Mapping[str, ColumnType], candidates: Candidates, plain: Selected | None
) -> Terms:
    """`plain` is the WOE fit, if any column is strong enough for one."""
    names, dropped, noise = _admitted(recipe, candidates, plain)
    columns = {
        name: Column.of(
            Job.of(name, recipe, candidates.totals),
            candidates.tallies[name],
            candidates.bins[name],
            recipe.joint.recut,
        )
        for name in [*names, *_sides_only(recipe, candidates, names, dropped)]
    }
    cells = [each.cells for each in columns.values()]
    likelihood = Likelihood.of(candidates.rows, cells, types, recipe.borrower)
    # More loans can tell finer curves apart.
    rank = int(np.clip(round(0.6 * candidates.totals.noise_iv**-0.5, 6), *_RANKS))
    bases = {
        name: curve_basis(own.shares, own.ordered * own.is_number, rank)
        for name, own in columns.items()
        if name in names
    }
    slopes = dict(zip(plain.names, plain.model.coefficients[1:], strict=True)) if plain else {}
    woe_fit = np.concatenate([[0], *(slopes.get(n, 0) * c.plain_woe for n, c in columns.items())])
    centre, start = recipe.joint.woe_share * woe_fit, _START_SHARE * woe_fit
    centre[0] = start[0] = np.log(candidates.totals.good_weight / candidates.totals.bad_weight)
    smooth = fit_smooth(likelihood, bases, centre, start, recipe.joint.penalty)

    pairs: dict[str, Pair] = {}
    left = possible_pairs(list(columns.values()), list(types)) if recipe.interactions else []
    if left:
        likelihood = with_folds(likelihood)
    while left and len(pairs) < recipe.interactions:
        if not (found := best_pair(likelihood.rows, likelihood.model(smooth.values), left)):
            break
        pair = pairs[found.pair.name] = found.pair
        left = [each for each in left if each is not pair]
        likelihood = likelihood.with_term(pair.name, pair.size, pair.cells)
        bases[pair.name] = found.basis / np.sqrt(USUAL_VARIANCE)
        centre, start = (np.append(each, np.zeros(pair.size)) for each in (centre, smooth.values))
        smooth = fit_smooth(likelihood, bases, centre, start, recipe.joint.penalty, set(pairs))
    columns = {name: columns[name] for name in names}
    return Terms(smooth, columns, pairs, likelihood.counts(list(pairs)), dropped, noise)


def _admitted(
    recipe: Recipe, candidates: Candidates, plain: Selected | None
) -> tuple[list[str], dict[str, Verdict], dict[str, float]]:
    """The WOE card's columns, and the weaker ones that pass every limit but its tests."""
    noise_rate = max(recipe.joint.noise_rate, recipe.selection.noise_rate)
    limits = recipe.selection.model_copy(update={"noise_rate": noise_rate})
    dropped, noise = filtered(candidates, limits)
    on_card, earlier = (plain.names, plain.dropped) if plain else ([], {})
    room, names = recipe.joint.max_columns - len(on_card), []
    for name in sorted(candidates.ranked(), key=lambda name: name not in limits.keep):
        job, verdict = Job.of(name, recipe, candidates.totals), earlier.get(name)
        if name in on_card:
            dropped.pop(name, None)
        elif name in dropped:
            continue
        elif verdict and (
            verdict.step in _REDUNDANT or not can_be_narrow(job, candidates.tallies[name])
        ):
            dropped[name] = verdict
        elif (room := room - 1) < 0:
            reason = f"Stronger columns fill joint.max_columns = {recipe.joint.max_columns}."
            dropped[name] = Verdict("joint fit", reason)
        if name not in dropped:
            names.append(name)
    return names, dropped, noise


def _sides_only(
    recipe: Recipe, candidates: Candidates, names: list[str], dropped: Mapping[str, Verdict]
) -> list[str]:
    """Columns that say nothing alone, and may still do so in a pair."""
    weak = [
        name
        for name in candidates.ranked()
        if name in dropped
        and filters.is_weak(candidates.bins[name], dropped[name], recipe.selection)
        and can_be_narrow(Job.of(name, recipe, candidates.totals), candidates.tallies[name])
    ]
    return weak[: max(MOST_SIDES - len(names), 0)] if recipe.interactions else []
