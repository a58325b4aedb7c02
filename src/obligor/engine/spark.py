"""The back end for Spark. It uses only calls that Spark Connect also has.

Each row of the Spark table is one whole batch in Arrow's file format. So a batch function runs
unchanged inside `mapInArrow`, and Spark need not know the columns that it makes. Results travel
as rows too, never as accumulators, so a task that is run again is counted once.
"""

import pickle
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, groupby
from operator import add, itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, TypeAlias

import polars as pl

from obligor.engine.lazy import LazyRows, Steps
from obligor.engine.passes import count_spilled, start_pass
from obligor.engine.routes import Route
from obligor.engine.rows import Batch, S, batches_of
from obligor.engine.sessions import refusing_failure
from obligor.engine.spill import from_bytes, portable, refusing_full_disk, to_bytes
from obligor.engine.stream import Piece
from obligor.errors import ObligorError

_COLUMNS = "position long, origin long, payload binary, refused boolean"

_Item: TypeAlias = tuple[int, int, bytes]
"""A batch's place in the order, the place that it came from, and its content."""
_Task: TypeAlias = Callable[[Iterator[tuple[int, Batch]]], Iterator[_Item]]


def is_spark(table: object) -> bool:
    """Whether this is a Spark DataFrame, classic or Connect, without importing Spark."""
    return type(table).__module__.startswith("pyspark.sql") and hasattr(table, "mapInArrow")


def of_pieces(session: Any, pieces: Sequence[Piece], needs: object = None) -> LazyRows:
    """Rows that the executors load for themselves, one piece in each task."""
    places = session.range(0, len(pieces), 1, len(pieces)).toDF("position")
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
            count_spilled(pieces[-1].path.write_bytes(to_bytes(batch)))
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
            yield _as_arrow((batch[row][0], len(batch), to_bytes(batch)))

    numbered = plain.select("*", functions.monotonically_increasing_id())
    store = _persisted(numbered.mapInArrow(packed, _COLUMNS))
    if not store.size:
        none = empty.with_columns(pl.Series(row, [], pl.Int64))
        return of_batches(frame.sparkSession, [none]), dict(empty.schema)
    with refusing_failure():
        starts, sizes = zip(
            *sorted(store.frame.select("position", "origin").collect()), strict=True
        )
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


@dataclass(frozen=True)
class Cluster:
    """Batches on Spark's executors. Each partition holds a run of them, in order."""

    frame: Any
    size: int
    pieces: tuple[Piece, ...] | None = None
    """What to load at each position, where the table does not hold the batches itself."""
    needs: object = None
    """Anything that must live for as long as Spark may compute the table again."""
    lease: "_Lease | None" = None

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        def summed(batches: Iterator[tuple[int, Batch]]) -> Iterator[_Item]:
            from pyspark import cloudpickle

            first, total = 0, None
            for position, batch in batches:
                summary = summarise(batch)
                first, total = (position, summary) if total is None else (first, total + summary)
            if total is not None:
                yield first, first, cloudpickle.dumps(total)

        start_pass()
        with refusing_failure():
            found = sorted(self._run(summed).collect(), key=itemgetter("position"))
        total: S = reduce(add, (pickle.loads(_payload(each)) for each in found))
        return total

    def batches(self, steps: Steps) -> Iterator[Batch]:
        start_pass()
        with refusing_failure():
            for each in self._mapped(steps).toLocalIterator():
                yield from_bytes(_payload(each))

    def keep(self, steps: Steps) -> "Cluster":
        return _persisted(self._mapped(steps), self.needs)

    def shuffle(self, steps: Steps, route: Route) -> "Cluster":
        def dealt(batches: Iterator[tuple[int, Batch]]) -> Iterator[_Item]:
            for position, batch in batches:
                for bucket, rows in route.split(portable(steps(batch))):
                    yield bucket, position, to_bytes(rows)

        def joined(parts: Iterator[tuple[int, Batch]]) -> Iterator[_Item]:
            for bucket, own in groupby(parts, itemgetter(0)):
                yield bucket, bucket, to_bytes(route.join(rows for _, rows in own))

        parts = _persisted(self._run(dealt), self.needs)
        moved = parts.frame.repartitionByRange(route.buckets, "position")
        ordered = Cluster(moved.sortWithinPartitions("position", "origin"), route.buckets)
        return _persisted(ordered._run(joined), self.needs)

    def without(self, columns: Collection[str]) -> "Cluster":
        if self.pieces is None:
            return self
        return replace(self, pieces=tuple(piece.without(columns) for piece in self.pieces))

    def _mapped(self, steps: Steps) -> Any:
        return self._run(lambda batches: ((at, at, to_bytes(steps(each))) for at, each in batches))

    def _run(self, task: _Task) -> Any:
        """The table of what `task` makes of each partition. A refusal ends a partition's rows."""
        pieces = self.pieces

        def run(parts: Iterator[Any]) -> Iterator[Any]:
            reached = 0

            def batches() -> Iterator[tuple[int, Batch]]:
                nonlocal reached
                for part in parts:
                    for index, reached in enumerate(part["position"].to_pylist()):
                        if pieces is None:
                            yield reached, from_bytes(part["payload"][index].as_buffer())
                        else:
                            yield reached, pieces[reached].load()

            try:
                yield from map(_as_arrow, task(batches()))
            except ObligorError as error:
                # Raised here, it would be retried and then buried in a Java stack trace.
                yield _as_arrow((reached, reached, str(error).encode()), refused=True)
                for _ in parts:
                    pass

        return self.frame.mapInArrow(run, _COLUMNS)


def _as_arrow(item: _Item, refused: bool = False) -> Any:
    import pyarrow as pa

    position, origin, payload = item
    columns = {"position": [position], "origin": [origin], "payload": [payload]}
    return pa.RecordBatch.from_pydict(columns | {"refused": [refused]})


def _payload(row: Any) -> bytes:
    if row["refused"]:
        raise ObligorError(bytes(row["payload"]).decode())
    return bytes(row["payload"])


def _persisted(frame: Any, needs: object = None) -> Cluster:
    """The table, computed and stored on the executors' disks until nothing refers to it."""
    from pyspark import StorageLevel
    from pyspark.sql import functions as f

    start_pass()
    with refusing_failure():
        lease = _Lease(frame.persist(StorageLevel.DISK_ONLY))
        refusal = f.when(f.col("refused"), f.struct("position", "refused", "payload"))
        size, stored, first = frame.agg(
            f.count("*"), f.sum(f.length("payload")), f.min(refusal)
        ).first()
    if first:
        _payload(first)
    count_spilled(stored or 0)
    return Cluster(frame, size, needs=needs, lease=lease)


class _Lease:
    def __init__(self, frame: Any) -> None:
        # In a thread, since garbage may be collected in the middle of another call to Spark.
        release = Thread(target=_release, args=(frame,), daemon=True)
        weakref.finalize(self, release.start).atexit = False


def _release(frame: Any) -> None:
    with suppress(Exception):  # the session may have stopped
        frame.unpersist()
