"""Rows that are not in memory: a store of batches, and the maps that are still to run on it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias

from obligor.engine.routes import Route, Spread, by_hash, in_order
from obligor.engine.rows import Batch, S

Transform: TypeAlias = Callable[[Batch], Batch]

# Once a map has run this often, its rows are kept whether or not `keep` was called.
_MOST_RUNS = 5


@dataclass(frozen=True)
class Steps:
    """Maps that run one after another on each batch."""

    transforms: tuple[Transform, ...] = ()

    def __call__(self, batch: Batch) -> Batch:
        for transform in self.transforms:
            batch = transform(batch)
        return batch


class Store(Protocol):
    """Batches in files or on a cluster."""

    @property
    def size(self) -> int:
        """About how many batches there are."""
        ...

    def fold(self, summarise: Callable[[Batch], S]) -> S: ...

    def batches(self, steps: Steps) -> Iterator[Batch]: ...

    def keep(self, steps: Steps) -> "Store":
        """A store of what the steps give, which is filled during the first pass over it."""
        ...

    def shuffle(self, steps: Steps, route: Route, *others: tuple[Any, Steps]) -> "Store":
        """A store with a batch for each of the route's buckets, whose rows keep their order.

        The rows of `others`, which are stores of the same kind, go into the same buckets.
        """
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
        return list(self._columns)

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

    def group_with(self, other: "LazyRows", key: str) -> "LazyRows":
        """The rows of both, grouped. They must have the same columns and kind of store."""
        (store, steps), theirs = self._plan(), other._plan()
        return LazyRows(store.shuffle(steps, by_hash(key, store.size + theirs[0].size), theirs))

    def keep(self) -> "LazyRows":
        if maps := self._maps():
            self._source = self.store.keep(self._steps())
            for each in maps:
                each._runs = 0
        return self

    def without(self, columns: Collection[str]) -> "LazyRows":
        # A map that is still to run may need any column.
        return self if self._maps() else LazyRows(self.store.without(columns))

    def batches(self) -> Iterator[Batch]:
        store, steps = self._plan()
        return store.batches(steps)

    @property
    def store(self) -> Store:
        """Where the rows are before the maps run."""
        return self._source[0].store if isinstance(self._source, tuple) else self._source

    def _maps(self) -> list["LazyRows"]:
        """The rows after each map that is still to run, ending with these."""
        return [*self._source[0]._maps(), self] if isinstance(self._source, tuple) else []

    def _steps(self) -> Steps:
        sources = (each._source for each in self._maps())
        return Steps(tuple(each[1] for each in sources if isinstance(each, tuple)))

    def _plan(self) -> tuple[Store, Steps]:
        """What a pass must read and run."""
        repeated = [each for each in self._maps() if each._runs >= _MOST_RUNS - 1]
        if any(each._runs >= _MOST_RUNS for each in repeated):
            repeated[-1].keep()  # one copy then serves for all the maps before it
        for each in self._maps():
            each._runs += 1
        return self.store, self._steps()

    def __reduce__(self) -> tuple[Any, ...]:
        # A batch function often closes over the table that it reads, and is sent without it.
        return object, ()
