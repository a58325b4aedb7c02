"""Streamed files, and tables in parts, read as one small file does."""

import gzip
import logging
import os
import zipfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import obligor
from obligor import ObligorError
from obligor.data import delimited, large, limits
from obligor.data.names import LINE, ROW
from obligor.data.table import open_table
from obligor.engine import MemoryRows, collect
from obligor.study.reading import Reading

HEAD = "Loans\n\nid,amount,note,\n" + "".join(f"a{n},{n},fine,\n" for n in range(220))
TABLE = pl.DataFrame({"id": range(30), "home": ["rent", "own", None] * 10})
ODD_LINES = [
    "b{n},{n},plain,",
    'b{n},{n},"two\nlines, and ""quotes""",',
    'b{n},{n},"\n\nb0,1,inside,\n",',
    'b{n},{n},a 5" disk,',
    "b{n},{n},café",
    "b{n},{n},,stray",
    "b{n},{n},too,,many",
    "b{n},{n}",
    "",
    ",,,",
    "Total,{n},,",
]
ENDINGS = [
    "",
    "\n",
    "\nExported on 1 May\n",
    "\n\nAll sums in euros,,,\n",
    "\n,24090,,",
    '\nz,1,"open\n',
]


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_HEAD_CHARACTERS", len(HEAD) - 50)
        patch.setattr(delimited, "_BLOCK_CHARACTERS", 37)
        yield


def outcome(path, stream, mark_ragged=False):
    """The cells, lines and notes, or else the refusal."""
    try:
        table = open_table(path, Reading(stream=stream), mark_ragged)
        rows = collect(table.rows).with_columns(pl.col(pl.String).replace("", None))
    except ObligorError as error:
        return str(error)
    return table.schema, table.notes, rows.to_dicts()


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(ODD_LINES), max_size=10),
    st.sampled_from(ENDINGS),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_untidy_text_streams_as_it_reads_whole(
    tmp_path_factory, lines, ending, newline, encoding, mark
):
    text = HEAD + "\n".join(line.format(n=n) for n, line in enumerate(lines)) + ending
    path = tmp_path_factory.mktemp("text") / "loans.csv"
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert outcome(path, True, mark) == outcome(path, False, mark)


def test_a_total_is_checked_against_every_block(tmp_path):
    (tmp_path / "loans.csv").write_text(HEAD + ",24090,,\n")
    _, notes, rows = outcome(tmp_path / "loans.csv", stream=True)
    assert notes[-1] == "Skipped line 224, a total or remark: '24090'."
    assert (len(rows), rows[-1][ROW], rows[-1][LINE]) == (220, 220, 223)


