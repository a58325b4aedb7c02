"""Loans from SAS data sets and from databases."""

import sqlite3
import sys
from contextlib import closing
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest

import obligor
from benchmarks import engines
from obligor import ObligorError


@pytest.fixture
def query(tmp_path):
    def written(text):
        (tmp_path / "loans.sql").write_text(text)
        return tmp_path / "loans.sql"

    return written


@pytest.fixture
def sas_file(tmp_path):
    table = {
        "income": [41000.5, None],
        "home": ["Zürich", ""],
        "funded": [date(2020, 2, 29), date(1959, 12, 31)],
    }
    pyreadstat.write_sas7bdat(pd.DataFrame(table), tmp_path / "loans.sas7bdat")
    return tmp_path / "loans.sas7bdat"


def test_a_sas_data_set(sas_file):
    assert obligor.read(sas_file).rows() == [
        (41000.5, "Zürich", date(2020, 2, 29)),
        (None, None, date(1959, 12, 31)),
    ]
    sas_file.write_bytes(sas_file.read_bytes()[:2000])
    with pytest.raises(ObligorError, match="loans.sas7bdat is not a readable SAS data set"):
        obligor.read(sas_file)


def test_missing_extras_say_what_to_install(sas_file, query, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setenv("OBLIGOR_DATABASE", "postgresql://unused")
    for source, extra in ((sas_file, "sas"), (query("SELECT 1"), "postgres")):
        with pytest.raises(ObligorError, match=rf'pip install "obligor\[{extra}\]"'):
            obligor.read(source)


def test_a_query_on_sqlite_gives_the_card_of_its_rows(loans, query, tmp_path, monkeypatch):
    loans = loans.select("income", "bureau_score", "home", "bad")
    with closing(sqlite3.connect(tmp_path / "book.db")) as database:
        loans.to_pandas().to_sql("loans", database, index=False)
    monkeypatch.delenv("OBLIGOR_DATABASE", raising=False)
    with pytest.raises(ObligorError, match="set the environment variable OBLIGOR_DATABASE"):
        obligor.read(query("SELECT 1"))
    monkeypatch.setenv("OBLIGOR_DATABASE", f"sqlite:///{tmp_path / 'book.db'}")
    card = obligor.fit(query("SELECT * FROM loans;"), "bad")
    assert card.table().equals(obligor.fit(loans, "bad").table())
    streamed = obligor.fit(query("SELECT * FROM loans"), "bad", read={"stream": True})
    assert streamed.table().equals(card.table())
    monkeypatch.setattr("obligor.data.query._FETCH_ROWS", 1)
    mixed = "SELECT NULL AS x UNION ALL SELECT 1 UNION ALL SELECT 2.5"
    assert obligor.read(query(mixed))["x"].to_list() == [None, 1, 2.5]
    assert obligor.read(query("SELECT 1 AS x UNION ALL SELECT '2.5'"))["x"].to_list() == [1, 2.5]
    for text, message in (
        ("DELETE FROM loans", "readonly"),
        ("SELECT * FROM lons", "no such table: lons"),
    ):
        with pytest.raises(ObligorError, match=f"The query in loans.sql failed: .*{message}"):
            obligor.read(query(text))


def test_a_query_on_postgres(engine, query, monkeypatch):
    engine("postgres")
    monkeypatch.setenv("OBLIGOR_DATABASE", engines.POSTGRES)
    text = (
        "SELECT 0.35::numeric AS a, DATE '2020-02-29' AS b, true AS c, '5% é' AS d, NULL::int AS e;"
    )
    assert obligor.read(query(text)).rows() == [(0.35, date(2020, 2, 29), True, "5% é", None)]
    ids = "SELECT 9007199254740992::numeric + n AS a, 10::numeric(30) * 1e20 + n AS b FROM generate_series(1, 2) n"
    found = obligor.read(query(ids))
    assert found["a"].to_list() == [2**53 + 1, 2**53 + 2]
    assert found["b"].n_unique() == 2
    for text in ("CREATE TABLE made (x int)", "SELECT 1; COMMIT; CREATE TABLE made (x int)"):
        with pytest.raises(ObligorError, match="The query in loans.sql failed"):
            obligor.read(query(text))


def test_the_connection_string_reaches_no_run_folder_or_message(engine, query, cli, monkeypatch):
    engine("postgres")
    monkeypatch.setenv("OBLIGOR_DATABASE", engines.POSTGRES)
    rows = "SELECT n % 97 AS debt, (n * 7919 % 1009 < 60 + 3 * (n % 97))::int AS bad FROM generate_series(1, 3000) n"
    assert cli("build", query(rows), "--target", "bad", "--out", "run").code == 0
    login, server = engines.POSTGRES.split("@")
    secrets = [login.rpartition(":")[2].encode(), server.encode()]
    for path in filter(Path.is_file, Path("run").rglob("*")):
        assert not any(secret in path.read_bytes() for secret in secrets)
    assert len(pl.read_parquet("run/predictions.parquet")) == 3000
    monkeypatch.setenv("OBLIGOR_DATABASE", f"{login}wrong@{server}")
    refusal = cli("build", query(rows), "--target", "bad", "--out", "other").err
    assert "OBLIGOR_DATABASE: the user or password was refused" in refusal
    assert "wrong" not in refusal
