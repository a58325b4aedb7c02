"""Vintages: how each cohort of loans has fared at each month on book."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.data.names import Names
from obligor.data.table import Source
from obligor.engine import ByKey
from obligor.errors import ObligorError, quoted, suggestion
from obligor.portfolio.panel import (
    AMOUNT,
    LOANS,
    MASS,
    NEVER,
    SEGMENT,
    UNKNOWN,
    Fate,
    Histories,
    Panel,
    result,
    share,
)
from obligor.portfolio.reading import read_panel
from obligor.study.panel import Period, VintageSettings
from obligor.study.settings import given

WRITTEN_OFF = "ever_written_off"


@dataclass(frozen=True)
class CohortGrid:
    """Counts a batch's loans into arrays of layer × segment × cohort × MOB."""

    each: Histories
    panel: Panel
    by: str | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        size = self.panel.calendar.size
        return len(self.panel.segments[self.by]) if self.by else 1, size, size

    @cached_property
    def _row(self) -> Ints:
        """Each loan's segment and cohort as one number. Loans of unknown age get a spare one."""
        each, (segments, size, _) = self.each, self.shape
        row = each.origin.astype(np.intp) - self.panel.calendar.start
        if self.by:
            row += each.of_loans(SEGMENT + self.by).astype(np.intp) * size
        return np.where(each.aged, row, segments * size)

    def at(self, mob: Ints, loan: Ints | slice) -> Floats:
        """Each entry of `loan`, counted at its MOB if the grid has it."""
        segments, size, _ = self.shape
        # Read as unsigned, a negative MOB is past the grid too.
        cell = self._row[loan] * (size + 1) + np.minimum(mob.astype(np.uint32), size)
        cells = (segments * size + 1) * (size + 1)
        tally = self.each.tally(cell, cells, loan, "amount" in self.each.batch)
        return tally.reshape(len(tally), -1, size + 1)[:, :-1, :-1].reshape(-1, *self.shape)

    def since(self, mob: Ints | int, where: Mask | None = None) -> Floats:
        """Each loan counted at its MOB and at every later one."""
        loan = slice(None) if where is None else np.flatnonzero(where)
        mobs = np.array(mob) if isinstance(mob, int) else mob[loan]
        return self.at(mobs, loan).cumsum(axis=-1)

    @cached_property
    def everyone(self) -> Floats:
        return self.since(0)

    def known(self, lost: Mask) -> Floats:
        """The whole cohort, less the `lost` loans once they are out of sight."""
        return self.everyone - self.since(self.each.end_mob + 1, lost)

    def ever(self, days: int) -> Floats:
        """Bad loans, and loans whose state is known, by each MOB."""
        reached = self.each.first_reached(days)
        bad = reached < NEVER
        return np.stack(
            [self.since(reached, bad), self.known(self.each.ended(Fate.CENSORED) & ~bad)]
        )

    def state(self, days: int) -> Floats:
        """Bad loans, and loans whose state is known, at each MOB."""
        each, late = self.each, self.each.late
        rows = np.flatnonzero(late.dpd >= days)
        loan, mob = late.loan[rows], late.mob[rows]
        is_last, fate = mob == each.end_mob[loan], each.of_loans("fate")[loan]
        exits = is_last & ((fate == Fate.CLOSED.value) | (fate == Fate.WRITTEN_OFF.value))
        left_bad = np.zeros(len(each), dtype=bool)
        left_bad[loan[is_last & (fate == Fate.CENSORED.value)]] = True
        bad = self.at(np.where(exits, -1, mob), loan)
        bad += self.since(each.end_mob + left_bad, left_bad | each.ended(Fate.WRITTEN_OFF))
        return np.stack([bad, self.known(each.ended(Fate.CENSORED) & ~left_bad) - self._unseen])

    @cached_property
    def _unseen(self) -> Floats:
        """Loans in a month that has no status, between their first instalment and their end."""
        each, late = self.each, self.each.late
        blank = np.flatnonzero(late.dpd == UNKNOWN)
        due, first_mob = self.panel.settings.first_due_mob, each.of_loans("first") - each.origin
        before = self.since(due, first_mob > due) - self.since(first_mob, first_mob > due)
        return self.at(late.mob[blank], late.loan[blank]) + before


