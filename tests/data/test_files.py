"""Files as lenders save them give the same table as clean ones."""

import gzip
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import obligor
from obligor import ObligorError
from obligor.data import delimited, limits

HEADER = "id,funded,income,rate,home"
ROWS = [
    "001,2020-03-14,41000.5,0.1065,Café",
    "002,2020-04-02,-300,0.12,OWN",
    "003,2020-05-21,,0.09,",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
EXPECTED = pl.DataFrame(
    {
        "id": ["001", "002", "003"],
        "funded": [date(2020, 3, 14), date(2020, 4, 2), date(2020, 5, 21)],
        "income": [41000.5, -300.0, None],
        "rate": [0.1065, 0.12, 0.09],
        "home": ["Café", "OWN", None],
    }
)
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "two files joined": "\n".join([HEADER, ROWS[0], "\ufeff" + HEADER, *ROWS[1:]]),
    "joined, with spaces": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]).replace(",", ", "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Loan book, March 2020\n\n" + CLEAN,
    "padded title": "Loan book,,,,\nExported:,2020-06-01,,,\n,,,,\n" + CLEAN,
    "group names above": "Loan,,Borrower,,\n" + CLEAN,
    "total": CLEAN + "Total,,40700.5,,\n",
    "remarks below": CLEAN + "\n\nTotal amount funded: 40700\n(3 rows affected)\n",
    "empty rows": CLEAN.replace("\n002", "\n\n  \n,,,,\n002") + ",,,,\n\n",
    "padding": CLEAN.replace(",", " , "),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in [HEADER, *ROWS]),
    "space before quotes": "\n".join(
        '"' + line.replace(",", '", "') + '"' for line in [HEADER, *ROWS]
    ),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "\n" + ",\n".join(ROWS) + ",\n",
    "formats": f'{HEADER}\n001,14/03/2020,"$41,000.50",10.65%,Café\n002,02/04/2020,(300),12%,OWN\n003,21/05/2020,NA,9.0 %,N/A\n',
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.fixture
def read(tmp_path):
    def written_and_read(content, name="loans.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return obligor.read(path, **settings)

    return written_and_read


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("batch_rows", [1, 100])
def test_saved_forms_give_the_clean_table(read, form, batch_rows):
    assert_frame_equal(read(SAVED[form], batch_rows=batch_rows), EXPECTED, check_exact=True)


def test_zip_skips_side_files_and_refuses_two_tables(tmp_path):
    path = tmp_path / "loans.ZIP"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("book/loans.csv", CLEAN)
        archive.writestr("__MACOSX/._loans.csv", b"\0\5")
    assert_frame_equal(obligor.read(path), EXPECTED)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(ObligorError, match=r"several files: 'book/loans.csv', 'other.csv'"):
        obligor.read(path)


def test_parquet_and_tables_in_memory(tmp_path):
    EXPECTED.write_parquet(path := tmp_path / "loans[1].parquet")
    frame = EXPECTED.to_pandas()
    for source in (
        path,
        EXPECTED,
        EXPECTED.lazy(),
        EXPECTED.to_arrow(),
        frame,
        frame.astype(object),
    ):
        assert_frame_equal(obligor.read(source), EXPECTED, check_exact=True)


def test_excel_with_a_title_a_total_and_a_sheet_of_notes(tmp_path):
    table = EXPECTED.with_columns(rate=pl.Series([0.1234567890123, 1e-12, 1.234]))
    with xlsxwriter.Workbook(
        path := tmp_path / "loans.xlsx", {"default_date_format": "d mmm yy"}
    ) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Extract", "of the book"])
        sheet = book.add_worksheet("Loans")
        sheet.write(1, 1, "Loan book")
        for line, values in enumerate([table.columns, *table.rows(), ["Total", None, 40700.5]], 3):
            sheet.write_row(line, 1, values)
        sheet.write(6, 3, "NA")
    assert_frame_equal(obligor.read(path), table, check_exact=True)


def test_excel_text_is_read_as_text_and_numbers_as_numbers(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "loans.xlsx") as book:
        sheet = book.add_worksheet()
        for line, values in enumerate(
            [("a", "b", "c"), ("15.400", "0,5", 1.234), ("2.000", "2,5", 0.5)]
        ):
            sheet.write_row(line, 0, values)
    assert obligor.read(path).row(0) == (15400, 0.5, 1.234)


def test_valid_utf_8_is_never_taken_for_cp1252(read):
    assert read("a,b\n" + "Mortgage,698\n" * 50 + "Rent,−999\n")["b"][-1] == -999


def test_excel_errors_and_rival_sheets_are_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "loans.xlsx") as book:
        for name in ("2020", "2021"):
            sheet = book.add_worksheet(name)
            for line, values in enumerate([("a", "b"), (1, 2), (3, 4), (5, 6)]):
                sheet.write_row(line, 0, values)
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
    with pytest.raises(ObligorError, match=r"several sheets.*'2020', '2021'.*--sheet"):
        obligor.read(path)
    with pytest.raises(ObligorError, match=r"column 'b', row 2 \(line 3\): '#ERROR'"):
        obligor.read(path, sheet="2021")


def test_quoted_separators_line_breaks_and_stray_quotes(read):
    table = read('a,b,c\n1,"x, y\nz",\n2,5" pipe,\n3,6" pipe,\n')
    assert table["b"].to_list() == ["x, y\nz", '5" pipe', '6" pipe']
    assert read('a,b,c\n1,"x, y\nz",\n2,w,\n')["b"].to_list() == ["x, y\nz", "w"]


