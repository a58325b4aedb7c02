"""One pass over the rows, to counts for each month, segment and booking. All else reads these."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.card.inputs import bind_inputs, input_values
from obligor.card.model import Card
from obligor.card.scoring import Coded, code_rows, scores_of
from obligor.data.names import COUNT
from obligor.engine import Batch, ByKey, look_up, parallel
from obligor.fitting.baseline import binned_counts, reason_counts
from obligor.fitting.input_profile import input_sums, special_codes
from obligor.fitting.masses import BAD_LOAN, GOOD_LOAN, masses, outcome_classes, ranked
from obligor.metrics.counts import RiskCounts
from obligor.monitoring.source import BOOKED, WHEN, YOUNG, NewRows, segment_column
from obligor.portfolio.segments import Segmenter, segmenter
from obligor.study.binning import Binning
from obligor.study.monitoring import Watching

ALL = "(all)"
"""The segment that holds every row."""
LOANS, WEIGHT, SQUARES, EXPECTED = range(4)
"""What is summed. `EXPECTED` is weight times PD."""
OBSERVED = slice(GOOD_LOAN, BAD_LOAN + 1)
_CLASSES = 3
_MOST_SEGMENTS = 50


class Key(NamedTuple):
    segment: str
    month: int
    """Months since January 1970."""
    booked: bool


@dataclass(frozen=True)
class Tally:
    """The sums of one group of rows."""

    scores: Ints
    by_score: Floats
    """By score, then class of outcome, then measure."""
    knocked_out: Floats
    """Weight by score."""
    bins: Floats
    """Weight by class of outcome, then bin."""
    reasons: Floats
    inputs: Floats
    """Each input's sums, and last the weight that could not be read. Unscored rows count here."""
    rows: Floats
    """Loans, weight and squares with the unscored rows, and the loans that are too young."""

    def __add__(self, other: "Tally") -> "Tally":
        scores = np.union1d(self.scores, other.scores)
        by_score, knocked_out = np.zeros((len(scores), _CLASSES, 4)), np.zeros(len(scores))
        for each in (self, other):
            at = scores.searchsorted(each.scores)
            by_score[at] += each.by_score
            knocked_out[at] += each.knocked_out
        rest = (getattr(self, n) + getattr(other, n) for n in ("bins", "reasons", "inputs", "rows"))
        return Tally(scores, by_score, knocked_out, *rest)

    @cached_property
    def everyone(self) -> Floats:
        """By score, then measure."""
        return np.asarray(self.by_score.sum(axis=1))

    @cached_property
    def observed(self) -> Floats:
        """By score, then measure, for the loans with an outcome."""
        return np.asarray(self.by_score[:, OBSERVED].sum(axis=1))

    @property
    def loans(self) -> float:
        """That were scored."""
        return float(self.everyone[:, LOANS].sum())

    @property
    def is_young(self) -> bool:
        return bool(self.rows[-1])

    def counts(self, risk: str = "score", kept: Mask | bool = True) -> RiskCounts:
        """Goods and bads, ranked by whole score or with each score's mean PD as its risk."""
        used = np.flatnonzero((self.observed[:, WEIGHT] > 0) & kept)[::-1]
        sums, totals = self.by_score[used], self.observed[used]
        levels = totals[:, EXPECTED] / totals[:, WEIGHT] if risk == "pd" else -self.scores[used]
        columns = (sums[:, each, m] for m in (WEIGHT, SQUARES) for each in (GOOD_LOAN, BAD_LOAN))
        counts = RiskCounts(levels.astype(np.float64), *columns)
        return counts.scaled(totals[:, LOANS].sum() / counts.total) if len(used) else counts


def summed(tallies: Iterable[Tally]) -> Tally:
    return reduce(add, tallies)


