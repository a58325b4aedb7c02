"""Find the pair of columns that adds most to the smooth model, and check it on other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Outcomes
from obligor.data.names import INTERNAL, name_key
from obligor.engine import Batch, Rows
from obligor.fitting.joint.cells import Column
from obligor.fitting.joint.grids import Pair, Side
from obligor.fitting.joint.likelihood import BORROWER, KEY, Chunk, Likelihood, Model

MOST_SIDES = 24
_FOLD = INTERNAL + "fold"
_FOLDS = 5
# More equal rows than this are a class of loans, not one borrower again, and are in every fold.
_MOST_ALIKE = 50
_VARIANCES = np.geomspace(0.001, 1, 7)[:, None]
# The odds on being real that a pair needs, and how many pairs each choosing set may put forward.
_LEAST_ODDS = 5
_SHORTLIST = 5


@dataclass(frozen=True)
class Found:
    """A pair, with its curves scaled to the variance that suits it."""

    pair: Pair
    basis: Floats


def possible_pairs(columns: Sequence[Column], taken: Sequence[str]) -> list[Pair]:
    """A pair could undo the age rule or a shape that was set, so such columns are in none."""
    free = (c for c in columns if c.plain.age is None and c.job.settings.shape in ("auto", "none"))
    sides = [side for side in map(Side.of, free) if side.size > 2][:MOST_SIDES]
    used, pairs = {name_key(name) for name in taken}, []
    for first, second in combinations(sides, 2):
        name = f"{first.column.name} × {second.column.name}"
        while name_key(name) in used:
            name += " (pair)"
        used.add(name_key(name))
        pairs.append(Pair(name, first, second))
    return pairs


def with_folds(likelihood: Likelihood) -> Likelihood:
    """Each row's fold, from a hash of its borrower or else of its cells."""

    def deal(batch: Batch) -> Batch:
        fold = (batch[BORROWER if BORROWER in batch else KEY] % _FOLDS).cast(pl.UInt8).to_numpy()
        if BORROWER not in batch:
            count = Outcomes.of(batch).count
            loans = pl.Series("loans", np.ones(len(batch)) if count is None else count)
            alike = pl.DataFrame([loans, batch[KEY]]).select(pl.sum("loans").over(KEY))
            fold = np.where(alike["loans"].to_numpy() > _MOST_ALIKE, _FOLDS, fold)
        return batch.with_columns(pl.Series(_FOLD, fold, pl.UInt8)).drop(KEY)

    return replace(likelihood, rows=likelihood.keyed().map(deal).keep())


def best_pair(rows: Rows, model: Model, pairs: Sequence[Pair]) -> Found | None:
    """The pair with most evidence, among those that help on rows that did not choose them.

    Each fold in turn is set aside. The rest shortlist some pairs and fit them, and a pair is
    credited with what it gains on that fold only if it was on the shortlist.
    """
    sums = _residuals(rows, model, pairs)
    trials = [_Trial(pair, *sums[pair.name]) for pair in pairs]
    gains = np.zeros(len(pairs))
    for fold in range(_FOLDS):
        evidence, gain = np.array([each.without(fold) for each in trials]).round(7).T
        shortlist = np.argsort(-evidence, kind="stable")[:_SHORTLIST]
        gains[shortlist] += gain[shortlist]
    # Beforehand, the odds are about as many to one against a pair as there are pairs.
    least = np.log(_LEAST_ODDS * max(len(pairs), _SHORTLIST))
    passed = [
        each for each, gain in zip(trials, gains, strict=True) if gain > 0 and each.evidence > least
    ]
    best = max(passed, key=lambda each: round(each.evidence, 7), default=None)
    return Found(best.pair, best.basis * np.sqrt(best.variance)) if best else None


class _Trial:
    """One pair fitted to what the model leaves over, in curves that do not overlap."""

    def __init__(self, pair: Pair, residuals: Floats, weights: Floats) -> None:
        self.pair, self.basis = pair, pair.basis(weights)
        sizes, turned = np.linalg.eigh(self.basis.T * weights @ self.basis)
        self._sizes, self._pulls = sizes.clip(0), residuals @ self.basis @ turned
        self.evidence, self.variance = _best_variance(self._pulls.sum(axis=0), self._sizes)

    def without(self, fold: int) -> tuple[float, float]:
        """The evidence in the other folds, and the log-likelihood that their fit gains on this."""
        pull, share = self._pulls.sum(axis=0) - self._pulls[fold], 1 / _FOLDS
        evidence, variance = _best_variance(pull, (1 - share) * self._sizes)
        fit = pull / ((1 - share) * self._sizes + 1 / variance)
        return evidence, float(fit @ self._pulls[fold] - share * self._sizes @ fit**2 / 2)


def _best_variance(pull: Floats, sizes: Floats) -> tuple[float, float]:
    """The highest log Bayes factor against no effect, and the prior variance that gives it."""
    evidence = (pull**2 / (sizes + 1 / _VARIANCES) - np.log1p(sizes * _VARIANCES)).sum(axis=1) / 2
    return float(evidence.max()), float(_VARIANCES[evidence.round(7).argmax(), 0])


def _residuals(
    rows: Rows, model: Model, pairs: Sequence[Pair]
) -> Mapping[str, tuple[Floats, Floats]]:
    """Each pair's residuals by fold and cell, and its information by cell, in one pass."""
    sides = {side.column.name: side for pair in pairs for side in (pair.first, pair.second)}

    def summarise(batch: Batch) -> Floats:
        def of_chunk(chunk: Chunk) -> Floats:
            part, residual, variance = batch[chunk.rows], chunk.residual, chunk.variance
            levels = {name: side.levels(part) for name, side in sides.items()}
            fold, sums = part[_FOLD].to_numpy().astype(np.intp), []
            for pair in pairs:
                cells = levels[pair.first.column.name] * pair.second.size
                cells += levels[pair.second.column.name]
                sums.append(
                    np.bincount(fold * pair.size + cells, residual, (_FOLDS + 1) * pair.size)
                )
                sums.append(np.bincount(cells, variance, pair.size))
            return np.concatenate(sums)

        return model.summed(batch, of_chunk)

    ends = np.cumsum([(_FOLDS + 2) * pair.size for pair in pairs])
    tables = (each.reshape(_FOLDS + 2, -1) for each in np.split(rows.fold(summarise), ends[:-1]))
    return {
        pair.name: (table[:_FOLDS] + table[_FOLDS] / _FOLDS, table[-1])
        for pair, table in zip(pairs, tables, strict=True)
    }
