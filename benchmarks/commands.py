"""The command line: start-up, each file format, and how time grows with the table."""

import subprocess
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import obligor
from benchmarks import peer, real_data
from benchmarks.tables import SHAPES, TARGET, WEIGHT, mixed_table, shaped
from benchmarks.timing import duration, ratio_row, setting, show, timed

SEED = 11
_MOST_EXCEL_CELLS = 10_000_000
_WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "xlsx": pl.DataFrame.write_excel,
}


def _python(*arguments: object, repeats: int = 2) -> float:
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats)[0]


def _build_and_score(folder: Path, table: pl.DataFrame, kind: str) -> tuple[float, float]:
    data = folder / f"loans.{kind}"
    days = np.datetime64(date(2018, 1, 1)) + np.arange(len(table)) * 1460 // len(table)
    _WRITERS[kind](table.with_columns(funded_on=pl.Series(days)), data)
    weight = ["--weight", WEIGHT] * (WEIGHT in table)
    return _on_file(folder, data, "--target", TARGET, "--date", "funded_on", *weight)


def _on_file(folder: Path, data: Path, *options: object) -> tuple[float, float]:
    build = ["build", data, *options, "--out", folder / "run", "--force"]
    score = ["score", folder / "run", data, "--out", folder / "scores.parquet"]
    return _python("-m", "obligor", *build), _python("-m", "obligor", *score)


def against_the_peer(folder: Path) -> Iterator[list[str]]:
    theirs = _python("-c", "import optbinning", repeats=5)
    ours = _python("-m", "obligor", "--help", repeats=5)
    yield ratio_row("`--help`, against importing optbinning", ours, theirs)
    ours = _build_and_score(folder, shaped("small", SEED), "csv")[1]
    yield ratio_row("`score` on a small CSV, against importing optbinning", ours, theirs)
    large = shaped("large", SEED)
    features, bad = large.drop(TARGET).to_pandas(), large[TARGET].to_numpy()
    theirs, _ = timed(lambda: peer.scorecard(features).fit(features, bad), 1)
    ours = _build_and_score(folder, large, "parquet")[0]
    yield ratio_row("`build` on large Parquet, against optbinning's bare fit", ours, theirs)


def formats(folder: Path) -> Iterator[list[str]]:
    for shape in SHAPES:
        table = shaped(shape, SEED)
        kinds = [*_WRITERS][: 3 if table.height * table.width <= _MOST_EXCEL_CELLS else 2]
        found = [", ".join(map(duration, _build_and_score(folder, table, k))) for k in kinds]
        yield [shape, *found, ""][:4]


def real_files(folder: Path) -> Iterator[list[str]]:
    for name, book in real_data.BOOKS.items():
        coding = [f"--bad={each}" for each in book.bad] + [f"--good={each}" for each in book.good]
        yield [name, *map(duration, _on_file(folder, book.path, "--target", book.target, *coding))]


def growth() -> Iterator[list[str]]:
    def seconds(rows: int, columns: int) -> np.ndarray:
        table = mixed_table(rows, columns, seed=SEED)
        fitting, card = timed(lambda: obligor.fit(table, TARGET))
        scoring = timed(lambda: card.score(table), 7)[0] / len(card.characteristics)
        return np.array(
            [fitting, timed(lambda: obligor.build(table, target=TARGET), 2)[0], scoring]
        )

    usual = seconds(100_000, 50)
    for name, size in (("rows", (1_000_000, 50)), ("columns", (100_000, 500))):
        yield [f"Ten times the {name}", *(f"{ratio:.1f}×" for ratio in seconds(*size) / usual)]


def run() -> None:
    """Whole commands, with Python's start-up."""
    print(setting("optbinning"))
    with TemporaryDirectory() as folder:
        show(["Job", "Obligor", "Peer", "Ratio"], against_the_peer(Path(folder)))
        show(["`build`, `score`", "Parquet", "CSV", "Excel"], formats(Path(folder)))
        if real_data.FOLDER:
            show(["Real file", "`build`", "`score`"], real_files(Path(folder)))
    show(["From 100,000 × 50", "`fit`", "`build`", "`score`, per characteristic"], growth())
