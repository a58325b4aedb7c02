"""Which batch each row goes to when rows are grouped or sorted by a key."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Ints
from obligor.engine.rows import Batch, stack

_SAMPLES_PER_BATCH = 64


@dataclass(frozen=True)
class Route:
    """Each row's bucket, from 0. Rows with equal keys share one."""

    key: str
    buckets: int
    bucket_of: Callable[[pl.Series], Ints]
    sorts: bool = False

    def split(self, batch: Batch, width: int = 1) -> Iterator[tuple[int, Batch]]:
        """The rows for each run of `width` buckets, under the first of the run."""
        if batch.is_empty():
            yield 0, batch  # so that the columns outlive the last row
            return
        runs = self.bucket_of(_plain(batch[self.key])) // width
        runs = runs.astype(np.min_scalar_type(self.buckets))
        sizes = np.bincount(runs)
        ordered = batch[np.argsort(runs, kind="stable")]
        for run, end in zip(np.flatnonzero(sizes), sizes.cumsum()[sizes > 0], strict=True):
            yield int(run) * width, ordered[int(end - sizes[run]) : int(end)]

    def join(self, parts: Iterable[Batch]) -> Batch:
        """One bucket's batch."""
        batch = stack(parts)
        return batch.sort(_plain(batch[self.key]), maintain_order=True) if self.sorts else batch


def _plain(keys: pl.Series) -> pl.Series:
    """Each batch has its own dictionary for text, so only the text itself compares."""
    return keys.cast(pl.String) if isinstance(keys.dtype, pl.Enum | pl.Categorical) else keys


def by_hash(key: str, buckets: int) -> Route:
    """Buckets of about equal size, in no order."""
    return Route(key, buckets, lambda keys: (keys.hash(seed=0) % buckets).to_numpy())


@dataclass(frozen=True)
class Spread:
    """How a key is spread over the batches: enough to cut it into ranges of equal size."""

    samples: tuple[pl.DataFrame, ...] = ()
    """Keys at even steps through each batch, with the rows that each stands for."""
    rows: int = 0
    largest_batch: int = 1
    ends: tuple[Any, Any] | None = None
    is_ordered: bool = True
    """The keys already rise, and none is in two batches."""

    @classmethod
    def of(cls, key: str, batch: Batch) -> "Spread":
        if batch.is_empty():
            return cls()
        keys = _plain(batch[key])
        is_ordered = not keys.has_nulls() and keys.is_sorted()
        step = len(keys) // _SAMPLES_PER_BATCH + 1
        sample = pl.DataFrame({"key": keys.sort().gather_every(step), "rows": step})
        return cls((sample,), len(keys), len(keys), (keys[0], keys[-1]), is_ordered)

    def __add__(self, other: "Spread") -> "Spread":
        if self.ends is None or other.ends is None:
            return self if other.ends is None else other
        return Spread(
            self.samples + other.samples,
            self.rows + other.rows,
            max(self.largest_batch, other.largest_batch),
            (self.ends[0], other.ends[1]),
            self.is_ordered and other.is_ordered and self.ends[1] < other.ends[0],
        )


def in_order(key: str, spread: Spread) -> Route:
    """Ranges of the key, lowest first, each about the size of a batch. Blanks come first."""
    sample = stack(spread.samples).sort("key")
    bucket = sample["rows"].cum_sum() // spread.largest_batch
    edges = sample["key"].filter(bucket != bucket.shift()).drop_nulls().unique().sort()

    def bucket_of(keys: pl.Series) -> Ints:
        found = edges.search_sorted(keys, side="right").to_numpy()
        return np.where(keys.is_null().to_numpy(), 0, found)

    return Route(key, len(edges) + 1, bucket_of, sorts=True)
