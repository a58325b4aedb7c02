"""Compare what a production system returned for the probes with what the card gives."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from obligor.data.sheets import open_table_with
from obligor.data.table import Source, open_table
from obligor.data.text import cell_text
from obligor.data.typed import type_table
from obligor.engine import collect
from obligor.errors import ObligorError, counted, quoted
from obligor.export.probing import EXPECTED, PROBE, PURPOSE
from obligor.study.reading import Reading

TOLERANCE = 1e-9
_INEXACT = ("score_exact", "pd", "rate", "limit")
_BLANKS = ("", "null", "nan", "na", "none", "\\n")
_COLUMNS = dict.fromkeys((PROBE, "tests", "result", "expected", "returned"), pl.String)


@dataclass(frozen=True)
class ProbeCheck:
    """How a system's results compare with the card's."""

    probes: int
    compared: tuple[str, ...]
    not_returned: tuple[str, ...]
    """Results that the system does not give, and so were not checked."""
    differences: pl.DataFrame
    """A row per probe and result that differs: probe, tests, result, expected, returned."""

    @property
    def passed(self) -> bool:
        return self.differences.is_empty()


def agrees(name: str, expected: Any, returned: Any) -> bool:
    """Points and texts must be equal, and PDs, rates and exact scores within 1e-9."""
    wanted, found = _text(expected), _text(returned)
    if not wanted or not found:
        return not wanted and found.lower() in _BLANKS
    if _is_number(name):
        try:
            a, b = float(wanted), float(found)
        except ValueError:
            return False
        return a == b or (name in _INEXACT and abs(a - b) <= _tolerance(name, a))
    return wanted == found


def _is_number(name: str) -> bool:
    return name in (*_INEXACT, "score") or name.startswith("points_")


def _tolerance(name: str, expected: float) -> float:
    """A rate divides by 1 − PD, which magnifies rounding as the rate grows."""
    return TOLERANCE * (min(max(1, abs(expected)), 1e9) ** 2 if name == "rate" else 1)


def _text(cell: Any) -> str:
    return "" if cell is None else cell_text(cell).strip()


def verify_probes(probes: Source, results: Source) -> ProbeCheck:
    """Check results against the probes that `export` wrote.

    Rows are matched on `probe` or a kept column if the results have one, and otherwise in order.
    """
    asked = open_table(probes, Reading())
    answered = open_table_with(results, Reading(), lambda names: bool(names.get("score")))
    wanted = collect(asked.rows)
    if not {PROBE, PURPOSE, f"{EXPECTED}score"} <= set(asked.schema) or wanted.is_empty():
        raise ObligorError(
            f"{asked.name} is not a table of probes. Write one with export --probes."
        )
    if answered.names.get("score") is None:
        raise ObligorError(f"{answered.name} has no column 'score', so nothing can be checked.")
    names = list(asked.schema)
    # An input may be called expected_loss; the results are the columns from the score on.
    outputs = [n.removeprefix(EXPECTED) for n in names[names.index(f"{EXPECTED}score") :]]
    columns = {name: column for name in outputs if (column := answered.names.get(name))}
    figures = answered.only(*(column for name, column in columns.items() if _is_number(name)))
    found = collect(type_table(figures, Reading(), needed=lambda _: False).rows)
    if not any(map(_text, found[columns["score"]])):
        raise ObligorError(
            f"{answered.name} holds no scores. A workbook has none until it is opened and saved."
        )
    key = next(filter(None, map(answered.names.get, names[: names.index(PURPOSE)])), None)
    numbers = [_text(each) for each in wanted[PROBE]]
    rows = _rows_by_probe(numbers, found, key, answered.name)
    differences = []
    for number, probe in zip(numbers, wanted.iter_rows(named=True), strict=True):
        if (row := rows.get(number)) is None:
            differences.append((number, probe[PURPOSE], "row", "a row", "none"))
            continue
        differences += [
            (number, probe[PURPOSE], name, _text(probe[EXPECTED + name]), _text(row[column]))
            for name, column in columns.items()
            if not agrees(name, probe[EXPECTED + name], row[column])
        ]
    absent = tuple(name for name in outputs if name not in columns)
    table = pl.DataFrame(differences, _COLUMNS, orient="row")
    return ProbeCheck(len(numbers), tuple(columns), absent, table)


def _rows_by_probe(
    numbers: list[str], results: pl.DataFrame, key: str | None, where: str
) -> dict[str, dict[str, Any]]:
    if key is None:
        if len(results) != len(numbers):
            raise ObligorError(
                f"{where} has {counted(len(results), 'row')} for {counted(len(numbers), 'probe')}. "
                f"Return the column {PROBE!r} too, or one row for each probe, in order."
            )
        return dict(zip(numbers, results.iter_rows(named=True), strict=True))
    rows: dict[str, dict[str, Any]] = {}
    for row in results.iter_rows(named=True):
        if (number := _text(row[key]).removesuffix(".0")) in rows:
            raise ObligorError(f"{where} has two rows whose {quoted(key)} is {quoted(number)}.")
        rows[number] = row
    return rows
