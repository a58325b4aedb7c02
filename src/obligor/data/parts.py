"""A table in several files: a folder, or a pattern such as `loans/2024-*.csv`."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from obligor.data.dictionary import is_text
from obligor.data.names import PART, Names, column_names, own_columns
from obligor.engine import Batch
from obligor.errors import ObligorError, listed, quoted

_PATTERN = re.compile(r"[*?\[]")
_PLAIN_NUMBERS = {pl.Int8(), pl.Int16(), pl.Int32(), pl.Int64(), pl.Float64()}
_HIVE_BLANK = "__HIVE_DEFAULT_PARTITION__"
LEFT_BY_FILE_BROWSERS = {".DS_Store", "Thumbs.db", "desktop.ini"}
_KEEPS_OLD_ROWS = (
    "table, whose folder also holds rows that were deleted. Read it with Spark, and pass the "
    "DataFrame."
)
_NOT_JUST_PARTS = {
    "_delta_log": f"is a Delta {_KEEPS_OLD_ROWS}",
    ".hoodie": f"is a Hudi {_KEEPS_OLD_ROWS}",
    "metadata/*.metadata.json": f"is an Iceberg {_KEEPS_OLD_ROWS}",
    "_temporary/[0-9]*": "holds _temporary, so the job that writes it has not finished and parts "
    "may be missing. Wait for that job, or run it again.",
}


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    path: Path
    name: str
    """Its path from the folder that the parts share."""
    is_alone: bool = True
    stated: dict[str, str | None] = field(default_factory=dict)
    """Columns that folders such as `year=2024` give to every row."""

    def labelled(self, batch: Batch) -> Batch:
        """The batch with the stated columns, and its part's name for messages."""
        if self.is_alone:
            return batch
        own = Names(batch.columns, self.name)
        stated = (pl.lit(v, pl.String).alias(k) for k, v in self.stated.items() if not own.get(k))
        return batch.with_columns(*stated, pl.lit(self.name, pl.Enum([self.name])).alias(PART))


def has_parts(path: Path) -> bool:
    """Whether this is a folder or a pattern. A file whose name holds `[` or `*` is neither."""
    return path.is_dir() or (not path.exists() and bool(_PATTERN.search(str(path))))


def refuse_to_join_parts(out: Path, table: Path) -> None:
    """A result must not land where the next run would read it as a part."""
    if not has_parts(table):
        return
    out, table = out.resolve(), table.resolve()
    # `**` also stands for no folder at all.
    patterns = {str(table), str(Path(*(each for each in table.parts if each != "**")))}
    if any(each.match(pattern) for each in (out, *out.parents) for pattern in patterns):
        raise ObligorError(f"{out} would be read as a part of {table}. Write to another folder.")


def find_parts(path: Path) -> list[Part]:
    """The files in order of name, `part-2` before `part-10`, without markers and hidden ones."""
    if not has_parts(path):
        return [Part(path, path.name)]
    if (path / "manifest.json").is_file() and (path / "report.html").is_file():
        raise ObligorError(f"{path} is a run folder. Give a table of loans or applicants here.")
    root = next(each for each in (path, *path.parents) if each.is_dir())
    pattern = path.relative_to(root).as_posix()
    matches = [root / each for each in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    files = {each for match in matches for each in _files_in(match, root)}
    if not files:
        raise ObligorError(
            f"{path} holds no files." if root == path else f"No file matches {path}."
        )
    inside = sorted((each.relative_to(root) for each in files), key=_natural)
    _refuse_managed_folders(root, inside)
    _refuse_copies(root, inside)
    return [Part(root / each, each.as_posix(), False, _stated(each)) for each in inside]


def _files_in(path: Path, root: Path) -> list[Path]:
    if any(map(_is_side_file, path.relative_to(root).parts)):
        return []
    if path.is_dir():
        return [each for inner in path.iterdir() for each in _files_in(inner, root)]
    return [path]


def _is_side_file(name: str) -> bool:
    """As in Spark, `_year=2024` is data. Excel marks an open workbook with `~$`."""
    is_marker = name.startswith("_") and "=" not in name
    return is_marker or name.startswith((".", "~$")) or name in LEFT_BY_FILE_BROWSERS


def _refuse_managed_folders(root: Path, files: list[Path]) -> None:
    """Also where a pattern, or the path of one partition, passes the marker by."""
    top = root.resolve()
    folders = {top / folder for each in files for folder in each.parents}
    while "=" in top.name or top.name == "data":  # Iceberg keeps its parts in `data`
        folders.add(top := top.parent)
    for folder in sorted(folders):
        for marker, reason in _NOT_JUST_PARTS.items():
            if any(folder.glob(marker)):
                raise ObligorError(f"{folder} {reason}")


def _refuse_copies(root: Path, files: list[Path]) -> None:
    """A file beside its packed copy, or beside a link to it, would count twice."""
    seen: dict[str, Path] = {}
    for each in files:
        unpacked = re.sub(r"(?i)\.(gz|zip)$", "", str((root / each).resolve()))
        if (first := seen.setdefault(unpacked, each)) != each:
            raise ObligorError(
                f"{root}: the parts {first} and {each} seem to be one file, whose rows would count "
                "twice. Move one out, or give a pattern that leaves it out."
            )


def _natural(path: Path) -> tuple[list[int | str], str]:
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(each) if index % 2 else each for index, each in enumerate(pieces)], str(path)


