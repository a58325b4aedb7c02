"""Take pandas, Polars and Arrow tables in, and give results back in the same kind."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from obligor.data import limits
from obligor.data.names import column_names
from obligor.errors import ObligorError


def is_pandas(table: object) -> bool:
    """Whether this is a pandas DataFrame, without importing pandas."""
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0] == "pandas"
        for kind in type(table).__mro__
    )


def to_polars(table: Any, name: str) -> pl.DataFrame:
    """The table in Polars, with tidy column names."""
    if is_pandas(table):
        labels, columns = list(table.columns), [_from_pandas(each) for _, each in table.items()]
    elif hasattr(table, "column_names") and hasattr(table, "__arrow_c_stream__"):
        labels, columns = table.column_names, [pl.Series(each) for each in table.columns]
    elif isinstance(table, pl.DataFrame | pl.LazyFrame | Mapping):
        frame = _collected(table)
        labels, columns = frame.columns, frame.get_columns()
    else:
        raise ObligorError(
            f"Expected a path or a pandas, Polars or Arrow table, not {type(table).__name__}."
        )
    limits.check_columns(name, len(labels))
    names = column_names(labels, name)
    return pl.DataFrame([column.alias(label) for column, label in zip(columns, names, strict=True)])


def _collected(table: pl.DataFrame | pl.LazyFrame | Mapping[str, Any]) -> pl.DataFrame:
    try:
        if isinstance(table, Mapping):
            return pl.DataFrame(dict(table), strict=False)
        return table.collect() if isinstance(table, pl.LazyFrame) else table
    except pl.exceptions.PolarsError as error:
        raise ObligorError(f"Cannot read the table: {str(error).splitlines()[0]}") from None


def _from_pandas(column: Any) -> pl.Series:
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
    return pl.Series(pl.from_pandas(column.rename("values"), nan_to_null=False))


def like(result: pl.DataFrame, source: object) -> Any:
    """A result with one row per row of `source`: in pandas, with its index, if that was."""
    if not is_pandas(source):
        return result
    return result.to_pandas().set_axis(source.index)  # type: ignore[attr-defined]
