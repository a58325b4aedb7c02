"""The log-likelihood of log-odds that add one value per cell, in sums that add across batches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.binning.binned import Binned
from obligor.data.column_type import ColumnType
from obligor.data.fingerprint import fingerprints, mix
from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, COUNT, INTERNAL, WEIGHT, name_key
from obligor.engine import Batch, ByKey, Rows, look_up, parallel, row_chunks
from obligor.fitting.cells import Cells
from obligor.fitting.memo import FORGETFUL

KEY = INTERNAL + "key"
BORROWER = INTERNAL + "borrower_key"
_CHUNK_ROWS = 2**15
# How cells overlap is measured on about this many goods, and as many bads.
_SAMPLED = 25_000

Layout: TypeAlias = dict[str, slice]
"""Where each term's cells are in a vector of values, the first of which is the intercept."""


def layout_of(sizes: Mapping[str, int]) -> Layout:
    ends = pairwise(accumulate(sizes.values(), initial=1))
    return {name: slice(*each) for name, each in zip(sizes, ends, strict=True)}


@dataclass(frozen=True)
class Slope:
    """The log-likelihood at some values, with its gradient."""

    value: float
    gradient: Floats

    def __add__(self, other: "Slope") -> "Slope":
        return Slope(self.value + other.value, self.gradient + other.gradient)


@dataclass(frozen=True)
class Chunk:
    """Some loans under some values."""

    rows: slice
    cells: Sequence[Ints]
    log_odds: Floats
    value: float
    residual: Floats
    variance: Floats


@dataclass(frozen=True)
class Model:
    """What turns a batch of cells into log-odds. It holds no rows, so it can be sent to them."""

    layout: Layout
    values: Floats
    scale: float

    def chunk(self, batch: Batch, rows: slice) -> Chunk:
        part = batch[rows]
        each, log_odds = Outcomes.of(part), np.full(len(part), self.values[0])
        cells = [part[name].to_numpy().astype(np.intp) for name in self.layout]
        for own, where in zip(cells, self.layout.values(), strict=True):
            log_odds += self.values[where].take(own, mode="wrap")
        sign, mass = 1.0 - 2.0 * each.bad, self.scale * (1.0 if each.mass is None else each.mass)
        odds_against = np.exp(np.clip(-sign * log_odds, -500, 500))
        miss = mass * odds_against / (1 + odds_against)
        value = -float((mass * np.log1p(odds_against)).sum())
        return Chunk(rows, cells, log_odds, value, sign * miss, miss / (1 + odds_against))

    def summed(self, batch: Batch, summarise: Callable[[Chunk], Floats]) -> Floats:
        chunks = row_chunks(len(batch), _CHUNK_ROWS)
        parts = parallel(lambda rows: summarise(self.chunk(batch, rows)), chunks, len(batch))
        return sum(parts[1:], parts[0])

    def by_cell(self, chunk: Chunk, amounts: Floats) -> Floats:
        pairs = zip(chunk.cells, self.layout.values(), strict=True)
        sums = [np.bincount(own, amounts, where.stop - where.start) for own, where in pairs]
        return np.concatenate([[amounts.sum()], *sums])

    def overlaps(self, chunk: Chunk) -> Floats:
        """The information, above its diagonal blocks."""
        found = np.zeros((len(self.values),) * 2)
        terms = list(zip(chunk.cells, self.layout.values(), strict=True))
        for index, (cells, columns) in enumerate(terms):
            width = columns.stop - columns.start
            for earlier, rows in terms[:index]:
                size = (rows.stop - rows.start) * width
                pair = earlier * width
                pair += cells
                found[rows, columns] = np.bincount(pair, chunk.variance, size).reshape(-1, width)
        found[0] = self.by_cell(chunk, chunk.variance)
        return found


