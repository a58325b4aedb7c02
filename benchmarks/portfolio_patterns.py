"""How often the diagnosis names a planted pattern, and how often it flags a calm book."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from benchmarks.timing import show
from obligor import portfolio, simulate

BOOKS, COHORT_LOANS, MONTHS = 100, 2000, 24
# Each scenario's switch, the months in which it may be thrown, the pattern and the segment.
SCENARIOS = {
    "Calm": (None, None, None, None),
    "Downturn, ×1.4": ("downturn_from", (12, 21), "shift", None),
    "Policy change, ×1.4": ("policy_change_from", (10, 17), "shift", None),
    "Loosening, 5% a cohort": ("loosening_from", (4, 13), "fan_out", "Online"),
    "Fraud, ×2": ("fraud_in", (3, 20), "burst", "Broker"),
}


def simulated(loans: int, months: int, seed: int, **switches: Any) -> portfolio.Panel:
    book = simulate.book(loans, months=months, seed=seed, **switches)
    return portfolio.read_panel(book.panel, book.loans, **book.columns)


def detection(name: str, books: int = BOOKS) -> list[object]:
    switch, months, pattern, segment = SCENARIOS[name]
    named = alone = placed = 0
    for seed in range(books):
        seed += 1000 * list(SCENARIOS).index(name)
        switches = {switch: int(np.random.default_rng(seed).integers(*months))} if switch else {}
        found = portfolio.diagnose(simulated(COHORT_LOANS, MONTHS, seed, **switches))
        named += pattern in found.named if pattern else bool(found.named)
        alone += found.named == ([pattern] if pattern else [])
        blamed = found.patterns.filter(pl.col("pattern") == (pattern or ""))["segment"]
        placed += blamed.to_list()[:1] == [segment]
    return [name, books, named, alone, placed if pattern else "–"]


def coverage(books: int = 20) -> Iterator[list[object]]:
    """Project from the first 30 months, and compare with what the same loans then did."""
    for name, switches in (("Calm", {}), ("Loosening from month 18", {"loosening_from": 18})):
        cases = []
        for seed in range(books):
            book = simulate.book(1000, months=48, seed=seed, **switches)
            early = book.panel.filter(pl.col("month") < pl.date(2023, 7, 1))
            then, now = (
                portfolio.project_losses(rows, loans=book.loans, lifetime_mob=18, **book.columns)
                for rows in (early, book.panel)
            )
            actual = now.cohorts.select("cohort", actual="to_date")
            cases.append(
                then.cohorts.filter(pl.col("mob").is_between(3, 17)).join(actual, "cohort")
            )
        every = pl.concat(cases)
        covered = every["actual"].is_between(every["low"], every["high"]).mean()
        bias = every["projected"].sum() / every["actual"].sum() - 1
        yield [name, len(every), f"{covered:.0%}", f"{bias:+.1%}"]


def run() -> None:
    """Diagnosis of simulated books"""
    print(f"{MONTHS} monthly cohorts of about {COHORT_LOANS:,} loans.")
    headings = ["Book", "Books", "Named (calm: flagged)", "Nothing else named", "Right segment"]
    show(headings, map(detection, SCENARIOS))
    show(["Book", "Cohorts projected", "Inside the 90% interval", "Bias"], coverage())