def reached(panel: Panel) -> Mask:
    """Cohort × MOB: whether the panel runs that far."""
    steps = np.arange(panel.calendar.size)
    found: Mask = steps[:, None] + steps < panel.calendar.size
    return found


def vintages(
    panel: Source,
    *,
    period: Period | None = None,
    levels: Iterable[int] | int | None = None,
    by: str | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """One row per cohort, month on book and measure, and per `segment` of the column `by`.

    `rate` is `bads` over `loans`: the whole cohort, repaid loans too, less those whose state is
    unknown. `amount_rate` is the same by amount lent. An age not yet reached is null.
    """
    if by and not isinstance(panel, Panel):
        settings.setdefault("segments", by)
    book = read_panel(panel, **settings)
    chosen = VintageSettings.checked(given({"period": period, "levels": levels}))
    segment = by and Names(book.segments, "The panel's list of segments").find(by, "by")
    written_off = book.fold(lambda each: int(each.ended(Fate.WRITTEN_OFF).sum()))

    def tally(each: Histories) -> ByKey[str, Floats]:
        grid, days = CohortGrid(each, book, segment), sorted(set(chosen.levels))
        found = {f"ever_dpd{level}": grid.ever(level) for level in days}
        found |= {f"at_dpd{level}": grid.state(level) for level in days}
        found |= {WRITTEN_OFF: grid.ever(NEVER)} if written_off else {}
        return ByKey(found | {"sizes": grid.everyone[LOANS, :, :, 0]})

    tallies = book.fold(tally)
    sizes = tallies.pop("sizes")
    tables = [
        _table(book, measure, counts, sizes, chosen.period, segment)
        for measure, counts in tallies.items()
    ]
    return pl.concat(tables)


def _table(
    panel: Panel, measure: str, counts: Floats, sizes: Floats, period: Period, by: str | None
) -> pl.DataFrame:
    calendar = panel.calendar
    months = calendar.start + np.arange(calendar.size)
    ages = np.where(sizes.sum(axis=0) > 0, calendar.last - months, NEVER)
    if period == "quarter":
        opens = np.flatnonzero(np.diff(months // 3, prepend=months[0] // 3 - 1))
        counts, sizes = np.add.reduceat(counts, opens, axis=3), np.add.reduceat(sizes, opens, 1)
        # A quarter is as old as its youngest loan.
        months, ages = months[opens], np.minimum.reduceat(ages, opens)
    mobs = np.arange(ages[ages < NEVER].max(initial=-1) + 1)
    segment, cohort = (np.repeat(each, len(mobs)) for each in np.nonzero(sizes))
    mob = np.tile(mobs, np.count_nonzero(sizes))
    bad, known = np.where(mob <= ages[cohort], counts[:, :, segment, cohort, mob], np.nan)
    known = np.where(known[LOANS] < 0.5, 0, known)  # sums that cancel can leave a speck
    columns: dict[str, object] = {
        "cohort": calendar.names(months[cohort], period),
        "mob": mob,
        "measure": pl.repeat(measure, len(mob), eager=True),
        "loans": known[LOANS],
        "bads": bad[LOANS],
        "rate": share(bad[MASS], known[MASS]),
    }
    if len(bad) > AMOUNT:
        rate = share(bad[AMOUNT], known[AMOUNT])
        columns |= {"amount": known[AMOUNT], "bad_amount": bad[AMOUNT], "amount_rate": rate}
    if by:
        columns = {"segment": pl.Series(panel.segments[by]).gather(segment)} | columns
    return result(columns, ("loans", "bads"))


def triangle(table: pl.DataFrame, measure: str, value: str = "rate") -> pl.DataFrame:
    """One measure of `vintages` with a row per cohort and a column per month on book."""
    for asked, choices in ((measure, table["measure"].unique().sort()), (value, table.columns)):
        if asked not in list(choices):
            raise ObligorError(
                f"The vintages have no {quoted(asked)}. {suggestion(asked, choices)}"
            )
    index = [name for name in ("segment", "cohort") if name in table]
    return table.filter(measure=measure).pivot("mob", index=index, values=value)
