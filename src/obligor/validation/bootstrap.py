"""A paired bootstrap of the differences between two models, done on counts.

The loans are counted once into units by band of risk and outcome. A resample is then a row of
multipliers, one for each unit, and all the resamples together are one matrix product. The bands
only shape the spread: each interval is placed around the exact difference.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from obligor.arrays import Floats, Ints
from obligor.data.fingerprint import fingerprints, mix
from obligor.data.loans import Outcomes
from obligor.engine import Batch
from obligor.errors import ObligorError
from obligor.metrics.bands import band_edges
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import Interval
from obligor.study.evidence import Measuring
from obligor.validation.scored import BORROWER, DATE, ID, Model, Scored

Unit: TypeAlias = Literal["months", "borrowers", "loans"]

LEAST_MONTHS = 20
_BANDS = 48
# Borrowers are dealt at random into this many groups. Sums over such groups are as independent as
# the borrowers are, so resampling the groups gives the same spread at a fraction of the cost.
_BORROWER_GROUPS = 2000
_RESAMPLES_AT_ONCE = 250


@dataclass(frozen=True)
class Resampling:
    """What is drawn whole."""

    unit: Unit
    column: str | None = None
    months: tuple[int, ...] = ()

    @classmethod
    def of(cls, scored: Scored, settings: Measuring) -> "Resampling":
        """Months if there are enough, otherwise borrowers, otherwise single loans."""
        months: list[int] = []
        if scored.has(DATE) and settings.resample != "borrowers":
            months = sorted(set(scored.rows.fold(lambda b: tuple(np.unique(_month(b)).tolist()))))
        if len(months) >= (2 if settings.resample == "months" else LEAST_MONTHS):
            return cls("months", DATE, tuple(months))
        if settings.resample == "months":
            raise ObligorError(
                'evidence.resample = "months" needs a date column, and loans from two months or '
                "more in the stage that is compared."
            )
        column = BORROWER if scored.has(BORROWER) else scored.repeated
        return cls("borrowers", column) if column else cls("loans")

    def units(self, batch: Batch) -> tuple[Ints, int]:
        if self.unit == "months":
            return np.searchsorted(self.months, _month(batch)), len(self.months)
        hashes = mix(fingerprints(batch, [self.column or ID]))
        return (hashes % np.uint64(_BORROWER_GROUPS)).astype(np.intp), _BORROWER_GROUPS


def _month(batch: Batch) -> Ints:
    return batch[DATE].to_numpy().astype("datetime64[M]").astype(np.int64)


@dataclass(frozen=True)
class Side:
    """One of the two models, with the edges of its bands."""

    model: Model
    edges: Floats

    @classmethod
    def of(cls, model: Model, counts: RiskCounts, capacities: tuple[float, ...]) -> "Side":
        """Bands of equal loans, with narrower ones around the end of each list."""
        around = 1 - np.outer(capacities, [0.9, 1, 1.1]).ravel()
        share = counts.loans.cumsum() / counts.total
        near = counts.risk[share.searchsorted(around - 1e-12).clip(0, len(share) - 1)]
        return cls(model, np.union1d(band_edges(counts.risk, counts.loans, _BANDS), near))

    @property
    def bands(self) -> int:
        return len(self.edges) + 1


def resampled_differences(
    scored: Scored, sides: tuple[Side, Side], resampling: Resampling, settings: Measuring
) -> dict[tuple[str, float | None], Floats]:
    """For each metric and capacity, the lower and upper margin around first minus second."""
    sums = scored.rows.fold(lambda batch: _unit_sums(batch, sides, resampling))
    sums = sums[sums[:, -1] > 0]
    counts, squares = sums[:, :-1], sums[:, -1]
    units = len(sums)
    if units < 2:
        return {}
    rng = np.random.default_rng(settings.seed)
    # A unit of like loans is so many independent ones, each drawn a Poisson number of times.
    loans = (counts[:, : 2 * sides[0].bands].sum(axis=1) ** 2 / squares).round(6).clip(1, 1e15)

    def draw(size: int) -> Floats:
        if resampling.unit == "loans":
            return np.asarray(rng.poisson(loans, (size, units)) / loans)
        return rng.multinomial(units, np.full(units, 1 / units), size).astype(np.float64)

    sizes = np.diff([*range(0, settings.resamples, _RESAMPLES_AT_ONCE), settings.resamples])
    drawn = np.vstack([counts.sum(axis=0), *(draw(size) @ counts for size in sizes)])
    tail = (1 - settings.confidence) / 2
    # A bootstrap of few units is too narrow, by the gap between Student's t and the normal.
    widen = math.sqrt(units / (units - 1)) * special.stdtrit(units - 1, tail) / special.ndtri(tail)
    widen = 1.0 if resampling.unit == "loans" else widen
    margins = {}
    for key, values in _differences(drawn, sides, settings.capacities).items():
        spread = (values[1:] - values[0])[np.isfinite(values[1:])]
        if len(spread):
            margins[key] = (np.quantile(spread, [tail, 1 - tail]) * widen).round(12)
    return margins


def around(difference: float, margins: Floats | None) -> Interval:
    """An exact difference with its bootstrap margins."""
    if margins is None:
        return Interval(difference)
    return Interval(difference, difference + min(margins[0], 0), difference + max(margins[1], 0))


def _unit_sums(batch: Batch, sides: tuple[Side, Side], resampling: Resampling) -> Floats:
    """A row per unit: each side's goods and bads by band, the gap in squared error, and Σw²."""
    each = Outcomes.of(batch)
    risks = [side.model.risk(batch) for side in sides]
    cells = [
        side.edges.searchsorted(risk, side="right") * 2 + each.bad
        for side, risk in zip(sides, risks, strict=True)
    ]
    unit: Ints
    if resampling.unit == "loans":
        unit, units = (
            cells[0] // 2 * (2 * sides[1].bands) + cells[1],
            2 * sides[0].bands * sides[1].bands,
        )
    else:
        unit, units = resampling.units(batch)
    mass = np.ones(len(batch)) if each.mass is None else each.mass
    parts = [
        np.bincount(unit * (2 * side.bands) + cell, mass, units * 2 * side.bands).reshape(units, -1)
        for side, cell in zip(sides, cells, strict=True)
    ]
    both_pds = all(side.model.kind == "pd" for side in sides)
    gap = (risks[0] - each.bad) ** 2 - (risks[1] - each.bad) ** 2 if both_pds else 0.0
    squares = mass if each.weight is None else mass * each.weight
    totals = [np.bincount(unit, values, units) for values in (mass * gap, squares)]
    return np.column_stack([*parts, *totals]).astype(np.float64)


