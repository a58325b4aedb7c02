"""Read the cells of an Excel worksheet."""

import logging
import re
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import polars as pl

from obligor.data import limits
from obligor.data.grid import HEAD_RECORDS, Grid, find_header, tidy
from obligor.data.names import LINE, Names, column_names
from obligor.data.unpack import open_zip, refusing_damage
from obligor.engine import MemoryRows, collect
from obligor.errors import ObligorError, listed, quoted, suggestion
from obligor.study.reading import Reading

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

# A sheet this many times longer than every other is the data; the rest are notes.
_CLEARLY_LONGEST = 5
_UNHEARD = logging.NullHandler()

_Cells: TypeAlias = tuple[pl.DataFrame, list[pl.Series]]
"""Every cell as text, and each column's cells that are numbers."""


def read_workbook(content: bytes, name: str, reading: Reading) -> tuple[pl.DataFrame, list[str]]:
    """The table, and notes on what was skipped."""
    import fastexcel

    _refuse_vast_sheets(content, name)
    try:
        workbook = fastexcel.read_excel(content)
        sheet = _choose_sheet(workbook, name, reading.sheet)
        cells, numbers = _uniform_cells(workbook, sheet) or _cells(workbook, sheet)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ObligorError(f"{name} is not a readable Excel workbook: {reason}.") from None
    if reading.header_line is None:
        line = 1 + find_header(cells.head(HEAD_RECORDS).rows(), name)
    elif (line := reading.header_line) > cells.height:
        raise ObligorError(f"{name} has no line {line} (read.header_line).")
    body = cells[line:]
    grid = Grid(body, np.full(body.height, body.width), np.arange(body.height) + line + 1)
    rows, notes = tidy(cells.row(line - 1), line, MemoryRows.of(grid.records()), name, False)
    table = _with_numbers(
        collect(rows), dict(zip(column_names(cells.row(line - 1), name), numbers, strict=True))
    )
    several = len(workbook.sheet_names) > 1
    return table, [f"Read the sheet {quoted(sheet)}."] * several + notes


def _refuse_vast_sheets(content: bytes, name: str) -> None:
    """One stray cell in a far corner makes the reader allocate every cell up to it."""
    with open_zip(content, name) as archive, refusing_damage(name):
        for member in archive.namelist():
            if not member.startswith("xl/worksheets/sheet"):
                continue
            with archive.open(member) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > limits.MAX_SHEET_CELLS:
                    raise ObligorError(
                        f"{name} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}; "
                        f"the limit is {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells."
                    )


def _choose_sheet(workbook: "ExcelReader", name: str, wanted: str | None) -> str:
    sheets = workbook.sheet_names
    if wanted is not None:
        if (found := Names(sheets, name).get(wanted)) is None:
            advice = suggestion(wanted, sheets)
            raise ObligorError(f"{name} has no sheet {quoted(wanted)}. {advice}")
        return found
    if len(sheets) == 1:
        return sheets[0]
    loaded = (workbook.load_sheet(sheet, header_row=None, dtypes="string") for sheet in sheets)
    heights = {each.name: each.height if each.width > 1 else 0 for each in loaded}
    longest = max(sheets, key=heights.__getitem__)
    rivals = [sheet for sheet in sheets if heights[sheet] * _CLEARLY_LONGEST > heights[longest]]
    if len(rivals) > 1:
        raise ObligorError(
            f"{name} has several sheets with a table: {listed(rivals)}. Set read.sheet (--sheet)."
        )
    return longest


def _uniform_cells(workbook: "ExcelReader", sheet: str) -> _Cells | None:
    """The cells in one parse, if the first row is a header and each column has one kind of cell."""
    import fastexcel

    # Without a handler, Python would print the reader's warning about each empty column.
    logging.getLogger("fastexcel").addHandler(_UNHEARD)
    try:
        loaded = workbook.load_sheet(
            sheet, header_row=0, skip_rows=0, schema_sample_rows=None, dtype_coercion="strict"
        )
        batch, faults = loaded.to_arrow_with_errors()
    except fastexcel.FastExcelError:
        return None
    names = batch.schema.names
    # Polars would take some names, such as ^a$, for patterns.
    table = pl.DataFrame(batch.rename_columns([str(at) for at in range(len(names))]))
    # The reader makes up names for blank and repeated header cells.
    stems = (re.fullmatch(r"(.*)_\d+", name, re.DOTALL) for name in names)
    if faults or not names or {stem[1] for stem in stems if stem} & {*names, "__UNNAMED_"}:
        return None
    if not set(table.dtypes) <= {pl.Float64(), pl.String(), pl.Datetime("ms")}:
        return None
    columns, numbers = [], []
    for name, column in zip(names, table, strict=True):
        if column.dtype == pl.Float64:
            number, text = column, _written(column)
        else:
            number = pl.Series(dtype=pl.Float64).clear(len(column))
            text = column if column.dtype == pl.String else column.dt.to_string("%F %T%.f")
        columns.append(pl.Series(column.name, [name]).append(text))
        numbers.append(number.clear(1).append(number))
    return pl.DataFrame(columns), numbers


def _cells(workbook: "ExcelReader", sheet: str) -> _Cells:
    """The cells of any sheet, with formula errors kept. Each kind of cell takes a parse."""

    def load(kind: Literal["string", "float", "boolean"]) -> "ExcelSheet":
        return workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)

    if not (as_text := load("string")).width:
        return pl.DataFrame(), []
    batch, faults = as_text.to_arrow_with_errors()
    columns, numbers = [], []
    for text, value, truth in zip(
        pl.DataFrame(batch), load("float").to_polars(), load("boolean").to_polars(), strict=True
    ):
        # Text that looks like a number is read as a float too, but never as a boolean.
        number = value.set(truth.is_null() | text.cast(pl.Float64, strict=False).is_null(), None)
        numbers.append(number)
        columns.append(_written(number).zip_with(number.is_not_null(), text).alias(text.name))
    failed: dict[int, list[int]] = {}
    for fault in faults.errors if faults else ():
        if "Error(" in fault.detail and "Error(NA)" not in fault.detail:
            row, column = fault.offset_position
            failed.setdefault(column, []).append(row)
    for column, rows in failed.items():
        columns[column] = columns[column].scatter(rows, "#ERROR")
    return pl.DataFrame(columns), numbers


def _written(numbers: pl.Series) -> pl.Series:
    """Numbers at full precision. A fourth place keeps 1.234 from looking like thousands."""
    text = numbers.cast(pl.String).str.strip_suffix(".0")
    return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")


def _with_numbers(table: pl.DataFrame, numbers: dict[str, pl.Series]) -> pl.DataFrame:
    """Columns that hold nothing but number cells need no reading as text."""
    typed = []
    for name in table.columns[:-1]:
        values = numbers[name].gather(table[LINE] - 1).alias(name)
        if 0 < values.count() == table[name].count():
            whole = ((values == values.floor()) & (values.abs() < 2**53)).all()
            typed.append(values.cast(pl.Int64) if whole else values)
    return table.with_columns(typed)
