"""Turn loan-months in any order into one row per loan, applying the rules for faults."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data.column_type import as_floats
from obligor.data.names import INTERNAL
from obligor.data.table import row_place
from obligor.engine import Batch
from obligor.errors import ObligorError, quoted
from obligor.portfolio.panel import GONE, MONEY, UNKNOWN, Calendar, Fate
from obligor.study.panel import PanelSettings


@dataclass(frozen=True)
class _Order:
    """Rows by loan and then month."""

    rows: Ints | None
    """None if they came that way."""
    month: Ints
    is_start: Mask

    def take(self, column: pl.Series, at: Ints | None = None) -> pl.Series:
        if at is None:
            return column if self.rows is None else column.gather(self.rows)
        return column.gather(at if self.rows is None else self.rows[at])


def _changes(values: np.ndarray) -> Mask:
    changed = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _loan_codes(ids: pl.Series, room: int) -> Ints:
    """A whole number from 0 for each id, below `room` if the ids allow it without hashing."""
    if ids.dtype.is_integer() and ids.dtype != pl.Int128:
        numbers = ids.to_numpy()
        if int(numbers.max()) - int(numbers.min()) < min(room, np.iinfo(numbers.dtype).max):
            return np.asarray(numbers - numbers.min(), dtype=np.int64)
    coded = ids.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    return coded.to_physical().to_numpy().astype(np.int64)


def _order(batch: Batch, calendar: Calendar) -> _Order:
    ids, month = batch["id"], batch["month"].to_numpy()
    falls = np.ones(len(month), dtype=bool)
    np.less_equal(month[1:], month[:-1], out=falls[1:])
    if np.count_nonzero(falls) * 3 < len(month):
        is_start = ids.ne_missing(ids.shift()).to_numpy()
        if not (falls & ~is_start).any() and ids.filter(is_start).is_unique().all():
            return _Order(None, month, is_start)
    # Loan, month and row share one word, since sorting values is far faster than ranking them.
    row_bits, month_bits = len(month).bit_length(), calendar.size.bit_length()
    key = _loan_codes(ids, room=2 ** (62 - row_bits - month_bits))
    key <<= month_bits
    key |= month - calendar.first
    rows: Ints
    if int(key.max()).bit_length() + row_bits > 63:
        rows = np.argsort(key)
        key = key[rows]
    else:
        key <<= row_bits
        key |= np.arange(len(key), dtype=np.uint32)
        key.sort()
        rows = key.astype(np.uint32) & np.uint32(2**row_bits - 1)
        key >>= row_bits
    month = (key.astype(np.int32) & np.int32(2**month_bits - 1)) + np.int32(calendar.first)
    key >>= month_bits
    return _Order(rows, month, _changes(key))


def assemble(batch: Batch, settings: PanelSettings, calendar: Calendar, name: str) -> Batch:
    """One row per loan from a batch that holds every row of its loans."""
    order = _order(batch, calendar)
    repeated = np.flatnonzero(~(_changes(order.month) | order.is_start))
    if len(repeated):
        return _without_repeats(batch, order, repeated, settings, calendar, name)
    starts = np.flatnonzero(order.is_start)
    rows = np.diff(starts, append=len(batch))
    first, last = order.month[starts], order.month[starts + rows - 1]
    lengths = (last - first + 1).astype(np.intp)
    offsets = np.cumsum(lengths) - lengths
    monthly = [each for each in ("dpd", "fate", *MONEY) if each in batch]
    months = pl.DataFrame([order.take(batch[each]) for each in monthly])
    if lengths.sum() > len(batch):
        source = np.full(lengths.sum(), -1)
        source[order.month + np.repeat(offsets - first, rows)] = np.arange(len(batch))
        months = months.select(pl.all().gather(pl.Series(source).replace(-1, None)))
    dpd, fate, end, counts = _settle(months, offsets, lengths, settings)
    loan = pl.Series("loan", np.repeat(np.arange(len(starts), dtype=np.uint32), lengths))
    months = months.drop("fate", strict=False).with_columns(loan.set_sorted(), dpd=dpd)
    fixed = [each for each in batch if each.name not in (*monthly, "month")]
    loans = pl.DataFrame(
        [order.take(each, starts) for each in fixed if not each.name.startswith(INTERNAL)]
    )
    if settings.originated and "origin" in batch:
        loans = loans.with_columns(_one_origin(batch, order, starts, name))
    lists = months.group_by("loan", maintain_order=True).agg(pl.all()).drop("loan")
    ends = {"first": first, "fate": fate, "end": (first + end).astype(np.int32), "rows": rows}
    return loans.hstack(lists).hstack(pl.DataFrame(ends | counts))


def _settle(
    months: Batch, offsets: Ints, lengths: Ints, settings: PanelSettings
) -> tuple[Ints, Ints, Ints, dict[str, Ints]]:
    """Days past due, then each loan's fate, the step at which it ends, and its faults."""
    dpd = months["dpd"].fill_null(UNKNOWN).to_numpy().copy()
    loans = len(offsets)
    fate, end = np.zeros(loans, dtype=np.int8), lengths - 1

    def loan_of(rows: Ints) -> Ints:
        return np.searchsorted(offsets, rows, side="right") - 1

    after_exit = np.zeros(loans, dtype=np.intp)
    if "fate" in months:
        fates = months["fate"].fill_null(Fate.OPEN.value).to_numpy()
        exits = np.flatnonzero(fates)
        exits = exits[_changes(loan_of(exits))]
        loan = loan_of(exits)
        fate[loan], end[loan] = fates[exits], exits - offsets[loan]
        tails = (lengths - 1 - end)[loan]
        later = np.repeat(exits + 1 - (np.cumsum(tails) - tails), tails) + np.arange(tails.sum())
        # Recoveries and repeated exit codes are expected after an exit, but a live status is not.
        live = (dpd[later] >= 0) & (fates[later] == Fate.OPEN)
        if "recovery" in months:
            live &= ~(as_floats(months["recovery"])[later] > 0)
        after_exit = np.bincount(loan_of(later[live]), minlength=loans)
        dpd[later] = GONE
        exits = exits[fates[exits] != Fate.CENSORED]
        dpd[exits] = np.maximum(dpd[exits], 0)
    blank = np.flatnonzero(dpd == UNKNOWN)
    loan = loan_of(blank)
    # The row before each run of blanks in a loan.
    opens = _changes(blank - np.arange(len(blank))) | _changes(loan)
    before = blank[opens][np.cumsum(opens) - 1] - 1
    trailing = blank == (offsets + end)[loan]
    end[loan[trailing]] = before[trailing] - offsets[loan[trailing]]
    inside = blank <= (offsets + end)[loan]
    dpd[blank[~inside]] = GONE
    if settings.gaps == "carry":
        carried = inside & (before >= offsets[loan])
        dpd[blank[carried]] = dpd[before[carried]]
    gaps = np.bincount(loan[inside], minlength=loans)
    return dpd, fate, end, {"gaps": gaps, "after_exit": after_exit, "repeats": gaps * 0}


