"""Move rows onto Spark's executors, and turn them back into a Spark DataFrame there."""

import weakref
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from obligor.engine.lazy import LazyRows
from obligor.engine.passes import count_bytes, start_pass
from obligor.engine.rows import PLAIN_TEXT, Batch, Rows, batches_of, collect
from obligor.engine.sessions import refusing_failure
from obligor.engine.spark import COLUMNS, Cluster, Lease, as_arrow, holding, tasks_for, unshared
from obligor.engine.spill import from_bytes, refusing_full_disk, to_bytes
from obligor.engine.stream import Piece
from obligor.errors import ObligorError

# Spark has no unsigned or dictionary types.
_SPARK_TYPES = (
    PLAIN_TEXT,
    pl.selectors.unsigned_integer().cast(pl.Int64),
)
_handed_out: list[Cluster] = []
"""Whatever a caller's DataFrames are read from. Spark does not say when the last one is dropped."""


def is_spark(table: object) -> bool:
    """Whether this is a Spark DataFrame, classic or Connect, without importing Spark."""
    return type(table).__module__.startswith("pyspark.sql") and hasattr(table, "mapInArrow")


def on_spark(rows: Rows) -> bool:
    """Whether these rows are on Spark's executors."""
    return isinstance(rows, LazyRows) and isinstance(rows.store, Cluster)


def of_pieces(session: Any, pieces: Sequence[Piece], needs: object = None) -> LazyRows:
    """Rows that the executors load for themselves."""
    places = session.range(0, len(pieces), 1, tasks_for(len(pieces))).toDF("position")
    return LazyRows(Cluster(places, len(pieces), tuple(pieces), needs))


@dataclass(frozen=True)
class _BatchFile:
    path: Path

    def load(self) -> Batch:
        try:
            return from_bytes(self.path.read_bytes())
        except FileNotFoundError:
            raise ObligorError(
                f"Spark's executors cannot see {self.path.parent}. Name a folder that they share "
                "with this machine in the environment variable TMPDIR, or pass a Spark DataFrame."
            ) from None

    def without(self, columns: Collection[str]) -> "_BatchFile":
        return self


def of_batches(session: Any, batches: Iterable[Batch]) -> LazyRows:
    """Rows from this machine, handed over through a temporary folder."""
    with refusing_full_disk():
        folder = _Folder()
        pieces = []
        for index, batch in enumerate(batches):
            pieces.append(_BatchFile(folder.path / str(index)))
            count_bytes(spilled=pieces[-1].path.write_bytes(to_bytes(batch)))
    return of_pieces(session, pieces, folder)


class _Folder:
    def __init__(self) -> None:
        temporary = TemporaryDirectory(prefix="obligor-")
        self.path = Path(temporary.name)
        weakref.finalize(self, temporary.cleanup)


def of_frame(
    frame: Any, names: list[str], row: str, batch_rows: int
) -> tuple[LazyRows, dict[str, pl.DataType]]:
    """A DataFrame's rows, numbered in the column `row`, and their types.

    It is read once, so every pass sees the same rows even if its query would give others.
    """
    from pyspark.sql import functions

    plain = frame.toDF(*(f"column_{index}" for index in range(len(names))))
    # A time is taken as the session's clock shows it, so that it keeps its date.
    local = [
        plain[n].cast("timestamp_ntz") if t == "timestamp" else plain[n] for n, t in plain.dtypes
    ]
    plain = plain.select(*local)
    with refusing_failure():
        empty = pl.DataFrame(plain.limit(0).toArrow().rename_columns(names))

    def packed(parts: Iterator[Any]) -> Iterator[Any]:
        for batch in _gathered(parts, [*names, row], batch_rows):
            yield as_arrow((batch[row][0], len(batch), to_bytes(batch)))

    numbered = plain.select("*", functions.monotonically_increasing_id())
    start_pass()
    with refusing_failure():
        lease = Lease(numbered.mapInArrow(unshared(packed), COLUMNS))
        found = sorted(lease.frame.select("position", "origin").collect())
    if not found:
        none = empty.with_columns(pl.Series(row, [], pl.Int64))
        return LazyRows(holding(frame.sparkSession, none)), dict(empty.schema)
    starts, sizes = zip(*found, strict=True)
    store = Cluster(lease.frame, len(found), lease=lease)
    first_rows = dict(zip(starts, accumulate(sizes, initial=1), strict=False))

    def renumbered(batch: Batch) -> Batch:
        return batch.with_columns(batch[row] - batch[row][0] + first_rows[batch[row][0]])

    return LazyRows(store).map(renumbered), dict(empty.schema)


def _gathered(parts: Iterator[Any], names: list[str], batch_rows: int) -> Iterator[Batch]:
    """Spark's small Arrow batches as full ones, none of which spans two partitions."""
    waiting: list[Batch] = []
    for part in parts:
        waiting.append(pl.DataFrame(part.rename_columns(names)))
        if sum(map(len, waiting)) >= batch_rows:
            *full, rest = batches_of(pl.concat(waiting), batch_rows)
            yield from full
            waiting = [rest]
    if sum(map(len, waiting)):
        yield pl.concat(waiting)


def as_table(rows: Rows) -> Any:
    """A Spark DataFrame of rows that are on Spark, and otherwise a Polars table."""
    return as_frame(rows) if on_spark(rows) else collect(rows)


def as_frame(rows: Rows) -> Any:
    """Rows on Spark as a DataFrame. They are computed now, so a refusal is raised here."""
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    assert isinstance(rows, LazyRows)
    plain = rows.map(lambda batch: batch.with_columns(*_SPARK_TYPES)).keep()
    empty = pl.concat(plain.fold(lambda batch: [batch.clear()]), how="vertical_relaxed")
    names, store = empty.columns, plain.store
    assert isinstance(store, Cluster)
    # A name with a dot or a backtick would be read as an expression.
    schema = empty.rename({name: f"column_{i}" for i, name in enumerate(names)}).to_arrow().schema
    types = from_arrow_schema(schema, prefer_timestamp_ntz=True)
    wanted = to_arrow_schema(types, timezone="UTC")

    def unpacked(parts: Iterator[Any]) -> Iterator[Any]:
        for payload in (each for part in parts for each in part["payload"]):
            table = from_bytes(payload.as_buffer()).cast(empty.schema).to_arrow()
            yield from pa.table(table.columns, wanted.names).cast(wanted).to_batches()

    _handed_out.append(store)
    return store.frame.mapInArrow(unpacked, types).toDF(*names)
