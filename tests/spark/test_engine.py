"""The batch interface on two executors."""

import gc
import os
import time
from collections import Counter
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import obligor
from obligor import ObligorError
from obligor.data.names import ROW
from obligor.data.table import open_table
from obligor.engine import collect, left_join, watching
from obligor.engine import spark as engine
from obligor.study.reading import Reading

NUMBERS = pl.DataFrame({"value": range(400)}).with_columns(key=pl.col("value") * 37 % 101)


@pytest.fixture
def rows(as_frame):
    return open_table(as_frame(NUMBERS), Reading(batch_rows=30)).rows


def test_two_executors_do_the_work_and_only_summaries_return(rows):
    def where(batch):
        time.sleep(0.2)  # so that one executor cannot take both partitions in turn
        return Counter({os.getppid(): len(batch)})

    with watching() as passes:
        parents = rows.fold(where)
    assert (len(parents), parents.total()) == (2, 400)
    assert os.getppid() not in parents
    assert passes.bytes_returned < 1000


def test_rows_keep_their_order_and_numbers(rows):
    assert_frame_equal(collect(rows), NUMBERS.with_columns(pl.Series(ROW, range(1, 401))))


def test_grouping_sorting_and_joining(rows):
    assert rows.group("key").fold(lambda batch: batch["key"].n_unique()) == 101
    found = collect(rows.group("key", ordered=True)).drop(ROW)
    assert_frame_equal(found, NUMBERS.sort("key", maintain_order=True))
    other = rows.map(lambda batch: batch.filter(pl.col("value") < 50).select("key", first="value"))
    expected = NUMBERS.join(NUMBERS[:50].rename({"value": "first"}), "key", "left")
    found = collect(left_join(rows, other, "key")).drop(ROW)
    assert_frame_equal(found, expected, check_row_order=False)


def test_many_summaries_are_added_on_the_executors_in_order(spark, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_BATCHES_ADDED_HERE", 2)
    monkeypatch.setattr(engine, "_TASKS_PER_RUN", 3)
    reading = Reading(batch_rows=30, spark=spark.conf.get("spark.master"))
    assert open_table(NUMBERS, reading).rows.fold(lambda b: list(b["value"])) == list(range(400))


def test_a_task_that_fails_and_is_retried_counts_nothing_twice(rows, tmp_path):
    def failing_once(step):
        def fail(batch):
            from pyspark import TaskContext

            # Some batches of the partition have been counted, or sent on, by then.
            if TaskContext.get().attemptNumber() == 0 and 150 in batch["value"]:
                (tmp_path / step).touch()
                raise OSError("the disk hiccuped")
            return batch

        return rows.map(fail)

    def total(batch):
        return Counter(rows=len(batch), value=batch["value"].sum())

    expected = total(NUMBERS)
    assert failing_once("fold").fold(total) == expected
    assert failing_once("keep").keep().fold(total) == expected
    assert failing_once("group").group("key").fold(total) == expected
    assert sorted(each.name for each in tmp_path.iterdir()) == ["fold", "group", "keep"]


def test_a_task_that_always_fails_gives_one_line(rows):
    with pytest.raises(ObligorError, match=r"^A Spark job failed: ZeroDivisionError: [^\n]*$"):
        rows.fold(lambda batch: 1 // 0)


def test_a_refusal_names_the_first_faulty_row(as_frame):
    table = NUMBERS.with_columns(bad=pl.col("value") % 3 == 0, w=170 - pl.col("value"))
    with pytest.raises(
        ObligorError, match="^The table, column 'w', row 172: '-1' cannot be a weight"
    ):
        obligor.fit(as_frame(table), "bad", weight="w")
    with pytest.raises(ObligorError, match="has column names but no rows"):
        obligor.fit(as_frame(table.clear()), "bad")


def test_a_time_keeps_the_date_that_the_session_shows(spark):
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        found = obligor.read(spark.sql("SELECT TIMESTAMP '2024-03-01 02:00:00' AS `at.time`"))
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    assert found["at.time"].to_list() == [datetime(2024, 3, 1).date()]


def test_stored_rows_are_freed_with_the_last_reference(as_frame):
    rows = open_table(as_frame(NUMBERS), Reading()).rows
    frame = rows.store.frame
    assert frame.storageLevel.useDisk
    del rows
    gc.collect()
    for _ in range(600):
        if frame.storageLevel.useDisk:
            time.sleep(0.1)
    assert not frame.storageLevel.useDisk
