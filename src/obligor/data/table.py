"""Open any source of rows as a table of untyped batches."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from obligor.data import limits
from obligor.data.delimited import read_delimited
from obligor.data.frames import Unread, read_all, to_polars, unread_in
from obligor.data.large import distributed, open_files, open_spark
from obligor.data.names import LINE, PART, ROW, Names, own_columns
from obligor.data.parquet import read_parquet
from obligor.data.query import is_query, read_query
from obligor.data.sas import is_sas, read_sas
from obligor.data.unpack import is_zip, unpack
from obligor.data.workbook import read_workbook
from obligor.engine import Batch, MemoryRows, Rows
from obligor.engine.spark_tables import is_spark
from obligor.errors import IN_MEMORY, ObligorError, quoted
from obligor.files import decode, read_bytes, require_file
from obligor.study.reading import Reading

Source: TypeAlias = Any
"""A path, or a pandas, Polars, Arrow or Spark table."""


@dataclass(frozen=True)
class Table:
    """Rows as they came, each with its number, and what a message needs to point at one."""

    name: str
    rows: Rows
    schema: dict[str, pl.DataType]
    notes: tuple[str, ...] = ()
    points_may_group: bool = False
    """Whether the text 1.234 is ambiguous, as in a semicolon file or a worksheet."""

    @cached_property
    def names(self) -> Names:
        return Names(self.schema, self.name)

    def only(self, *columns: str | None) -> "Table":
        """A table of these columns. The others stay in its batches, and typing leaves them be."""
        return replace(self, schema={name: self.schema[name] for name in columns if name})


def row_place(batch: Batch, index: int) -> str:
    """Where a row is: its number among the data, and its line in the file."""
    within = [batch[PART][index]] if PART in batch else []
    within += [f"line {batch[LINE][index]}"] if LINE in batch else []
    return f"row {batch[ROW][index]}" + f" ({', '.join(within)})" * bool(within)


def cell_place(name: str, batch: Batch, column: str, index: int) -> str:
    """Where a cell is: the file, the column and the row."""
    return f"{name}, column {quoted(column)}, {row_place(batch, index)}"


def open_table(
    source: Source, reading: Reading, mark_ragged: bool = False, unread: Unread = read_all
) -> Table:
    """The rows of a file or of a table in memory. Ragged rows are refused, or else marked.

    Columns that are `unread` are left out where that saves work.
    """
    if isinstance(source, Table):
        return source
    if large := _open_large(source, reading, mark_ragged):
        return replace(large, rows=large.rows.without(unread_in(large.schema, large.name, unread)))
    notes: list[str] = []
    points_may_group = False
    if isinstance(source, str | os.PathLike):
        name, path = Path(source).name, Path(source).expanduser()
        frame, notes, points_may_group = _read_file(path, reading, mark_ragged, unread)
    else:
        name, frame = IN_MEMORY, to_polars(source, IN_MEMORY, unread)
    schema = own_columns(frame.schema)
    rows = MemoryRows.of(frame.with_row_index(ROW, offset=1), reading.batch_rows)
    return Table(name, distributed(rows, reading), schema, tuple(notes), points_may_group)


def _open_large(source: Source, reading: Reading, mark_ragged: bool) -> Table | None:
    """A Spark DataFrame, a table in parts, or a file to stream. None for anything else."""
    if is_spark(source):
        name, found = IN_MEMORY, open_spark(source, IN_MEMORY, reading)
    elif isinstance(source, str | os.PathLike) and not is_query(Path(source)):
        path = Path(source).expanduser()
        name = path.name or str(path)
        opened = open_files(
            path, reading, mark_ragged, lambda p: _read_file(p, reading, mark_ragged)
        )
        if opened is None:
            return None
        found = opened
    else:
        return None
    return Table(name, found.rows, found.schema, tuple(found.notes), found.points_may_group)


def _read_file(
    path: Path, reading: Reading, mark_ragged: bool, unread: Unread = read_all
) -> tuple[pl.DataFrame, list[str], bool]:
    """The kind of file is told from its content, since extensions are often wrong."""
    require_file(path)
    name, size = path.name, path.stat().st_size
    if is_query(path):
        return read_query(decode(read_bytes(path), name, reading.encoding), name), [], False
    if path.suffix.lower() == ".parquet":
        return read_parquet(path, name, unread), [], False
    limits.check_unpacked(name, size, size)
    content = unpack(read_bytes(path), name)
    if content.startswith(b"{") and b'"obligor-card"' in content[:100]:
        raise ObligorError(f"{name} is a card. Give a table of loans or applicants here.")
    if path.suffix.lower() == ".toml":
        raise ObligorError(f"{name} is a study. Give a table of loans or applicants here.")
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        return read_parquet(content, name), [], False
    if is_sas(content):
        return read_sas(content, name, reading.encoding), [], False
    if is_zip(content):
        return *read_workbook(content, name, reading), True
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ObligorError(f"{name} is an .xls or password-protected file. Save it as plain .xlsx.")
    text = decode(content, name, reading.encoding)
    del content  # as large as the text, and the cells are still to come
    frame, notes, separator = read_delimited(text, name, reading, mark_ragged)
    return frame, notes, separator == ";"
