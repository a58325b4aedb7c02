"""From the smooth model to the bins and log-odds of a card."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.binning.binned import Binned, blank_bins
from obligor.binning.merging import merged
from obligor.card.coding import Coder
from obligor.card.parts import Estimate
from obligor.data.column_type import ColumnType
from obligor.data.loans import Outcomes
from obligor.data.names import BAD, COUNT, INTERNAL, WEIGHT
from obligor.engine import Batch, look_up, one_blas_thread
from obligor.errors import ObligorError, quoted
from obligor.fitting.candidates import Candidates
from obligor.fitting.design import Derivatives, Design, derivatives_of
from obligor.fitting.joint.cells import Column
from obligor.fitting.joint.limits import limits_of
from obligor.fitting.joint.pins import bounds_of
from obligor.fitting.joint.recut import Cutter, choose_bins, column_cutter
from obligor.fitting.joint.table import Term, bounded, fit_table, neutral_weights
from obligor.fitting.joint.terms import Terms, smooth_terms
from obligor.fitting.points import Additive
from obligor.fitting.regression import regress
from obligor.fitting.screening import Verdict
from obligor.fitting.selection import Selected, require_some
from obligor.study.scaling import Scaling
from obligor.study.settings import Recipe

# Neighbours merge where the default scale gives them equal points, so no scale changes a PD.
_ONE_POINT = math.log(2) / Scaling().pdo
_SUM = INTERNAL + "sum"
_ADDS_LITTLE = Verdict("joint fit", "Beside the others, it adds too little to earn its rows.")


def fit_joint(
    recipe: Recipe, types: Mapping[str, ColumnType], candidates: Candidates, plain: Selected | None
) -> Additive:
    """`plain` is the WOE fit, if any column is strong enough for one."""
    if not candidates.ranked():
        require_some([], candidates, {})
    with one_blas_thread():
        found = smooth_terms(recipe, types, candidates, plain)
        terms, dropped = _terms(recipe, found)
        terms, values = _settled(recipe, found, terms)
        dropped |= {name: _ADDS_LITTLE for name in found.columns if name not in {*terms, *dropped}}
        require_some(list(terms), candidates, dropped)
        if pinned := _pinned(recipe, types, found, terms, values):
            terms |= pinned
            values = fit_table(found.smooth, terms)
        bins = [term.binned for term in terms.values()]
        log_odds = [_filled_in(recipe, terms[name], values[name]) for name in terms]
        design = Design.of(candidates.rows, bins, types, candidates.totals)
        intercept = _intercept(design, bins, log_odds, types)
    return Additive(bins, log_odds, intercept, design, dropped, found.noise)


def _terms(recipe: Recipe, found: Terms) -> tuple[dict[str, Term], dict[str, Verdict]]:
    kept, most = frozenset(recipe.selection.keep), recipe.selection.max_features
    cutters: dict[str, Cutter] = {
        name: column_cutter(column, recipe.joint.max_bins, name in kept)
        for name, column in found.columns.items()
    }
    cutters |= {n: partial(pair.cut, most=recipe.joint.grid) for n, pair in found.pairs.items()}
    ranked = sorted(cutters, key=lambda n: (n not in kept, -round(found.smooth.variance(n), 10)))
    reason = f"Adds least, and max_features is {most}."
    surplus = {name: Verdict("joint fit", reason) for name in ranked[most or len(ranked) :]}
    cutters = {name: cutter for name, cutter in cutters.items() if name not in surplus}
    chosen = choose_bins(found.smooth, cutters, kept, recipe.joint.min_gain)
    return {
        name: _term(found, name, into) for name, into in chosen.items()
    }, found.dropped | surplus


def _term(found: Terms, name: str, into: Ints) -> Term:
    if pair := found.pairs.get(name):
        binned = pair.binned(into, found.counts[name])
        # If nothing can fall outside the grid, there is no bin for it.
        outside, into = into.max(), into.clip(max=len(binned.woe) - 1)
        sides = (side.column.job.settings.neutral_blanks for side in (pair.first, pair.second))
        neutral = [int(outside)] if any(sides) and outside < len(binned.woe) else []
    else:
        column = found.columns[name]
        binned = column.cells if column.fixed else merged(column.job, column.cells, into)
        neutral = blank_bins(binned.rules) if column.job.settings.neutral_blanks else []
    return Term(binned, into, limits_of(binned, neutral), neutral_weights(binned))


def _settled(
    recipe: Recipe, found: Terms, terms: dict[str, Term]
) -> tuple[dict[str, Term], dict[str, Floats]]:
    """Fit the points, merge the neighbours that have equal ones, and so on until none have."""
    while terms:
        values, fewer = fit_table(found.smooth, terms), {}
        for name, term in terms.items():
            points, kept = np.rint(values[name] / _ONE_POINT), name in recipe.selection.keep
            if np.ptp(points[term.binned.filled]) or kept:
                column = found.columns.get(name)
                into = _without_equals(column, term, points, kept) if column else term.into
                fewer[name] = term if into is term.into else _term(found, name, into)
        if all(fewer.get(name) is term for name, term in terms.items()):
            return terms, values
        terms = fewer
    return {}, {}


def _without_equals(column: Column, term: Term, points: Floats, kept: bool) -> Ints:
    if column.fixed or column.ordered < 2:
        return term.into
    ordered = term.into[column.ordered - 1] + 1
    starts = np.append(True, np.diff(points) != 0)
    starts[ordered:] = True
    if starts.all() or starts[:ordered].sum() < max(column.job.settings.min_bins, 1 + kept):
        return term.into
    return np.asarray(starts.cumsum()[term.into] - 1)


def _pinned(
    recipe: Recipe,
    types: Mapping[str, ColumnType],
    found: Terms,
    terms: Mapping[str, Term],
    values: Mapping[str, Floats],
) -> dict[str, Term]:
    """Bounds come last, so that they can name the bins of the card that was fitted without them."""
    pinned, per_point = {}, math.log(2) / recipe.scale.pdo
    for name in (name for name, own in recipe.bins.items() if own.is_bounded):
        if name not in terms:
            raise ObligorError(
                f"bins.{name} bounds its points, but {quoted(name)} has none of its own on the "
                "card. List it in selection.keep, or remove the bounds."
            )
        job = found.columns[name].job
        low, high = bounds_of(job, terms[name].binned, types[name])
        if not (term := bounded(terms[name], values[name], low * per_point, high * per_point)):
            raise job.refusal(
                "points, min_points and max_points cannot all hold. Points must follow the bins' "
                "own risk and the age-62 rule, and other may not have more than 0."
            )
        pinned[name] = term
    return pinned


def _filled_in(recipe: Recipe, term: Term, values: Floats) -> Floats:
    """A bin without loans gets the lowest points, or neutral ones, within its own bounds."""
    filled, limits = term.binned.filled, term.limits
    unseen = 0.0 if recipe.scale.no_evidence == "neutral" else min(0.0, values[filled].min())
    values = np.where(filled, values, np.clip(unseen, limits.low, limits.high))
    for older, younger in term.binned.age.order(term.binned.rules) if term.binned.age else ():
        if values[older] < values[younger]:
            values[younger if filled[older] else older] = values[
                older if filled[older] else younger
            ]
    return values


def _intercept(
    design: Design, bins: list[Binned], log_odds: list[Floats], types: Mapping[str, ColumnType]
) -> Estimate:
    """By maximum likelihood, so that the mean PD is the bad rate."""
    tables = {
        binned.name: own[Coder(binned.rules, types).bins]
        for binned, own in zip(bins, log_odds, strict=True)
    }
    mean_weight = design.totals.weight / design.totals.loans

    def add_up(batch: Batch) -> Batch:
        total = np.zeros(len(batch))
        for name, table in tables.items():
            total += look_up(table, batch[name].to_numpy())
        known = [batch[name] for name in (BAD, COUNT, WEIGHT) if name in batch]
        return pl.DataFrame([pl.Series(_SUM, total), *known])

    rows = design.rows.map(add_up).keep()

    def derivatives(at: Floats) -> Derivatives:
        def summarise(batch: Batch) -> Derivatives:
            each, features = Outcomes.of(batch), np.ones((2, len(batch)))
            features[1] = batch[_SUM].to_numpy()
            count = 1.0 if each.count is None else each.count
            weight = None if each.weight is None else each.weight / mean_weight
            return derivatives_of(features, np.append(at, 1), each.bad, count, weight)

        full = rows.fold(summarise)
        first = {key: getattr(full, key)[:1, :1] for key in ("information", "spread")}
        return replace(full, gradient=full.gradient[:1], **first)

    return regress(derivatives, np.array([design.log_odds])).estimates()[0]
