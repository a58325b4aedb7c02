"""What the card's Gini and the impact ratios would be without each characteristic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.card.model import Card
from obligor.data.loans import Outcomes, Totals
from obligor.engine import Batch, ByKey, Rows, row_chunks, sharing_passes
from obligor.fairness.approvals import passing, typed_table
from obligor.fairness.groups import Attribute
from obligor.fairness.sample import Sample, by_group, score_counts
from obligor.fitting.multipliers import Terms, cells_in, fit_multipliers
from obligor.metrics.counts import RiskCounts
from obligor.validation.applicants import KNOCKED_OUT, mass_of

NOTHING = "(nothing)"
_LEVELS = 2048
# Multipliers are rounded to binary fractions, whose sums of whole points are exact in any order.
_GRAIN = 2.0**-10
# The step after one this small changes no figure that is printed.
_ROUGH_STEP = 0.02
_USUAL_SPREAD = 4.0
_CHUNK_ROWS = 2**11


@dataclass(frozen=True)
class _Variants:
    """The card with nothing dropped, then without each characteristic, as multipliers of points."""

    card: Card
    multipliers: Floats

    def levels(self, batch: Batch) -> Ints:
        """Each row's score under each variant, in equal steps from its lowest to its highest."""
        points = [
            _points(self.card, at)[t.coder.bins] for at, t in enumerate(self.card.compiled.terms)
        ]
        points = [each - each.min() for each in points]
        reach = self.multipliers @ [each.max() for each in points]
        steps = ((_LEVELS - 1) / np.where(reach > 0, reach, 1))[:, None]
        cells = cells_in(self.card, batch)
        levels = np.empty((len(self.multipliers), len(batch)), dtype=np.uint16)
        for rows in row_chunks(len(batch)):
            own = np.stack([each[at[rows]] for each, at in zip(points, cells, strict=True)])
            levels[:, rows] = self.multipliers @ own * steps
        return levels


def _points(card: Card, index: int) -> Floats:
    return np.array([each.points for each in card.characteristics[index].bins], dtype=np.float64)


def _refitted(card: Card, loans: Rows) -> Floats:
    """The others' points are refitted, so they make up for what they can. None turns negative."""
    points = [_points(card, at) for at in range(len(card.characteristics))]
    widest = max(float(np.ptp(each)) for each in points) or 1.0
    factor = card.scale.factor if card.scale else widest / _USUAL_SPREAD * len(points) ** 0.5
    terms = Terms(card, [(each - each.mean()) / factor for each in points])
    totals = loans.fold(Totals.of)
    likelihood = terms.derivatives(loans, totals)
    guess = np.append(np.log(totals.good_weight / totals.bad_weight), np.zeros(len(points)))
    # A characteristic that gives every loan the same points has no multiplier to find.
    moments = likelihood(guess).information
    spread = moments.diagonal() / moments[0, 0] - (moments[0] / moments[0, 0]) ** 2
    idle = np.flatnonzero(spread[1:] < 1e-12).tolist()
    if card.scale:
        middle = card.base.points + sum(float(each.mean()) for each in points)
        guess = np.append((middle - card.scale.offset) / factor, np.ones(len(points)))
    guess[[1 + at for at in idle]] = 1
    full = fit_multipliers(likelihood, guess, 0.0, idle, _ROUGH_STEP)
    moving = np.ix_(*[np.setdiff1d(range(len(full)), np.add(idle, 1))] * 2)
    inverse = np.zeros_like(moments)
    inverse[moving] = np.linalg.pinv(likelihood(full).information[moving])

    # A row for each that is dropped. Where the likelihood is quadratic, these are the answers.
    fits = np.array([_held_at_zero(full, inverse, at) for at in range(1, len(full))])
    # One pass corrects them all, with the full card's curvature. Few then need a fit of their own.
    gradients = loans.fold(partial(_gradients, terms, fits)) / (totals.weight / totals.loans)
    steps = np.array(
        [_held_at_zero(own, inverse, at) for at, own in enumerate(gradients @ inverse, start=1)]
    )
    fits += steps
    unsettled = (np.abs(steps).max(axis=1) > _ROUGH_STEP) | (fits[:, 1:] < 0).any(axis=1)

    def without(at: int, rows: Rows) -> Floats:
        own = terms.derivatives(rows, totals)
        return fit_multipliers(own, fits[at], 0.0, [*idle, at], _ROUGH_STEP)

    if again := np.flatnonzero(unsettled).tolist():
        fits[again] = sharing_passes(loans, [partial(without, at) for at in again])
    found = np.vstack([full, fits])[:, 1:]
    return np.asarray((found / (found.max() or 1) / _GRAIN).round() * _GRAIN)


