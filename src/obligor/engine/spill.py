"""Batches in temporary files.

The files have no name, so the system frees them however the process ends. They are mapped into
memory to be read, so a pass costs only the columns that it touches.
"""

import mmap
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any

import polars as pl

from obligor.engine.passes import count_bytes
from obligor.engine.rows import Batch
from obligor.errors import ObligorError

# A longer dictionary takes more time to load than it saves.
_MOST_CATEGORIES = 10_000
# Each map holds a file open, and one batch may be put together from thousands of small parts.
_WORTH_MAPPING_BYTES = 2**21


def portable(batch: Batch) -> Batch:
    """The batch as it is stored or sent: text with very many values has no dictionary."""
    return batch.with_columns(
        column.cast(pl.String)
        for column in batch
        if isinstance(column.dtype, pl.Enum) and len(column.dtype.categories) > _MOST_CATEGORIES
    )


def _write(batch: Batch, file: IO[bytes]) -> None:
    batch.write_ipc(file, record_batch_size=max(len(batch), 1))


def to_bytes(batch: Batch) -> bytes:
    """The batch in Arrow's file format."""
    buffer = BytesIO()
    _write(portable(batch), buffer)
    return buffer.getvalue()


def from_bytes(content: Any) -> Batch:
    """A batch that shares its memory with `content`, which is any kind of buffer."""
    import pyarrow as pa

    try:
        table = pa.ipc.open_file(pa.py_buffer(content)).read_all()
    except pa.ArrowNotImplementedError:  # such as 128-bit integers, which only Polars has
        return pl.read_ipc(bytes(content))
    return pl.DataFrame(table)


@contextmanager
def refusing_full_disk() -> Iterator[None]:
    """Turn a failure to write a temporary file into a refusal that names the folder."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise ObligorError(
            f"Cannot write temporary files in {tempfile.gettempdir()}: {reason}. Free some space "
            "there, or name a folder on a larger disk in the environment variable TMPDIR."
        ) from None


class SpillFile:
    """A temporary file that lasts as long as any of its batches."""

    def __init__(self) -> None:
        with refusing_full_disk():
            self._file = tempfile.TemporaryFile(prefix="obligor-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, batch: Batch, like: "tuple[Spilled, Batch] | None" = None) -> "Spilled":
        """Store a batch. Columns that an earlier stored one has unchanged are not written again."""
        batch, homes = portable(batch), {}
        if like is not None and len(like[1]) == len(batch):
            earlier, content = like[0], like[1].to_dict()
            homes = {each.name: earlier.homes[each.name] for each in batch if _is_in(each, content)}
        if new := [column for column in batch if column.name not in homes]:
            homes |= dict.fromkeys((each.name for each in new), self.append(pl.DataFrame(new)))
        return Spilled({name: homes[name] for name in batch.columns})

    def append(self, batch: Batch) -> "Extent":
        """Store a batch as it is."""
        with refusing_full_disk():
            end = self._file.seek(0, 2)
            start = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
            _write(batch, self._file)
            size = self._file.seek(0, 2) - start
        count_bytes(spilled=size)
        return Extent(self, start, size)

    def mapped(self, start: int, size: int) -> mmap.mmap:
        return mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)


def _is_in(column: pl.Series, columns: Mapping[str, pl.Series]) -> bool:
    if (other := columns.get(column.name)) is None or other.dtype != column.dtype:
        return False
    return column.to_frame().equals(other.to_frame())  # ten times quicker than as series


@dataclass(frozen=True, eq=False)
class Extent:
    """Some columns of a batch, in one stretch of a file."""

    file: SpillFile
    start: int
    size: int

    def load(self) -> Batch:
        mapped = self.file.mapped(self.start, self.size)
        return from_bytes(mapped if self.size > _WORTH_MAPPING_BYTES else mapped.read())


@dataclass(frozen=True)
class Spilled:
    """One stored batch: where each of its columns is."""

    homes: dict[str, Extent]

    def load(self) -> Batch:
        read = {home: home.load().to_dict() for home in set(self.homes.values())}
        return pl.DataFrame([read[home][name] for name, home in self.homes.items()])

    def without(self, columns: Collection[str]) -> "Spilled":
        return Spilled({name: home for name, home in self.homes.items() if name not in columns})
