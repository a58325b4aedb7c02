"""Every count against SQL that was written from the definitions, on real and on untidy panels."""

import gzip
import zipfile

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.real_data import FOLDER
from obligor import portfolio

# Each source fills `source(id, m, dpd, exit)`, where m is a whole month and exit may be null.
VIEWS = """
CREATE TABLE span AS SELECT min(m) AS lo, max(m) AS hi FROM source;
CREATE TABLE loan AS
SELECT id, min(m) AS born, arg_min(exit, m) FILTER (exit IS NOT NULL) AS exit,
       coalesce(min(m) FILTER (exit IS NOT NULL), max(m)) AS ends FROM source GROUP BY id;
CREATE TABLE life AS SELECT s.* FROM source s JOIN loan USING (id) WHERE m <= ends;
UPDATE loan SET exit = NULL, ends = (SELECT max(m) FROM life l WHERE l.id = loan.id AND dpd >= 0)
WHERE exit = 'transferred';
CREATE TABLE age AS
SELECT loan.id, born, k, l.dpd, loan.exit, born + k >= ends AND loan.exit IS NOT NULL AS exited,
       born + k > ends AND loan.exit IS NULL AS lost,
       max(l.dpd) OVER (PARTITION BY loan.id ORDER BY k) AS worst,
       last_value(l.dpd IGNORE NULLS) OVER (PARTITION BY loan.id ORDER BY k) AS latest
FROM loan CROSS JOIN span JOIN range(0, 200) t(k) ON born + k <= hi
LEFT JOIN life l ON l.id = loan.id AND l.m = born + k WHERE born > lo;
"""
VINTAGES = """
WITH judged AS (
  SELECT born, k, 'ever_dpd' || n AS measure,
    CASE WHEN worst >= n OR (exited AND exit = 'written_off') THEN 1 WHEN NOT lost THEN 0 END AS bad
  FROM age, (VALUES (30), (60), (90)) v(n)
  UNION ALL
  SELECT born, k, 'at_dpd' || n,
    CASE WHEN exited THEN (exit = 'written_off')::INT
         WHEN lost THEN CASE WHEN latest >= n THEN 1 END ELSE (dpd >= n)::INT END
  FROM age, (VALUES (30), (60), (90)) v(n))
SELECT born, k AS mob, measure, count(bad) AS loans, avg(bad) AS rate FROM judged GROUP BY ALL
"""
ROLLS = """
WITH state AS (
  SELECT id, m, CASE WHEN exit = 'transferred' AND dpd IS NULL THEN NULL
    WHEN exit IN ('closed', 'written_off') THEN exit WHEN dpd = 0 THEN 'current'
    WHEN dpd < 30 THEN '1-29' WHEN dpd < 60 THEN '30-59' WHEN dpd < 90 THEN '60-89'
    WHEN dpd >= 90 THEN '90+' END AS s FROM life)
SELECT a.s AS "from", coalesce(b.s, 'absent') AS "to", count(*) AS loans,
       count(*) / sum(count(*)) OVER (PARTITION BY a.s) AS rate
FROM state a LEFT JOIN state b ON a.id = b.id AND b.m = a.m + 1, span
WHERE a.s NOT IN ('closed', 'written_off') AND a.m < hi GROUP BY a.s, b.s
"""
LABELS = """
SELECT id::VARCHAR AS id, CASE WHEN worst >= 60 OR (exited AND exit = 'written_off') THEN 'bad'
  WHEN lost OR worst >= 30 THEN 'indeterminate' ELSE 'good' END AS outcome FROM age WHERE k = 6
"""
BEHAVIOUR = """
WITH ahead AS (
  SELECT l.*, max(dpd) OVER next AS coming, count(dpd) OVER next AS seen,
    max(dpd) OVER (own RANGE 5 PRECEDING) AS worst_dpd_6m,
    count(*) FILTER (dpd > 0) OVER (own RANGE 11 PRECEDING) AS months_late_12m,
    dpd - max(dpd) OVER (own RANGE BETWEEN 3 PRECEDING AND 3 PRECEDING) AS dpd_change_3m,
    m - max(m) FILTER (dpd > 0) OVER own AS months_since_late
  FROM life l
  WINDOW own AS (PARTITION BY id ORDER BY m), next AS (own RANGE BETWEEN 1 FOLLOWING AND 3 FOLLOWING))
SELECT id::VARCHAR AS id, m, worst_dpd_6m, months_late_12m, dpd_change_3m, months_since_late,
  CASE WHEN m + 3 > hi THEN NULL
       WHEN coming >= 90 OR (loan.exit = 'written_off' AND ends <= m + 3) THEN 1
       WHEN loan.exit = 'closed' AND ends <= m + 3 THEN 0
       WHEN ends >= m + 3 AND seen > 0 THEN 0 END AS bad
FROM ahead JOIN loan USING (id), span
WHERE m >= born + 2 AND dpd < 90 AND (m < ends OR loan.exit IS NULL)
"""


