"""Take pandas, Polars and Arrow tables in, and give results back in the same kind."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from obligor.data import limits
from obligor.data.dictionary import is_text
from obligor.data.names import Names, column_names
from obligor.engine import parallel
from obligor.errors import ObligorError

_PLAIN_TYPES = ("float64", "int64")
_TEXT_TYPES = ("str", "string")

Unread: TypeAlias = Callable[[Names, Collection[str]], Collection[str]]
"""From a table's columns, and those that may hold text, to those that a job will not read."""


def read_all(names: Names, texts: Collection[str]) -> Collection[str]:
    """No column is unread."""
    return ()


def unread_in(schema: Mapping[str, pl.DataType], name: str, unread: Unread) -> Collection[str]:
    """The unread columns of a table with this schema."""
    return unread(Names(schema, name), {each for each, dtype in schema.items() if is_text(dtype)})


def is_pandas(table: object) -> bool:
    """Whether this is a pandas DataFrame, without importing pandas."""
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0] == "pandas"
        for kind in type(table).__mro__
    )


def to_polars(table: Any, name: str, unread: Unread = read_all) -> pl.DataFrame:
    """The table in Polars, with tidy column names, and without the columns that are `unread`."""
    if is_pandas(table):
        texts = [each.kind not in "iufmM" for each in table.dtypes]
        wanted = _wanted(list(table.columns), texts, name, unread)
        given = (table.iloc[:, at] for at in wanted.values())
        columns = parallel(_from_pandas, given, len(table), light=True)
        return pl.DataFrame(dict(zip(wanted, columns, strict=True)))
    if hasattr(table, "column_names") and hasattr(table, "__arrow_c_stream__"):
        labels, columns = table.column_names, [pl.Series(each) for each in table.columns]
    elif isinstance(table, pl.DataFrame | pl.LazyFrame | Mapping):
        frame = _collected(table)
        labels, columns = frame.columns, frame.get_columns()
    else:
        raise ObligorError(
            f"Expected a path or a pandas, Polars or Arrow table, not {type(table).__name__}."
        )
    wanted = _wanted(labels, [is_text(each.dtype) for each in columns], name, unread)
    return pl.DataFrame([columns[at].alias(label) for label, at in wanted.items()])


def _wanted(
    labels: Sequence[object], texts: Sequence[bool], name: str, unread: Unread
) -> dict[str, int]:
    """The position of each column to read, under its tidy name."""
    limits.check_columns(name, len(labels))
    names = column_names(labels, name)
    skipped = unread(Names(names, name), set(compress(names, texts)))
    return {each: at for at, each in enumerate(names) if each not in skipped}


def _collected(table: pl.DataFrame | pl.LazyFrame | Mapping[str, Any]) -> pl.DataFrame:
    try:
        if isinstance(table, Mapping):
            return pl.DataFrame(dict(table), strict=False)
        return table.collect() if isinstance(table, pl.LazyFrame) else table
    except pl.exceptions.PolarsError as error:
        raise ObligorError(f"Cannot read the table: {str(error).splitlines()[0]}") from None


def _from_pandas(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.name in _PLAIN_TYPES:
        return pl.Series(column.to_numpy())
    if column.dtype.name == "category":
        values = _from_pandas(column.cat.categories.to_series())
        if values.dtype == pl.String:
            values = values.cast(pl.Categorical)
        return values.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if column.dtype.name.startswith("Sparse"):
        column = column.sparse.to_dense()
    if column.dtype.name == "object":
        column = column.infer_objects()
    if column.dtype.name == "object" or column.dtype.name.startswith(
        ("period", "interval", "complex")
    ):
        # Mixed Python values go by way of text, where they are typed as a file's cells are.
        column = column.astype("string")
    if getattr(column.dtype, "storage", None) == "pyarrow" and column.dtype.name in _TEXT_TYPES:
        import pyarrow as pa

        # Arrow makes Polars' layout without holding the interpreter, but only within the first
        # 2 GiB of a buffer. A slice of a table shares the whole table's.
        if (text := pa.array(column)).get_total_buffer_size() < 2**31:
            return pl.Series(text.cast(pa.string_view()))
    return pl.Series(pl.from_pandas(column.rename("values"), nan_to_null=False))


def like(result: pl.DataFrame, source: object) -> Any:
    """A result with one row per row of `source`: in pandas, with its index, if that was."""
    if not is_pandas(source):
        return result
    table = result.to_pandas(use_threads=False)
    table.index = source.index  # type: ignore[attr-defined]
    return table