def test_packed_files_stream_and_a_cut_one_is_refused(tmp_path):
    (tmp_path / "loans.csv").write_text(HEAD)
    (tmp_path / "loans.gz").write_bytes(gzip.compress(HEAD.encode()))
    with zipfile.ZipFile(tmp_path / "loans.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "loans.csv", "inside.csv")
    for name in ("loans.gz", "loans.zip"):
        assert outcome(tmp_path / name, True) == outcome(tmp_path / "loans.csv", False)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
        assert f"{name} is damaged, cut short or encrypted" in outcome(tmp_path / name, True)


def test_streaming_lifts_the_limit_on_size_but_not_on_packing(tmp_path, monkeypatch):
    path = tmp_path / "loans.gz"
    path.write_bytes(gzip.compress(HEAD.encode()))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    assert len(obligor.read(path, stream=True)) == 220
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_PACKING_RATIO", 2)
    assert "2 times the packed size" in outcome(path, True)


def test_bytes_that_are_no_text_are_refused(tmp_path):
    (tmp_path / "loans.csv").write_bytes(HEAD.encode() + b"z,1,\x81\x8d,\n")
    assert "is not text in UTF-8, UTF-16 or cp1252" in outcome(tmp_path / "loans.csv", True)
    with pytest.raises(ObligorError, match="Cannot read loans.csv as 'ascii'"):
        obligor.read(tmp_path / "loans.csv", stream=True, encoding="ascii")


@pytest.mark.parametrize("name", ["loans.csv", "loans.parquet"])
def test_only_large_files_stream_unless_a_setting_says(tmp_path, monkeypatch, name):
    path = tmp_path / name
    TABLE.write_csv(path) if name.endswith("csv") else TABLE.write_parquet(path)

    def streams(**read):
        return not isinstance(open_table(path, Reading(**read)).rows, MemoryRows)

    assert (streams(), streams(stream=True)) == (False, True)
    monkeypatch.setattr(large, "STREAM_ABOVE_BYTES", 100)
    assert (streams(), streams(stream=False)) == (True, False)


@pytest.fixture(params=["csv", "parquet"])
def write_part(request, tmp_path):
    def write(name, table):
        path = tmp_path / "book" / f"{name}.{request.param}"
        path.parent.mkdir(parents=True, exist_ok=True)
        getattr(table, f"write_{request.param}")(path)
        return path

    return write


@pytest.mark.parametrize("stream", [False, True])
class TestParts:
    def test_a_folder_or_glob_is_its_parts_in_order(self, tmp_path, write_part, stream):
        write_part("part-10", TABLE[20:].select(HOME="home", id="id"))
        write_part("part-2", TABLE[:20])
        write_part("part-3", TABLE.clear())
        for marker in ("_SUCCESS", ".part-2.crc"):
            (tmp_path / "book" / marker).write_text("x")
        for path in ("book", "book/part-*", "**/part*"):
            assert_frame_equal(obligor.read(tmp_path / path, stream=stream, batch_rows=7), TABLE)

    def test_folders_named_for_a_value_give_a_column(self, tmp_path, write_part, stream):
        write_part("year=2020/a", TABLE[:1])
        write_part("year=__HIVE_DEFAULT_PARTITION__/a", TABLE[1:2])
        assert obligor.read(tmp_path / "book", stream=stream)["year"].to_list() == [2020, None]

    def test_a_part_with_other_columns_is_named(self, tmp_path, write_part, stream):
        write_part("a", TABLE)
        write_part("b", TABLE.rename({"home": "house"}))
        with pytest.raises(
            ObligorError, match=r"book: the part b\.\w+ lacks 'home' and adds 'house', beside a\."
        ):
            obligor.read(tmp_path / "book", stream=stream)

    def test_a_faulty_cell_is_placed_in_its_part(self, tmp_path, write_part, stream):
        write_part("a", TABLE.cast(pl.String))
        write_part("b", pl.DataFrame({"id": ["1", "x"], "home": "own"}))
        with pytest.raises(
            ObligorError, match=r"column 'id', row 32 \(b\.(csv, line 3|parquet)\): 'x'"
        ):
            obligor.read(tmp_path / "book", stream=stream, types={"id": "number"})

    def test_a_part_that_was_cut_short_is_named(self, tmp_path, write_part, stream):
        write_part("a", TABLE)
        cut = write_part("late/a", TABLE)
        cut.write_bytes(cut.read_bytes()[:-3])
        with pytest.raises(
            ObligorError, match=r"late/a\.(csv, row 30 \(line 31\)|parquet is not a readable)"
        ):
            obligor.read(tmp_path / "book", stream=stream)

    def test_types_must_agree_unless_a_part_is_all_blank(self, tmp_path, stream):
        TABLE.with_columns(id=None).write_parquet(tmp_path / "a.parquet")
        TABLE.cast({"home": pl.Categorical}).write_parquet(tmp_path / "b.parquet")
        assert obligor.read(tmp_path, stream=stream)["id"].sum() == TABLE["id"].sum()
        TABLE.cast({"id": pl.String}).write_parquet(tmp_path / "c.parquet")
        with pytest.raises(
            ObligorError, match="'id' is String in the part c.parquet, but Int64 in b.parquet"
        ):
            obligor.read(tmp_path, stream=stream)

    @pytest.mark.parametrize("kind", ["parquet", "excel"])
    def test_whole_numbers_and_doubles_may_mix(self, tmp_path, stream, kind):
        def write(name, *values):
            part = pl.DataFrame({"x": values, "y": "a"})
            getattr(part, f"write_{kind}")(tmp_path / f"{name}.{kind.replace('excel', 'xlsx')}")

        write("a", 1, 2)
        write("b", 2.5, 3.5)
        assert obligor.read(tmp_path, stream=stream)["x"].to_list() == [1, 2, 2.5, 3.5]
        if kind == "parquet":
            write("c", 2**53 + 1)
            with pytest.raises(ObligorError, match="16 digits or more"):
                obligor.read(tmp_path, stream=stream)

    def test_a_part_with_no_rows_has_no_say_in_types(self, tmp_path, stream):
        TABLE.clear().cast(pl.String).write_parquet(tmp_path / "a.parquet")
        TABLE.write_parquet(tmp_path / "b.parquet")
        assert_frame_equal(obligor.read(tmp_path, stream=stream), TABLE)

    def test_a_folder_adds_a_column_only_once(self, tmp_path, write_part, stream):
        write_part("_batch=7/HOME=own/a", TABLE)
        for side in ("~$a.xlsx", "Thumbs.db"):
            (tmp_path / "book" / side).write_text("x")
        found = obligor.read(tmp_path / "book", stream=stream)
        assert found.rows() == [(*row, 7) for row in TABLE.rows()]

    def test_one_parts_decimal_mark_does_not_settle_anothers(self, tmp_path, stream):
        (tmp_path / "a.csv").write_text("id,rate\n1,1.5\n2,2.5\n")
        (tmp_path / "b.csv").write_text("id;rate\n3;1,250\n")
        with pytest.raises(ObligorError, match="a.csv and b.csv have different sep.*'1,250'"):
            obligor.read(tmp_path, stream=stream)
        assert obligor.read(tmp_path, stream=stream, decimal=".")["rate"][2] == 1250

    def test_each_part_has_its_own_layout(self, tmp_path, stream, caplog):
        (tmp_path / "a.csv").write_text("id,home,rate\n1,own,2\n")
        (tmp_path / "b.csv").write_text("March\nid;home;rate\n2;rent;3\n3;own;4\n")
        with caplog.at_level(logging.INFO, "obligor"):
            assert obligor.read(tmp_path, stream=stream)["id"].to_list() == [1, 2, 3]
        assert "b.csv: Skipped 1 line above the header." in caplog.text


def test_folders_that_are_no_table_are_refused(tmp_path):
    with pytest.raises(ObligorError, match="holds no files"):
        obligor.read(tmp_path)
    with pytest.raises(ObligorError, match=r"No file matches .*\*\.csv"):
        obligor.read(tmp_path / "*.csv")
    TABLE.write_parquet(tmp_path / "a[1].parquet")
    assert_frame_equal(obligor.read(tmp_path / "a[1].parquet", stream=True), TABLE)
    (tmp_path / "README.md").write_text("Loans of 2020")
    with pytest.raises(ObligorError, match="the part README.md is not a whole Parquet file"):
        obligor.read(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ObligorError, match="is a Delta table"):
        obligor.read(tmp_path)


@pytest.mark.parametrize("path", ["", "**/*.parquet", "data", "data/y=1", "data/y=1/*.parquet"])
@pytest.mark.parametrize(
    ("marker", "reason"),
    [
        ("_delta_log/0.json", "is a Delta table"),
        (".hoodie/hoodie.properties", "is a Hudi table"),
        ("metadata/v1.metadata.json", "is an Iceberg table"),
        ("_temporary/0/part-1", "has not finished"),
    ],
)
def test_no_path_gets_past_a_folder_that_is_more_than_its_parts(tmp_path, path, marker, reason):
    for name in (marker, "data/y=1/a.parquet"):
        (tmp_path / name).parent.mkdir(parents=True)
        TABLE.write_parquet(tmp_path / name)
    with pytest.raises(ObligorError, match=reason):
        obligor.read(tmp_path / path)


def test_a_part_is_not_read_twice(tmp_path):
    (tmp_path / "a.csv").write_text(HEAD)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(HEAD.encode()))
    with pytest.raises(ObligorError, match="a.csv and a.csv.gz seem to be one file"):
        obligor.read(tmp_path)
    assert len(obligor.read(tmp_path / "*.csv")) == 220


@pytest.mark.parametrize(("data", "out"), [("", "run"), ("**/run*", "run"), ("*", "new/run")])
def test_a_run_is_not_written_among_its_parts(tmp_path, data, out):
    with pytest.raises(ObligorError, match="would be read as a part"):
        obligor.build(tmp_path / data, target="bad", out=tmp_path / out)


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    TABLE.write_parquet(path := tmp_path / "loans.parquet")
    rows = open_table(path, Reading(stream=True)).rows
    os.utime(path, (0, 0))
    with pytest.raises(ObligorError, match="loans.parquet changed while it was being read"):
        collect(rows)
