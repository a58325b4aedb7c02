"""Read a panel's cells: ids, months, delinquency and exits."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from obligor.arrays import Ints
from obligor.data.column_type import ColumnType
from obligor.data.dictionary import is_text
from obligor.data.names import INTERNAL, name_key
from obligor.data.outcome import outcome_key
from obligor.data.table import Table, cell_place
from obligor.data.text import categories
from obligor.data.typed import TypedTable, type_table
from obligor.engine import Batch, look_up, parallel, row_chunks
from obligor.errors import ObligorError, counted, listed, quoted
from obligor.portfolio.panel import UNKNOWN, Fate
from obligor.study.label import DAYS_IN_MONTH
from obligor.study.panel import PanelSettings
from obligor.study.reading import Kind, Reading

_MOST_DAYS = 30_000
_UNREADABLE = -3
_FATES = {
    "open": Fate.OPEN,
    "closed": Fate.CLOSED,
    "written_off": Fate.WRITTEN_OFF,
    "transferred": Fate.CENSORED,
}
_EXIT_WORDS = {
    **_FATES,
    "active": Fate.OPEN,
    "sold": Fate.CENSORED,
    **dict.fromkeys(("repaid", "prepaid", "paid_off", "fully_paid", "matured"), Fate.CLOSED),
    **dict.fromkeys(("write_off", "charged_off", "charge_off"), Fate.WRITTEN_OFF),
}
RAW = INTERNAL + "raw:"


@dataclass(frozen=True)
class Cells:
    """One column of a batch, and the means to refuse one of its cells."""

    table: str
    batch: Batch
    name: str
    raw: bool = False

    @property
    def values(self) -> pl.Series:
        return self.batch[RAW * self.raw + self.name]

    def refuse(self, faulty: pl.Series | np.ndarray, why: str) -> None:
        if faulty.any():
            rows = pl.Series(faulty).arg_true()
            value = self.values[rows[0]]
            others = f", the first of {counted(len(rows), 'such row')}" if len(rows) > 1 else ""
            raise ObligorError(
                f"{cell_place(self.table, self.batch, self.name, rows[0])} has "
                f"{'a blank' if value is None else quoted(value)}{others}. {why}"
            )


def typed_columns(
    table: Table, reading: Reading, kinds: Mapping[str, Kind | None], raw: Collection[str]
) -> TypedTable:
    """Only the columns in `kinds`, typed. Those in `raw` come along untouched, as 007 must."""
    stated = {table.names.find(name, "read.types"): kind for name, kind in reading.types.items()}
    own = {"types": {name: stated[name] for name in kinds if name in stated}, "case_sensitive": ()}

    def narrowed(batch: Batch) -> Batch:
        kept = [each for each in batch if each.name in kinds or each.name.startswith(INTERNAL)]
        return pl.DataFrame([*kept, *(batch[name].alias(RAW + name) for name in set(raw))])

    schema = {name: table.schema[name] for name in kinds}
    narrow = replace(table, rows=table.rows.map(narrowed), schema=schema)
    known = {name: kind for name, kind in kinds.items() if kind}
    typed = type_table(narrow, reading.model_copy(update=own), kinds=known)
    if untyped := [name for name in kinds if name not in typed.types]:
        raise ObligorError(f"{table.name}: {listed(untyped)} must hold plain values, not lists.")
    return typed


def read_ids(cells: Cells) -> pl.Series:
    """Whole numbers stay whole numbers, and anything else is text without its padding."""
    ids = cells.values
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
        inexact = (ids != ids.floor()) | (ids.abs() > 2**53)
        cells.refuse(inexact, "Ids must be text or whole numbers. Read the column as text.")
        ids = ids.cast(pl.Int64)
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary):
        cells.refuse(ids.is_not_null(), "Ids must be text or whole numbers.")
    if not ids.dtype.is_integer():
        ids = ids.cast(pl.String).str.strip_chars().replace("", None)
    cells.refuse(ids.is_null(), "Every row needs an id. Fill it in, or remove the row.")
    return ids


def _month_of_date(dates: pl.Series) -> pl.Series:
    def months(days: pl.Series) -> pl.Series:
        return days.dt.year() * 12 + days.dt.month().cast(pl.Int32) - 1

    def months_from(first: int, last: int) -> Ints:
        return months(
            pl.Series(np.arange(first, last + 1, dtype=np.int32)).cast(pl.Date)
        ).to_numpy()

    if dates.has_nulls() or dates.is_empty():
        return months(dates)
    # A panel repeats a few dates, so each is worked out once.
    days = dates.to_physical().to_numpy()
    if dates.is_sorted():  # monthly snapshots, one after another
        edges = np.searchsorted(days, np.arange(days[0], days[-1] + 2, dtype=np.int32))
        return pl.Series(np.repeat(months_from(days[0], days[-1]), np.diff(edges)))
    low = days.min()
    known, found = months_from(low, days.max()), np.empty(len(days), dtype=np.int32)

    def find(rows: slice) -> None:
        known.take(days[rows] - low, out=found[rows], mode="clip")

    parallel(find, row_chunks(len(days)), len(days))
    return pl.Series(found)


def month_reader(table: TypedTable, name: str) -> tuple[Callable[[Batch], pl.Series], bool]:
    """A function from a batch to its months as whole numbers, and whether they are dates."""
    kind = table.types[name].kind
    if kind == "date":
        return lambda batch: _month_of_date(batch[name]), True
    advice = "A month must be a date, such as 2024-03 or 202403, or a whole number."

    def written_as_dates(batch: Batch) -> np.ndarray:
        cells = Cells(table.name, batch, name)
        values = cells.values
        if kind != "number":
            cells.refuse(values.is_not_null(), advice)
        if values.dtype.is_float():
            cells.refuse(values.is_not_nan() & (values != values.floor()), advice)
        cells.refuse(values.abs().is_between(3e7, float("inf")), advice)
        return np.array([values.is_between(19e4, 3e7).sum()])

    dated = bool(table.rows.fold(written_as_dates)[0])

    def read(batch: Batch) -> pl.Series:
        months = batch[name].cast(pl.Int32, strict=False)
        if not dated:
            return months
        months = (months // 100).zip_with(months > 1_000_000, months)
        valid = months.is_between(190_001, 219_912) & (months % 100).is_between(1, 12)
        Cells(table.name, batch, name).refuse(~valid, "Other rows are dates such as 202403.")
        return months // 100 * 12 + months % 100 - 1

    return read, dated


def _blanks(reading: Reading, kind: Kind) -> frozenset[str]:
    return ColumnType(kind=kind).with_blanks(reading.missing).blanks


def read_exits(cells: Cells, settings: PanelSettings, reading: Reading) -> Ints:
    """Each row's fate, which is OPEN unless the loan ends there."""
    stated = {outcome_key(code): _FATES[meaning] for code, meaning in settings.exits.items()}
    filled = cells.values.is_not_null().arg_true()
    found = categories(cells.values.gather(filled), _blanks(reading, "text"))
    fates = [
        Fate.OPEN
        if value is None
        else stated.get(outcome_key(value), _EXIT_WORDS.get(name_key(value), _UNREADABLE))
        for value in found.values
    ]
    fate = np.zeros(len(cells.batch), dtype=np.int8)
    fate[filled.to_numpy()] = np.array(fates, dtype=np.int8)[found.codes]
    cells.refuse(
        fate == _UNREADABLE,
        f"Give {_unknown(found.values, fates)} a meaning in panel.exits (--exit-code "
        "CODE=MEANING): closed, written_off, transferred or open.",
    )
    return fate


