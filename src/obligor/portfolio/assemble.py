"""Turn loan-months in any order into one row per loan, applying the rules for faults."""

import numpy as np
import polars as pl
import pyarrow as pa

from obligor.arrays import Floats, Ints, Mask
from obligor.data.column_type import as_floats
from obligor.data.names import INTERNAL
from obligor.data.table import row_place
from obligor.engine import Batch
from obligor.errors import ObligorError, quoted
from obligor.portfolio.layout import Layout, lay_out
from obligor.portfolio.panel import GONE, MONEY, UNKNOWN, Calendar, Fate
from obligor.study.panel import PanelSettings

_NO_ROW = -9


def assemble(batch: Batch, settings: PanelSettings, calendar: Calendar, name: str) -> Batch:
    """One row per loan from a batch that holds every row of its loans."""
    layout = lay_out(batch["id"], batch["month"].to_numpy())
    origins = ["origin"] if settings.originated else []
    monthly: dict[str, tuple[np.ndarray, float]] = {"dpd": (batch["dpd"].to_numpy(), _NO_ROW)}
    monthly |= {n: (as_floats(batch[n]), np.nan) for n in (*MONEY, *origins) if n in batch}
    if "fate" in batch:
        monthly["fate"] = batch["fate"].to_numpy(), Fate.OPEN
    months = layout.laid_out(monthly)
    if not layout.is_full:
        empty = np.flatnonzero(months["dpd"] == _NO_ROW)
        if len(months["dpd"]) - len(empty) < len(batch):
            return _without_repeats(batch, layout, settings, calendar, name)
        months["dpd"][empty] = UNKNOWN
    lengths = layout.lengths
    offsets = np.cumsum(lengths) - lengths
    fate, end, counts = _settle(months, offsets, lengths, settings)
    fixed = [
        n for n in batch.columns if n not in (*monthly, "month") and not n.startswith(INTERNAL)
    ]
    loans = batch.select(pl.selectors.by_name(fixed))[layout.first_row]
    if "origin" in months:
        loans = loans.with_columns(_one_origin(months.pop("origin"), offsets, loans["id"], name))
    months.pop("fate", None)
    edges = pl.Series(np.append(offsets, lengths.sum()), dtype=pl.Int64).to_arrow()
    # Arrow cuts a column into lists without copying it.
    lists = [
        pl.Series(flat.name, pa.LargeListArray.from_arrays(edges, flat.to_arrow()))
        for flat in pl.DataFrame(months, nan_to_null=True)
    ]
    ends = {"first": layout.first, "fate": fate, "end": (layout.first + end).astype(np.int32)}
    return loans.hstack(lists).hstack(pl.DataFrame(ends | counts))


def _changes(values: np.ndarray) -> Mask:
    changed = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _settle(
    months: dict[str, np.ndarray], offsets: Ints, lengths: Ints, settings: PanelSettings
) -> tuple[Ints, Ints, dict[str, Ints]]:
    """Each loan's fate, the step at which it ends, and its faults. Marks its months in place."""
    dpd = months["dpd"]
    loans = len(offsets)
    fate, end = np.zeros(loans, dtype=np.int8), lengths - 1

    def loan_of(rows: Ints) -> Ints:
        return np.searchsorted(offsets, rows, side="right") - 1

    after_exit = np.zeros(loans, dtype=np.intp)
    if "fate" in months:
        fates = months["fate"]
        exits = np.flatnonzero(fates != 0)
        loan = loan_of(exits)
        is_first = _changes(loan)
        exits, loan = exits[is_first], loan[is_first]
        fate[loan], end[loan] = fates[exits], exits - offsets[loan]
        tails = (lengths - 1 - end)[loan]
        later = np.repeat(exits + 1 - (np.cumsum(tails) - tails), tails) + np.arange(tails.sum())
        # Recoveries and repeated exit codes are expected after an exit, but a live status is not.
        live = (dpd[later] >= 0) & (fates[later] == Fate.OPEN)
        if "recovery" in months:
            live &= ~(months["recovery"][later] > 0)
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
    return fate, end, {"gaps": gaps, "after_exit": after_exit, "repeats": gaps * 0}


def _one_origin(origins: Floats, offsets: Ints, ids: pl.Series, name: str) -> pl.Series:
    low, high = np.fmin.reduceat(origins, offsets), np.fmax.reduceat(origins, offsets)
    if (low < high).any():
        raise ObligorError(
            f"{name}: loan {quoted(ids.filter(low < high).min())} has more than one origination "
            "month. Give each loan one, or give a refinanced loan a new id."
        )
    return pl.Series("origin", low).fill_nan(None).cast(pl.Int32)


def _without_repeats(
    batch: Batch, layout: Layout, settings: PanelSettings, calendar: Calendar, name: str
) -> Batch:
    assert layout.places is not None, "rows that are in place have no repeats"
    places = pl.Series(layout.places(slice(None)))
    repeated = ~places.is_first_distinct()
    if settings.repeats == "refuse":
        one, other = (places == places.filter(repeated)[0]).arg_true()[:2]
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
    dropped = batch["id"].filter(repeated).value_counts(name="repeats")
    loans = assemble(kept, settings, calendar, name).join(dropped, on="id", how="left")
    return loans.with_columns(repeats=pl.col("repeats_right").fill_null(0).cast(pl.Int64)).drop(
        "repeats_right"
    )
