"""Peak memory, time, passes and bytes of jobs on files that are streamed.

`python -m benchmarks.streaming 0.1` runs them at a tenth of the size. At full size the files and
the temporary space take about 25 GB. Peak memory is read from /proc, so this needs Linux.
"""

import sys
import time
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import obligor
from benchmarks.tables import TARGET, mixed_table
from benchmarks.timing import apart, resident_bytes, setting, show
from obligor.engine import watching

ROWS, COLUMNS = 20_000_000, 50
LOAN_MONTHS = 50_000_000
_ROWS_AT_ONCE = 250_000
PANEL = {"id": "loan_id", "month": "month", "dpd": "dpd", "exit": "exit", "balance": "balance"}


def loan_batches(rows: int) -> Iterator[pl.DataFrame]:
    """Loans of 50 columns with an id and a date. None repeats, so nor do their PDs.

    Each column of a seeded table is shuffled afresh among the goods and among the bads.
    """
    rng = np.random.default_rng(0)
    model = mixed_table(min(rows, _ROWS_AT_ONCE), COLUMNS - 3).sort(TARGET)
    size, goods = len(model), int((model[TARGET] == 0).sum())
    for start in range(0, rows, size):
        order = rng.permutation(size)[: rows - start]
        columns = [
            each.gather(
                np.append(rng.permutation(goods), goods + rng.permutation(size - goods))[order]
            )
            for each in model
        ]
        ids = np.arange(start, start + len(order))
        days = pl.Series(np.datetime64(date(2018, 1, 1)) + ids * 1460 // rows)
        yield pl.DataFrame(columns).with_columns(loan_id=ids + 1, funded_on=days)


def panel_batches(rows: int) -> Iterator[pl.DataFrame]:
    """Copies of a simulated book under new ids, a month at a time as a warehouse holds them."""
    book = obligor.simulate.book(300, months=36)
    one = book.panel.select(pl.col("loan_id").cast(pl.Int64), "month", "dpd", "exit", "balance")
    copies = pl.DataFrame({"copy": range(-(-rows // len(one)))}) * (one["loan_id"].max() + 1)
    for month in one.sort("month").partition_by("month"):
        crossed = copies.join(month, how="cross")
        yield crossed.with_columns(pl.col("loan_id") + pl.col("copy")).drop("copy")


def write(batches: Callable[[int], Iterator[pl.DataFrame]], rows: int, path: Path) -> None:
    tables = (each.to_arrow() for each in batches(rows))
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _measured(job: Callable[[], object]) -> tuple[float, ...]:
    """Seconds, CPU seconds, the process's peak bytes, passes and bytes spilled."""
    start, cpu = time.perf_counter(), time.process_time()
    with watching() as passes:
        job()
    took = time.perf_counter() - start, time.process_time() - cpu
    return *took, resident_bytes(), passes.number, passes.bytes_spilled


def _row(job: str, path: Path, figures: tuple[float, ...]) -> list[str]:
    seconds, cpu, peak, passes, spilled = figures
    rows = pq.read_metadata(path).num_rows
    sizes = [f"{seconds:.1f} s", f"{cpu:.1f} s", f"{peak / 1e9:.2f} GB"]
    return [job, f"{rows:,}", *sizes, f"{passes}", f"{spilled / rows:.0f}"]


def measure(folder: Path, scale: float) -> Iterator[list[str]]:
    data, run_, totals = folder / "loans.parquet", folder / "run", []
    # At full size, each job is left to decide for itself.
    read = {"stream": True} if scale < 1 else {}
    jobs = {
        "build": partial(obligor.build, data, run_, target=TARGET, date="funded_on", force=True),
        "score": partial(obligor.score, run_, data, folder / "scores.parquet"),
    }
    for rows in (ROWS // 10, ROWS):
        write(loan_batches, round(rows * scale), data)
        totals.append(np.zeros(2))
        for name, job in jobs.items():
            figures = apart(_measured, partial(job, read=read))
            totals[-1] += figures[:2]
            yield _row(f"`{name}`", data, figures)
    wall, cpu = totals[1] / totals[0]
    yield ["Both, over a tenth of the rows", "", f"{wall:.1f}×", f"{cpu:.1f}×", "", "", ""]
    write(panel_batches, round(LOAN_MONTHS * scale), data)
    job = partial(obligor.review_portfolio, data, folder / "book", **PANEL, read=read)
    yield _row("`portfolio`", data, apart(_measured, job))


def run(scale: float = 1) -> None:
    """Building and scoring on 20,000,000 rows × 50 columns, and 50,000,000 loan-months."""
    print(setting("pyarrow"))
    headings = ["Job", "Rows", "Time", "CPU time", "Peak memory", "Passes", "Bytes spilled a row"]
    with TemporaryDirectory() as folder:
        show(headings, measure(Path(folder), scale))


if __name__ == "__main__":
    run(*map(float, sys.argv[1:]))
