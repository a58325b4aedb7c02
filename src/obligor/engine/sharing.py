"""Let several jobs on the same rows share their passes."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from obligor.engine.lazy import Steps, Transform
from obligor.engine.memory import MemoryRows
from obligor.engine.rows import Batch, ByKey, Rows
from obligor.engine.threads import one_blas_thread

T = TypeVar("T")
_STOPPED = object()


def sharing_passes(rows: Rows, jobs: Sequence[Callable[[Rows], T]]) -> list[T]:
    """Each job's result, in as many passes as the longest takes. A job may only map and fold.

    Every job runs in a thread up to its next fold, and one pass then serves them all. So no job
    may fold while it holds a lock that the others need.
    """
    if isinstance(rows, MemoryRows) or len(jobs) < 2:
        return [job(rows) for job in jobs]
    asked: SimpleQueue[_Fold | None] = SimpleQueue()
    seats = [_Shared(asked, SimpleQueue(), Steps()) for _ in jobs]

    def run(job: Callable[[Rows], T], seat: _Shared) -> T:
        try:
            return job(cast(Rows, seat))
        finally:
            asked.put(None)

    with one_blas_thread(), ThreadPoolExecutor(len(jobs)) as pool:
        try:
            results, running = pool.map(run, jobs, seats), len(jobs)
            while folds := [each for _ in range(running) if (each := asked.get())]:
                running = len(folds)
                for index, total in rows.fold(_all_of([each.summarise for each in folds])).items():
                    folds[index].answers.put(total)
        finally:
            for seat in seats:
                seat.answers.put(_STOPPED)
        return list(results)


def _all_of(summaries: list[Callable[[Batch], Any]]) -> Callable[[Batch], ByKey[int, Any]]:
    return lambda batch: ByKey(enumerate(summarise(batch) for summarise in summaries))


@dataclass(frozen=True)
class _Fold:
    summarise: Callable[[Batch], Any]
    answers: SimpleQueue[Any]


@dataclass(frozen=True)
class _Shared:
    """One job's view of the rows."""

    asked: SimpleQueue[_Fold | None]
    answers: SimpleQueue[Any]
    steps: Steps

    def fold(self, summarise: Callable[[Batch], Any]) -> Any:
        steps = self.steps
        self.asked.put(_Fold(lambda batch: summarise(steps(batch)), self.answers))
        if (answer := self.answers.get()) is _STOPPED:
            raise CancelledError
        return answer

    def map(self, transform: Transform) -> "_Shared":
        return replace(self, steps=Steps((*self.steps.transforms, transform)))

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # as LazyRows is, when a batch function closes over it
