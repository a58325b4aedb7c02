"""Two real executors on this machine. `make test-spark` runs these tests."""

import os
import time
from importlib.util import find_spec

import polars as pl
import pytest

from obligor.engine.sessions import session

MASTER = "local-cluster[2,1,1024]"


@pytest.fixture(scope="session")
def pyspark():
    if find_spec("pyspark") is None:
        if os.environ.get("OBLIGOR_TEST_SPARK"):
            pytest.fail("PySpark is not installed")
        pytest.skip("PySpark needs an environment of its own: run `make test-spark`")
    # Short jobs are over before Java's second compiler would pay for itself.
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


@pytest.fixture(scope="session")
def spark(pyspark):
    running = session(MASTER)
    running.conf.set("spark.sql.execution.arrow.localRelationThreshold", "0")
    with_driver = running.sparkContext._jsc.sc().getExecutorMemoryStatus
    for _ in range(3000):
        if with_driver().size() < 3:
            time.sleep(0.1)
    yield running
    running.stop()


def plain(table):
    """In types that Spark has."""
    text = (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)
    return table.with_columns(text, pl.selectors.unsigned_integer().cast(pl.Int64)).rechunk()


@pytest.fixture
def as_frame(spark):
    """A Polars table as a Spark DataFrame in two partitions, in order."""

    def convert(table):
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", len(table) // 2 + 1)
        frame = spark.createDataFrame(plain(table).to_arrow())
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
        return frame

    return convert