def tally_rows(card: Card, new: NewRows[Watching]) -> tuple[dict[Key, Tally], list[str]]:
    """The tallies, and notes on how the card's inputs were read."""
    settings, codes = new.settings, special_codes(card)
    bindings, notes = bind_inputs(card.compiled.inputs, new.table, settings.read)
    cutoff = cutoff_in_use(card, settings)
    segmenters = [_segmenter(new, index) for index in range(len(settings.segment))]

    def splits(batch: Batch) -> Iterator[tuple[list[str], Ints | int]]:
        yield [ALL], 0
        for column, each in zip(settings.segment, segmenters, strict=True):
            yield [f"{column} = {name}" for name in each.names], each.codes(batch).astype(np.intp)

    def summarise(batch: Batch) -> ByKey[Key, Tally]:
        size, found = len(batch), ByKey[Key, Tally]()
        read = parallel(lambda b: input_values(batch[b.column], b.type), bindings.values(), size)
        values = dict(zip(bindings, (own for own, _ in read), strict=True))
        coded = code_rows(card.compiled, batch, bindings, values)
        rows = _Scored.of(card, batch, coded, [faults for _, faults in read], cutoff)

        def sums_by_input(group: Ints, groups: int) -> list[Floats]:
            return parallel(
                lambda n: input_sums(values[n], codes[n], group, groups, rows.mass), values, size
            )

        months, month = _months(batch[WHEN])
        booked = batch[BOOKED].to_numpy() if BOOKED in batch else ~rows.declined
        for names, segment in splits(batch):
            keys, group = ranked((segment * len(months) + month) * 2 + booked)
            tallies = rows.tallies(card, group, len(keys), sums_by_input(group, len(keys)))
            for key, tally in zip(keys.tolist(), tallies, strict=True):
                name, at = divmod(key // 2, len(months))
                found[Key(names[name], int(months[at]), bool(key % 2))] = tally
        return found

    return dict(sorted(new.rows.fold(summarise).items())), notes


def cutoff_in_use(card: Card, settings: Watching | None = None) -> int | None:
    """That of the settings, or else the card's, if either has one."""
    if settings and settings.cutoff is not None:
        return settings.cutoff
    return card.policy.cutoff if card.policy else None


def _segmenter(new: NewRows[Watching], index: int) -> Segmenter:
    column = segment_column(index)

    def alone(batch: Batch) -> Batch:
        return pl.DataFrame({column: batch[column]}).with_columns(
            count=batch.get_column(COUNT, default=1)
        )

    return segmenter(new.rows.map(alone), column, Binning().min_category_rows, _MOST_SEGMENTS)


def _months(dates: pl.Series) -> tuple[Ints, Ints]:
    """The months that occur, and each row's place among them."""
    days, day = ranked(dates.to_physical().to_numpy().astype(np.intp))
    months, month = ranked(days.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp))
    return months, look_up(month, day)


@dataclass(frozen=True)
class _Scored:
    """A batch with all that does not depend on how its rows are grouped."""

    batch: Batch
    coded: Coded
    scores: Ints
    level: Ints
    pd: Floats
    knocked_out: Mask
    declined: Mask
    unreadable: Sequence[Mask | None]
    unscored: Mask
    mass: Floats | None

    @classmethod
    def of(
        cls,
        card: Card,
        batch: Batch,
        coded: Coded,
        unreadable: Sequence[Mask | None],
        cutoff: int | None,
    ) -> "_Scored":
        score, _, pd = scores_of(card.compiled, coded.cells)
        unscored, knocked_out = np.zeros(len(batch), dtype=bool), coded.knocked_out(card.compiled)
        for mask in unreadable:
            unscored |= False if mask is None else mask
        for term, cells in zip(card.compiled.terms, coded.cells, strict=True):
            unscored |= np.isin(cells, list(term.refused)) if term.refused else False
        declined = knocked_out if cutoff is None else knocked_out | (score < cutoff)
        pd = pd if card.scale else np.zeros(len(batch))
        mass = masses(batch).weight
        return cls(
            batch, coded, *ranked(score), pd, knocked_out, declined, unreadable, unscored, mass
        )

    def tallies(self, card: Card, group: Ints, groups: int, inputs: list[Floats]) -> list[Tally]:
        loans, mass, squares = masses(self.batch)

        def among(rows: Mask | None, sizes: Floats | None, key: Ints, keys: int) -> Floats:
            at = np.flatnonzero(False if rows is None else rows)
            return np.bincount(key[at], None if sizes is None else sizes[at], keys).astype(float)

        def by(key: Ints, keys: int) -> list[Floats]:
            weight = np.bincount(key, mass, keys).astype(np.float64)
            return [
                weight if m is mass else np.bincount(key, m, keys).astype(float)
                for m in (loans, mass, squares)
            ]

        young = among(self.batch[YOUNG].to_numpy(), loans, group, groups)
        rows = np.column_stack([*by(group, groups), young])
        faults = [among(each, mass, group, groups)[:, None] for each in self.unreadable]
        by_input = np.concatenate([np.stack(inputs, axis=1), np.stack(faults, axis=1)], axis=2)

        # Unscored rows go to one more group, which is then dropped.
        group, groups = np.where(self.unscored, groups, group), groups + 1
        outcome, levels = outcome_classes(self.batch), len(self.scores)
        place = group * levels + self.level
        cell, cells = place * _CLASSES + outcome, groups * levels * _CLASSES
        expected = np.bincount(cell, self.pd if mass is None else self.pd * mass, cells)
        by_score = np.column_stack([*by(cell, cells), expected]).reshape(
            groups, levels, _CLASSES, 4
        )
        knocked_out = among(self.knocked_out, mass, place, groups * levels).reshape(groups, levels)
        bins = binned_counts(card, self.coded, group * _CLASSES + outcome, groups * _CLASSES, mass)
        reasons = reason_counts(card, self.coded, self.declined, group, groups, mass)
        return [
            Tally(
                self.scores[used],
                by_score[each, used],
                knocked_out[each, used],
                bins[each * _CLASSES : (each + 1) * _CLASSES],
                reasons[each],
                by_input[each],
                rows[each],
            )
            for each, used in enumerate(by_score[:-1, :, :, WEIGHT].sum(axis=2) > 0)
        ]
