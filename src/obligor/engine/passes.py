"""Tell whoever is watching how far a pass over streamed or distributed rows has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Passes:
    """The work so far."""

    show: Callable[["Passes"], None]
    number: int = 0
    """Of the pass under way."""
    share: float | None = None
    """How much of it is done, where that is known."""
    bytes_spilled: int = 0
    """Written to this machine's temporary files."""
    bytes_shuffled: int = 0
    """Sent between Spark's executors."""
    bytes_returned: int = 0
    """Sent from Spark's executors to this machine."""


_watched: ContextVar[Passes | None] = ContextVar("passes", default=None)


@contextmanager
def watching(show: Callable[[Passes], None] = lambda _: None) -> Iterator[Passes]:
    """Count the passes made inside, and call `show` at each batch. Rows in memory make none."""
    passes = Passes(show)
    token = _watched.set(passes)
    try:
        yield passes
    finally:
        _watched.reset(token)


def start_pass() -> None:
    if passes := _watched.get():
        passes.number, passes.share = passes.number + 1, None
        passes.show(passes)


def advance(share: float) -> None:
    if passes := _watched.get():
        passes.share = share
        passes.show(passes)


def count_bytes(spilled: int = 0, shuffled: int = 0, returned: int = 0) -> None:
    if passes := _watched.get():
        passes.bytes_spilled += spilled
        passes.bytes_shuffled += shuffled
        passes.bytes_returned += returned
