"""Streamed rows against the same rows in memory, and what they cost."""

import gc
import os
import pickle
from collections import Counter
from datetime import date
from decimal import Decimal
from functools import partial

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from obligor.engine import (
    MemoryRows,
    batches_of,
    collect,
    left_join,
    sharing_passes,
    spilled,
    stream,
    watching,
)

KEYS = {
    pl.Int64: st.integers(-3, 40),
    pl.Float64: st.sampled_from([0.0, -0.0, 0.5, -1e300, float("inf"), float("nan")]),
    pl.String: st.text("abé", max_size=3),
}
keyed_tables = st.sampled_from(list(KEYS)).flatmap(
    lambda dtype: st.lists(st.none() | KEYS[dtype], max_size=60).map(
        lambda keys: pl.Series("key", keys, dtype).to_frame().with_row_index("value")
    )
)
NUMBERS = pl.DataFrame({"key": range(10_000), "wide": 1.5})


def on_disk(table, size):
    return spilled(batches_of(table, size))


@settings(max_examples=40)
@given(keyed_tables, st.integers(1, 20))
def test_group_puts_each_key_in_one_batch_in_its_first_order(table, size):
    batches = list(on_disk(table, size).group("key").batches())
    assert sum(batch["key"].n_unique() for batch in batches) == table["key"].n_unique()
    assert all(batch["value"].is_sorted() for batch in batches)
    assert_frame_equal(pl.concat(batches).sort("value"), table)


@settings(max_examples=40)
@given(keyed_tables, st.integers(1, 20))
def test_ordered_group_is_a_stable_sort(table, size):
    rows = on_disk(table, size).group("key", ordered=True)
    assert_frame_equal(collect(rows), table.sort("key", maintain_order=True))
    assert rows.fold(lambda batch: batch["key"].n_unique()) == table["key"].n_unique()


@pytest.mark.parametrize("ordered", [False, True])
def test_many_buckets_take_several_rounds_and_stay_small(monkeypatch, ordered):
    monkeypatch.setattr(stream, "_MOST_FILES", 3)
    rows = on_disk(NUMBERS.sample(fraction=1, shuffle=True, seed=0), 500).group(
        "key", ordered=ordered
    )
    assert max(rows.fold(lambda batch: [len(batch)])) < 750
    assert_frame_equal(collect(rows), NUMBERS, check_row_order=ordered)


def test_text_groups_by_its_value_whatever_each_batch_calls_it():
    batches = [
        pl.Series("key", list(each), pl.Enum(list(each))).to_frame() for each in ("abc", "cb", "ba")
    ]
    homes = spilled(batches).group("key").fold(lambda batch: Counter(set(batch["key"])))
    assert homes == {"a": 1, "b": 1, "c": 1}


def test_every_kind_of_column_comes_back():
    columns = {"list": [[1], None], "day": [date(2020, 1, 1), None], "none": [None, None]}
    columns |= {"money": [Decimal("1.10"), None], "pair": [{"a": 1}, None], "bytes": [b"a", None]}
    table = pl.DataFrame(columns).with_columns(word=pl.lit("a", pl.Categorical))
    for each in (table, table.with_columns(huge=pl.lit(2**100, pl.Int128)), table.clear()):
        assert_frame_equal(collect(on_disk(each, 1)), each)


def test_a_map_waits_for_a_pass_and_runs_at_most_six_times():
    runs = []
    rows = on_disk(NUMBERS, None).map(lambda batch: runs.append(1) or batch)
    assert not runs
    for _ in range(9):
        assert rows.fold(lambda batch: batch["key"].max()) == 9999
    assert len(runs) == 6


def test_keep_writes_only_the_columns_that_changed():
    rows = on_disk(NUMBERS, None).map(lambda batch: batch.with_columns(odd=pl.col("key") % 2 == 1))
    with watching() as passes:
        kept = rows.keep()
        kept.fold(len)
    assert 0 < passes.bytes_spilled < 2000
    assert collect(kept).columns == ["key", "wide", "odd"]
    assert collect(kept.without(["wide"])).columns == ["key", "odd"]


def test_rows_that_are_already_in_order_are_not_moved():
    rows = on_disk(NUMBERS, 1000)
    with watching() as passes:
        rows.group("key", ordered=True)
        assert (rows.fold(len), rows.columns()) == (10_000, ["key", "wide"])
    assert (passes.number, passes.bytes_spilled) == (1, 0)


def test_progress_is_told_of_each_batch_and_memory_makes_no_passes():
    rows, seen = on_disk(NUMBERS, 2500), []
    with watching(lambda passes: seen.append((passes.number, passes.share))):
        rows.fold(len)
        MemoryRows.of(NUMBERS).fold(len)
    assert seen == [(1, None), (1, 0), (1, 0.25), (1, 0.5), (1, 0.75)]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")  # noqa: PTH112
def test_temporary_files_have_no_name_and_go_with_their_rows(tmp_path, monkeypatch):
    def held():
        links = (os.path.realpath(each) for each in os.scandir("/proc/self/fd"))
        return [each for each in links if each.startswith(str(tmp_path))]

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    rows = on_disk(NUMBERS, 1000).group("key")
    assert len(held()) == 1
    assert not list(tmp_path.iterdir())
    del rows
    gc.collect()
    assert not held()


def test_a_function_that_closes_over_rows_is_sent_without_them():
    assert len(pickle.dumps(on_disk(NUMBERS, None))) < 100


def test_jobs_share_their_passes():
    def job(folds, rows):
        above = rows.map(lambda batch: batch.filter(pl.col("key") >= folds))
        return [above.fold(len) + step for step in range(folds)]

    jobs, rows = [partial(job, folds) for folds in (2, 0, 3)], on_disk(NUMBERS, 3000)
    with watching() as passes:
        found = sharing_passes(rows, jobs)
    assert found == [each(MemoryRows.of(NUMBERS)) for each in jobs]
    assert passes.number == 3


@pytest.mark.parametrize("failing", [lambda rows: 1 // 0, lambda rows: rows.fold(lambda _: 1 // 0)])
def test_a_fault_in_one_shared_job_ends_them_all(failing):
    with pytest.raises(ZeroDivisionError):
        sharing_passes(on_disk(NUMBERS, 3000), [lambda r: r.fold(len) + r.fold(len), failing])


def test_a_join_of_two_streams_is_that_of_their_tables():
    left = NUMBERS[:900].with_columns(pl.col("key") % 70)
    right = pl.DataFrame(
        {"key": [*range(50), 3], "word": pl.Series(["a"] * 51, dtype=pl.Enum(["a"]))}
    )
    for other in (on_disk(right, 20), MemoryRows.of(right)):
        found = collect(left_join(on_disk(left, 100), other, "key"))
        assert_frame_equal(found, left.join(right, "key", "left"), check_row_order=False)


def test_small_batches_hold_no_files_open():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert_frame_equal(collect(on_disk(NUMBERS, 30)), NUMBERS)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
