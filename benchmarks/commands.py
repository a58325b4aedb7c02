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
from benchmarks import peer
from benchmarks.tables import TARGET, mixed_table, shaped
from benchmarks.timing import duration, ratio_row, setting, show, timed

SEED = 11
_WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "xlsx": pl.DataFrame.write_excel,
}


def _python(*arguments: object, repeats: int = 2) -> float:
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats)[0]


def _build_and_score(folder: Path, table: pl.DataFrame, kind: str) -> tuple[float, float]:
    data, run_ = folder / f"loans.{kind}", folder / "run"
    days = np.datetime64(date(2018, 1, 1)) + np.arange(len(table)) * 1460 // len(table)
    _WRITERS[kind](table.with_columns(funded_on=pl.Series(days)), data)
    build = ["build", data, "--target", TARGET, "--date", "funded_on", "--out", run_, "--force"]
    score = ["score", run_, data, "--out", folder / "scores.parquet"]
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
    cases = {"small": _WRITERS, "usual": _WRITERS, "large": ["csv"], "wide": ["parquet", "csv"]}
    for shape, kinds in cases.items():
        table = shaped(shape, SEED)
        for kind in kinds:
            yield [shape, kind, *map(duration, _build_and_score(folder, table, kind))]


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
        show(["Table", "File", "`build`", "`score`"], formats(Path(folder)))
    show(["From 100,000 × 50", "`fit`", "`build`", "`score`, per characteristic"], growth())