def _held_at_zero(values: Floats, inverse: Floats, at: int) -> Floats:
    """The nearest values with one of them 0, by the curvature of the likelihood."""
    moved = values - inverse[at] * values[at] / (inverse[at, at] or 1)
    moved[at] = 0
    return np.asarray(moved)


def _gradients(terms: Terms, fits: Floats, batch: Batch) -> Floats:
    """The log-likelihood's gradient at each row of `fits`."""
    tables, cells = terms.by_cell, cells_in(terms.card, batch)
    good, mass = ~Outcomes.of(batch).bad, mass_of(batch)
    total = np.zeros_like(fits)
    for rows in row_chunks(len(batch), _CHUNK_ROWS):
        own = [table.take(at[rows]) for table, at in zip(tables, cells, strict=True)]
        features = np.stack([np.ones(rows.stop - rows.start), *own])
        # The logistic function by way of tanh, which is faster and cannot overflow.
        misses = (good[rows] - 0.5 - np.tanh(fits / 2 @ features) / 2) * mass[rows]
        total += misses @ features.T
    return total


def drop_table(
    card: Card,
    sample: Sample,
    attributes: Sequence[Attribute],
    references: Sequence[int],
    cutoff: int,
) -> pl.DataFrame:
    """Each variant passes as many as the card does. Without outcomes, none is refitted."""
    size = len(card.characteristics)
    removed = np.vstack([np.ones(size), 1 - np.eye(size)])
    variants = _Variants(card, _refitted(card, sample.fitting) if sample.fitting else removed)
    by_score = sample.fold(score_counts)
    share = float(by_score.goods[by_score.risk >= cutoff].sum()) / by_score.total

    def approvals(batch: Batch) -> ByKey[int, Floats]:
        # Those who are knocked out take a last level, which never passes.
        levels = np.where(batch[KNOCKED_OUT].to_numpy(), _LEVELS, variants.levels(batch))
        mass = mass_of(batch)
        return ByKey(
            (
                at,
                np.stack(
                    [by_group(batch, at, len(a.groups), v, _LEVELS + 1, mass) for v in levels]
                ),
            )
            for at, a in enumerate(attributes)
        )

    def outcomes(batch: Batch) -> Floats:
        each = Outcomes.of(batch)
        return np.stack([each.counts(own, _LEVELS)[:, -2:] for own in variants.levels(batch)])

    weights = sample.fold(approvals)
    counts = sample.measured.fold(outcomes) if sample.measured else None
    ginis = np.full(size + 1, np.nan)
    if counts is not None:
        ginis[:] = [RiskCounts.of_groups(-np.arange(_LEVELS + 0.0), *c.T).gini for c in counts]
    names = [NOTHING, *(each.name for each in card.characteristics)]
    rows = [
        {"attribute": attribute.column, "dropped": names[variant], "refitted": bool(sample.fitting)}
        | {"gini": ginis[variant], "gini_change": ginis[variant] - ginis[0]}
        | row
        for at, attribute in enumerate(attributes)
        for variant, row in _ratios(attribute, references[at], weights[at], share)
    ]
    return typed_table(rows)


def _ratios(
    attribute: Attribute, reference: int, weights: Floats, share: float
) -> Iterator[tuple[int, dict[str, Any]]]:
    ratios = []
    for own in weights:
        passed = passing(own[:-1].sum(axis=1) / own.sum(), share)
        rates = (passed @ own[:-1, :-1]) / own[:, :-1].sum(axis=0)
        ratios.append(rates / (rates[reference] or np.nan))
    for variant, own in enumerate(ratios):
        for index, group in enumerate(attribute.named):
            if index != reference:
                change = round(own[index] - ratios[0][index], 12) + 0.0
                yield variant, {"group": group, "ratio": own[index], "ratio_change": change}
