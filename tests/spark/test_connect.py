"""The same calls work through Spark Connect, whose session needs a process of its own."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
from benchmarks.passes import connect
from tests import jobs
from tests.spark.conftest import plain

given = lambda table, spark=connect(): spark.createDataFrame(plain(table).to_arrow())
jobs.assert_same(jobs.panel_functions(given, {}), jobs.in_memory(jobs.panel_functions))
rows, card = jobs.loans().select("bureau_score", "home"), jobs.small_card()
jobs.assert_same_table(card.score(given(rows)), rows.hstack(card.score(rows)))
"""


def test_a_panel_and_scoring(pyspark):
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=Path(__file__).parents[2], check=True)
