"""Count the baseline that a card carries for monitoring."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from obligor.arrays import Floats, Ints, Mask
from obligor.card.baseline import Baseline, InputProfile
from obligor.card.model import Card
from obligor.card.scoring import Coded, scores_of
from obligor.data.loans import Totals
from obligor.engine import Batch, ByKey, Rows, parallel
from obligor.fitting.masses import GOOD_LOAN, masses, outcome_classes, ranked
from obligor.metrics.bands import band_edges

_BANDS = 10
_PLACES = 6
# A score's sums start with its loans, then its weight and squares in each class of outcome.
_WEIGHT, _SQUARES, _BINS = slice(1, 4), slice(4, 7), 7


def with_baseline(
    card: Card,
    rows: Rows,
    code: Callable[[Batch], Coded],
    inputs: Mapping[str, InputProfile],
    *,
    bad_rate: float | None = None,
    fitted: int = 0,
    booked_only: bool = False,
) -> Card:
    """The card with these rows as its baseline. Rows may lack an outcome.

    Where goods were sampled, `bad_rate` is the population's, and goods are weighted up to it.
    """
    good_weight = 1.0
    if bad_rate is not None:
        totals = rows.fold(Totals.of)
        good_weight = round((1 / bad_rate - 1) * totals.bad_weight / totals.good_weight, _PLACES)
    found = rows.fold(lambda batch: _by_score(card, batch, code(batch), good_weight))
    keys = np.array(sorted(found))
    sums = np.array([found[key] for key in keys.tolist()])
    values = _counts(card, keys >> 1, (keys & 1).astype(bool), sums)
    baseline = Baseline(**values, inputs=dict(inputs), fitted=fitted, booked_only=booked_only)
    return card.model_copy(update={"baseline": baseline})


def recounted(card: Card, rows: Rows, code: Callable[[Batch], Coded]) -> Card:
    """The card with its baseline counted again, as a new policy needs."""
    old = card.baseline
    if old is None:
        return card
    same = old.loans == round(rows.fold(Totals.of).loans)
    kept: dict[str, Any] = {"bad_rate": old.bad_rate, "fitted": old.fitted} if same else {}
    return with_baseline(card, rows, code, old.inputs, booked_only=same and old.booked_only, **kept)


def free_points(card: Card) -> int:
    """How many points could be chosen freely to suit the training loans."""
    filled = (
        sum(bool(b.evidence and b.evidence.count) for b in each.bins)
        for each in card.characteristics
    )
    return sum(max(bins - 1, 0) for bins in filled)


def binned_counts(
    card: Card, coded: Coded, group: Ints, groups: int, mass: Floats | None
) -> Floats:
    """A row for each group: its weight in every bin of every characteristic, side by side."""

    def count(index: int) -> Floats:
        term = card.compiled.terms[index]
        size, cell = len(term.coder.bins), coded.cells[index]
        to_bins = term.coder.bins[:, None] == np.arange(len(term.characteristic.bins))
        by_cell = np.bincount(group * size + cell, mass, groups * size).reshape(groups, size)
        return np.asarray(by_cell @ to_bins, dtype=np.float64)

    return np.hstack(parallel(count, range(len(coded.cells)), len(group)))


def bin_slices(card: Card) -> dict[str, slice]:
    """Where each characteristic is in a row of `binned_counts`."""
    ends = np.cumsum([len(each.bins) for each in card.characteristics]).tolist()
    return {
        each.name: slice(end - len(each.bins), end)
        for each, end in zip(card.characteristics, ends, strict=True)
    }


def reason_texts(card: Card) -> list[str]:
    """The columns of `reason_counts`."""
    return list(dict.fromkeys(card.compiled.reasons.texts))


def reason_counts(
    card: Card, coded: Coded, declined: Mask, group: Ints, groups: int, mass: Floats | None
) -> Floats:
    """A row for each group: the weight of its declines under each first reason."""
    texts, rows, ranks = reason_texts(card), np.flatnonzero(declined), card.compiled.reasons
    size = len(texts) + 1
    first = ranks.lowest([own[rows] for own in (*coded.cells, *coded.knockout_cells)], 1)[0]
    reason = np.array([*map(texts.index, ranks.texts), len(texts)])[first]
    weight = None if mass is None else mass[rows]
    counts = np.bincount(group[rows] * size + reason, weight, groups * size)
    return counts.reshape(groups, size)[:, :-1].astype(np.float64)


def _by_score(card: Card, batch: Batch, coded: Coded, good_weight: float) -> ByKey[int, Floats]:
    """Keyed by twice the score, plus one for the knocked out."""
    score, outcome = scores_of(card.compiled, coded.cells)[0], outcome_classes(batch)
    loans, mass, squares = masses(batch)
    if good_weight != 1:
        factor = np.where(outcome == GOOD_LOAN, good_weight, 1.0)
        mass = factor if mass is None else factor * mass
        squares = factor**2 if squares is None else factor**2 * squares
    knocked_out = coded.knocked_out(card.compiled)
    keys, group = ranked(2 * score + knocked_out)
    cell, size = 3 * group + outcome, len(keys)
    weight = np.bincount(cell, mass, 3 * size).reshape(size, 3)
    parts = [
        weight.sum(axis=1) if loans is mass else np.bincount(group, loans, size),
        weight,
        weight if squares is mass else np.bincount(cell, squares, 3 * size).reshape(size, 3),
        binned_counts(card, coded, group, size, mass),
    ]
    if card.policy:
        declined = knocked_out | (score < card.policy.cutoff)
        parts.append(reason_counts(card, coded, declined, group, size, mass))
    sums = np.column_stack(parts)
    return ByKey({key: row for key, row in zip(keys.tolist(), sums, strict=True) if row[1:4].any()})


def _counts(card: Card, score: Ints, knocked_out: Mask, sums: Floats) -> dict[str, Any]:
    loans, weight = sums[:, 0].sum(), sums[:, _WEIGHT].sum()
    sums = sums * (loans / weight)
    scores, level = np.unique(score, return_inverse=True)
    everyone = sums[:, _WEIGHT].sum(axis=1)

    def by_score(counts: Floats) -> Floats:
        return np.bincount(level, counts).astype(np.float64).round(_PLACES)

    goods, bads, unobserved = map(by_score, sums[:, _WEIGHT].T)
    classes, squares = sums[:, _WEIGHT].sum(axis=0), sums[:, _SQUARES].sum(axis=0) * loans / weight
    # A class with no loans counts as unweighted.
    by_class = np.divide(squares[:2], classes[:2], np.ones(2), where=classes[:2] > 0)
    ratios = [*by_class, squares.sum() / loans]
    # The policy's own edges make truncating there exact.
    own = [card.policy.cutoff, card.policy.approve_from] if card.policy else []
    deciles = np.ceil(band_edges(scores.astype(np.float64), by_score(everyone), _BANDS))
    bands = sorted({int(edge) for edge in (*deciles, *own) if scores[0] < edge <= scores[-1]})
    band = np.where(knocked_out, len(bands) + 1, np.searchsorted(bands, score, "right"))
    by_band = np.zeros((len(bands) + 2, sums.shape[1] - _BINS))
    np.add.at(by_band, band, sums[:, _BINS:])
    by_band, slices = by_band.round(_PLACES), bin_slices(card)
    declines = by_band[:, max(each.stop for each in slices.values()) :].sum(axis=0).round(3)
    reasons = zip(reason_texts(card), declines.tolist(), strict=True) if card.policy else ()
    return {
        "loans": round(loans),
        "scores": scores.tolist(),
        "goods": goods.tolist(),
        "bads": bads.tolist(),
        "unobserved": unobserved.tolist() if unobserved.any() else (),
        "knocked_out": by_score(everyone * knocked_out).tolist() if knocked_out.any() else (),
        "squares": [max(round(float(each), _PLACES), 10.0**-_PLACES) for each in ratios],
        "bands": bands,
        "bins": {name: by_band[:, columns].tolist() for name, columns in slices.items()},
        "cutoff": card.policy.cutoff if card.policy else None,
        "reasons": {text: count for text, count in sorted(reasons) if count},
    }
