"""The back end for rows on this machine's disks, which are read a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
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
        return Stream(tuple(_Kept(piece, steps, file) for piece in self.pieces))

    def shuffle(self, steps: Steps, route: Route, *others: tuple["Stream", Steps]) -> "Stream":
        batches = (each for store, own in ((self, steps), *others) for each in store.batches(own))
        file = SpillFile()
        return Stream(tuple(file.add(each) for _, each in into_buckets(batches, route)))

    def without(self, columns: Collection[str]) -> "Stream":
        return Stream(tuple(piece.without(columns) for piece in self.pieces))


class _Kept:
    """A batch that is made and stored when it is first loaded."""

    def __init__(self, piece: Piece, steps: Steps, file: SpillFile) -> None:
        self._state: Spilled | tuple[Piece, Steps, SpillFile] = (piece, steps, file)

    def stored(self) -> Spilled:
        if isinstance(self._state, tuple):
            piece, steps, file = self._state
            piece = piece.stored() if isinstance(piece, _Kept) else piece
            batch = piece.load()
            like = (piece, batch) if isinstance(piece, Spilled) else None
            self._state = file.add(steps(batch), like)
        return self._state

    def load(self) -> Batch:
        return self.stored().load()

    def without(self, columns: Collection[str]) -> Piece:
        return self if isinstance(self._state, tuple) else self._state.without(columns)


def into_buckets(
    batches: Iterable[Batch], route: Route, among: int | None = None
) -> Iterator[tuple[int, Batch]]:
    """Each bucket and its batch, in order, for rows that lie `among` so many adjacent buckets."""
    width = 1
    while width * _MOST_FILES < (among or route.buckets):
        width *= _MOST_FILES
    return _dealt(batches, route, width)


def _dealt(batches: Iterable[Batch], route: Route, width: int) -> Iterator[tuple[int, Batch]]:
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
            yield first, route.join(each.load() for each in own)
        else:
            loaded = in_runs((each.load() for each in own), len(own) // width)
            yield from _dealt(loaded, route, width // _MOST_FILES)


def in_runs(parts: Iterator[Batch], length: int) -> Iterator[Batch]:
    """Small parts stacked so many at a time, so that dealing them again makes none smaller."""
    while run := list(islice(parts, max(length, 1))):
        yield stack(run)
