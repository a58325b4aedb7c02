"""Which cohorts have their outcomes, so that none is judged on its early bads alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import scores_of
from obligor.data.names import BAD, UNOBSERVED
from obligor.engine import Batch
from obligor.fitting.masses import BAD_LOAN
from obligor.monitoring.periods import Span, spans_by_segment
from obligor.monitoring.source import WHEN, NewRows, O
from obligor.monitoring.tally import ALL, LOANS, Tally, cutoff_in_use, tally_rows
from obligor.study.monitoring import Watching

# A cohort whose outcomes are less complete than this, beside the best, is still maturing.
_COMPLETE = 0.9
_BADS_TO_MISS = 15
NO_HORIZON = (
    "No horizon is known, so each good or bad outcome is taken as final. If young loans are "
    "marked good, give --date, --horizon and --as-of."
)
MARKED_GOOD = (
    "No row under the cut-off is bad, so those are taken as declines that were marked good, and "
    "their outcomes are not used."
)


def first_immature(spans: Sequence[Span]) -> str | None:
    """The period from which cohorts are not judged, if there is one.

    That is the first with a loan too young for the horizon. It is earlier if the last cohorts
    still lack outcomes, since bads show first and would be counted without their good peers.
    """
    young = next((i for i, span in enumerate(spans) if span.everyone.is_young), len(spans))
    coverage = [_coverage(span.everyone) for span in spans[:young]]
    best = max((share - 2 * error for share, error in coverage), default=0.0)
    while young and sum(coverage[young - 1]) < max(_COMPLETE * best, 1e-9):
        young -= 1
    return spans[young].first if young < len(spans) else None


def _coverage(tally: Tally) -> tuple[float, float]:
    """The share of outcomes that are known, in the safer half where declines are rare."""
    known, loans = tally.observed[::-1, LOANS].cumsum(), tally.everyone[::-1, LOANS].cumsum()
    if not tally.loans:
        return 0.0, 0.0
    half = int(loans.searchsorted(loans[-1] / 2))
    share = float(known[half] / loans[half])
    return share, math.sqrt(max(share * (1 - share), 1 / loans[half]) / loans[half]) * bool(share)


def declines_marked_good(tally: Tally, cutoff: int | None) -> bool:
    """Whether rows under the cut-off have outcomes and no bad, as when blanks become 0."""
    if cutoff is None:
        return False
    under, bads = tally.scores < cutoff, tally.by_score[:, BAD_LOAN, LOANS]
    rate = bads[~under].sum() / max(tally.observed[~under, LOANS].sum(), 1)
    due = float(rate * tally.observed[under, LOANS].sum())
    return not bads[under].any() and due >= _BADS_TO_MISS


def with_mature_outcomes(card: Card, new: NewRows[O]) -> NewRows[O]:
    """The rows with only those outcomes that monitoring would judge."""
    settings = new.settings
    if new.coding is None:
        return new
    notes = [] if settings.horizon else [NO_HORIZON]
    rows = new.rows
    if not settings.date:
        rows = rows.map(lambda batch: batch.with_columns(pl.date(1970, 1, 1).alias(WHEN)))
    dated = NewRows(Watching(read=settings.read), new.table, rows, new.coding, ())
    spans = spans_by_segment(tally_rows(card, dated)[0], "month").get(ALL)
    if not spans:
        return new
    first, cutoff = first_immature(spans), cutoff_in_use(card)
    filled = declines_marked_good(sum(spans[1:], spans[0]).everyone, cutoff)
    notes += [immature_note(first)] if first and settings.date else []
    notes += [MARKED_GOOD] * filled
    code = new.applicants().coder(card)

    def settled(batch: Batch) -> Batch:
        unknown = batch[UNOBSERVED]
        if first and settings.date:
            unknown |= batch[WHEN] >= date.fromisoformat(f"{first}-01")
        if filled:
            unknown |= pl.Series(scores_of(card.compiled, code(batch).cells)[0] < (cutoff or 0))
        return batch.with_columns(unknown.alias(UNOBSERVED), (batch[BAD] & ~unknown).alias(BAD))

    return replace(new, rows=new.rows.map(settled), notes=(*new.notes, *notes))


def immature_note(period: str) -> str:
    return f"Cohorts from {period} on are not mature, so their outcomes are not used."
