"""Models on the same loans, at equal workload."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from obligor.data.loans import Outcomes, Totals
from obligor.data.names import STAGE
from obligor.engine import Batch
from obligor.metrics import calibration
from obligor.metrics.counts import RiskCounts
from obligor.metrics.discrimination import Sweep, reviewed_at
from obligor.metrics.intervals import Interval
from obligor.study.evidence import Measuring
from obligor.validation.bootstrap import Resampling, Side, around, resampled_differences
from obligor.validation.scored import ID, Model, Scored, labelled

TOO_FEW, UNCLEAR = "too few events", "no clear difference"
_FIGURES = ("auc", "gini", "ks", "brier", "log_loss")


def comparison_tables(scored: Scored, stage: str, settings: Measuring) -> dict[str, pl.DataFrame]:
    """`comparison`, `workload` and `differences`, on the loans that every model scores."""

    def is_common(batch: Batch) -> pl.Series:
        common = batch[STAGE] == stage
        for model in scored.models:
            common &= batch[model.column].is_not_null()
        return common

    common = scored.where(is_common)
    counts = {model: common.counts(model).get(stage) for model in scored.models}
    found = {model: each for model, each in counts.items() if each and each.has_both_classes}
    if len(found) < len(counts):
        return {}
    totals = common.rows.fold(Totals.of)
    figures = {model: _figures(model, each, settings) for model, each in found.items()}
    summary = [
        {"model": model.name, "loans": round(totals.loans), "bads": round(totals.bads)}
        | {name: own.get((name, None)) for name in _FIGURES}
        for model, own in figures.items()
    ]
    workload = [
        row
        for model, each in found.items()
        for row in _workload(common, model, each, totals, settings)
    ]
    differences = list(_differences(common, found, figures, settings))
    numbers = ("capacity", "difference", "low", "high", *_FIGURES)
    tables = {"comparison": summary, "workload": workload, "differences": differences}
    return {
        name: labelled(
            pl.DataFrame(
                rows,
                schema_overrides={key: pl.Float64 for key in numbers if key in rows[0]},
                infer_schema_length=None,
            ),
            stage=stage,
        )
        for name, rows in tables.items()
        if rows
    }


def _figures(
    model: Model, counts: RiskCounts, settings: Measuring
) -> dict[tuple[str, float | None], float]:
    found: dict[tuple[str, float | None], float] = {
        (name, None): getattr(counts, name) for name in ("auc", "gini", "ks")
    }
    if model.kind == "pd":
        found["brier", None] = calibration.brier_estimate(counts, settings.confidence).value
        found["log_loss", None] = calibration.log_loss_estimate(counts, settings.confidence).value
    sweep = Sweep(counts)
    for capacity in settings.capacities:
        reviewed = reviewed_at(capacity, counts.total)
        found["capture", capacity] = sweep.caught_among(reviewed) / counts.total_bads
        found["precision", capacity] = sweep.caught_among(reviewed) / reviewed
    return found


def _workload(
    scored: Scored, model: Model, counts: RiskCounts, totals: Totals, settings: Measuring
) -> Iterator[dict[str, Any]]:
    sweep = Sweep(counts)
    lists: dict[int, np.ndarray] = {}
    for capacity in settings.capacities:
        reviewed = reviewed_at(capacity, counts.total)
        step = int(sweep.flagged.searchsorted(reviewed * (1 - 1e-12)))
        level = len(counts.risk) - 1 - step
        tied = float(counts.loans[level])
        places = reviewed - (float(sweep.flagged[step]) - tied)
        # One weighted loan can straddle the end of a list, and that is no tie.
        alone = np.isclose(tied**2, counts.good_squares[level] + counts.bad_squares[level])
        decided = tied - places > 1e-6 and not alone
        captured = shared = sweep.caught_among(reviewed)
        if decided and scored.has_ids:
            if level not in lists:
                scale = totals.loans / totals.weight
                ends = [reviewed_at(each, counts.total) for each in settings.capacities]
                wanted = (np.array(ends) - reviewed + places) / scale
                lists[level] = _by_id(scored, model, counts.risk[level], wanted) * scale
            above = float(sweep.caught[step] - counts.bads[level])
            captured = above + float(np.interp(places, *lists[level]))
        yield {
            "model": model.name,
            "capacity": capacity,
            "loans": round(counts.total),
            "events": round(counts.total_bads, 6),
            "reviewed": reviewed,
            "captured": round(captured, 6),
            "precision": captured / reviewed,
            "capture": captured / counts.total_bads,
            "lift": captured / reviewed / counts.bad_rate,
            "tied": round(tied) if decided else 0,
            "places_decided_by_ties": round(places) if decided else 0,
            "ties_broken_by": "" if not decided else "id" if scored.has_ids else "sharing",
            "captured_if_shared": round(shared, 6),
        }


def _by_id(scored: Scored, model: Model, risk: float, places: np.ndarray) -> np.ndarray:
    """Running loans and bads among the loans of one risk, from the lowest id up.

    It goes id by id through the batches in which `places` fall, and takes any other in one step.
    """

    def tied(batch: Batch) -> Batch:
        own = batch.filter(model.risk(batch) == risk)
        each = Outcomes.of(own)
        mass = np.ones(len(own)) if each.mass is None else each.mass
        ids = own[ID] if own[ID].dtype.is_numeric() else own[ID].cast(pl.String)
        return pl.DataFrame({ID: ids, "loans": mass, "bads": mass * each.bad})

    ordered = scored.rows.map(tied).group(ID, ordered=True)
    sizes = ordered.fold(lambda batch: [(first, batch["loans"].sum()) for first in batch[ID][:1]])
    at = np.cumsum([size for _, size in sizes]).searchsorted(places)
    detailed = {sizes[index][0] for index in at.tolist() if index < len(sizes)}

    def steps(batch: Batch) -> tuple[np.ndarray, ...]:
        if len(batch) and batch[ID][0] in detailed:
            return (batch.group_by(ID, maintain_order=True).sum().drop(ID).to_numpy(),)
        return (batch.drop(ID).sum().to_numpy(),)

    return np.vstack([np.zeros(2), *ordered.fold(steps)]).cumsum(axis=0).T


def _differences(
    scored: Scored,
    counts: dict[Model, RiskCounts],
    figures: dict[Model, dict[tuple[str, float | None], float]],
    settings: Measuring,
) -> Iterator[dict[str, Any]]:
    """The first model minus each other. Loans that tie at the end of a list share its places."""
    resampling = Resampling.of(scored, settings)
    first, *others = (Side.of(model, each, settings.capacities) for model, each in counts.items())
    own = counts[first.model]
    enough = min(own.effective_goods, own.effective_bads) >= settings.min_events - 1e-6
    for other in others:
        margins = resampled_differences(scored, (first, other), resampling, settings)
        for key, value in figures[other.model].items():
            if key in figures[first.model] and key[0] not in ("ks", "log_loss"):
                gap = around(round(figures[first.model][key] - value, 12), margins.get(key))
                yield {
                    "model": first.model.name,
                    "against": other.model.name,
                    "metric": key[0],
                    "capacity": key[1],
                    "difference": gap.value,
                    "low": gap.low,
                    "high": gap.high,
                    "verdict": _verdict(gap, key[0]) if enough else TOO_FEW,
                    "resampled": resampling.unit,
                }


def _verdict(gap: Interval, metric: str) -> str:
    if gap.low is None or gap.high is None or gap.low <= 0 <= gap.high:
        return UNCLEAR
    return "better" if (gap.value > 0) != (metric == "brier") else "worse"
