"""What every back end offers, and what a summary must do."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias, TypeVar

import polars as pl

Batch: TypeAlias = pl.DataFrame


class Summary(Protocol):
    """What is left of a batch. The sum must not depend on how rows fell into batches."""

    def __add__(self, other: Any, /) -> Any: ...


S = TypeVar("S", bound=Summary)
K = TypeVar("K")


class Rows(Protocol):
    """Rows in batches. There is always at least one batch, though it may be empty."""

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        """The sum of every batch's summary."""
        ...

    def map(self, transform: Callable[[Batch], Batch]) -> "Rows":
        """Each batch transformed, in order."""
        ...

    def group(self, key: str, *, ordered: bool = False) -> "Rows":
        """The same rows, with each value of `key` in one batch; sorted by it if `ordered`."""
        ...

    def batches(self) -> Iterator[Batch]:
        """The batches in order, for writing a result."""
        ...


class ByKey(dict[K, S]):
    """Summaries by column, stage or period, which add key by key."""

    def __add__(self, other: "ByKey[K, S]") -> "ByKey[K, S]":
        total = ByKey(self)
        for key, summary in other.items():
            total[key] = total[key] + summary if key in total else summary
        return total


def collect(rows: Rows) -> pl.DataFrame:
    """All the rows as one table."""
    batches = list(rows.batches())
    if any(batch.schema != batches[0].schema for batch in batches):
        # Each batch has its own dictionary for text.
        shared = pl.selectors.enum().cast(pl.Categorical)
        batches = [batch.with_columns(shared) for batch in batches]
    return pl.concat(batches, how="vertical_relaxed")
