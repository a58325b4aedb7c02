"""A payment history as one row per loan, whose months are lists that have no holes."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, reduce
from operator import add

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.data.column_type import as_floats
from obligor.engine import Batch, Rows, collect, parallel, row_chunks
from obligor.engine.rows import S
from obligor.study.panel import PanelSettings, Period

# In place of days past due: a month without a status, and a month after the loan ended.
UNKNOWN, GONE = -1, -2
NEVER = 2**20
"""The month on book of something that does not happen."""
MONEY = ("balance", "payment", "due", "limit", "income", "write_off", "recovery")
SEGMENT = "segment:"
_CHUNK_LOANS = 2**16


class Fate(IntEnum):
    """How a loan's history ends."""

    OPEN = 0
    CLOSED = 1
    WRITTEN_OFF = 2
    CENSORED = 3


@dataclass(frozen=True)
class Calendar:
    """The panel's months as whole numbers. A date is 12 × its year + its month − 1."""

    first: int
    last: int
    dated: bool

    @property
    def start(self) -> int:
        """The earliest cohort: loans made just before the panel show their first instalment."""
        return self.first - 1

    @property
    def size(self) -> int:
        return self.last - self.start + 1

    def name(self, month: int, period: Period = "month") -> str:
        """A month or its quarter as it is printed.

        >>> Calendar(0, 0, dated=True).name(2024 * 12 + 2)
        '2024-03'
        """
        if period == "quarter":
            first = month - month % 3
            dated = f"{month // 12}-Q{month % 12 // 3 + 1}"
            return dated if self.dated else f"{first} to {first + 2}"
        return f"{month // 12}-{month % 12 + 1:02}" if self.dated else str(month)

    def phrase(self, name: str) -> str:
        """A month's name in a sentence."""
        return name if self.dated else f"month {name.replace('-', '−')}"

    def names(self, months: Ints, period: Period = "month") -> pl.Series:
        every = [self.name(self.start + index, period) for index in range(self.size)]
        return pl.Series(every).gather(months - self.start)

    def values(self, months: Ints) -> pl.Series:
        """Months as first days, or as the whole numbers that they were given as."""
        if not self.dated:
            return pl.Series(months, dtype=pl.Int64)
        low = int(months.min(initial=self.start))
        days = (np.arange(low, self.last + 1) - 1970 * 12).astype("M8[M]").astype("M8[D]")
        return pl.Series(days.astype(np.int32)[months - low]).cast(pl.Date)


@dataclass(frozen=True)
class Late:
    """The loan-months that are late or unknown. They are few, so most statistics start here."""

    loan: Ints
    mob: Ints
    dpd: Ints


@dataclass(frozen=True)
class Histories:
    """One batch of a panel as arrays: some have an entry per loan, and some per loan-month."""

    batch: Batch
    _first_reached: dict[int, Ints] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.batch)

    def of_loans(self, name: str) -> Ints:
        return self.batch.get_column(name).to_numpy()

    def of_months(self, name: str) -> Floats:
        return as_floats(self._flat(name))

    def _flat(self, name: str) -> pl.Series:
        return self.batch[name].explode(empty_as_null=False)

    @cached_property
    def lengths(self) -> Ints:
        return self.batch["dpd"].list.len().to_numpy().astype(np.intp)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def each_month(self, values: np.ndarray) -> np.ndarray:
        """A value per loan, repeated for each of its months."""
        return np.repeat(values, self.lengths)

    @cached_property
    def dpd(self) -> Ints:
        return self._flat("dpd").to_numpy()

    @cached_property
    def month(self) -> Ints:
        offset = (self.of_loans("first") - self.starts).astype(np.int32)
        month: Ints = np.arange(len(self.dpd), dtype=np.int32) + self.each_month(offset)
        return month

    @cached_property
    def origin(self) -> Ints:
        """The month of MOB 0. For a loan of unknown age, its first month."""
        return self.of_loans("origin")

    @cached_property
    def aged(self) -> Mask:
        """Loans whose age and early history are known."""
        return self.batch["aged"].to_numpy()

    @cached_property
    def end_mob(self) -> Ints:
        """The MOB of the exit, or else of the last known status."""
        return (self.of_loans("end") - self.origin).clip(-1)

    def ended(self, fate: Fate) -> Mask:
        found: Mask = self.of_loans("fate") == fate.value
        return found

    @cached_property
    def not_current(self) -> Ints:
        """The rows that are late, unknown or after the loan's end."""
        return np.flatnonzero(self.dpd != 0)

    @cached_property
    def late(self) -> Late:
        rows = self.not_current[self.dpd[self.not_current] != GONE]
        loan = self.each_month(np.arange(len(self), dtype=np.int32)).take(rows).astype(np.intp)
        mob = rows + (self.of_loans("first") - self.origin - self.starts)[loan]
        return Late(loan, mob.astype(np.int32), self.dpd[rows])

    def dpd_at(self, mob: int | Ints) -> Ints:
        """Each loan's days past due at a MOB, or UNKNOWN where it has no row."""
        step = self.origin + mob - self.of_loans("first")
        found = self.dpd[self.starts + np.clip(step, 0, self.lengths - 1)]
        return np.where((step >= 0) & (step < self.lengths), found, UNKNOWN)

    def first_reached(self, days: int) -> Ints:
        """The MOB at which each loan first was `days` past due or written off, or NEVER."""
        if days not in self._first_reached:
            mob = np.full(len(self), NEVER, dtype=np.int32)
            np.copyto(mob, self.end_mob, where=self.ended(Fate.WRITTEN_OFF))
            reached = np.flatnonzero(self.late.dpd >= days)
            np.minimum.at(mob, self.late.loan[reached], self.late.mob[reached])
            self._first_reached[days] = np.maximum(mob, 0)
        return self._first_reached[days]

    @cached_property
    def count(self) -> Floats | None:
        return as_floats(self.batch["count"]) if "count" in self.batch else None

    @cached_property
    def mass(self) -> Floats | None:
        """Weight times count: how much each loan matters."""
        if "weight" not in self.batch:
            return self.count
        return self.weighed(as_floats(self.batch["weight"]), self.count)

    @staticmethod
    def weighed(values: Floats, weights: Floats | None) -> Floats:
        """Values times weights, with blanks as zero."""
        return np.nan_to_num(values if weights is None else values * weights)

    def tally(
        self, cell: Ints, cells: int, loan: Ints | Mask | slice, amounts: bool = False
    ) -> Floats:
        """Loans, their mass and if asked their amount, in each cell. `loan` says whose each is."""

        def total(weights: Floats | None) -> Floats:
            chosen = None if weights is None else weights[loan]
            return np.bincount(cell, chosen, cells).astype(np.float64)

        loans = total(self.count)
        layers = [loans, loans if self.mass is self.count else total(self.mass)]
        if amounts:
            layers.append(total(self.weighed(as_floats(self.batch["amount"]), self.mass)))
        return np.stack(layers)


