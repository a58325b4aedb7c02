"""The loans that an editor may look at. The test stage is not among them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.binning.binned import Binned, Job
from obligor.binning.features import Tally
from obligor.card.model import Card
from obligor.card.scoring import scores_of
from obligor.data.loans import Loans, Outcomes
from obligor.data.table import Table
from obligor.data.typed import type_table
from obligor.engine import Batch, MemoryRows, Rows
from obligor.errors import ObligorError
from obligor.fitting.cells import Cells
from obligor.fitting.columns import Columns
from obligor.fitting.memo import Memo, Same
from obligor.fitting.prepare import Prepared
from obligor.metrics.counts import RiskCounts
from obligor.study.reading import Kind
from obligor.study.settings import Study
from obligor.validation.periods import with_periods
from obligor.validation.scored import DATE, PERIOD, Scored

# Room for every column's results, and for those of the last few dozen edits.
_RESULTS_PER_COLUMN, _RESULTS_OF_EDITS = 20, 600


@dataclass(frozen=True)
class Sample:
    """Train and holdout loans in memory, with what has been worked out on them."""

    prepared: Prepared[Study]
    """Its loans are the training loans."""
    holdout: Rows
    table: Table
    """The untyped rows, which say only how a column would be typed."""
    reread: Callable[[Study], "Sample"]
    fit: Callable[[Study, Memo], Card]
    """The steps of a build that give the points."""

    @cached_property
    def memo(self) -> Memo:
        batches = self.prepared.loans.rows.fold(lambda _: 1)
        per_batch = _RESULTS_PER_COLUMN * len(self.prepared.columns) + _RESULTS_OF_EDITS
        return Memo(batches * per_batch)

    @cached_property
    def columns(self) -> Columns:
        prepared = self.prepared
        return Columns.of(prepared.loans, prepared.derived, prepared.recipe, self.memo)

    def suiting(self, study: Study, name: str) -> "Sample":
        """The sample as a build would read it, after a change to one column's settings.

        Groups make a column text, and a column that cannot reach the card is read leniently. In
        the rare case that the change gives it another type, everything is read again.
        """
        types, read_with = self.columns.types, self.prepared.recipe
        if name not in self.table.schema or name not in types:
            return self
        kind, stated = types[name].kind, _stated_kind(study, name)
        stricter = _strictness(study, name) > _strictness(read_with, name)
        freed = stated != _stated_kind(read_with, name)
        if stated == kind or not (freed or (stricter and kind == "text")):
            return self
        found = self.memo.recall(("kind", name, stated), partial(self._kind, name, stated))
        return self if found == kind else self.reread(study)

    def _kind(self, name: str, stated: Kind | None) -> Kind | None:
        """The column's type when it is read strictly, or None if it cannot be."""
        reading = self.prepared.recipe.read
        own = {k: v for k, v in reading.types.items() if self.table.names.get(k) == name}
        alone = reading.model_copy(update={"types": own, "case_sensitive": ()})
        kinds = {name: stated} if stated else None
        try:
            return type_table(self.table.only(name), alone, kinds=kinds).types[name].kind
        except ObligorError:
            return None

    def job(self, study: Study, name: str) -> Job:
        return Job.of(name, study, self.columns.totals)

    def tally(self, job: Job) -> Tally:
        return self.columns.tallies([job])[job.name]

    def card(self, study: Study) -> Card:
        """What `build` fits. Treatments of imbalance that it only compares are skipped."""
        alone = study.imbalance.model_copy(update={"compare": ()})
        recipe = study.model_copy(update={"imbalance": alone, "changes": ()})
        key = ("card", recipe.model_dump_json(exclude_unset=True))
        return self.memo.recall(key, partial(self.fit, recipe, self.memo))

    def risk_counts(self, card: Card) -> dict[str, RiskCounts]:
        """Train and holdout loans at each of a card's PDs."""
        rules = {each.name: each.rules for each in card.characteristics}
        cells = Cells(rules, self.columns.types, self.memo)

        def summarise(batch: Batch) -> RiskCounts:
            pd = scores_of(card.compiled, list(cells.of(batch).values()))[2]
            return RiskCounts.of(pd, Outcomes.of(batch))

        return {"train": self.columns.rows.fold(summarise), "holdout": self.holdout.fold(summarise)}

    @cached_property
    def _dated(self) -> tuple[list[str], dict[Same, Ints]]:
        """The periods of the training loans, and for each batch its rows' places among them."""
        study, rows = self.prepared.recipe, self.columns.rows
        if not (column := study.date):
            return [], {}
        days = rows.map(lambda batch: batch[column].alias(DATE).to_frame())
        named = with_periods(Scored(days, ()), study.evidence.period).rows
        periods = sorted(set(named.fold(lambda batch: tuple(batch[PERIOD].unique()))))
        return periods, {
            Same(batch): own[PERIOD].cast(pl.String).cast(pl.Enum(periods)).to_physical().to_numpy()
            for batch, own in zip(rows.batches(), named.batches(), strict=True)
        }

    @property
    def periods(self) -> list[str]:
        return self._dated[0]

    def by_period(self, binned: Binned) -> Floats:
        """Training counts for each period and bin. Without dates there is one period."""
        return self._counts(self.columns.rows, binned, self._dated[1], len(self.periods) or 1)

    def in_holdout(self, binned: Binned) -> Floats:
        """Holdout counts for each bin."""
        return np.asarray(self._counts(self.holdout, binned, {}, 1)[0])

    def _counts(
        self, rows: Rows, binned: Binned, period_of: dict[Same, Ints], periods: int
    ) -> Floats:
        """As `Outcomes.counts` lays them out, with sums of squared weights in the middle."""

        def summarise(batch: Batch) -> Floats:
            cells = Cells({binned.name: binned.rules}, self.columns.types, self.memo)
            group, bin_of = cells.of(batch)[binned.name], cells.coders[binned.name].bins
            if period_of:
                group = period_of[Same(batch)].astype(np.intp) * len(bin_of) + group
            each, size = Outcomes.of(batch), periods * len(bin_of)
            counts = each.counts(group, size)
            squares = (
                counts
                if each.weight is None
                else (Outcomes(each.bad, each.count, each.weight**2).counts(group, size))
            )
            by_cell = np.hstack([counts[:, :2], squares[:, -2:], counts[:, -2:]])
            in_bin = bin_of == np.arange(len(binned.woe))[:, None]
            return np.asarray(in_bin @ by_cell.reshape(periods, len(bin_of), -1))

        return self.memo.recall(("counts", Same(rows), binned.rules), lambda: rows.fold(summarise))


def in_memory(loans: Loans) -> Loans:
    """The loans with their batches held, so that results on them can be remembered."""
    return replace(loans, rows=MemoryRows(tuple(loans.rows.batches())))


def _stated_kind(study: Study, name: str) -> Kind | None:
    own = study.binning_of(name)
    return "text" if own.groups is not None else "number" if own.cuts is not None else None


def _strictness(study: Study, name: str) -> int:
    """A column that is asked for is read strictly, a dropped one is not, and others may be."""
    asked_for = (*(study.features or ()), *study.selection.keep, *study.selection.allow)
    return 1 if name in asked_for else -1 if name in study.selection.drop else 0
