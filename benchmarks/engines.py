"""Run exports on the real engines. Each takes cards with typed rows, and gives their results."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fastexcel
import polars as pl

from obligor import Card, export
from obligor.export.comparison import agrees

POSTGRES = os.environ.get("OBLIGOR_TEST_POSTGRES")
KEY = "row_key"
Job = tuple[Card, pl.DataFrame]
Results = list[dict[str, Any]]
_POSTGRES_TYPES = {pl.String: "text", pl.Boolean: "boolean", pl.Date: "date"}


def absent(engine: str) -> str | None:
    """Why an engine cannot be run here, if it cannot."""
    if engine == "postgres" and not POSTGRES:
        return "OBLIGOR_TEST_POSTGRES does not name a PostgreSQL server"
    program = {"pmml": "java", "xlsx": "soffice"}.get(engine)
    return f"{program} is not on the PATH" if program and not shutil.which(program) else None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _in_order(cursor: Any) -> Results:
    names = [each[0] for each in cursor.description]
    rows = (dict(zip(names, row, strict=True)) for row in cursor.fetchall())
    return sorted(rows, key=lambda row: row[KEY])


def _on_duckdb(card: Card, rows: pl.DataFrame) -> Results:
    import duckdb

    with duckdb.connect() as database:
        database.register("applicants", rows.with_row_index(KEY).to_arrow())
        return _in_order(database.execute(export.to_sql(card, "duckdb", keep=[KEY])))


def _on_sqlite(card: Card, rows: pl.DataFrame) -> Results:
    rows = rows.with_row_index(KEY).with_columns(pl.selectors.date().cast(pl.String))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE applicants ({', '.join(map(_quoted, rows.columns))})")
        slots = ", ".join("?" * rows.width)
        database.executemany(f"INSERT INTO applicants VALUES ({slots})", rows.iter_rows())
        return _in_order(database.execute(export.to_sql(card, "sqlite", keep=[KEY])))


def _on_postgres(card: Card, rows: pl.DataFrame) -> Results:
    import psycopg

    rows = rows.with_row_index(KEY)
    columns = (f"{_quoted(n)} {_POSTGRES_TYPES.get(t, 'float8')}" for n, t in rows.schema.items())
    with psycopg.connect(POSTGRES) as database, database.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE applicants ({', '.join(columns)})")
        with cursor.copy("COPY applicants FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
        return _in_order(cursor.execute(export.to_sql(card, "postgres", keep=[KEY])))


_CALLER = """
import json, sys
sys.path.insert(0, sys.argv[1])
import scorecard
json.dump([scorecard.score(each) for each in json.load(sys.stdin)], sys.stdout)
"""


def _on_python(card: Card, rows: pl.DataFrame) -> Results:
    """In an interpreter that can see no installed package."""
    with TemporaryDirectory() as folder:
        Path(folder, "scorecard.py").write_text(export.to_python(card), encoding="utf-8")
        command = [sys.executable, "-I", "-S", "-W", "error", "-c", _CALLER, folder]
        given = json.dumps(rows.to_dicts(), default=date.isoformat).encode()
        return json.loads(subprocess.check_output(command, input=given))


def _on_pmml(jobs: Sequence[Job]) -> list[Results]:
    from pypmml import Model

    found = []
    try:
        for card, rows in jobs:
            model = Model.fromString(export.to_pmml(card))
            # JSON has no NaN or infinity, so those go one at a time.
            found.append([_predicted(model, row) for row in rows.iter_rows(named=True)])
    finally:
        Model.close()
    return found


def _predicted(model: Any, row: dict[str, Any]) -> dict[str, Any]:
    cells = {k: v.isoformat() if isinstance(v, date) else v for k, v in row.items()}
    try:
        return json.loads(model.predict(json.dumps([cells], allow_nan=False)))[0]
    except ValueError:
        return dict(model.predict(cells))


def recalculated(books: Sequence[bytes]) -> list[bytes]:
    """Workbooks after LibreOffice has calculated them, all in one start."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        paths = [folder / f"{number}.xlsx" for number in range(len(books))]
        for path, content in zip(paths, books, strict=True):
            path.write_bytes(content)
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
        subprocess.run([*command, *paths], cwd=folder, check=True, capture_output=True)
        return [(folder / "out" / path.name).read_bytes() for path in paths]


def _on_xlsx(jobs: Sequence[Job]) -> list[Results]:
    """The Batch sheet's results, which the Calculator must repeat for the first applicant."""
    found = []
    for content in recalculated([export.to_xlsx(card, applicants=rows) for card, rows in jobs]):
        book = fastexcel.read_excel(content)
        batch = book.load_sheet("Batch", dtypes="string").to_polars()
        # As text, a number would keep only nine decimals.
        pds = book.load_sheet("Batch", use_columns=["pd"], dtypes="float").to_polars()
        found.append(batch.with_columns(pds).to_dicts())
        form = book.load_sheet("Calculator", header_row=3, dtypes="string").to_polars()
        shown = dict(form[:, 3:5].filter(form["Result"].is_not_null()).rows())
        assert "score" in shown
        for name, value in shown.items():
            assert agrees(name, found[-1][0][name], value), (name, value)
    return found


def _one_by_one(run: Callable[[Card, pl.DataFrame], Results]) -> Callable[..., list[Results]]:
    return lambda jobs: [run(*job) for job in jobs]


ENGINES: dict[str, Callable[[Sequence[Job]], list[Results]]] = {
    "duckdb": _one_by_one(_on_duckdb),
    "sqlite": _one_by_one(_on_sqlite),
    "postgres": _one_by_one(_on_postgres),
    "python": _one_by_one(_on_python),
    "pmml": _on_pmml,
    "xlsx": _on_xlsx,
}


def differences(expected: pl.DataFrame, returned: Results) -> list[tuple[int, str, Any, Any]]:
    """Row, result, expected and returned, wherever they differ."""
    pairs = enumerate(zip(expected.iter_rows(named=True), returned, strict=True))
    return [
        (index, name, value, found[name])
        for index, (wanted, found) in pairs
        for name, value in wanted.items()
        if value != found[name] and not agrees(name, value, found[name])
    ]
