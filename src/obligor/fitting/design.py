"""The training rows as one small code per characteristic, and the sums that a regression needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.binning.binned import Binned
from obligor.data.column_type import ColumnType
from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, COUNT, WEIGHT
from obligor.engine import Batch, Rows, one_blas_thread, parallel, row_chunks
from obligor.fitting.cells import Cells
from obligor.fitting.memo import FORGETFUL, Memo

_CHUNK_ROWS = 2**14


@dataclass(frozen=True)
class Derivatives:
    """The log-likelihood at some coefficients, the first of which is the intercept."""

    value: float
    gradient: Floats
    information: Floats
    """The negative Hessian."""
    spread: Floats
    """The variance of the gradient. Without sampling weights or borrowers, the information."""

    def among(self, terms: Sequence[int]) -> "Derivatives":
        """Those of some terms, with the others held where they are."""
        block = np.ix_(terms, terms)
        return Derivatives(
            self.value, self.gradient[list(terms)], self.information[block], self.spread[block]
        )

    def __add__(self, other: "Derivatives") -> "Derivatives":
        return Derivatives(
            self.value + other.value,
            self.gradient + other.gradient,
            self.information + other.information,
            self.spread + other.spread,
        )


@dataclass(frozen=True)
class Design:
    """Each loan's cell in each characteristic, and each cell's WOE."""

    rows: Rows
    woe: dict[str, Floats]
    totals: Totals

    @classmethod
    def of(
        cls,
        rows: Rows,
        bins: Sequence[Binned],
        types: Mapping[str, ColumnType],
        totals: Totals,
        memo: Memo = FORGETFUL,
    ) -> "Design":
        cells = Cells({each.name: each.rules for each in bins}, types, memo)

        def code_batch(batch: Batch) -> Batch:
            outcome = [batch[name].rechunk() for name in (BAD, COUNT, WEIGHT) if name in batch]
            codes = [pl.Series(name, own) for name, own in cells.of(batch).items()]
            return pl.DataFrame([*codes, *outcome])

        woe = {each.name: each.woe[cells.coders[each.name].bins] for each in bins}
        return cls(rows.map(code_batch).keep(), woe, totals)

    @property
    def log_odds(self) -> float:
        """Of being good, over all the rows."""
        return float(np.log(self.totals.good_weight / self.totals.bad_weight))

    def derivatives(self, names: Sequence[str], coefficients: Floats) -> Derivatives:
        """One pass over the rows."""
        tables = [self.woe[name] for name in names]
        mean_weight = self.totals.weight / self.totals.loans

        def summarise(batch: Batch) -> Derivatives:
            cells = [batch[name].to_numpy() for name in names]
            each = Outcomes.of(batch)

            def of_chunk(rows: slice) -> Derivatives:
                features = np.empty((len(names) + 1, rows.stop - rows.start))
                features[0] = 1
                for table, own, out in zip(tables, cells, features[1:], strict=True):
                    table.take(own[rows], out=out, mode="wrap")
                count = 1.0 if each.count is None else each.count[rows]
                weight = None if each.weight is None else each.weight[rows] / mean_weight
                return derivatives_of(features, coefficients, each.bad[rows], count, weight)

            parts = parallel(of_chunk, row_chunks(len(batch), _CHUNK_ROWS), len(batch))
            return sum(parts[1:], parts[0])

        with one_blas_thread():
            found = self.rows.fold(summarise)
        return replace(found, spread=found.spread * self.totals.clustering)


def derivatives_of(
    features: Floats,
    coefficients: Floats,
    bad: np.ndarray,
    count: Floats | float,
    weight: Floats | None,
) -> Derivatives:
    """For loans in columns, with a first row of ones. It overwrites `features`."""
    sign = 1.0 - 2.0 * bad
    margin = np.clip(sign * (coefficients @ features), -500, 500)
    odds_against = np.exp(-margin)
    miss = odds_against / (1 + odds_against)  # the probability given to the other outcome
    mass = count if weight is None else count * weight
    value = -float((mass * np.log1p(odds_against)).sum())
    gradient = features @ (mass * sign * miss)
    spread = None
    if weight is not None:
        scaled = features * (np.sqrt(count) * weight * miss)
        spread = scaled @ scaled.T
    features *= np.sqrt(mass * miss / (1 + odds_against))
    information = features @ features.T
    return Derivatives(value, gradient, information, information if spread is None else spread)
