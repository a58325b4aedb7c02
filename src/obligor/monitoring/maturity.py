"""Which outcomes can be judged, so that no cohort counts its bads without their good peers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import scores_of
from obligor.card.uplift import accepted_ratio
from obligor.data.names import BAD, UNOBSERVED
from obligor.engine import Batch
from obligor.errors import listed
from obligor.fitting.masses import BAD_LOAN, GOOD_LOAN
from obligor.monitoring.cohorts import bads_or_expected
from obligor.monitoring.declines import declines_marked_good
from obligor.monitoring.periods import Span, spans_by_segment
from obligor.monitoring.signals import Signal
from obligor.monitoring.source import WHEN, NewRows, O
from obligor.monitoring.tally import ALL, EXPECTED, LOANS, WEIGHT, cutoff_in_use, tally_rows
from obligor.study.monitoring import Observing, Watching

# A cohort whose outcomes are less complete than this, beside the best, is still maturing.
_COMPLETE = 0.9
# One that later cohorts show to be old enough has lost outcomes, if it has less than this.
_PATCHY = 0.5
# Blanks are harmless if the first cohorts to expect so many bads came this near to their PD.
_ENOUGH_BADS, _AS_PREDICTED = 200, 0.1


@dataclass(frozen=True)
class Maturity:
    """What all rows together say of their outcomes."""

    settings: Observing
    mature: frozenset[str]
    """The periods whose outcomes are used."""
    immature_from: str | None
    is_too_young: bool
    """Whether that is for the horizon, and not for a lack of outcomes."""
    patchy: tuple[str, ...]
    """Earlier periods that have lost most of their outcomes."""
    coverage: float
    """The share of the safer loans that have an outcome, in cohorts that are old enough."""
    withheld: frozenset[str]
    """The periods that are old enough, if none is used because its blanks may be open loans."""
    declines_marked_good: bool

    @classmethod
    def of(cls, card: Card, spans: Sequence[Span], settings: Observing) -> "Maturity":
        """Cohorts are judged up to the first with a loan too young for the horizon.

        They end earlier if the last ones still lack outcomes, since bads show first.
        """
        young = next((i for i, span in enumerate(spans) if span.everyone.is_young), len(spans))
        coverage = [_coverage(span) for span in spans[:young]]
        best = max((share - 2 * error for share, error in coverage), default=0.0)
        whole = sum(spans[1:], spans[0])
        end = young if whole.everyone.by_score[:, GOOD_LOAN].any() else 0
        while end and sum(coverage[end - 1]) < max(_COMPLETE * best, 1e-9):
            end -= 1
        old = {span.last: sum(own) for span, own in zip(spans[:end], coverage, strict=False)}
        patchy = tuple(period for period, most in old.items() if 0 < most < _PATCHY * best)
        used = [span for span in spans[:end] if span.last not in patchy]
        together = sum(used[1:], used[0]) if used else None
        filled = not settings.booked and together and declines_marked_good(together)
        share, error = _coverage(together) if together else (0.0, 0.0)
        # A payment history says itself which loans are settled.
        lacking = bool(used) and share + error < _COMPLETE and not settings.panel
        may_be_open = lacking and not _began_as_predicted(card, used)
        return cls(
            settings=settings,
            mature=frozenset(span.last for span in used if not may_be_open),
            immature_from=spans[end].first if end < len(spans) else None,
            is_too_young=end == young,
            patchy=patchy,
            coverage=share,
            withheld=frozenset(span.last for span in used if may_be_open),
            declines_marked_good=bool(filled),
        )

    @property
    def _blanks(self) -> str:
        return f"{1 - self.coverage:.0%} of the safer rows have no outcome"

    @property
    def _untaken(self) -> str:
        return "" if self.settings.booked else " If they were never lent, give --booked."

    def _why_none_is_used(self) -> tuple[str, str]:
        return (
            f"In the cohorts that are old enough, {self._blanks}.",
            "Those may be open loans, without which a bad rate is wrong, so no outcome is used. "
            "Mark the loans that have passed the horizon as good, and leave out rows that will "
            f"never be good or bad.{self._untaken}",
        )

    def signals(self, spans: Sequence[Span]) -> Iterator[Signal]:
        """A card that is far out looks the same as open loans, so that must not pass as calm."""
        evidence, cause = self._why_none_is_used()
        for span in spans:
            if span.last in self.withheld:
                found = Signal(**span.names, segment=ALL, rule="data_fault", subject="outcomes")
                yield replace(found, state="investigate", evidence=evidence, cause=cause)

    def notes(self) -> Iterator[str]:
        if self.withheld:
            yield " ".join(self._why_none_is_used())
        elif self.immature_from:
            which = f"Cohorts from {self.immature_from} on" if self.settings.date else "The loans"
            why = "" if self.is_too_young else f" Too many of their rows have none.{self._untaken}"
            yield f"{which} are not mature, so their outcomes are not used.{why}"
        if self.patchy:
            yield f"Most outcomes of {listed(self.patchy)} are missing, so none of them is used."
        if self.mature and self.coverage < _COMPLETE and not self.settings.panel:
            yield f"In the mature cohorts, {self._blanks}. They are taken never to have been lent."
        if not self.settings.horizon:
            yield (
                "No horizon is known, so each good or bad outcome is taken as final. If young "
                "loans are marked good, give --date, --horizon and --as-of."
            )
        if self.declines_marked_good:
            yield (
                "Hardly any row that the policy declines is bad, so those are taken as declines "
                "that were marked good, and their outcomes are not used."
            )


def _coverage(span: Span) -> tuple[float, float]:
    """The share of outcomes that are known, and its error.

    It is taken among the scores of the safer half of the outcomes, which no cut-off reaches.
    """
    tally = span.booked or span.everyone
    known, loans = tally.observed[::-1, LOANS].cumsum(), tally.everyone[::-1, LOANS].cumsum()
    if not known.any():
        return 0.0, 0.0
    half = int(known.searchsorted(known[-1] / 2))
    share = float(known[half] / loans[half])
    return share, math.sqrt(max(share * (1 - share), 1 / loans[half]) / loans[half])


def _began_as_predicted(card: Card, spans: Sequence[Span]) -> bool:
    """Open loans bend the bad rate of every cohort. Offers that were not taken up bend none."""
    tallies = [span.booked or span.everyone for span in spans]
    sizes = np.cumsum([bads_or_expected(each) for each in tallies])
    bads = np.cumsum([each.by_score[:, BAD_LOAN, WEIGHT].sum() for each in tallies])
    due = np.cumsum([each.observed[:, EXPECTED].sum() for each in tallies])
    least, most = (1 - _AS_PREDICTED) * accepted_ratio(card), 1 + _AS_PREDICTED
    near = (least * due < bads) & (bads < most * due)
    return bool(near[sizes >= min(_ENOUGH_BADS, sizes[-1])].any())


def months_of(card: Card, new: NewRows[Any]) -> list[Span]:
    """All rows by month. Rows without a date are one month."""
    rows = new.rows
    if not new.settings.date:
        rows = rows.map(lambda batch: batch.with_columns(pl.date(1970, 1, 1).alias(WHEN)))
    dated = NewRows(Watching(read=new.settings.read), new.table, rows, new.coding, ())
    return spans_by_segment(tally_rows(card, dated)[0], "month").get(ALL, [])


def with_mature_outcomes(card: Card, new: NewRows[O], months: Sequence[Span]) -> NewRows[O]:
    """The rows with only those outcomes that monitoring would judge."""
    if new.coding is None or not months:
        return new
    maturity, code = Maturity.of(card, months, new.settings), new.applicants().coder(card)
    cutoff, dated = cutoff_in_use(card), bool(new.settings.date)
    mature = [int(month.replace("-", "")) for month in maturity.mature]

    def settled(batch: Batch) -> Batch:
        unknown = batch[UNOBSERVED] | (not mature)
        if dated and len(mature) < len(months):
            unknown |= ~(batch[WHEN].dt.year() * 100 + batch[WHEN].dt.month()).is_in(mature)
        if maturity.declines_marked_good and cutoff is not None:
            coded = code(batch)
            under = scores_of(card.compiled, coded.cells)[0] < cutoff
            unknown |= pl.Series(under | coded.knocked_out(card.compiled))
        return batch.with_columns(unknown.alias(UNOBSERVED), (batch[BAD] & ~unknown).alias(BAD))

    return replace(new, rows=new.rows.map(settled), notes=(*new.notes, *maturity.notes()))
