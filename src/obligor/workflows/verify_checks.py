"""A check on one file, and where a file first differs from what it should hold."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from obligor.engine import Rows
from obligor.errors import quoted
from obligor.validation.stability import SCORE
from obligor.workflows.row_files import rows_at
from obligor.workflows.spreadsheet import write_csv

# Far above the noise of summing in another order, and far below any figure that is printed.
CLOSE: dict[str, Any] = {"rtol": 1e-6, "atol": 1e-9}


@dataclass(frozen=True)
class Check:
    """One thing that was, or could not be, checked about one file."""

    file: str
    kind: Literal["digest", "recomputed", "refitted"]
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


def checked(file: str, kind: Any, fault: str | None) -> Check:
    """A check that passed, unless there is a fault."""
    return Check(file, kind, "failed" if fault else "passed", fault or "")


def guarded(checks: Iterator[Check], file: str, kind: Any) -> list[Check]:
    """An edited file can be unusable in any way, and that is a failed check, not a crash."""
    done: list[Check] = []
    try:
        done.extend(checks)
    except Exception as error:
        reason = (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
        done.append(checked(file, kind, f"could not be used with the other files: {reason}"))
    return done


def rows_fault(path: Path, expected: Rows) -> str | None:
    """How a Parquet file first differs from the rows expected."""
    start = 0
    for batch in expected.batches():
        if fault := _difference(rows_at(path, start, len(batch)), batch, start):
            return fault
        start += len(batch)
    return f"has rows after row {start}, and so differs" if len(rows_at(path, start, 1)) else None


def table_fault(
    folder: Path, name: str, table: pl.DataFrame, score_rows_only: bool = False
) -> str | None:
    """Both tables are compared as their CSV files read."""
    write_csv(table, written := io.BytesIO())
    expected = pl.read_csv(written.getvalue(), infer_schema=False)
    try:
        found = pl.read_csv((folder / "tables" / f"{name}.csv").read_bytes(), infer_schema=False)
        if score_rows_only:
            found = found.filter(subject=SCORE)
        numbers = [column for column, kind in table.schema.items() if kind.is_numeric()]
        found, expected = (
            each.cast(dict.fromkeys(numbers, pl.Float64)) for each in (found, expected)
        )
    except (OSError, pl.exceptions.PolarsError):
        return "cannot be read as the table that comes"
    return _difference(found, expected)


def _difference(found: pl.DataFrame, expected: pl.DataFrame, start: int = 0) -> str | None:
    """The first cell that differs, worded so that "from" and a source can follow."""
    if found.columns != expected.columns:
        return "has other columns than come"
    if len(found) != len(expected):
        return f"has {start + len(found):,} rows, but {start + len(expected):,} come"
    for ours, theirs in zip(found, expected, strict=True):
        if ours.dtype.is_float() and theirs.dtype.is_float():
            same = np.isclose(ours.to_numpy(), theirs.to_numpy(), equal_nan=True, **CLOSE)
        else:
            same = ours.cast(pl.String).eq_missing(theirs.cast(pl.String)).to_numpy()
        if not same.all():
            row = int(same.argmin())
            return (
                f"has {quoted(ours[row])} in row {start + row + 1}, column {quoted(ours.name)}, "
                f"but {quoted(theirs[row])} comes"
            )
    return None