def card(sql, tmp_path):
    path = FOLDER / "card_months.csv.zip"
    with zipfile.ZipFile(path) as archive:
        file = archive.extract(archive.namelist()[0], tmp_path)
    sql.execute(
        """CREATE TABLE source AS SELECT ID AS id, MONTHS_BALANCE AS m, NULL::VARCHAR AS exit,
        CASE WHEN STATUS IN ('C', 'X') THEN 0 ELSE greatest(1, 30 * STATUS::INT) END AS dpd
        FROM read_csv(?, types = {'STATUS': 'VARCHAR'})""",
        [file],
    )
    codes = {"C": 0, "X": 0, 0: 1, 1: 30, 2: 60, 3: 90, 4: 120, 5: 150}
    return portfolio.read_panel(path, id="ID", month="MONTHS_BALANCE", status="STATUS", codes=codes)


def mortgage(sql, tmp_path):
    path = FOLDER / "mortgage_months.csv.gz"
    (tmp_path / "mortgage.csv").write_bytes(gzip.decompress(path.read_bytes()))
    sql.execute(
        """CREATE TABLE source AS SELECT loan_id AS id,
        period[7:10]::INT * 12 + period[1:2]::INT - 1 AS m,
        CASE WHEN months_delinquent::INT >= 0 THEN 30 * months_delinquent::INT END AS dpd,
        CASE WHEN exit_code = '01' THEN 'closed' WHEN exit_code = '06' THEN 'transferred'
             WHEN exit_code IN ('03', '09') THEN 'written_off' END AS exit
        FROM read_csv(?, all_varchar = true)""",
        [str(tmp_path / "mortgage.csv")],
    )
    exits = {"01": "closed", "03": "written_off", "09": "written_off", "06": "transferred"}
    columns = {"id": "loan_id", "month": "period", "months_late": "months_delinquent"}
    return portfolio.read_panel(path, **columns, exit="exit_code", exits=exits)


def untidy(sql, tmp_path):
    """Random states with gaps, loans that vanish, and rows after an exit, shuffled."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 16, 600)
    rows = lengths.sum()
    source = pl.DataFrame(
        {
            "id": np.repeat(np.arange(600) * 10**12, lengths),
            "m": np.concatenate([np.arange(n) + rng.integers(-9, 9) for n in lengths]),
            "dpd": rng.choice([0, 0, 0, 0, 1, 29, 30, 59, 60, 89, 90, 200], rows),
            "exit": rng.choice(["", "closed", "written_off"], rows, p=[0.94, 0.04, 0.02]),
        }
    ).with_columns(pl.col("exit").replace("", None))
    source = source.filter(pl.col("m") < 12).sample(fraction=0.9, shuffle=True, seed=0)
    sql.register("source", source.to_arrow())
    return portfolio.read_panel(source, id="id", month="m", dpd="dpd", exit="exit")


@pytest.fixture(scope="module", params=[untidy, card, mortgage])
def both(request, tmp_path_factory):
    if request.param is not untidy and FOLDER is None:
        pytest.skip("OBLIGOR_DATA does not name the folder of real loan files")
    with duckdb.connect() as sql:
        panel = request.param(sql, tmp_path_factory.mktemp("panel"))
        sql.execute(VIEWS)
        yield panel, lambda query: sql.sql(query).pl()


def same(ours, theirs, keys):
    assert len(theirs) > 10
    ours = ours.select(theirs.columns).with_columns(pl.selectors.enum().cast(pl.String))
    assert_frame_equal(ours.sort(keys), theirs.sort(keys), check_dtypes=False, rel_tol=1e-12)


def test_vintages(both):
    panel, query = both
    theirs = query(VINTAGES)
    theirs = theirs.with_columns(cohort=panel.calendar.names(theirs["born"].to_numpy())).drop(
        "born"
    )
    ours = portfolio.vintages(panel).filter(pl.col("measure") != "ever_written_off")
    same(ours.drop_nulls("loans"), theirs, ["cohort", "mob", "measure"])


def test_roll_rates(both):
    panel, query = both
    same(portfolio.roll_rates(panel).filter(pl.col("loans") > 0), query(ROLLS), ["from", "to"])


def test_labels(both):
    panel, query = both
    ours = portfolio.labels(panel, "dpd60_within_mob6", indeterminate_from=30)
    seasoned = ours.filter(
        ~pl.col("reason").is_in(["too young", "unknown early history"]).fill_null(False)
    )
    same(seasoned.cast({"id": pl.String}), query(LABELS), "id")


def test_behaviour(both):
    panel, query = both
    ours, month = portfolio.behaviour_table(panel), pl.col("month")
    number = month.dt.year() * 12 + month.dt.month() - 1 if panel.calendar.dated else month
    same(ours.with_columns(pl.col("id").cast(pl.String), m=number), query(BEHAVIOUR), ["id", "m"])


def test_accounts_ever_late(both):
    panel, query = both
    published = {"card_months.csv.zip": {60: 667, 90: 331}, "mortgage_months.csv.gz": {90: 31}}
    for days in (60, 90):
        ours = panel.fold(lambda each, days=days: int((each.first_reached(days) < 1000).sum()))
        bad = f"SELECT count(DISTINCT id) FROM life WHERE dpd >= {days} OR exit = 'written_off'"
        assert ours == query(bad).item() == published.get(panel.name, {}).get(days, ours)
