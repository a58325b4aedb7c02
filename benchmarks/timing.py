"""Time jobs, and print the results as Markdown."""

import gc
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from typing import Any

import polars as pl


def timed(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The best of several runs in seconds, and the last result."""
    best, result = float("inf"), None
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def duration(seconds: float) -> str:
    for size, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def ratio_row(job: str, ours: float, theirs: float) -> list[str]:
    return [job, duration(ours), duration(theirs), f"{theirs / ours:,.{int(theirs < 20 * ours)}f}×"]


def show(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table row by row, as its rows are measured."""
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def setting(*packages: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", *packages))
    return f"Python {platform.python_version()}, {versions}; {pl.thread_pool_size()} threads."