def _one_origin(batch: Batch, order: _Order, starts: Ints, name: str) -> pl.Series:
    origins = as_floats(order.take(batch["origin"]))
    low, high = np.fmin.reduceat(origins, starts), np.fmax.reduceat(origins, starts)
    if len(differ := starts[low < high]):
        raise ObligorError(
            f"{name}: loan {quoted(order.take(batch['id'], differ).min())} has more than one "
            "origination month. Give each loan one, or give a refinanced loan a new id."
        )
    return pl.Series("origin", low).fill_nan(None).cast(pl.Int32)


def _without_repeats(
    batch: Batch,
    order: _Order,
    repeated: Ints,
    settings: PanelSettings,
    calendar: Calendar,
    name: str,
) -> Batch:
    assert order.rows is not None, "rows in order have no repeats"
    if settings.repeats == "refuse":
        one, other = sorted(int(order.rows[repeated[0] - step]) for step in (0, 1))
        raise ObligorError(
            f"{name}: loan {quoted(batch['id'][one])} has two rows for month "
            f"{calendar.name(batch['month'][one])}, {row_place(batch, one)} and "
            f"{row_place(batch, other)}. Keep one row per loan and month, or set panel.repeats = "
            '"worst" (--repeats worst) to keep the more delinquent.'
        )
    # Every column breaks ties, so that the order of the rows never decides.
    ranks = [batch["fate"] == Fate.WRITTEN_OFF.value] if "fate" in batch else []
    ranks += [batch["dpd"], *(each for each in batch if not each.name.startswith(INTERNAL))]
    keys = pl.DataFrame({str(index): each for index, each in enumerate(ranks)})
    worst_first = keys.select(pl.arg_sort_by(keys.columns, descending=True, nulls_last=True))
    kept = batch[worst_first.to_series()].unique(["id", "month"], keep="first")
    dropped = order.take(batch["id"], repeated).value_counts(name="repeats")
    loans = assemble(kept, settings, calendar, name).join(dropped, on="id", how="left")
    return loans.with_columns(repeats=pl.col("repeats_right").fill_null(0).cast(pl.Int64)).drop(
        "repeats_right"
    )
