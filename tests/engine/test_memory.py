from collections import Counter

import polars as pl
import pytest

from obligor.engine import ByKey, MemoryRows, collect, parallel

TABLE = pl.DataFrame({"key": [3, 1, None, 3, 2, 1, 3, 3, None], "value": range(9)})


@pytest.mark.parametrize("size", [1, 2, 4, None])
def test_fold_and_map_do_not_depend_on_the_batch_size(size):
    rows = MemoryRows.of(TABLE, size)
    assert rows.fold(lambda batch: batch["value"].sum()) == 36
    assert collect(rows.map(lambda batch: batch.select("value")))["value"].to_list() == [*range(9)]


@pytest.mark.parametrize("size", [1, 2, 4, None])
def test_group_keeps_each_key_in_one_batch(size):
    grouped = MemoryRows.of(TABLE, size).group("key")
    batches_per_key = grouped.fold(lambda batch: Counter(set(batch["key"])))
    assert batches_per_key == dict.fromkeys([1, 2, 3, None], 1)
    assert grouped.fold(len) == 9


def test_ordered_group_sorts_and_keeps_the_order_of_ties():
    found = collect(MemoryRows.of(TABLE, 2).group("key", ordered=True))
    assert found["value"].to_list() == [2, 8, 1, 5, 4, 0, 3, 6, 7]


def test_an_empty_table_is_one_empty_batch():
    assert [len(batch) for batch in MemoryRows.of(TABLE.clear(), 2).group("key").batches()] == [0]


def test_summaries_add_key_by_key():
    assert ByKey(a=1, b=2) + ByKey(b=3, c=4) == {"a": 1, "b": 5, "c": 4}


def test_parallel_keeps_order():
    assert parallel(str, range(50), rows=10**6) == [str(i) for i in range(50)]