def _unknown(values: list[str | None], meanings: list[int]) -> str:
    pairs = zip(values, meanings, strict=True)
    return listed(sorted({str(value) for value, meaning in pairs if meaning == _UNREADABLE}))


def read_delinquency(
    cells: Cells, fate: Ints | None, settings: PanelSettings, reading: Reading
) -> tuple[Ints, Ints | None]:
    """Each row's days past due or UNKNOWN, and the fates with those that status codes add."""
    unit = DAYS_IN_MONTH if settings.months_late else 1
    values = cells.values
    plain = values.dtype.is_integer() and not (settings.codes or settings.status or reading.missing)
    if plain and not values.has_nulls():
        numbers = values.to_numpy()
        if 0 <= np.bitwise_or.reduce(numbers) <= _MOST_DAYS // unit:  # one pass bounds both ends
            return np.multiply(numbers, unit, dtype=np.int16, casting="unsafe"), fate
    stated = {outcome_key(code): meaning for code, meaning in settings.codes.items()}
    blanks = _blanks(reading, "text" if settings.status else "number")
    found = categories(values if is_text(values.dtype) else values.cast(pl.String), ())
    days, fates = [], []
    for value in found.values:
        key = "" if value is None else outcome_key(value) or value.lower()
        meaning = stated.get(key, "unknown" if key in blanks else None)
        if meaning is None:
            meaning = _UNREADABLE if settings.status else _as_days(key, unit)
        days.append(meaning if isinstance(meaning, int) else UNKNOWN)
        fates.append(_FATES.get(str(meaning), Fate.OPEN))
    dpd = look_up(np.array(days, dtype=np.int16), found.codes)
    if any(fates):
        coded = look_up(np.array(fates, dtype=np.int8), found.codes)
        fate = coded if fate is None else np.where(fate == Fate.OPEN, coded, fate)
    if fate is not None:
        dpd[(dpd == _UNREADABLE) & (fate != Fate.OPEN)] = UNKNOWN  # an exit needs no status
    hint = "" if settings.status else " If every value is a code, name the column with --status."
    cells.refuse(
        dpd == _UNREADABLE,
        f"Give {_unknown(found.values, days)} a meaning in panel.codes (--code CODE=MEANING): "
        f"days past due, closed, written_off or unknown.{hint}",
    )
    return dpd, fate


def _as_days(text: str, unit: int) -> int:
    try:
        number = float(text)
    except ValueError:
        return _UNREADABLE
    valid = number.is_integer() and 0 <= number * unit <= _MOST_DAYS
    return int(number) * unit if valid else _UNREADABLE
