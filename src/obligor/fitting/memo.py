"""Results that fits of the same rows can share, so that a refit redoes only what changed."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from threading import Lock
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class Same:
    """A part of a key that stands for one very object, such as a set of rows, and keeps it."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


class Memo:
    """The most recently used results, for rows that are held in memory.

    A key names everything that its result depends on. So a fit gives the same card with a memo as
    without, to the last digit.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (0,)  # a batch function that is sent to a cluster takes no results along

    def recall(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result under `key`, computed if it is not known."""
        return self.recall_each({key: key}, lambda _: {key: compute()})[key]

    def recall_each(
        self, keys: Mapping[K, Hashable], compute: Callable[[list[K]], Mapping[K, T]]
    ) -> dict[K, T]:
        """A result for each item. Those that are not known are computed together, in one call."""
        with self._lock:
            found = {item: self._results[key] for item, key in keys.items() if key in self._results}
        if missing := [item for item in keys if item not in found]:
            found |= compute(missing)
        with self._lock:
            for item, key in keys.items() if self._capacity else ():
                self._results[key] = found[item]
                self._results.move_to_end(key)
            while len(self._results) > self._capacity:
                self._results.popitem(last=False)
        return {item: found[item] for item in keys}


FORGETFUL = Memo(0)
"""For a fit that happens once. It suits rows that live anywhere."""
