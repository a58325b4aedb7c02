"""How scores and characteristics move between stages or periods, on frozen bins."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.binning.woe import THIN_BIN, weights_of_evidence
from obligor.card.parts import Characteristic
from obligor.data.loans import Outcomes, Totals
from obligor.engine import Batch, ByKey
from obligor.metrics.bands import band_edges, in_bands
from obligor.metrics.intervals import two_sided_p
from obligor.metrics.stability import Shift, shift_between
from obligor.study.evidence import Measuring
from obligor.validation.scored import PERIOD, Model, Scored, bin_column, labelled, stacked

SCORE = "(score)"
"""The subject of a model's own PSI, beside those of its characteristics."""
_WOE = {"period": pl.String, "bin": pl.String, "loans": pl.Int64, "bads": pl.Int64}
_WOE_FIGURES = {"woe": pl.Float64, "card_woe": pl.Float64, "reversed": pl.Boolean, "p": pl.Float64}


@dataclass(frozen=True)
class BinCounts:
    """Goods and bads in each bin of each characteristic."""

    totals: Totals
    bins: ByKey[int, Floats]

    def __add__(self, other: "BinCounts") -> "BinCounts":
        return BinCounts(self.totals + other.totals, self.bins + other.bins)


def bin_counts(scored: Scored, model: str, key: str) -> dict[str, BinCounts]:
    """For each stage or period, over the bins of one of the cards."""
    sizes = [len(each.bins) for each in scored.cards[model].characteristics]
    columns = [bin_column(model, index) for index in range(len(sizes))]

    def summarise(batch: Batch) -> BinCounts:
        each = Outcomes.of(batch)
        counts = (each.counts(batch[c].to_numpy(), n) for c, n in zip(columns, sizes, strict=True))
        return BinCounts(Totals.of(batch), ByKey(enumerate(counts)))

    return scored.by(key, columns, summarise)


def band_of(shift: Shift, settings: Measuring) -> str:
    """The customary band, unless chance alone could give so large an index."""
    if shift.psi < settings.psi_investigate:
        return "stable"
    if shift.psi <= shift.noise:
        return "within noise"
    return "act" if shift.psi >= settings.psi_act else "investigate"


def stability_tables(scored: Scored, key: str, settings: Measuring) -> dict[str, pl.DataFrame]:
    """`stability` and `stability_bins`: each later stage or period against the first."""
    parts = defaultdict(list)
    for model in (each for each in scored.models if each.judged):
        for subject, labels, groups, points in _subjects(scored, model, key, settings):
            (reference, expected), *later = groups.items()
            for group, actual in later:
                sizes = (expected.effective, actual.effective)
                shift = shift_between(expected.mass, actual.mass, sizes, settings.confidence)
                names = {"model": model.name, "subject": subject, "group": group}
                moved = actual.mean - expected.mean if points else None
                summary = {
                    "reference": reference,
                    "loans": round(actual.loans.sum()),
                    "psi": shift.psi,
                    "noise": shift.noise,
                    "band": band_of(shift, settings),
                    "points_shift": moved,
                }
                table = pl.DataFrame([summary], schema_overrides={"points_shift": pl.Float64})
                parts["stability"].append(labelled(table, **names))
                bins = {
                    "bin": labels,
                    "reference_loans": expected.loans.round().astype(np.int64),
                    "loans": actual.loans.round().astype(np.int64),
                    "reference_share": shift.expected,
                    "share": shift.actual,
                    "psi": shift.parts,
                }
                used = pl.DataFrame(bins).filter(shift.expected + shift.actual > 0)
                parts["stability_bins"].append(labelled(used, **names))
    return stacked(parts)


@dataclass(frozen=True)
class _Spread:
    """One group's loans over some bins."""

    loans: Floats
    mass: Floats
    effective: float
    mean: float
    """Of the points."""


