"""The back end for Spark. It uses only calls that Spark Connect also has.

Each row of the Spark table is one whole batch in Arrow's file format. So a batch function runs
unchanged inside `mapInArrow`, and Spark need not know the columns that it makes. Results travel
as rows too, never as accumulators, so a task that is run again is counted once.
"""

import pickle
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from operator import add, itemgetter
from threading import Thread
from typing import Any, TypeAlias
from uuid import uuid4

from obligor.engine.lazy import Steps
from obligor.engine.passes import count_bytes, start_pass
from obligor.engine.routes import Route
from obligor.engine.rows import Batch, S
from obligor.engine.sessions import refusing_failure
from obligor.engine.spill import from_bytes, portable, to_bytes
from obligor.engine.stream import Piece, in_runs, into_buckets
from obligor.errors import ObligorError
from obligor.version import __version__

COLUMNS = "position long, origin long, payload binary, refused boolean"
_ADAPTIVE = "spark.sql.adaptive.enabled"

# A task adds up its batches' summaries, so fewer tasks send less.
_BATCHES_PER_TASK, _LEAST_TASKS = 8, 4
# In a shuffle each batch is cut into a part for each task, and tiny parts cost more than they hold.
_MOST_SHUFFLE_TASKS = 512
# With more batches than this, runs of tasks have their summaries added on the executors first.
_MOST_BATCHES_ADDED_HERE, _TASKS_PER_RUN = 512, 32

_Item: TypeAlias = tuple[int, int, bytes]
"""A batch's place in the order, the place that it came from, and its content."""
_Stored: TypeAlias = Iterator[tuple[int, int, Any]]


