"""Vintages: how each cohort of loans has fared at each month on book."""

from collections.abc import Iterable
from dataclasses import dataclass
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

    def at(self, mob: Ints, loan: Ints | None = None) -> Floats:
        """Each loan, or each entry of `loan`, counted at its MOB."""
        each, (segments, size, _) = self.each, self.shape
        loan = np.arange(len(each)) if loan is None else loan
        kept = each.aged[loan] & (mob >= 0) & (mob < size)
        loan = loan[kept]
        cohort = each.origin[loan].astype(np.intp) - self.panel.calendar.start
        if self.by:
            cohort += each.of_loans(SEGMENT + self.by)[loan].astype(np.intp) * size
        cells = cohort * size + mob[kept]
        tally = each.tally(cells, segments * size * size, loan, "amount" in each.batch)
        return tally.reshape(-1, *self.shape)

    def since(self, mob: Ints | int, where: Mask | bool = True) -> Floats:
        """Each loan counted at its MOB and at every later one."""
        mobs = np.broadcast_to(np.where(where, mob, NEVER), len(self.each))
        return self.at(mobs).cumsum(axis=-1)

    def ever(self, days: int) -> Floats:
        """Bad loans, and loans whose state is known, by each MOB."""
        each = self.each
        reached = each.first_reached(days)
        lost = each.ended(Fate.CENSORED) & (reached == NEVER)
        return np.stack([self.since(reached), self.since(0) - self.since(each.end_mob + 1, lost)])

    def state(self, days: int) -> Floats:
        """Bad loans, and loans whose state is known, at each MOB."""
        each, late = self.each, self.each.late
        exited = each.ended(Fate.CLOSED) | each.ended(Fate.WRITTEN_OFF)
        live = (late.dpd >= days) & (late.mob < (each.end_mob + ~exited)[late.loan])
        censored = each.ended(Fate.CENSORED)
        left_bad = censored & (each.dpd_at(each.end_mob) >= days)
        bad = self.at(late.mob[live], late.loan[live])
        bad += self.since(each.end_mob + left_bad, left_bad | each.ended(Fate.WRITTEN_OFF))
        known = self.since(0) - self.since(each.end_mob + 1, censored & ~left_bad)
        blank = late.dpd == UNKNOWN
        known -= self.at(late.mob[blank], late.loan[blank])
        due, first_mob = self.panel.settings.first_due_mob, each.of_loans("first") - each.origin
        if (unseen := first_mob > due).any():
            known -= self.since(due, unseen) - self.since(first_mob, unseen)
        return np.stack([bad, known])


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
        return ByKey(found | ({WRITTEN_OFF: grid.ever(NEVER)} if written_off else {}))

    sizes = book.fold(lambda each: CohortGrid(each, book, segment).since(0)[LOANS, :, :, 0])
    tables = [
        _table(book, measure, counts, sizes, chosen.period, segment)
        for measure, counts in book.fold(tally).items()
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