def _differences(
    drawn: Floats, sides: tuple[Side, Side], capacities: tuple[float, ...]
) -> dict[tuple[str, float | None], Floats]:
    split = 2 * sides[0].bands
    with np.errstate(invalid="ignore", divide="ignore"):
        first, second = (
            _figures(each, capacities) for each in (drawn[:, :split], drawn[:, split:-1])
        )
        brier = drawn[:, -1] / drawn[:, :split].sum(axis=1)
    return {key: first[key] - second[key] for key in first} | {("brier", None): brier}


def _figures(
    drawn: Floats, capacities: tuple[float, ...]
) -> dict[tuple[str, float | None], Floats]:
    """One model's figures in every resample, with each list drawn up afresh."""
    goods, bads = drawn[:, -2::-2], drawn[:, ::-2]  # riskiest first
    loans = goods + bads
    all_goods, all_bads, total = (each.sum(axis=1) for each in (goods, bads, loans))
    auc = (goods * (bads.cumsum(axis=1) - bads / 2)).sum(axis=1) / (all_goods * all_bads)
    found: dict[tuple[str, float | None], Floats] = {("auc", None): auc, ("gini", None): 2 * auc}
    before = loans.cumsum(axis=1) - loans
    for capacity in capacities:
        taken = ((capacity * total)[:, None] - before).clip(0, loans)
        caught = (bads * taken / np.where(loans > 0, loans, 1)).sum(axis=1)
        found["capture", capacity] = caught / all_bads
        found["precision", capacity] = caught / (capacity * total)
    return found