def tasks_for(batches: int) -> int:
    return min(batches, max(_LEAST_TASKS, batches // _BATCHES_PER_TASK))


class Lease:
    """A table that stays on the executors' disks, from its first use until nothing refers to it."""

    def __init__(self, frame: Any, source: object = None) -> None:
        from pyspark import StorageLevel

        # An adaptive plan describes its source twice, so a chain of them fills the driver's memory.
        settings = frame.sparkSession.conf
        before = settings.get(_ADAPTIVE)
        settings.set(_ADAPTIVE, "false")
        try:
            self.frame = frame.persist(StorageLevel.DISK_ONLY)
        finally:
            settings.set(_ADAPTIVE, before)
        self.source = source
        """What the table is made from, which must stay until it has been made."""
        # In a thread, since garbage may be collected in the middle of another call to Spark.
        release = Thread(target=_release, args=(frame,), daemon=True)
        weakref.finalize(self, release.start).atexit = False


def _release(frame: Any) -> None:
    with suppress(Exception):  # the session may have stopped
        frame.unpersist()


@dataclass(frozen=True)
class Cluster:
    """Batches on Spark's executors. Each partition holds a run of them, in order."""

    frame: Any
    size: int
    pieces: tuple[Piece, ...] | None = None
    """What to load at each position, where the table does not hold the batches itself."""
    needs: object = None
    """Anything that must live for as long as Spark may compute the table again."""
    lease: Lease | None = None

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        start_pass()
        with refusing_failure():
            sums = self._run(lambda batches: _added((at, summarise(b)) for at, b in batches))
            if self.size > _MOST_BATCHES_ADDED_HERE:
                sums = _added_in_runs(sums, tasks_for(self.size) // _TASKS_PER_RUN + 1)
            found = sorted(sums.collect(), key=itemgetter("position"))
        self._was_made()
        total: S = reduce(add, (pickle.loads(_payload(each)) for each in found))
        return total

    def batches(self, steps: Steps) -> Iterator[Batch]:
        # Spark would otherwise make one partition at a time, as each is fetched.
        made = self.keep(steps) if steps.transforms or not self.lease else self
        made._make()
        with refusing_failure():
            for each in made.frame.toLocalIterator():
                yield from_bytes(_payload(each))

    def keep(self, steps: Steps) -> "Cluster":
        mapped = self._run(lambda batches: ((at, at, to_bytes(steps(b))) for at, b in batches))
        return self._stored(mapped, self.size, self)

    def shuffle(self, steps: Steps, route: Route, *others: tuple["Cluster", Steps]) -> "Cluster":
        width = -(-route.buckets // min(tasks_for(route.buckets), _MOST_SHUFFLE_TASKS))
        sources = [(self, steps), *others]
        parts_per_batch = sum(store.size for store, _ in sources) // width

        def dealt(own: Steps, batches: Iterator[tuple[int, Batch]]) -> Iterator[_Item]:
            for position, batch in batches:
                for first, rows in route.split(portable(own(batch)), width):
                    yield first, position, to_bytes(rows)

        def joined(parts: Iterator[tuple[int, Batch]]) -> Iterator[_Item]:
            for _, own in groupby(parts, itemgetter(0)):
                batches = in_runs((rows for _, rows in own), parts_per_batch)
                for bucket, batch in into_buckets(batches, route, width):
                    yield bucket, bucket, to_bytes(batch)

        frames = (store._run(partial(dealt, own)) for store, own in sources)
        needs = [store.needs for store, _ in sources]
        parts = replace(self._stored(reduce(lambda a, b: a.union(b), frames), 0), needs=needs)
        count_bytes(shuffled=parts._make())
        for store, _ in sources:
            store._was_made()
        moved = parts.frame.repartitionByRange(-(-route.buckets // width), "position")
        ordered = Cluster(moved.sortWithinPartitions("position", "origin"), route.buckets)
        return parts._stored(ordered._run(joined), route.buckets, parts)

    def without(self, columns: Collection[str]) -> "Cluster":
        if self.pieces is None:
            return self
        return replace(self, pieces=tuple(piece.without(columns) for piece in self.pieces))

    def _stored(self, frame: Any, size: int, source: object = None) -> "Cluster":
        with refusing_failure():
            lease = Lease(frame, source)
        return Cluster(lease.frame, size, needs=self.needs, lease=lease)

    def _make(self) -> int:
        """Compute the table now, raise its first refusal, and give its size in bytes."""
        from pyspark.sql import functions as f

        start_pass()
        refusal = f.when(f.col("refused"), f.struct("position", "refused", "payload"))
        with refusing_failure():
            size, first = self.frame.agg(f.sum(f.length("payload")), f.min(refusal)).first()
        if first:
            _payload(first)
        self._was_made()
        return int(size)

    def _was_made(self) -> None:
        if self.lease and isinstance(source := self.lease.source, Cluster):
            source._was_made()
            self.lease.source = None

    def _run(self, task: Callable[[Iterator[tuple[int, Batch]]], Iterator[_Item]]) -> Any:
        """The table of what `task` makes of each partition's batches."""
        pieces = self.pieces

        def on_batches(rows: _Stored) -> Iterator[_Item]:
            return task(
                (at, pieces[at].load() if pieces else from_bytes(content))
                for at, _, content in rows
            )

        return _each_partition(self.frame, on_batches)


def holding(session: Any, batch: Batch) -> Cluster:
    """One small batch, sent with the query."""
    return Cluster(session.createDataFrame([(0, 0, to_bytes(batch), False)], COLUMNS), 1)


def _each_partition(frame: Any, task: Callable[[_Stored], Iterator[_Item]]) -> Any:
    """A refusal, made here or by an earlier task, ends a partition's rows."""

    def run(parts: Iterator[Any]) -> Iterator[Any]:
        reached = 0

        def rows() -> _Stored:
            nonlocal reached
            for part in parts:
                for index, reached in enumerate(part["position"].to_pylist()):
                    if part.num_columns == 1:
                        yield reached, reached, None
                        continue
                    content = part["payload"][index].as_buffer()
                    if part["refused"][index].as_py():
                        raise ObligorError(bytes(content).decode())
                    yield reached, part["origin"][index].as_py(), content

        try:
            yield from map(as_arrow, task(rows()))
        except ObligorError as error:
            # Raised here, it would be retried and then buried in a Java stack trace.
            yield as_arrow((reached, reached, str(error).encode()), refused=True)
            for _ in parts:
                pass

    return frame.mapInArrow(unshared(run), COLUMNS)


def unshared(work: Callable[[Iterator[Any]], Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    """The function, made unlike any other: Spark reuses the stored rows of an equal query."""
    sent_by = __version__

    def run(parts: Iterator[Any], _: object = uuid4()) -> Iterator[Any]:
        _require_version(sent_by)
        return work(parts)

    return run


def _require_version(wanted: str) -> None:
    if wanted != __version__:
        raise RuntimeError(f"An executor has Obligor {__version__}. Install {wanted} on each.")


def _added(summaries: Iterable[tuple[int, Any]]) -> Iterator[_Item]:
    """The sum, if there is anything to add, at the position of the first."""
    from pyspark import cloudpickle

    first, total = None, None
    for position, summary in summaries:
        first, total = (position, summary) if first is None else (first, total + summary)
    if first is not None:
        yield first, first, cloudpickle.dumps(total)


def _added_in_runs(sums: Any, runs: int) -> Any:
    from pyspark.sql import functions as f

    def added(rows: _Stored) -> Iterator[_Item]:
        for _, own in groupby(rows, itemgetter(1)):
            yield from _added((at, pickle.loads(content)) for at, _, content in own)

    marked = sums.withColumn("origin", f.floor(f.spark_partition_id() / _TASKS_PER_RUN))
    together = marked.repartition(runs, "origin").sortWithinPartitions("origin", "position")
    return _each_partition(together, added)


def as_arrow(item: _Item, refused: bool = False) -> Any:
    import pyarrow as pa

    position, origin, payload = item
    columns = {"position": [position], "origin": [origin], "payload": [payload]}
    return pa.RecordBatch.from_pydict(columns | {"refused": [refused]})


def _payload(row: Any) -> bytes:
    content = bytes(row["payload"])
    if row["refused"]:
        raise ObligorError(content.decode())
    count_bytes(returned=len(content))
    return content