def _stated(path: Path) -> dict[str, str | None]:
    pairs = [unquote(each).split("=", 1) for each in path.parent.parts if "=" in each]
    names = column_names([name for name, _ in pairs], path.as_posix())
    return {k: None if v == _HIVE_BLANK else v for k, (_, v) in zip(names, pairs, strict=True)}


class SharedColumns:
    """The columns of the first part, which every other must have, in any order."""

    def __init__(self, table: str) -> None:
        self._table = table
        self._first: dict[str, str] = {}
        self.schema: dict[str, pl.DataType] = {}

    def check(self, part: Part, schema: Mapping[str, pl.DataType]) -> dict[str, str]:
        """Refuse a part that differs. Otherwise, the table's name for each of its columns."""
        own = own_columns(schema)
        if not self.schema:
            self.schema, self._first = dict(own), dict.fromkeys(own, part.name)
        names = Names(self.schema, self._table)
        shared = {name: names.get(name) or name for name in own}
        lacking = [name for name in self.schema if name not in shared.values()]
        added = [name for name in own if shared[name] not in self.schema]
        if lacking or added or len(own) > len(self.schema):
            faults = [f"lacks {listed(lacking)}"] * bool(lacking)
            faults += [f"adds {listed(added or own)}"] * bool(added or not lacking)
            raise ObligorError(
                f"{self._table}: the part {part.name} {' and '.join(faults)}, beside "
                f"{min(self._first.values())}. Every part needs the same columns. To leave a file "
                "out, give a pattern such as *.parquet."
            )
        for name, dtype in own.items():
            self._check_type(part, shared[name], dtype)
        return shared

    def _check_type(self, part: Part, name: str, dtype: pl.DataType) -> None:
        known = self.schema[name]
        if known == pl.Null:  # a column that was all blank takes any type
            self.schema[name], self._first[name] = dtype, part.name
        elif dtype != known and is_text(dtype) and is_text(known):
            self.schema[name] = pl.String()
        elif dtype != known and {dtype, known} <= _PLAIN_NUMBERS:
            # pandas saves whole numbers as doubles in a part where one is blank.
            whole = dtype.is_integer() and known.is_integer()
            self.schema[name] = pl.Int64() if whole else pl.Float64()
        elif dtype not in (known, pl.Null):
            raise ObligorError(
                f"{self._table}: column {quoted(name)} is {dtype} in the part {part.name}, but "
                f"{known} in {self._first[name]}. Save every part with the same types."
            )


def _as(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Float64 and column.dtype == pl.Int64 and (column.abs() > 2**53).any():
        raise ObligorError(
            f"Column {quoted(column.name)} has whole numbers of 16 digits or more, which another "
            "part holds as doubles, so digits are lost. Save it as text in every part."
        )
    return column if column.dtype == dtype else column.cast(dtype)


def conformed(batch: Batch, names: Mapping[str, str], schema: Mapping[str, pl.DataType]) -> Batch:
    """A part's batch with the table's names, types and order of columns."""
    own = {names.get(each.name, each.name): each for each in batch}
    columns = [_as(own.pop(n).alias(n), dtype) for n, dtype in schema.items() if n in own]
    return pl.DataFrame([*columns, *(own[name] for name in sorted(own))])
