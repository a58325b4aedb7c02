"""Give a table's columns their types: one pass to decide them, and one to read the cells."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from obligor.arrays import Mask
from obligor.data.column_type import ColumnType, read_column
from obligor.data.dictionary import distinct, encoded, is_text
from obligor.data.inference import AmbiguityError, Conventions, infer_kind, settle
from obligor.data.names import LINE, ROW
from obligor.data.survey import Form, Survey, survey
from obligor.data.table import Source, Table, cell_place, open_table
from obligor.data.text import BLANKS_AMONG_NUMBERS
from obligor.engine import PLAIN_TEXT, Batch, ByKey, Rows, collect, parallel
from obligor.errors import ObligorError, counted, quoted
from obligor.study.reading import Kind, Reading
from obligor.study.settings import given


@dataclass(frozen=True)
class TypedTable:
    """Rows whose columns are numbers, dates, booleans or categories."""

    name: str
    rows: Rows
    types: dict[str, ColumnType]
    """Columns of lists, structs or bytes have no type, and are not in the rows."""
    notes: tuple[str, ...]


def read(data: Source, **settings: Any) -> pl.DataFrame:
    """A file or table as a Polars table with typed columns.

    The keywords are those of a study's `[read]` section, such as `decimal=","`,
    `day_first=True`, `missing=["unknown"]` and `types={"branch": "text"}`.
    """
    reading = Reading.checked(given(settings))
    table = open_table(data, reading)
    typed = collect(type_table(table, reading).rows).to_dict()
    untyped = collect(table.rows)
    columns = [typed[name] if name in typed else untyped[name] for name in table.schema]
    return pl.DataFrame(columns).with_columns(PLAIN_TEXT, pl.selectors.float().fill_nan(None))


def type_table(
    table: Table,
    reading: Reading,
    needed: Callable[[str], bool] = lambda _: True,
    kinds: Mapping[str, Kind] | None = None,
) -> TypedTable:
    """Type every column. One that is not `needed` becomes text rather than stop the work."""
    stated = {table.names.find(name, "read.types"): kind for name, kind in reading.types.items()}
    stated = {**stated, **(kinds or {})}
    cased = {table.names.find(name, "read.case_sensitive") for name in reading.case_sensitive}
    plain = ColumnType(kind="text", century_from=reading.century_from).with_blanks(reading.missing)
    texts = [name for name, dtype in table.schema.items() if is_text(dtype)]
    rows = table.rows.map(lambda batch: _compact(batch, texts)).keep()
    surveys = survey_columns(rows, texts, plain.missing, plain.century_from)
    file = Conventions.of(surveys.values(), table.points_may_group)

    types, whole, notes = {}, set(), list(table.notes)
    for name, dtype in table.schema.items():
        found = surveys.get(name, Survey())
        kind = stated.get(name) or (infer_kind(name, found) if name in surveys else _kind(dtype))
        if kind is None:
            continue
        type_ = plain.model_copy(update={"kind": kind, "case_sensitive": name in cased})
        if name in surveys:
            try:
                type_, note = settle(name, type_, found, file, reading, from_card=False)
            except AmbiguityError as error:
                if needed(name):
                    raise ambiguity(table, name, error) from None
                type_, note = type_.model_copy(update={"kind": "text"}), None
            if not needed(name) and _has_stray_cells(type_, found):
                type_, note = type_.model_copy(update={"kind": "text"}), None
            notes += [f"Column {quoted(name)}: {note}."] if note else []
            if type_.kind == "number" and 0 < found.forms[Form.WHOLE] == found.forms[Form.FILLED]:
                whole.add(name)
        types[name] = type_
    for note in notes:
        logging.getLogger("obligor").info("%s: %s", table.name, note)
    typed = rows.map(lambda batch: _read_batch(batch, types, whole, table)).keep()
    return TypedTable(table.name, typed, types, tuple(notes))


def ambiguity(table: Table, column: str, error: AmbiguityError) -> ObligorError:
    """The refusal of a column that can be read in two ways."""
    return ObligorError(f"{table.name}, column {quoted(column)}: {error}")


def survey_columns(
    rows: Rows, names: Collection[str], missing: Collection[str], century_from: int
) -> dict[str, Survey]:
    """The survey of each named text column, over all rows."""
    if not names:
        return {}
    blanks = BLANKS_AMONG_NUMBERS.union(missing)

    def summarise(batch: Batch) -> ByKey[str, Survey]:
        found = parallel(lambda name: survey(batch[name], blanks, century_from), names, len(batch))
        return ByKey(zip(names, found, strict=True))

    return rows.fold(summarise)


def _kind(dtype: pl.DataType) -> Kind | None:
    if dtype.is_numeric() or isinstance(dtype, pl.Null | pl.Duration):
        return "number"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "date"
    return "boolean" if dtype == pl.Boolean else None


def _has_stray_cells(type_: ColumnType, found: Survey) -> bool:
    forms = found.forms
    if type_.kind == "number":
        contrary = Form.COMMA if type_.decimal == "." else Form.POINT
        strays = forms[contrary] + (0 if type_.unit else forms[Form.UNIT])
        return forms[Form.NUMBER] - strays < forms[Form.FILLED]
    contrary = Form.MONTH_FIRST if type_.day_first else Form.DAY_FIRST
    return type_.kind == "date" and forms[Form.DATE] - forms[contrary] < forms[Form.FILLED]


def _compact(batch: Batch, texts: list[str]) -> Batch:
    """Hash each word once. Every later step then works on small integers."""

    def compact(column: pl.Series) -> pl.Series:
        if column.dtype == pl.String:
            head = column.head(1000)
            if not head.count() or head.cast(pl.Float64, strict=False).count():
                return column
        return encoded(column.name, *distinct(column))

    return batch.with_columns(parallel(compact, (batch[name] for name in texts), len(batch)))


def _read_batch(batch: Batch, types: dict[str, ColumnType], whole: set[str], table: Table) -> Batch:
    def read_one(name: str) -> pl.Series:
        column = batch[name]
        if name in whole and not types[name].missing:
            # Straight to integers, since a double cannot hold every long id.
            integers = column.cast(pl.String).cast(pl.Int64, strict=False)
            if integers.null_count() == column.null_count():
                return integers
        values, invalid = read_column(column, types[name])
        if invalid is not None:
            raise _unreadable(batch, name, types[name], invalid, table.name)
        if name not in whole:
            return values
        exact = column.cast(pl.String).str.strip_chars().cast(pl.Int64, strict=False)
        return exact.zip_with(exact.is_not_null() & values.is_not_null(), values.cast(pl.Int64))

    others = [column for column in batch.iter_columns() if column.name not in table.schema]
    return pl.DataFrame([*parallel(read_one, types, len(batch)), *others])


def _unreadable(
    batch: Batch, name: str, type_: ColumnType, invalid: Mask, table: str
) -> ObligorError:
    first, others = int(invalid.argmax()), int(invalid.sum()) - 1
    more = f", nor {'is' if others == 1 else 'are'} {counted(others, 'later cell')}" * bool(others)
    advice = (
        "Mend it, name it in read.missing (--missing) if it means blank, or give the column's "
        "type in read.types."
    )
    if LINE in batch and batch[ROW][first] == 1 and not others:
        line = batch[LINE][first]
        advice += f" If this line holds the column names, set read.header_line = {line}."
    place = cell_place(table, batch, name, first)
    return ObligorError(f"{place}: {type_.fault(batch[name][first])}{more}. {advice}")
