"""How one column is read. A card stores this for each of its inputs."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from obligor.arrays import Floats, Mask
from obligor.data import numbers, text
from obligor.data.dates import parse_dates
from obligor.data.dictionary import distinct, is_text
from obligor.errors import quoted
from obligor.study.reading import Kind, Reading
from obligor.study.values import Value

BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


class ColumnType(Value):
    """A column's kind, and the conventions that its text follows."""

    kind: Kind
    decimal: numbers.Mark = "."
    """The decimal mark."""
    percent: bool = False
    """Values were written as percentages, and are held as fractions."""
    largest_fraction: float | None = None
    """A number above this without a percent sign has lost it, and is invalid."""
    takes_percent: bool = True
    """False where training values were mostly above 1, so that 85% would be on another scale."""
    unit: str | None = None
    """A word that may follow each number, such as `month`."""
    day_first: bool | None = None
    """Whether 03/04/2020 is the 3rd of April. Null if the data never had to say."""
    century_from: int = Reading.model_fields["century_from"].default
    """The first of the hundred years in which two-digit years fall."""
    case_sensitive: bool = False
    """Whether letter case tells categories apart."""
    missing: tuple[str, ...] = ()
    """More spellings of a blank, in lower case."""

    @property
    def blanks(self) -> frozenset[str]:
        usual = text.BLANKS if self.kind == "text" else text.BLANKS_AMONG_NUMBERS
        return usual.union(self.missing)

    def with_blanks(self, spellings: Collection[str]) -> "ColumnType":
        """The same type with more spellings of a blank."""
        if not spellings:
            return self
        missing = {*self.missing, *(each.strip().lower() for each in spellings)}
        return self.model_copy(update={"missing": tuple(sorted(missing))})

    def fault(self, cell: object) -> str:
        """What is wrong with a cell that this type cannot read."""
        if self.kind == "boolean":
            return f"{quoted(cell)} is not true or false"
        if self.kind == "date":
            order = {None: "", True: " with the day first", False: " with the month first"}
            return f"{quoted(cell)} is not a date{order[self.day_first]}"
        if self.largest_fraction:
            return f"{quoted(cell)} is not a percentage such as 12.5%, or a fraction such as 0.125"
        if not self.takes_percent and re.search(numbers.PERCENT, str(cell)):
            return f"{quoted(cell)} is a percentage, but the card was built on plain numbers"
        if self.decimal == "," or "," in str(cell):
            mark = "point" if self.decimal == "." else "comma"
            return f"{quoted(cell)} is not a number with a decimal {mark} (read.decimal, --decimal)"
        return f"{quoted(cell)} is not a number"


def read_column(column: pl.Series, type_: ColumnType) -> tuple[pl.Series, Mask | None]:
    """The column in its type, and which cells could not be read, if any. Those become null."""
    if type_.kind == "text":
        return text.cleaned(column, type_.blanks), None
    values, invalid = _from_typed(column, type_), None
    if values is None:
        cells = column if is_text(column.dtype) else text.cleaned(column)
        values, invalid = _from_text(cells, type_)
    if type_.missing and len(declared := _declared_blanks(type_)):
        same = values.cast(declared.dtype).is_in(declared.to_list())
        values = values.set(same.fill_null(False), None)
    if (misscaled := _misscaled(column, values, type_)) is not None:
        values = values.set(pl.Series(misscaled), None)
        invalid = misscaled if invalid is None else invalid | misscaled
    return values.alias(column.name), invalid if invalid is not None and invalid.any() else None


def _declared_blanks(type_: ColumnType) -> pl.Series:
    """Blanks such as -1 or 1900-01-01 as values, so that every spelling of them matches."""
    cells = pl.Series(type_.missing)
    if type_.kind == "date":
        return parse_dates(cells, type_.day_first, type_.century_from).drop_nulls()
    return cells.cast(pl.Float64, strict=False).drop_nulls()[
        : None if type_.kind == "number" else 0
    ]


def _misscaled(column: pl.Series, values: pl.Series, type_: ColumnType) -> Mask | None:
    """Cells that have a percent sign where training had none, or have lost it."""
    if type_.largest_fraction is None and (type_.takes_percent or not is_text(column.dtype)):
        return None
    signed = np.zeros(len(column), dtype=bool)
    if is_text(column.dtype):
        signed = column.cast(pl.String).str.contains(numbers.PERCENT).fill_null(False).to_numpy()
    if type_.largest_fraction is not None:
        signed = ~signed & (np.abs(as_floats(values)) > type_.largest_fraction)
    return signed if signed.any() else None


def _from_typed(column: pl.Series, type_: ColumnType) -> pl.Series | None:
    """The column as it is, or by a plain cast, if it needs no parsing."""
    dtype = column.dtype
    if type_.kind == "boolean":
        return column if dtype == pl.Boolean else None
    if type_.kind == "date":
        return column.dt.date() if isinstance(dtype, pl.Date | pl.Datetime) else None
    if column.null_count() == len(column):
        return pl.Series(dtype=pl.Float64).extend_constant(None, len(column))
    if isinstance(dtype, pl.Decimal):
        return column.cast(pl.String).cast(pl.Float64)  # the nearest double, as a file would give
    if isinstance(dtype, pl.Duration):
        return column.dt.total_days(fractional=True)
    if dtype == pl.Boolean:
        return column.cast(pl.Float64)
    return column if dtype.is_numeric() else None


def _from_text(column: pl.Series, type_: ColumnType) -> tuple[pl.Series, Mask | None]:
    blanks = type_.blanks
    if type_.kind == "number" and column.dtype == pl.String and type_.decimal == ".":
        plain = column.cast(pl.Float64, strict=False)
        if reads_all(column, plain, blanks):
            return plain.fill_nan(None) if plain.is_nan().any() else plain, None
    values, codes = distinct(column)
    cells = numbers.normalised(values)
    blank = _are_blank(cells, blanks)
    cells = cells.set(blank, None)
    if type_.kind == "number":
        parsed = numbers.parse_numbers(cells, type_.decimal, type_.unit)
    elif type_.kind == "date":
        parsed = parse_dates(cells, type_.day_first, type_.century_from)
    else:
        lower = cells.str.to_lowercase()
        parsed = lower.replace_strict(BOOLEANS, default=None, return_dtype=pl.Boolean)
    invalid = (parsed.is_null() & ~blank).to_numpy()
    return parsed.gather(codes), invalid[codes] if invalid.any() else None


def reads_all(cells: pl.Series, values: pl.Series, blanks: Collection[str]) -> bool:
    """Whether a plain cast of `cells` to `values` failed on blanks alone."""
    if values.null_count() == cells.null_count():
        return True
    return _are_blank(cells.filter(values.is_null()).unique(), blanks).all()


def _are_blank(cells: pl.Series, blanks: Collection[str]) -> pl.Series:
    return cells.str.to_lowercase().is_in(list(blanks)).fill_null(True)


def as_floats(column: pl.Series) -> Floats:
    """A typed column as doubles, with NaN for blanks. A date is its days since 1970."""
    doubles = column.cast(pl.Float64)
    return (doubles.fill_null(np.nan) if doubles.has_nulls() else doubles).to_numpy()
