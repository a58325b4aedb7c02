"""How the SQL engines differ, in one table."""

from dataclasses import dataclass

_YEAR_AND_MONTH = "EXTRACT(YEAR FROM CAST(x AS DATE)) * 12 + EXTRACT(MONTH FROM CAST(x AS DATE))"
SQLITE_IS_NUMBER = "TYPEOF(x) IN ('integer', 'real')"
# Only the day counts, or SQLite would move a time with an offset to another day.
_SQLITE_DAY = "JULIANDAY(SUBSTR(x, 1, 10))"
SQLITE_IS_DATE = f"x GLOB '????-??-??*' AND {_SQLITE_DAY} IS NOT NULL"


@dataclass(frozen=True)
class Engine:
    """Snippets in the engine's own dialect, over a value `x`."""

    not_nan: str
    days: str
    months: str = _YEAR_AND_MONTH
    number: str = "CAST(x AS DOUBLE)"
    text: str = "COALESCE(CAST(x AS TEXT), '')"
    character: str = "CHR"
    casts_literals: bool = False
    """It reads even 0.1e0 as a decimal."""
    fence: str = ""
    """Stops it pasting each step into every use, which would grow the query exponentially."""


_NAN = "NULLIF(x, CAST('NaN' AS DOUBLE))"
_SINCE_1970 = "CAST(x AS DATE) - CAST('1970-01-01' AS DATE)"
_DATEDIFF = "DATEDIFF(DAY, CAST('1970-01-01' AS DATE), CAST(x AS DATE))"
ENGINES = {
    "duckdb": Engine(_NAN, _SINCE_1970),
    "sqlite": Engine(
        "x",
        f"CASE WHEN {SQLITE_IS_DATE} THEN {_SQLITE_DAY} - 2440587.5 END",
        "CAST(SUBSTR(x, 1, 4) AS INTEGER) * 12 + CAST(SUBSTR(x, 6, 2) AS INTEGER)",
        f"CASE WHEN {SQLITE_IS_NUMBER} THEN CAST(x AS REAL) END",
        character="CHAR",
        fence="LIMIT -1 OFFSET 0",
    ),
    "postgres": Engine(_NAN, _SINCE_1970, casts_literals=True, fence="OFFSET 0"),
    "spark": Engine(_NAN, "UNIX_DATE(CAST(x AS DATE))"),
    "bigquery": Engine("IF(IS_NAN(x), NULL, x)", "UNIX_DATE(CAST(x AS DATE))"),
    "snowflake": Engine(_NAN, _DATEDIFF, casts_literals=True),
    "tsql": Engine(
        "x",
        _DATEDIFF,
        "YEAR(x) * 12 + MONTH(x)",
        "CAST(x AS FLOAT)",
        # The usual collations ignore case, and some ignore accents.
        "COALESCE(CAST(x AS NVARCHAR(4000)), N'') COLLATE Latin1_General_100_BIN2",
        character="NCHAR",
    ),
}
DIALECTS = tuple(ENGINES)