LOANS, MASS, AMOUNT = range(3)
"""The layers of a tally."""


@dataclass(frozen=True)
class Panel:
    """A payment history that has been read and checked. `read_panel` makes one."""

    name: str
    settings: PanelSettings
    rows: Rows
    calendar: Calendar
    columns: frozenset[str]
    """The roles that it has, such as `balance` and `term`."""
    segments: dict[str, tuple[str, ...]]
    """Each segment column's values, in the order of their codes."""
    faults: pl.DataFrame
    """Each fault that was found, with its count and the rule applied."""
    loans: int
    loan_months: int
    longest_term: int | None
    notes: tuple[str, ...]

    def fold(self, summarise: Callable[[Histories], S]) -> S:
        """The sum of a summary over all loans."""
        return self.rows.fold(lambda batch: reduce(add, _in_chunks(summarise, batch)))

    def derive(self, transform: Callable[[Histories], Batch]) -> Rows:
        """Rows made from each loan's history, by `id`. A loan's own rows keep their order."""
        ordered = self.rows.group("id", ordered=True)
        return ordered.map(lambda batch: pl.concat(_in_chunks(transform, batch))).keep()

    def table(self, transform: Callable[[Histories], Batch]) -> pl.DataFrame:
        """Those rows in memory."""
        return collect(self.derive(transform))

    def __repr__(self) -> str:
        first, last = map(self.calendar.name, (self.calendar.first, self.calendar.last))
        return f"<Panel: {self.loans:,} loans, {self.loan_months:,} loan-months, {first} to {last}>"


_CHUNKS: dict[int, list[Histories]] = {}


def _in_chunks(work: Callable[[Histories], S], batch: Batch) -> list[S]:
    """Chunks fit the processor's cache. Their arrays are kept for as long as the batch is."""
    key = id(batch)
    if key not in _CHUNKS:
        parts = row_chunks(len(batch), _CHUNK_LOANS)
        _CHUNKS[key] = [Histories(batch.slice(p.start, p.stop - p.start)) for p in parts]
        weakref.finalize(batch, _CHUNKS.pop, key, None)
    return parallel(work, _CHUNKS[key], len(batch))


def share(part: Floats, whole: Floats) -> Floats:
    """part / whole, and NaN where there is no whole."""
    part, whole = np.broadcast_arrays(part, whole)
    found: Floats = np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 0)
    return found


def result(columns: dict[str, object], whole: tuple[str, ...] = ()) -> pl.DataFrame:
    """A table in which NaN is null, and the columns named in `whole` are integers."""
    table = pl.DataFrame(columns).with_columns(pl.selectors.float().fill_nan(None))
    return table.with_columns(pl.col(name).round().cast(pl.Int64) for name in whole)
