"""The passes and bytes of each job, which do not depend on the machine's speed.

`python -m benchmarks.passes spark` runs them through Spark Connect, on this machine.
"""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import obligor
from benchmarks.streaming import PANEL, loan_batches, panel_batches, write
from benchmarks.tables import TARGET
from benchmarks.timing import show
from obligor.engine import watching

ROWS = 100_000


def connect() -> Any:
    """A Spark Connect session with a server of its own, which listens only on loopback."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    return SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()


def measure(folder: Path, opened: Callable[[str], Any]) -> Iterator[list[object]]:
    write(loan_batches, ROWS, folder / "loans.parquet")
    write(panel_batches, ROWS, folder / "panel.parquet")
    loans, panel = (opened(str(folder / name)) for name in ("loans.parquet", "panel.parquet"))
    read = {"stream": True}
    roles = {"target": TARGET, "date": "funded_on", "read": read}
    card = obligor.fit(folder / "loans.parquet", TARGET)
    jobs = {
        "fit": lambda: obligor.fit(loans, TARGET, read=read),
        "card.score": lambda: card.score(loans, read=read),
        "monitor": lambda: obligor.monitor(card, loans, **roles),
        "portfolio": lambda: obligor.review_portfolio(panel, **PANEL, read=read),
        "build": lambda: obligor.build(loans, **roles),
        "validate": lambda: obligor.validate(loans, card=card, **roles),
    }
    for name, job in jobs.items():
        with watching() as seen:
            job()
        per_row = (round(each / ROWS) for each in (seen.bytes_spilled, seen.bytes_shuffled))
        yield [f"`{name}`", seen.number, *per_row, f"{seen.bytes_returned / 1e6:.1f}"]


def run(engine: str = "stream") -> None:
    """Passes and bytes of each job, on 100,000 loans × 50 columns or as many loan-months."""
    opened = connect().read.parquet if engine == "spark" else Path
    headings = ["Job", "Passes", "Bytes spilled a row", "Bytes shuffled a row", "MB returned"]
    with TemporaryDirectory() as folder:
        show(headings, measure(Path(folder), opened))


if __name__ == "__main__":
    run(*sys.argv[1:])
