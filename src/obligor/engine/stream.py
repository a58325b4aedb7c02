"""The back end for rows on this machine's disks, which are read a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Protocol

from obligor.engine.lazy import LazyRows, Steps
from obligor.engine.passes import advance, start_pass
from obligor.engine.routes import Route
from obligor.engine.rows import Batch, S, stack
from obligor.engine.spill import Extent, Spilled, SpillFile, portable

# Rows are dealt into at most this many files at once; more buckets take another round.
_MOST_FILES = 64


class Piece(Protocol):
    """A batch that is not loaded yet."""

    def load(self) -> Batch: ...

    def without(self, columns: Collection[str]) -> "Piece": ...


def streamed(pieces: Iterable[Piece]) -> LazyRows:
    """Rows that are loaded afresh in each pass."""
    return LazyRows(Stream(tuple(pieces)))


def spilled(batches: Iterable[Batch]) -> LazyRows:
    """Batches that can be had only once, moved to a temporary file."""
    return streamed(map(SpillFile().add, batches))


@dataclass(frozen=True)
class Stream:
    """Pieces in order."""

    pieces: tuple[Piece, ...]

    @property
    def size(self) -> int:
        return len(self.pieces)

    def _visit(self) -> Iterator[Piece]:
        start_pass()
        for done, piece in enumerate(self.pieces):
            advance(done / self.size)
            yield piece

    def fold(self, summarise: Callable[[Batch], S]) -> S:
        return reduce(add, (summarise(piece.load()) for piece in self._visit()))

    def batches(self, steps: Steps) -> Iterator[Batch]:
        return (steps(piece.load()) for piece in self._visit())

    def keep(self, steps: Steps) -> "Stream":
        file = SpillFile()

        def kept(piece: Piece) -> Spilled:
            batch = piece.load()
            return file.add(steps(batch), (piece, batch) if isinstance(piece, Spilled) else None)

        return Stream(tuple(map(kept, self._visit())))

    def shuffle(self, steps: Steps, route: Route) -> "Stream":
        width = 1
        while width * _MOST_FILES < route.buckets:
            width *= _MOST_FILES
        return Stream(tuple(map(SpillFile().add, _buckets(self.batches(steps), route, width))))

    def without(self, columns: Collection[str]) -> "Stream":
        return Stream(tuple(piece.without(columns) for piece in self.pieces))


def _buckets(batches: Iterable[Batch], route: Route, width: int) -> Iterator[Batch]:
    """Deal rows into a file per run of `width` buckets, and those files again if need be."""
    files: dict[int, SpillFile] = defaultdict(SpillFile)
    parts: dict[int, list[Extent]] = defaultdict(list)
    for batch in batches:
        for first, rows in route.split(portable(batch), width):
            parts[first].append(files[first].append(rows))
    files.clear()
    for first in sorted(parts):
        own = parts.pop(first)  # each file is freed as soon as it has been read
        if width == 1:
            yield route.join(each.load() for each in own)
        else:
            step = max(len(own) // width, 1)
            chunks = (own[start : start + step] for start in range(0, len(own), step))
            loaded = (stack(each.load() for each in chunk) for chunk in chunks)
            yield from _buckets(loaded, route, width // _MOST_FILES)
