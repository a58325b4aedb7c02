"""The back end for a table that fits in memory."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import polars as pl

from obligor.engine.rows import Batch, S, batches_of, collect


@dataclass(frozen=True)
class MemoryRows:
    """Batches held in memory. A map runs at once and keeps its result for later passes."""

    held: tuple[Batch, ...]

    @classmethod
    def of(cls, table: pl.DataFrame, batch_rows: int | None = None) -> "MemoryRows":
        """A table cut into batches, without copying."""
        return cls(batches_of(table, batch_rows))

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        return reduce(add, map(summarise, self.held))

    def map(self, transform: Callable[[Batch], Batch]) -> "MemoryRows":
        return MemoryRows(tuple(map(transform, self.held)))

    def group(self, key: str, *, ordered: bool = False) -> "MemoryRows":
        if len(self.held) == 1 and not ordered:
            return self
        if len(self.held) == 1 and self.held[0][key].is_sorted():
            return self
        table = collect(self).sort(pl.selectors.by_name(key), maintain_order=True)
        if len(self.held) == 1 or table.is_empty():
            return MemoryRows((table,))
        # Each batch starts at the first row of a key, so that no key is split.
        run = table[key].rle_id().to_numpy()
        size = max(batch.height for batch in self.held)
        starts = np.unique(np.searchsorted(run, run[::size])).tolist()
        return MemoryRows(tuple(table[a:b] for a, b in pairwise([*starts, table.height])))

    def keep(self) -> "MemoryRows":
        return self

    def without(self, columns: Collection[str]) -> "MemoryRows":
        return self

    def columns(self) -> list[str]:
        return self.held[0].columns

    def batches(self) -> Iterator[Batch]:
        return iter(self.held)
