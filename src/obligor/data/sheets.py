"""Find, among a workbook's sheets, the one with the columns that a caller needs."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from obligor.data.names import Names
from obligor.data.table import Source, Table, open_table
from obligor.errors import ObligorError
from obligor.files import read_bytes
from obligor.study.reading import Reading

WORKBOOKS = (".xlsx", ".xlsm")


def open_table_with(source: Source, reading: Reading, suits: Callable[[Names], bool]) -> Table:
    """As `open_table`, but if just one sheet's columns suit, that is the sheet read."""
    is_workbook = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in WORKBOOKS
    found = []
    for sheet in _sheets(Path(source)) if is_workbook and reading.sheet is None else ():
        with suppress(ObligorError):  # a sheet of notes holds no table
            table = open_table(source, reading.model_copy(update={"sheet": sheet}))
            found += [table] if suits(table.names) else []
    return found[0] if len(found) == 1 else open_table(source, reading)


def _sheets(path: Path) -> list[str]:
    import fastexcel

    try:
        return fastexcel.read_excel(read_bytes(path.expanduser())).sheet_names
    except fastexcel.FastExcelError:
        return []  # `open_table` says what is wrong
