"""Use every core within one batch. Results never depend on the number of threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer rows than this, threads spend longer waiting for the interpreter than they save.
_WORTH_THREADS = 30_000


def parallel(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """`work` on each item, in order, where each call handles about `rows` rows."""
    items = list(items)
    threads = min(pl.thread_pool_size(), len(items))
    if rows < _WORTH_THREADS or threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def row_chunks(rows: int, size: int) -> list[slice]:
    """Slices that cover `rows` rows. There is always at least one."""
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]
