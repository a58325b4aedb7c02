"""The tables of approval: at the card's cut-off, and at every other that it might have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.engine import Batch, ByKey, Rows
from obligor.fairness.approvals import (
    Rate,
    impact_ratio,
    passing,
    reference_group,
    typed_table,
    with_interval,
)
from obligor.fairness.groups import Attribute
from obligor.fairness.sample import BORROWER, Cutoffs, Sample, by_group, group_column, score_counts
from obligor.validation.applicants import KNOCKED_OUT, SCORE, mass_of, without_outcomes

PASSED, OUTRIGHT = "not declined", "approved outright"
_CURVE = np.arange(2, 20) / 20


def approval_table(
    sample: Sample,
    attributes: Sequence[Attribute],
    cutoffs: Cutoffs,
    min_ratio: float,
    confidence: float,
) -> pl.DataFrame:
    """Each group's rate and ratio. With a band for review, also of approval without one."""
    decisions = {PASSED: cutoffs.cutoff}
    if cutoffs.approve_from > cutoffs.cutoff:
        decisions[OUTRIGHT] = cutoffs.approve_from

    def summarise(batch: Batch) -> ByKey[tuple[int, str], Floats]:
        return ByKey(
            ((at, decision), _unit_sums(batch, at, len(each.groups), cutoff))
            for at, each in enumerate(attributes)
            for decision, cutoff in decisions.items()
        )

    sums = Sample([_by_borrower(rows) for rows in sample.applicants]).fold(summarise)
    rows: list[dict[str, Any]] = []
    for (at, decision), own in sums.items():
        attribute, rates = attributes[at], [Rate.of(each) for each in own]
        values = np.array([rate.value for rate in rates])
        named, sizes = len(attribute.named), attribute.applicants
        best = reference_group(values, sizes, named, attribute.reference)
        for index, (group, rate) in enumerate(zip(attribute.groups, rates, strict=True)):
            ratio = impact_ratio(rate, rates[best], confidence)
            ratio = ratio._replace(low=None, high=None) if ratio and index == best else ratio
            rows.append(
                {
                    "attribute": attribute.column,
                    "decision": decision,
                    "cutoff": decisions[decision],
                    "group": group,
                    "reference": index == best,
                    "applicants": sizes[index],
                    "effective_applicants": rate.size,
                    **with_interval("approval_rate", rate.interval(confidence)),
                    **with_interval("ratio", ratio),
                    "flagged": bool(ratio and round(ratio.value, 12) < min_ratio),
                }
            )
    return typed_table(rows)


def _by_borrower(rows: Rows) -> Rows:
    return rows.group(BORROWER) if BORROWER in rows.columns() else rows


def _unit_sums(batch: Batch, index: int, groups: int, cutoff: int) -> Floats:
    """The sums of `Rate.of`, in a row per group. A unit is a borrower, or else an applicant."""
    group = batch[group_column(index)].to_numpy()
    passed = ((batch[SCORE] >= cutoff) & ~batch[KNOCKED_OUT]).to_numpy()
    each = without_outcomes(batch)
    total: Floats = np.ones(len(batch)) if each.weight is None else each.weight
    approved, repeats = total * passed, 1.0 if each.count is None else each.count
    if BORROWER in batch:
        borrower = batch[BORROWER].to_physical().rank("dense").to_numpy().astype(np.int64)
        units, unit = np.unique(borrower * (groups + 1) + group, return_inverse=True)
        total, approved = np.array([np.bincount(unit, own * repeats) for own in (total, approved)])
        group, repeats = units % (groups + 1), 1.0
    parts = (approved, total, approved**2, approved * total, total**2)
    sums = [np.bincount(group, repeats * part, groups + 1)[:groups] for part in parts]
    return np.column_stack(sums).astype(np.float64)


def curve_table(
    sample: Sample, attributes: Sequence[Attribute], references: Sequence[int]
) -> pl.DataFrame:
    """Each group's ratio to its reference, were the cut-off to pass 10%, 15%, ... 95% of all."""
    counts = sample.fold(score_counts)
    levels = len(counts.risk)

    def summarise(batch: Batch) -> ByKey[int, Floats]:
        # Those who are knocked out take a last level, which never passes.
        level = counts.risk.searchsorted(batch[SCORE].to_numpy())
        level, mass = np.where(batch[KNOCKED_OUT].to_numpy(), levels, level), mass_of(batch)
        return ByKey(
            (at, by_group(batch, at, len(each.groups), level, levels + 1, mass))
            for at, each in enumerate(attributes)
        )

    rows = []
    for at, weights in sample.fold(summarise).items():
        groups = attributes[at].groups
        for share in _CURVE[_CURVE * counts.total <= counts.total_goods].tolist():
            passed = passing(counts.goods / counts.total, share)
            rates = (passed @ weights[:-1, :-1]) / weights[:, :-1].sum(axis=0)
            ratios = rates / (rates[references[at]] or np.nan)
            rows += [
                {
                    "attribute": attributes[at].column,
                    "overall_rate": share,
                    "group": group,
                    "approval_rate": rate,
                    "ratio": ratio,
                }
                for group, rate, ratio in zip(groups, rates.tolist(), ratios.tolist(), strict=True)
            ]
    return typed_table(rows)
