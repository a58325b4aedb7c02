"""How soon the workbench shows an edit, and the card that follows from it, in Chromium."""

import shutil
from collections.abc import Iterator
from datetime import date
from statistics import median
from typing import Any

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

import obligor
from benchmarks.tables import TARGET, mixed_table
from benchmarks.timing import duration, setting, show, timed

COLUMNS_EDITED = 5
IDLE = "body:not([data-busy]):not([data-refitting])"
# Each edit: the kind of column, what has the focus, and the keys, of which the last is timed.
EDITS = {
    "Move a cut": ("number", ".cut", "ArrowRight"),
    "Merge two bins": ("number", "tr[data-bin]", "m"),
    "Split a bin": ("number", "tr[data-bin]", "s"),
    "Optimise under a new limit": ("number", "[data-key=max_bins]", "Control+a 5 Enter"),
    "Move a category": ("text", ".chip", "ArrowDown"),
}
# Seconds from a key press until the frames that hold the new bins and the new card are drawn.
STOPWATCH = """() => {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const replaced = (id) => new Promise((done) =>
    new MutationObserver(done).observe(document.getElementById(id), { childList: true }));
  const pressed = new Promise((done) => addEventListener("keydown", done, true));
  window.laps = Promise.all(["column", "card"].map((id) => replaced(id).then(drawn)
    .then(async () => (performance.now() - (await pressed).timeStamp) / 1000)));
}"""


def dated_table(rows: int, columns: int) -> pl.DataFrame:
    days = np.random.default_rng(1).integers(0, 4 * 365, rows) + np.datetime64(date(2020, 1, 1))
    return mixed_table(rows, columns).with_columns(funded_on=pl.Series(days))


def _lap(page: Page, name: str, focus: str, keys: str) -> Any:
    page.locator(f'#columns [data-show="{name}"]').click()
    page.wait_for_selector(IDLE)
    page.locator(focus).first.focus()
    *typed, key = keys.split()
    for each in typed:
        page.keyboard.press(each)
    page.wait_for_timeout(500)  # as a person would, look at the column first
    page.evaluate(STOPWATCH)
    page.keyboard.press(key)
    return page.evaluate("window.laps")


def measure(page: Page, on_card: pl.DataFrame) -> Iterator[list[str]]:
    """Every edit gives settings that are new, so no card is merely remembered."""
    for label, (kind, focus, keys) in EDITS.items():
        names = on_card.filter(kind=kind)["column"].head(COLUMNS_EDITED)
        bins, cards = zip(*(_lap(page, name, focus, keys) for name in names), strict=True)
        yield [label, *(duration(pick(each)) for each in (bins, cards) for pick in (median, max))]


def run(rows: int = 1_000_000, columns: int = 50) -> None:
    """The workbench on 1,000,000 rows × 50 columns. Targets: bins in 100 ms, the card in 1 s."""
    table = dated_table(rows, columns)
    seconds, editor = timed(lambda: obligor.edit(table, target=TARGET, date="funded_on"), 1)
    on_card = editor.columns().filter(status="on the card")
    print(setting("fastapi", "playwright"))
    print(f"Reading and the first fit take {duration(seconds)}: {len(on_card)} characteristics.")
    with obligor.workbench.start(editor) as running, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        page.goto(running.url)
        headings = ["Edit", "Bins, median", "Bins, slowest", "Card, median", "Card, slowest"]
        show(headings, measure(page, on_card))
