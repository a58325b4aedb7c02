"""What every back end offers, and what a summary must do."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol, TypeAlias, TypeVar

import polars as pl

Batch: TypeAlias = pl.DataFrame

PLAIN_TEXT = (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)
"""Text without the dictionary that is each batch's own, for what leaves Obligor."""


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
        """Each batch transformed, in order. It may run later, elsewhere, and more than once."""
        ...

    def group(self, key: str, *, ordered: bool = False) -> "Rows":
        """The same rows, with each value of `key` in one batch; sorted by it if `ordered`."""
        ...

    def keep(self) -> "Rows":
        """The same rows. A hint that they cost much to make, and will be read again."""
        ...

    def without(self, columns: Collection[str]) -> "Rows":
        """The same rows. A hint that nothing will read these columns, which may be left out."""
        ...

    def columns(self) -> list[str]:
        """The names in each batch."""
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


def batches_of(table: pl.DataFrame, batch_rows: int | None) -> tuple[Batch, ...]:
    """A table cut into at least one batch, without copying."""
    return tuple(table.iter_slices(batch_rows or max(table.height, 1))) or (table,)


def numbered(rows: Rows, column: str, key: str) -> Rows:
    """Rows that are grouped by `key`, numbered from 1 in a new first column."""
    sizes = rows.fold(lambda batch: [(first, len(batch)) for first in batch[key].head(1)])
    starts = accumulate((size for _, size in sizes), initial=1)
    start_of = {first: start for (first, _), start in zip(sizes, starts, strict=False)}

    def number(batch: Batch) -> Batch:
        start = start_of[batch[key][0]] if len(batch) else 0
        return pl.DataFrame(
            [pl.int_range(start, start + len(batch), eager=True).alias(column), *batch]
        )

    return rows.map(number)


def collect(rows: Rows) -> pl.DataFrame:
    """All the rows as one table."""
    return stack(rows.batches())


def no_rows(rows: Rows) -> Batch:
    """An empty batch with the columns and types of these rows."""
    return rows.fold(lambda batch: _First(batch.clear())).batch


@dataclass(frozen=True)
class _First:
    batch: Batch

    def __add__(self, other: "_First") -> "_First":
        return self


def stack(parts: Iterable[Batch]) -> Batch:
    """Batches as one."""
    batches = list(parts)
    if any(batch.schema != batches[0].schema for batch in batches):
        # Each batch has its own dictionary for text.
        shared = pl.selectors.enum().cast(pl.Categorical)
        batches = [batch.with_columns(shared) for batch in batches]
    return pl.concat(batches, how="vertical_relaxed")
