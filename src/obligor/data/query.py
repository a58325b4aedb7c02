"""Read the rows of a SQL query. The connection string stays in the environment."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from obligor.data import limits
from obligor.data.extras import from_extra
from obligor.data.names import column_names
from obligor.data.text import cell_text
from obligor.errors import ObligorError
from obligor.files import require_file

VARIABLE = "OBLIGOR_DATABASE"
_SQLITE = "sqlite:///"
_FORMS = f"postgresql://user:password@host/database or {_SQLITE}loans.db"
_FETCH_ROWS = 50_000
_MOST_DIGITS = 38


def is_query(path: Path) -> bool:
    return path.suffix.lower() == ".sql"


def read_query(query: str, name: str) -> pl.DataFrame:
    """Run one SELECT, read-only, on the database that OBLIGOR_DATABASE names."""
    address = os.environ.get(VARIABLE, "").strip()
    if address.startswith(_SQLITE):
        return _from_sqlite(Path(address.removeprefix(_SQLITE)).expanduser(), query, name)
    if address.startswith(("postgresql://", "postgres://")):
        return _from_postgres(address, query, name)
    raise ObligorError(
        f"{name} is a query, so set the environment variable {VARIABLE} to {_FORMS}."
    )


def _from_sqlite(path: Path, query: str, name: str) -> pl.DataFrame:
    require_file(path)
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("PRAGMA query_only = ON")
            return _fetched(database.execute(query), name)
    except sqlite3.Error as error:
        raise ObligorError(f"The query in {name} failed: {error}.") from None


def _from_postgres(address: str, query: str, name: str) -> pl.DataFrame:
    driver = from_extra("psycopg", "postgres", f"The query in {name}")
    try:
        database = driver.connect(address, connect_timeout=30)
    except (driver.Error, ValueError) as error:
        # The driver's own message may quote the connection string.
        said = str(error).lower()
        causes = {
            "authentication": "the user or password was refused",
            "does not exist": "the database or user does not exist",
            "refused": "no server answers there",
            "timeout": "no server answers there",
        }
        cause = next((text for word, text in causes.items() if word in said), "check the string")
        raise ObligorError(f"Cannot connect to the database in {VARIABLE}: {cause}.") from None
    try:
        database.read_only = True
        # A cursor on the server streams its rows, and takes only a single SELECT.
        with database, database.cursor("obligor") as cursor:
            return _fetched(cursor.execute(query), name)
    except driver.Error as error:
        reason = error.diag.message_primary or "the connection was lost"
        raise ObligorError(f"The query in {name} failed: {reason}.") from None


def _fetched(cursor: Any, name: str) -> pl.DataFrame:
    if not cursor.description:
        raise ObligorError(f"{name} returns no table. It must hold one SELECT.")
    limits.check_columns(name, len(cursor.description))
    names = column_names([each[0] for each in cursor.description], name)
    parts = []
    while rows := cursor.fetchmany(_FETCH_ROWS):
        parts.append(pl.DataFrame(list(map(_series, names, zip(*rows, strict=True)))))
    if not parts:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    return pl.concat(parts, how="vertical_relaxed", rechunk=True)


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """A column of mixed or unusual values goes by way of text, and is typed as a file's is."""
    kinds = {kind.__name__ for kind in map(type, cells)} - {"NoneType"}
    if not kinds:
        return pl.Series(name, cells)
    # A double would merge long account numbers, which are often kept as NUMERIC.
    if kinds == {"Decimal"} and all(each is None or _is_whole(each) for each in cells):
        whole = pl.Series(name, [None if each is None else int(each) for each in cells], pl.Int128)
        short = whole.cast(pl.Int64, strict=False)
        return short if short.null_count() == whole.null_count() else whole.cast(pl.String)
    if kinds - {"int"} and kinds <= {"int", "float", "Decimal"}:
        return pl.Series(
            name, [None if each is None else float(each) for each in cells], pl.Float64
        )
    if len(kinds) == 1 and kinds <= {"int", "bool", "str", "date", "timedelta"}:
        return pl.Series(name, cells)
    if kinds == {"datetime"}:  # as the session's clock shows them
        return pl.Series(name, [each and each.replace(tzinfo=None) for each in cells])
    return pl.Series(name, [None if each is None else cell_text(each) for each in cells], pl.String)


def _is_whole(number: Decimal) -> bool:
    return number.as_tuple().exponent == 0 and number.adjusted() < _MOST_DIGITS
