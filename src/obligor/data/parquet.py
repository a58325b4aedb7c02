"""Parquet files, whole or a slice at a time."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from obligor.data import limits
from obligor.data.frames import Unread, read_all, unread_in
from obligor.data.names import ROW, column_names
from obligor.data.parts import Part, SharedColumns, conformed
from obligor.engine import Batch
from obligor.errors import ObligorError

MAGIC = b"PAR1"


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).splitlines()[0]
        raise ObligorError(f"{name} is not a readable Parquet file: {reason}.") from None


def _scan(source: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


def _schema(source: Path | bytes, name: str) -> dict[str, pl.DataType]:
    """Under tidy names."""
    with _refusing_damage(name):
        schema = _scan(source).collect_schema()
    limits.check_columns(name, len(schema))
    return dict(zip(column_names(schema.names(), name), schema.dtypes(), strict=True))


def read_parquet(source: Path | bytes, name: str, unread: Unread = read_all) -> pl.DataFrame:
    """The whole file, but for the columns that are `unread`."""
    schema = _schema(source, name)
    skipped = unread_in(schema, name, unread)
    wanted = [pl.nth(at).alias(each) for at, each in enumerate(schema) if each not in skipped]
    with _refusing_damage(name):
        return _scan(source).select(wanted).collect()


def _stamp(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_size, int(found.st_mtime)


@dataclass(frozen=True)
class ParquetFile:
    """What a file's footer says."""

    part: Part
    rows: int
    schema: dict[str, pl.DataType]
    """Under tidy names."""
    stamp: tuple[int, int]

    @classmethod
    def of(cls, part: Part) -> "ParquetFile":
        schema = _schema(part.path, part.name)
        with _refusing_damage(part.name):
            rows = _scan(part.path).select(pl.len()).collect().item()
        return cls(replace(part, path=part.path.resolve()), rows, schema, _stamp(part.path))


@dataclass(frozen=True)
class ParquetSlice:
    """Some rows of a file, which any process that sees the file can load."""

    file: ParquetFile
    start: int
    rows: int
    first_row: int
    names: Mapping[str, str]
    """The table's name for each of the file's columns."""
    schema: Mapping[str, pl.DataType]
    unread: frozenset[str] = frozenset()

    def load(self) -> Batch:
        part, own = self.file.part, enumerate(self.file.schema)
        wanted = [pl.nth(i).alias(name) for i, name in own if self.names[name] not in self.unread]
        with _refusing_damage(part.name):
            if _stamp(part.path) != self.file.stamp:
                raise ObligorError(f"{part.name} changed while it was being read. Run again.")
            batch = _scan(part.path).slice(self.start, self.rows).select(wanted).collect()
        numbers = pl.int_range(self.first_row, self.first_row + self.rows, eager=True).alias(ROW)
        batch = part.labelled(pl.DataFrame([*batch, numbers]))
        return conformed(batch, self.names, self.schema)

    def without(self, columns: Collection[str]) -> "ParquetSlice":
        return replace(self, unread=self.unread.union(columns))


def parquet_slices(files: list[ParquetFile], name: str, batch_rows: int) -> list[ParquetSlice]:
    """At least one slice, with the rows numbered through all the files."""
    # A part with no rows had nothing to show its types by.
    files = [each for each in files if each.rows] or files[:1]
    shared = SharedColumns(name)
    names = [
        shared.check(each.part, dict(each.part.labelled(pl.DataFrame(schema=each.schema)).schema))
        for each in files
    ]
    slices, first = [], 1
    for file, own in zip(files, names, strict=True):
        for start in range(0, file.rows, batch_rows):
            rows = min(batch_rows, file.rows - start)
            slices.append(ParquetSlice(file, start, rows, first + start, own, shared.schema))
        first += file.rows
    return slices or [ParquetSlice(files[0], 0, 0, 1, names[0], shared.schema)]
