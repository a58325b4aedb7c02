"""The time of a joint fit, against that of the default."""

from collections.abc import Iterator
from functools import partial

from benchmarks.rankers import Fold, fit_card
from benchmarks.real_data import BOOKS, FOLDER
from benchmarks.tables import mixed_table
from benchmarks.timing import duration, setting, show, timed


def measure() -> Iterator[list[str]]:
    tables = {name: (book.load, book.special) for name, book in BOOKS.items() if FOLDER}
    for rows, columns in ((100_000, 200), (1_000_000, 50)):
        tables[f"{rows:,} rows × {columns}"] = partial(mixed_table, rows, columns), []
    for name, (load, special) in tables.items():
        fit = partial(fit_card, Fold(table := load(), table, special))
        woe, joint, pairs = (
            timed(partial(fit, **settings))[0]
            for settings in ({}, {"method": "joint"}, {"interactions": 3})
        )
        yield [name, duration(woe), f"{joint / woe:.1f}×", f"{pairs / woe:.1f}×"]


def run() -> None:
    """Joint and two-way fits, as multiples of the time of a WOE fit."""
    print(setting())
    show(["Table", "WOE fit", "Joint", "With up to 3 pairs"], measure())
