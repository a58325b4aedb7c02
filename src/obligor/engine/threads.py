"""Use every core within one batch. Results never depend on the number of threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import polars as pl
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer rows than this, threads spend longer waiting for the interpreter than they save.
_WORTH_THREADS = 30_000
_WORTH_THREADS_IF_LIGHT = 200_000


def parallel(
    work: Callable[[Item], Result], items: Iterable[Item], rows: int, light: bool = False
) -> list[Result]:
    """`work` on each item, in order, where each call handles about `rows` rows.

    Work is `light` if it only compares or looks up each row, and sorts or parses nothing.
    """
    items = list(items)
    threads = min(pl.thread_pool_size(), len(items))
    if rows < (_WORTH_THREADS_IF_LIGHT if light else _WORTH_THREADS) or threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """For matrix products inside `parallel`, where BLAS's own threads would fight with ours."""
    limited: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limited
