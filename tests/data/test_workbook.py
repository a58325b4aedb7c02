"""The single parse of a plain sheet gives what the three parses of any sheet give."""

import random
import subprocess
import sys
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

import obligor
from obligor import ObligorError
from obligor.data import workbook

CELLS = {
    "number": [1.234, 0.1 + 0.2, -7, 1e-12, 2.0**53, 41000],
    "whole": [0, 1, 36],
    "word": ["Own", " rent", "None", "NA", "Total"],
    "digits": ["007", "1.234", "12", "1,5"],
    "date": [date(2020, 3, 4), datetime(2021, 12, 31, 23, 59, 59, 500_000)],
    "flag": [True, False],
    "time": [time(9, 30)],
    "error": ["#DIV/0!", "#N/A"],
}
HEADERS = ["a", "b", "c", "a_1", "A", " d ", "^a$", 2020, None]


def write_sheet(path, rng):
    with xlsxwriter.Workbook(path, {"default_date_format": "d mmm yy"}) as book:
        sheet, top, left = book.add_worksheet(), rng.random() < 0.1, rng.random() < 0.1
        names = ["a", "b", "c"] if rng.random() < 0.7 else rng.choices(HEADERS, k=3)
        for column, name in enumerate(names, start=left):
            sheet.write(top, column, name)
            usual = rng.choice([*CELLS][:5])
            for row in range(top + 1, 6):
                kind = usual if rng.random() < 0.95 else rng.choice([*CELLS])
                cell = rng.choice([None, *CELLS[kind] * 2])
                if kind == "error" and cell:
                    sheet.write_formula(row, column, "=1/0", None, cell)
                else:
                    sheet.write(row, column, cell)


def outcome(path):
    try:
        table = obligor.read(path)
    except ObligorError as error:
        return str(error)
    return table.schema, table.rows()


def test_one_parse_agrees_with_three(tmp_path):
    rng, path, uniform, parsed_once = (
        random.Random(0),
        tmp_path / "x.xlsx",
        workbook._uniform_cells,
        [],
    )

    def counting(*arguments):
        parsed_once.append(uniform(*arguments))
        return parsed_once[-1]

    for _ in range(60):
        write_sheet(path, rng)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(workbook, "_uniform_cells", counting)
            quick = outcome(path)
            patch.setattr(workbook, "_uniform_cells", lambda *_: None)
            assert quick == outcome(path)
    assert sum(map(bool, parsed_once)) > 15


def test_a_name_like_a_pattern_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "x.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["^a$", 1, 2])
    assert "reserved" in outcome(path)


def test_an_empty_column_prints_nothing(tmp_path):
    pl.DataFrame({"a": [1, 2], "b": None, "c": 3}).write_excel(path := tmp_path / "x.xlsx")
    program = "import sys, obligor; obligor.read(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, check=True)
    assert done.stderr == b""
