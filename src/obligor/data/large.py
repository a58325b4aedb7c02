"""Open what is not one small file: a large one, a folder of parts, or a Spark DataFrame."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from obligor.data import limits, parquet
from obligor.data.delimited import stream_delimited
from obligor.data.names import RAGGED, ROW, column_names, own_columns
from obligor.data.parts import Part, SharedColumns, conformed, find_parts
from obligor.data.unpack import is_zip, unpacking
from obligor.engine import (
    Batch,
    MemoryRows,
    Rows,
    batches_of,
    collect,
    spark_tables,
    spilled,
    stack,
    streamed,
)
from obligor.engine.passes import start_pass
from obligor.engine.sessions import session
from obligor.errors import ObligorError, quoted
from obligor.files import not_text, require_file
from obligor.study.reading import Reading

STREAM_ABOVE_BYTES = 2**29
"""Of text, or of Parquet at eight bytes a cell. Work in memory takes about four times this."""
MOST_HELD_BYTES = 2**30
BATCH_CELLS = 2**24
# Spark copies a batch several times between its own memory and Python's.
SPARK_BATCH_CELLS = 2**22
_CELL_BYTES = 8
_EITHER_MARK = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
_NOT_TEXT = (parquet.MAGIC, b"\xd0\xcf\x11\xe0", b"HEADER RECORD*", bytes(12))

ReadWhole: TypeAlias = Callable[[Path], tuple[pl.DataFrame, list[str], bool]]


@dataclass
class Opened:
    """Numbered rows, and what reading them showed."""

    rows: Rows = field(init=False)
    schema: dict[str, pl.DataType] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    points_may_group: bool = False


def open_files(
    path: Path, reading: Reading, mark_ragged: bool, read_whole: ReadWhole
) -> Opened | None:
    """The rows at a path, or None for one file that is best read whole."""
    parts = find_parts(path)
    found = [_look_into(part) for part in parts]
    size = sum(_likely_bytes(each) for each in found)
    streams = size > STREAM_ABOVE_BYTES if reading.stream is None else reading.stream
    streams = streams or bool(reading.spark)
    if parts[0].is_alone and not streams:
        return None
    footers = [each for each in found if isinstance(each, parquet.ParquetFile)]
    if len(footers) == len(parts):
        return _open_parquet(footers, path.name, reading, streams)
    if footers:
        other = next(p for p, each in zip(parts, found, strict=True) if each not in footers)
        raise ObligorError(
            f"{path.name}: the part {other.name} is not a whole Parquet file, as "
            f"{footers[0].part.name} is. To leave a file out, give a pattern such as *.parquet."
        )
    opened = Opened()
    by_convention: dict[bool, str] = {}

    def rows_of(part: Part, inside: "_Inside") -> Rows:
        if streams and isinstance(inside, _Text):
            rows, notes, separator = _stream_text(part, inside, reading, mark_ragged)
            may_group = separator == ";"
        else:
            table, notes, may_group = _read_part(part, read_whole)
            rows = MemoryRows.of(table, _batch_rows(reading, table.width) if streams else None)
        opened.notes += [f"{part.name}: " * (not part.is_alone) + note for note in notes]
        opened.points_may_group |= may_group
        by_convention.setdefault(may_group, part.name)
        return rows

    if parts[0].is_alone:
        opened.rows = rows_of(parts[0], found[0]).map(_Numbering()).keep()
        opened.rows.fold(len)  # numbers the rows now, once and in order
        opened.schema = own_columns(next(opened.rows.batches()).schema)
    else:
        sources = ((part, rows_of(part, inside)) for part, inside in zip(parts, found, strict=True))
        opened.rows, opened.schema = _joined(sources, path.name, reading, streams, mark_ragged)
        if len(by_convention) > 1 and not reading.decimal:
            _refuse_doubtful_numbers(opened, path.name, *by_convention.values())
    opened.rows = distributed(opened.rows, reading)
    return opened


def _refuse_doubtful_numbers(opened: Opened, name: str, one: str, other: str) -> None:
    """Parts with different separators may differ in decimal marks, and 1,250 does not show it."""
    texts = [column for column, dtype in opened.schema.items() if dtype == pl.String]

    def doubtful(batch: Batch) -> list[str]:
        return [
            f"{quoted(cell)} in column {quoted(column)}"
            for column in texts
            for cell in batch[column].filter(batch[column].str.contains(_EITHER_MARK)).head(1)
        ][:1]

    if found := opened.rows.fold(doubtful):
        raise ObligorError(
            f"{name}: the parts {one} and {other} have different separators, so {found[0]} may "
            "hold decimals or thousands. Save every part alike, or if all have one decimal mark, "
            "set read.decimal (--decimal)."
        )


def distributed(rows: Rows, reading: Reading) -> Rows:
    """The rows on Spark, if the settings name a master."""
    if not reading.spark:
        return rows
    batches = (
        p for each in rows.batches() for p in batches_of(each, _batch_rows(reading, each.width))
    )
    return spark_tables.of_batches(session(reading.spark), batches)


def open_spark(frame: Any, name: str, reading: Reading) -> Opened:
    """The rows of a Spark DataFrame, which stay on its executors."""
    limits.check_columns(name, len(frame.columns))
    names = column_names(frame.columns, name)
    opened = Opened()
    opened.rows, opened.schema = spark_tables.of_frame(
        frame, names, ROW, _batch_rows(reading, len(names), True)
    )
    return opened


def held(rows: Rows, option: str, cell_bytes: int = _CELL_BYTES) -> pl.DataFrame:
    """Every row in memory, for an option that cannot stream. Too many are refused, not sampled."""
    if not isinstance(rows, MemoryRows):
        size = rows.fold(len)
        if (needed := size * len(rows.columns()) * cell_bytes) > MOST_HELD_BYTES:
            raise ObligorError(
                f"{option} cannot stream: it holds all {size:,} training rows at once, which takes "
                f"over {needed / 1e9:.1f} GB. Leave it out, give it a sample of your own, or if "
                "this machine has the memory, set read.stream = false (--in-memory)."
            )
    return collect(rows)


def _batch_rows(reading: Reading, columns: int, on_spark: bool = False) -> int:
    cells = (
        SPARK_BATCH_CELLS if on_spark or reading.spark else BATCH_CELLS * limits.widening(columns)
    )
    return min(reading.batch_rows, max(cells // max(columns, 1), 1))


@dataclass(frozen=True)
class _Text:
    size: int
    encodings: tuple[str, ...]


_Inside: TypeAlias = parquet.ParquetFile | _Text | int
"""For a kind of file that can only be read whole, its size."""


def _look_into(part: Part) -> _Inside:
    require_file(part.path)
    if part.path.suffix.lower() == ".parquet":
        return parquet.ParquetFile.of(part)
    if not part.path.is_file():
        return 0  # a pipe, which can be read only once
    with unpacking(part.path, part.name) as file:
        start, size = file.read(16), file.raw.likely_size
    if (
        start.startswith(parquet.MAGIC)
        and size == part.path.stat().st_size
        and _ends_as_parquet(part)
    ):
        return parquet.ParquetFile.of(part)
    if is_zip(start) or start.startswith(_NOT_TEXT):
        return size
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return _Text(size, ("utf-16",) if is_wide else ("utf-8", "cp1252"))


def _ends_as_parquet(part: Part) -> bool:
    with part.path.open("rb") as file:
        file.seek(-len(parquet.MAGIC), 2)
        return file.read() == parquet.MAGIC


def _likely_bytes(inside: _Inside) -> int:
    if isinstance(inside, parquet.ParquetFile):
        return inside.rows * len(inside.schema) * _CELL_BYTES
    return inside.size if isinstance(inside, _Text) else inside


def _open_parquet(
    files: list[parquet.ParquetFile], name: str, reading: Reading, streams: bool
) -> Opened:
    whole = max(each.rows for each in files) + 1
    size = _batch_rows(reading, len(files[0].schema)) if streams else whole
    slices = parquet.parquet_slices(files, name, size)
    opened = Opened(dict(slices[0].schema))
    if reading.spark:
        opened.rows = spark_tables.of_pieces(session(reading.spark), slices)
    elif streams:
        opened.rows = streamed(slices)
    else:
        opened.rows = MemoryRows.of(stack(each.load() for each in slices), reading.batch_rows)
    return opened


def _read_part(part: Part, read_whole: ReadWhole) -> tuple[pl.DataFrame, list[str], bool]:
    try:
        return read_whole(part.path)
    except ObligorError as error:  # parts in different folders often share a name
        raise ObligorError(str(error).replace(part.path.name, part.name, 1)) from None


def _stream_text(
    part: Part, text: _Text, reading: Reading, mark_ragged: bool
) -> tuple[Rows, list[str], str]:
    """A byte near the end may show that the text is not UTF-8 after all, and it is read again."""
    for encoding in (reading.encoding,) if reading.encoding else text.encodings:
        start_pass()
        try:
            with unpacking(part.path, part.name) as file, TextIOWrapper(file, encoding) as decoded:
                return stream_delimited(decoded, part.name, reading, mark_ragged)
        except (LookupError, UnicodeError) as error:
            fault = error
    raise not_text(part.name, reading.encoding, fault)


class _Numbering:
    """Numbers the rows of batches that come once each, in order."""

    def __init__(self) -> None:
        self._rows = 0

    def __call__(self, batch: Batch) -> Batch:
        first, self._rows = self._rows + 1, self._rows + len(batch)
        return batch.with_columns(pl.int_range(first, self._rows + 1, eager=True).alias(ROW))


def _joined(
    sources: Iterator[tuple[Part, Rows]],
    name: str,
    reading: Reading,
    streams: bool,
    mark_ragged: bool,
) -> tuple[Rows, dict[str, pl.DataType]]:
    """The parts' rows, one part after another."""
    shared, numbered = SharedColumns(name), _Numbering()

    def batches() -> Iterator[Batch]:
        for part, rows in sources:
            for batch in map(part.labelled, rows.batches()):
                if mark_ragged and RAGGED not in batch:
                    batch = batch.with_columns(
                        pl.repeat(False, len(batch), eager=True).alias(RAGGED)
                    )
                yield numbered(conformed(batch, shared.check(part, batch.schema), shared.schema))

    def widened(batch: Batch) -> Batch:
        """A later part may have widened a type."""
        return conformed(batch, {}, shared.schema)

    if streams:
        return spilled(batches()).map(widened), shared.schema
    return MemoryRows.of(stack(map(widened, list(batches()))), reading.batch_rows), shared.schema
