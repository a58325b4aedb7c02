"""Read the declined applicants, and weigh them against the accepted ones."""

from dataclasses import dataclass, replace

import polars as pl

from obligor.card.model import Card
from obligor.data.loans import Totals
from obligor.data.names import BAD
from obligor.data.table import Source, Table, open_table
from obligor.engine import Batch, Rows
from obligor.errors import IN_MEMORY, ObligorError, quoted
from obligor.study.reading import Kind, Reading
from obligor.study.rejects import RejectSettings
from obligor.study.settings import Labelling
from obligor.study.stages import Window
from obligor.validation.applicants import (
    UNSCORED,
    WEIGHTLESS,
    CodedApplicants,
    read_applicants,
    with_mass,
)

OUTSIDE = "outside the train period"
LEFT_OUT = {"unscored": UNSCORED, "weightless": WEIGHTLESS, "outside_period": OUTSIDE}
"""Each reason to leave a row out, by its column in the table `rejects`."""
STATED, BY_WEIGHTS, BY_SIZES = "stated", "the files' weights", "the files' sizes"


@dataclass(frozen=True)
class Declined:
    """The rejects that a card can score."""

    applicants: CodedApplicants
    totals: Totals
    """Every reject counts as a good here."""
    dated: bool
    """Whether they are those of the train period alone."""
    weighted: bool

    def share(self, accepts: Totals, settings: RejectSettings) -> tuple[float, str]:
        """The rejects' share of all applicants, beside the accepts of the same period, and why.

        Weights compare across the files only if both have them in the study's own column.
        """
        if settings.share:
            return settings.share, STATED
        if self.weighted and settings.weight is None:
            return self.totals.weight / (self.totals.weight + accepts.weight), BY_WEIGHTS
        return self.totals.loans / (self.totals.loans + accepts.loans), BY_SIZES

    def beside(self, accepts: Totals, share: float) -> Rows:
        """The rows, weighted to be `share` of themselves and these accepts together."""
        wanted = accepts.weight * share / (1 - share)
        return with_mass(self.applicants.rows, wanted / self.totals.weight)


def rejects_reading(reading: Reading, settings: RejectSettings) -> Reading:
    """The study's conventions, less those that say where things are in its own file."""
    return reading.model_copy(update={"sheet": settings.sheet, "header_line": None})


def open_rejects(source: Source, reading: Reading, settings: RejectSettings) -> Table:
    """The rejects as they came."""
    table = open_table(source, rejects_reading(reading, settings))
    return table if settings.data else replace(table, name=f"{IN_MEMORY} of rejects")


def read_declined(
    card: Card,
    table: Table,
    labelling: Labelling,
    settings: RejectSettings,
    window: Window | None = None,
    columns: dict[str, Kind | None] | None = None,
) -> Declined:
    """Code the rejects. With dates, only those in `window` are kept, as only train rows choose."""

    def column(role: str) -> str | None:
        own, shared = getattr(settings, role), getattr(labelling, role)
        return (
            table.names.find(own, f"rejects.{role}") if own else shared and table.names.get(shared)
        )

    date, weight = column("date") if window else None, column("weight")
    wanted = {**(columns or {})}
    if date:
        wanted[date] = "date"
    reading = rejects_reading(labelling.read, settings)
    found = read_applicants(card, table, reading, wanted, weight, column("count"))

    def in_period(batch: Batch) -> Batch:
        if date and window:
            batch = batch.filter(batch[date].is_between(*window))
        return batch.with_columns(pl.Series(BAD, [False]).new_from_index(0, len(batch)))

    rows = found.rows.map(in_period)
    totals = rows.fold(Totals.of)
    if window and not totals.rows:
        raise ObligorError(
            f"{table.name}, column {quoted(date)}: no reject is dated in the train period, "
            f"{window[0]} to {window[1]}. Give rejects of the same months as the train loans."
        )
    outside = found.rows.fold(len) - totals.rows
    left_out = found.left_out | ({OUTSIDE: outside} if outside else {})
    return Declined(replace(found, rows=rows, left_out=left_out), totals, bool(date), bool(weight))