@dataclass(frozen=True)
class Likelihood:
    """The training rows as a cell per term."""

    rows: Rows
    layout: Layout
    totals: Totals

    @classmethod
    def of(
        cls,
        rows: Rows,
        columns: Sequence[Binned],
        types: Mapping[str, ColumnType],
        borrower: str | None,
    ) -> "Likelihood":
        cells = Cells({each.name: each.rules for each in columns}, types, FORGETFUL)
        tables = {name: coder.bins.astype(np.uint8) for name, coder in cells.coders.items()}

        def code(batch: Batch) -> Batch:
            known = [batch[name].rechunk() for name in (BAD, COUNT, WEIGHT) if name in batch]
            known += [pl.Series(BORROWER, fingerprints(batch, [borrower]))] if borrower else []
            coded = cells.of(batch).items()
            return pl.DataFrame([*(pl.Series(n, look_up(tables[n], c)) for n, c in coded), *known])

        layout = layout_of({each.name: len(each.counts) for each in columns})
        return cls(rows.map(code).keep(), layout, columns[0].totals)

    def with_term(self, name: str, size: int, cells_of: Callable[[Batch], Ints]) -> "Likelihood":
        sizes = {each: where.stop - where.start for each, where in self.layout.items()}
        rows = self.rows.map(lambda batch: batch.with_columns(pl.Series(name, cells_of(batch))))
        return replace(self, rows=rows, layout=layout_of(sizes | {name: size}))

    def counts(self, names: Sequence[str]) -> dict[str, Floats]:
        """Goods and bads in each cell of some terms."""
        sizes = {name: self.layout[name].stop - self.layout[name].start for name in names}

        def summarise(batch: Batch) -> ByKey[str, Floats]:
            each = Outcomes.of(batch)
            return ByKey({n: each.counts(batch[n].to_numpy(), size) for n, size in sizes.items()})

        return self.rows.fold(summarise) if names else {}

    def model(self, values: Floats) -> Model:
        """Weights are scaled so that they claim no more evidence than the loans hold."""
        totals = self.totals
        scale = totals.weight / (totals.noise_iv * totals.good_weight * totals.bad_weight)
        return Model(self.layout, values, scale)

    def slope(self, values: Floats) -> Slope:
        """One pass over the rows."""
        model = self.model(values)

        def of_chunk(chunk: Chunk) -> Floats:
            return np.append(model.by_cell(chunk, chunk.residual), chunk.value)

        sums = self.rows.fold(lambda batch: model.summed(batch, of_chunk))
        return Slope(float(sums[-1]), sums[:-1])

    def information(self, values: Floats) -> Floats:
        """The negative Hessian. Among many loans its diagonal is exact, and the rest sampled."""
        model = self.model(values)
        found = self._sample.fold(lambda batch: model.summed(batch, model.overlaps))
        sampled = exact = found[0].copy()
        found += found.T
        if self._sample is not self.rows:
            exact = self.rows.fold(
                lambda batch: model.summed(batch, lambda c: model.by_cell(c, c.variance))
            )
            ratio = np.sqrt(np.divide(exact, sampled, out=np.zeros_like(exact), where=sampled > 0))
            found *= np.outer(ratio, ratio)
        np.fill_diagonal(found, exact)
        return found

    def keyed(self) -> Rows:
        """The rows with a hash of their cells, and equal ones in one batch."""
        names = sorted(self.layout, key=name_key)
        factors = mix(np.arange(1, len(names) + 1, dtype=np.uint64)) | np.uint64(1)

        def add_key(batch: Batch) -> Batch:
            key = np.ones(len(batch), dtype=np.uint64)
            for name, factor in zip(names, factors, strict=True):
                key += batch[name].to_numpy().astype(np.uint64) * factor
            return batch.with_columns(pl.Series(KEY, mix(key)))

        return self.rows.map(add_key).group(KEY)

    @cached_property
    def _sample(self) -> Rows:
        """Equal loans are drawn together, with a chance in proportion to their weight."""
        totals = self.totals
        if totals.loans <= 2 * _SAMPLED:
            return self.rows

        def draw(batch: Batch) -> Batch:
            each = Outcomes.of(batch)
            key = batch[KEY].to_numpy() ^ each.bad
            mass = pl.Series("mass", np.ones(len(batch)) if each.mass is None else each.mass)
            alike = pl.DataFrame([mass, pl.Series(KEY, key)]).select(pl.sum("mass").over(KEY))
            share = alike["mass"].to_numpy() / np.where(
                each.bad, totals.bad_weight, totals.good_weight
            )
            chance = np.minimum(1, _SAMPLED * share)
            weight = pl.Series(WEIGHT, (1 if each.weight is None else each.weight) / chance)
            return batch.with_columns(weight).filter(mix(key) / 2.0**64 < chance)

        return self.keyed().map(draw).keep()
