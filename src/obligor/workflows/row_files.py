"""Write rows to a file a batch at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from obligor.engine import Batch, MemoryRows, Rows, stack
from obligor.files import whole_file
from obligor.workflows.spreadsheet import write_csv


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
        elif isinstance(rows, MemoryRows):
            _write_whole(stack(batches()), file)
        else:
            _write_in_turn(batches(), file)


def _write_whole(table: Batch, file: IO[bytes]) -> None:
    try:
        table.write_parquet(file)
    except pl.exceptions.ComputeError as error:  # as Polars reports a full disk
        raise OSError(str(error).rpartition(": ")[2]) from None


def _write_in_turn(batches: Iterator[Batch], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    # Each batch has its own dictionary for text, and the file has one schema.
    text = (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)
    tables = (batch.with_columns(text).to_arrow() for batch in batches)
    first = next(tables)
    words = [each.name for each in first.schema if "string" in str(each.type)]
    with pq.ParquetWriter(file, first.schema, compression="zstd", use_dictionary=words) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