def _subjects(
    scored: Scored, model: Model, key: str, settings: Measuring
) -> Iterator[tuple[str, list[str], dict[str, _Spread], bool]]:
    """The score, then each characteristic: its name, bins, groups, and whether it has points."""
    values = replace(model, column=model.score_column or model.column, kind="risk")
    by_group = scored.counts(values, key)
    if not by_group:
        return
    first = next(iter(by_group.values()))
    edges = band_edges(first.risk, first.loans, settings.bands)
    groups = {}
    for group, counts in by_group.items():
        loans = in_bands(counts.risk, counts.loans, edges)
        effective = counts.total**2 / float((counts.good_squares + counts.bad_squares).sum())
        mean = float((counts.loans / counts.total) @ counts.risk)
        groups[group] = _Spread(loans, loans, effective, mean)
    yield SCORE, _labels(edges), groups, bool(model.score_column) or model.kind == "score"
    if model.name not in scored.cards:
        return
    found = bin_counts(scored, model.name, key)
    for index, each in enumerate(scored.cards[model.name].characteristics):
        points, groups = np.array([bin_.points for bin_ in each.bins]), {}
        for group, own in found.items():
            totals, bins = own.totals, own.bins[index]
            mass = bins[:, -2:].sum(axis=1)
            effective = totals.weight**2 / (totals.good_squares + totals.bad_squares)
            mean = float(mass @ points / mass.sum())
            groups[group] = _Spread(bins[:, :2].sum(axis=1), mass, effective, mean)
        yield each.name, each.labels, groups, True


def _labels(edges: Floats) -> list[str]:
    """With four digits, or as many more as it takes to tell the edges apart."""
    for digits in range(4, 18):
        ends = [f"{end:.{digits}g}" for end in (-np.inf, *edges, np.inf)]
        if len(set(ends)) == len(ends):
            break
    return [f"[{low}, {high})" for low, high in pairwise(ends)]


def woe_tables(scored: Scored) -> dict[str, pl.DataFrame]:
    """`woe_by_period`, for each card."""
    parts = []
    for model, card in scored.cards.items():
        periods = bin_counts(scored, model, PERIOD)
        for index, each in enumerate(card.characteristics):
            rows = [
                {"period": period, **row}
                for period, own in periods.items()
                if own.totals.goods and own.totals.bads
                for row in _woe_rows(each, own.bins[index], own.totals)
            ]
            table = pl.DataFrame(rows, _WOE | _WOE_FIGURES)
            parts.append(labelled(table, model=model, characteristic=each.name))
    return stacked({"woe_by_period": parts})


def _woe_rows(each: Characteristic, counts: Floats, totals: Totals) -> Iterator[dict[str, Any]]:
    """A bin is reversed if it proved riskier than the bin with the next fewer points.

    `p` is the one-sided chance of so large a reversal if the two bins were equally risky.
    """
    woe, loans = weights_of_evidence(counts, totals)[0], counts[:, :2].sum(axis=1)
    effective = counts[:, -2:] * [
        totals.good_weight / totals.good_squares,
        totals.bad_weight / totals.bad_squares,
    ]
    variance = (1 / (effective + 0.5)).sum(axis=1)
    points = [bin_.exact for bin_ in each.bins]
    ranked = sorted(np.flatnonzero(loans >= THIN_BIN).tolist(), key=points.__getitem__)
    chances = {
        safer: two_sided_p((woe[safer] - woe[riskier]) / np.sqrt(variance[[safer, riskier]].sum()))
        / 2
        for riskier, safer in pairwise(ranked)
        if points[safer] > points[riskier] and woe[safer] < woe[riskier] - 1e-9
    }
    for index, (label, bin_) in enumerate(zip(each.labels, each.bins, strict=True)):
        if loans[index]:
            yield {
                "bin": label,
                "loans": round(loans[index]),
                "bads": round(counts[index, 1]),
                "woe": woe[index],
                "card_woe": bin_.evidence and bin_.evidence.woe,
                "reversed": index in chances,
                "p": chances.get(index),
            }
