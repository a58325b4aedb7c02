"""Time jobs, and print the results as Markdown."""

import gc
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import polars as pl

# Seconds for Polars' allocator to hand back freed pages, which a job could otherwise reuse unseen.
_ALLOCATOR_DECAY = 3


def timed(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The best of several runs in seconds, and the last result."""
    best, result = float("inf"), None
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - start)
    return best, result


def resident_bytes(figure: str = "VmHWM") -> int:
    """This process's peak memory, or with `VmRSS` what it has now. It needs Linux."""
    status = Path("/proc/self/status").read_text().split()
    return int(status[status.index(f"{figure}:") + 1]) * 1024


def apart(job: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a job that runs in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def _growth(make: Callable[..., Callable[[], Any]], *arguments: Any) -> int:
    job = make(*arguments)
    gc.collect()
    time.sleep(_ALLOCATOR_DECAY)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    job()
    return resident_bytes() - before


def peak_growth(make: Callable[..., Callable[[], Any]], *arguments: Any) -> int:
    """The bytes that the job from `make` needs, above what making it left in use."""
    return apart(_growth, make, *arguments)


def duration(seconds: float) -> str:
    for size, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def ratio(ours: float, theirs: float) -> str:
    return f"{theirs / ours:,.{int(theirs < 20 * ours)}f}×"


def ratio_row(job: str, ours: float, theirs: float) -> list[str]:
    return [job, duration(ours), duration(theirs), ratio(ours, theirs)]


def show(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table row by row, as its rows are measured."""
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def setting(*packages: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", *packages))
    return f"Python {platform.python_version()}, {versions}; {pl.thread_pool_size()} threads."
