"""Read the cells of an Excel worksheet."""

import re
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from obligor.data import limits
from obligor.data.grid import HEAD_RECORDS, Grid, find_header, tidy
from obligor.data.names import Names
from obligor.data.unpack import open_zip, refusing_damage
from obligor.errors import ObligorError, listed, quoted, suggestion
from obligor.study.settings import Reading

if TYPE_CHECKING:
    from fastexcel import ExcelReader

# A sheet this many times longer than every other is the data; the rest are notes.
_CLEARLY_LONGEST = 5


def read_workbook(content: bytes, name: str, reading: Reading) -> tuple[pl.DataFrame, list[str]]:
    """The table as text, and notes on what was skipped."""
    import fastexcel

    _refuse_vast_sheets(content, name)
    try:
        workbook = fastexcel.read_excel(content)
        sheet = _choose_sheet(workbook, name, reading.sheet)
        cells = _cells(workbook, sheet)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ObligorError(f"{name} is not a readable Excel workbook: {reason}.") from None
    if reading.header_line is None:
        line = 1 + find_header(cells.head(HEAD_RECORDS).rows(), name)
    elif (line := reading.header_line) > cells.height:
        raise ObligorError(f"{name} has no line {line} (read.header_line).")
    body = cells[line:]
    grid = Grid(body, np.full(body.height, body.width), np.arange(body.height) + line + 1)
    table, notes = tidy(cells.row(line - 1), line, grid, name)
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


def _cells(workbook: "ExcelReader", sheet: str) -> pl.DataFrame:
    """Every cell as text, with numbers at full precision and formula errors kept."""
    as_text = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    if not as_text.width:
        return pl.DataFrame()
    batch, faults = as_text.to_arrow_with_errors()
    numbers = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = list(map(_unrounded, pl.DataFrame(batch).iter_columns(), numbers.iter_columns()))
    failed: dict[int, list[int]] = {}
    for fault in faults.errors if faults else ():
        if "Error(" in fault.detail and "Error(NA)" not in fault.detail:
            row, column = fault.offset_position
            failed.setdefault(column, []).append(row)
    for column, rows in failed.items():
        columns[column] = columns[column].scatter(rows, "#ERROR")
    return pl.DataFrame(columns)


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    # As text, numbers come rounded to nine places.
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    exact = numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)
    # A fourth place keeps 1.234 from being taken for a thousands separator.
    return exact.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