BOOK = "name,income,bad\nAcme,100,0\nBeta,250,1\nCole,400,0\n"


@pytest.mark.parametrize(
    "last",
    [
        "Total loans: 3,750,1",
        ",750,1",
        "Average,250,0.33",
        "TRL,3",
        "EOF",
        "\x1a",
        ",,\nAll figures unaudited,,",
    ],
)
def test_totals_and_trailers_are_skipped(read, last):
    assert read(BOOK + last + "\n").equals(read(BOOK))


@pytest.mark.parametrize("last", ["Jo Bloggs,,", "Total Fitness Ltd,90,", "Average,900,1", ",90,1"])
def test_a_row_that_could_be_an_applicant_is_kept(read, last):
    assert len(read(BOOK + last + "\n")) == 4


def test_subtotals_are_skipped(read):
    assert read(BOOK.replace("Cole", "Total,350,1\nCole") + "Total,400,0\n").equals(read(BOOK))


def test_a_last_row_that_only_starts_like_a_total_is_kept(read):
    table = read("product,amount,bad\nBasic,1,0\nTotal Rewards,2,1\n")
    assert table["product"].to_list() == ["Basic", "Total Rewards"]


def test_a_blank_line_in_a_single_column_is_a_blank_value(read):
    assert read("x\n1\n\n3\n\n")["x"].to_list() == [1, None, 3]
    assert read('x\n5" pipe\n\nrod\n')["x"].to_list() == ['5" pipe', None, "rod"]


@pytest.mark.parametrize("block", [1, 7, 20])
def test_the_end_of_a_block_adds_no_row(read, monkeypatch, block):
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 6)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    cells = ["a", "b", '5" pipe', None, "rod"] * 5
    assert read("\n".join(["x", *(each or "" for each in cells)]))["x"].to_list() == cells


def test_a_padded_quote_opens_a_value_in_any_column(read):
    assert read('a,b\n "x",1\n')["a"].to_list() == read('b,a\n1, "x"\n')["a"].to_list() == ["x"]


def test_a_slice_from_beyond_two_gigabytes_of_pandas_text():
    # The pages before the slice are never touched, so they take no memory.
    text, ends = np.zeros(2**31 + 20, np.uint8), np.array([0, 2**31, 2**31 + 20], np.int64)
    text[2**31 :] = ord("a")
    column = pa.LargeStringArray.from_buffers(2, pa.py_buffer(ends), pa.py_buffer(text))
    table = pd.DataFrame({"x": pd.arrays.ArrowStringArray(column[1:])}, copy=False)
    assert obligor.read(table)["x"].to_list() == ["a" * 20]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", r"loans.csv is empty"),
        ("\n , \n", r"loans.csv is empty"),
        (
            "a,b,c\n1,2,3\n\n4,5\n7,8,9\n",
            r"loans.csv, row 2 \(line 4\): 2 fields where the header has 3: '4, 5'",
        ),
        ("a,b,c\n1,2,3\n4,5,6,7\n7,8,9\n", r"row 2 \(line 3\): 4 fields where the header has 3"),
        ('a,b,c\n1,"x,\ny",3\n4,"5,6"\n', r"row 2 \(line 4\): 2 fields"),
        ("a,b,c\n1,2,3\n4", r"row 2 \(line 3\): 1 field where"),
        ('a,b\n1,x\n2,"y\n3,z\n', r"line 3: a quote is opened and never closed"),
        ("a,b, A\n1,2,3\n", r"the column name 'A' is repeated, in columns 1 and 3"),
        ("1,2.5,x\n3,4,y\n", r"no header.*--header-line"),
        (
            "a,b\n1,x\n2,y\nabc,z\n",
            r"loans.csv, column 'a', row 3 \(line 4\): 'abc' is not a number",
        ),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], r"damaged, cut short"),
        (b"PK\x03\x04 not really", r"damaged, cut short"),
        (b"PAR1 not really PAR1", r"not a readable Parquet file"),
    ],
)
def test_faults_get_one_message_that_points_at_them(read, content, message):
    with pytest.raises(ObligorError, match=message):
        read(content)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "loans.csv").touch()
    with pytest.raises(ObligorError, match=r"does not exist. Did you mean 'loans.csv'"):
        obligor.read(tmp_path / "loan.csv")


def test_repeated_names_in_pandas_are_refused():
    with pytest.raises(ObligorError, match="'a' is repeated"):
        obligor.read(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_limits(read, monkeypatch, tmp_path):
    with pytest.raises(ObligorError, match="20,001 columns; the limit is 20,000"):
        read(",".join(f"c{i}" for i in range(20_001)) + "\n")
    for size in (100_001, 500_000):
        with pytest.raises(ObligorError, match="longer than the limit of 100,000 characters"):
            read("a,b\n1,y\n2," + "x" * size + "\n")
    with xlsxwriter.Workbook(path := tmp_path / "vast.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "stray")
    with pytest.raises(ObligorError, match="Delete stray cells"):
        obligor.read(path)
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    with pytest.raises(ObligorError, match="200 times the packed size"):
        read(gzip.compress(b"0" * 2**23))


@pytest.mark.parametrize("title", ["", "Loans,,,2020-06-01\n"])
def test_a_narrow_header_with_an_unnamed_column_is_no_title(tmp_path, title):
    (path := tmp_path / "loans.csv").write_text(title + "home,,job,bad\n" + "own,a,cook,no\n" * 5)
    assert obligor.read(path).columns == ["home", "unnamed_2", "job", "bad"]
