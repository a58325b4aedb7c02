"""Rows that are not in memory: a store of batches, and the maps that are still to run on it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias

from obligor.engine.routes import Route, Spread, by_hash, in_order
from obligor.engine.rows import Batch, S

Transform: TypeAlias = Callable[[Batch], Batch]

# A map that has run this often is kept at its next use, whether or not `keep` was called.
_MOST_RUNS = 2


@dataclass(frozen=True)
class Steps:
    """Maps that run one after another on each batch."""

    transforms: tuple[Transform, ...] = ()

    def __call__(self, batch: Batch) -> Batch:
        for transform in self.transforms:
            batch = transform(batch)
        return batch


class Store(Protocol):
    """Batches in files or on a cluster. Each method that takes steps is one pass over them."""

    @property
    def size(self) -> int:
        """About how many batches there are."""
        ...

    def fold(self, summarise: Callable[[Batch], S]) -> S: ...

    def batches(self, steps: Steps) -> Iterator[Batch]: ...

    def keep(self, steps: Steps) -> "Store":
        """A store of what the steps give."""
        ...

    def shuffle(self, steps: Steps, route: Route) -> "Store":
        """A store with a batch for each of the route's buckets, whose rows keep their order."""
        ...

    def without(self, columns: Collection[str]) -> "Store": ...


@dataclass(frozen=True)
class _Folded(Generic[S]):
    """A summary, with what every pass learns for nothing."""

    summary: S
    rows: int
    columns: list[str]

    def __add__(self, other: "_Folded[S]") -> "_Folded[S]":
        return _Folded(self.summary + other.summary, self.rows + other.rows, self.columns)


class LazyRows:
    """A map runs only when a pass needs it, and its result is held one batch at a time."""

    def __init__(self, source: "Store | tuple[LazyRows, Transform]") -> None:
        self._source = source
        self._runs = 0
        self._length: Any = None
        self._columns: list[str] = []

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        if summarise is len and self._length is not None:
            known: S = self._length
            return known
        store, steps = self._plan()

        def folded(batch: Batch) -> _Folded[S]:
            batch = steps(batch)
            return _Folded(summarise(batch), len(batch), batch.columns)

        total = store.fold(folded)
        self._length, self._columns = total.rows, total.columns
        return total.summary

    def columns(self) -> list[str]:
        self.fold(len)
        return self._columns

    def map(self, transform: Transform) -> "LazyRows":
        return LazyRows((self, transform))

    def group(self, key: str, *, ordered: bool = False) -> "LazyRows":
        if not ordered:
            store, steps = self._plan()
            return LazyRows(store.shuffle(steps, by_hash(key, store.size)))
        spread = self.keep().fold(partial(Spread.of, key))
        if spread.is_ordered:
            return self
        store, steps = self._plan()
        return LazyRows(store.shuffle(steps, in_order(key, spread)))

    def keep(self) -> "LazyRows":
        if isinstance(self._source, tuple):
            store, steps = self._steps(may_keep=False)
            self._source = store.keep(steps)
        return self

    def without(self, columns: Collection[str]) -> "LazyRows":
        # A map that is still to run may need any column.
        return self if isinstance(self._source, tuple) else LazyRows(self._source.without(columns))

    def batches(self) -> Iterator[Batch]:
        store, steps = self._plan()
        return store.batches(steps)

    def _plan(self, may_keep: bool = True) -> tuple[Store, Steps]:
        if may_keep and self._runs >= _MOST_RUNS:
            self.keep()
        self._runs += 1
        return self._steps(may_keep)

    def _steps(self, may_keep: bool) -> tuple[Store, Steps]:
        if not isinstance(self._source, tuple):
            return self._source, Steps()
        parent, transform = self._source
        store, steps = parent._plan(may_keep)
        return store, Steps((*steps.transforms, transform))

    def __reduce__(self) -> tuple[Any, ...]:
        # A batch function often closes over the table that it reads, and is sent without it.
        return object, ()
