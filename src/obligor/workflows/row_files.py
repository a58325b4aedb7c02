"""Write rows to a file, and read them back, a batch at a time."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl

from obligor.engine import PLAIN_TEXT, Batch, MemoryRows, Rows, stack, streamed
from obligor.files import whole_file
from obligor.workflows.spreadsheet import write_csv

_ROWS_AT_ONCE = 2**20


def write_rows(rows: Rows, out: Path, count: Callable[[Batch], None] = lambda _: None) -> None:
    """Write Parquet or CSV, by the file's extension, whole or not at all.

    `count` sees each batch as it is written, which saves a pass.
    """

    def batches() -> Iterator[Batch]:
        for batch in rows.batches():
            count(batch)
            yield batch

    with whole_file(out) as draft, draft.open("wb") as file:
        if out.suffix.lower() != ".parquet":
            for index, batch in enumerate(batches()):
                write_csv(batch, file, header=not index)
        else:
            write_parquet(batches(), file, whole=isinstance(rows, MemoryRows))


def write_parquet(batches: Iterator[Batch], file: IO[bytes], whole: bool) -> None:
    """Batches that are all in memory anyway are written `whole`, which is faster."""
    if not whole:
        _write_in_turn(batches, file)
        return
    try:
        stack(batches).write_parquet(file)
    except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
        raise OSError(str(error).rpartition(": ")[2]) from None


def read_rows(path: Path) -> Rows:
    """A Parquet file that Obligor wrote, as it is, a batch at a time."""
    size = _scan(path).select(pl.len()).collect().item()
    pieces = [_Slice(path, start) for start in range(0, max(size, 1), _ROWS_AT_ONCE)]
    return streamed(pieces) if size > _ROWS_AT_ONCE else MemoryRows.of(pieces[0].load())


def rows_at(path: Path, start: int, rows: int) -> Batch:
    """Some rows of a Parquet file."""
    return _scan(path).slice(start, rows).collect()


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class _Slice:
    path: Path
    start: int

    def load(self) -> Batch:
        return rows_at(self.path, self.start, _ROWS_AT_ONCE)

    def without(self, columns: Collection[str]) -> "_Slice":
        return self


def _write_in_turn(batches: Iterator[Batch], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    # Each batch has its own dictionary for text, and the file has one schema.
    tables = (batch.with_columns(PLAIN_TEXT).to_arrow() for batch in batches)
    first = next(tables)
    words = [each.name for each in first.schema if "string" in str(each.type)]
    with pq.ParquetWriter(file, first.schema, compression="zstd", use_dictionary=words) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
