"""Each month's new loans: first-payment default, and their mix."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.table import Source
from obligor.engine import Batch
from obligor.portfolio.labelling import BAD, GOOD, VERDICTS, verdicts
from obligor.portfolio.panel import AMOUNT, LOANS, MASS, SEGMENT, Histories, Panel, result, share
from obligor.portfolio.reading import read_panel
from obligor.portfolio.segments import segmenter
from obligor.study.label import Label


def _by_cohort(each: Histories, panel: Panel, code: np.ndarray, codes: int) -> Floats:
    """Layer × cohort × code."""
    calendar = panel.calendar
    cell = (each.origin.astype(np.intp) - calendar.start) * codes + code
    amounts = "amount" in each.batch
    tally = each.tally(cell[each.aged], calendar.size * codes, each.aged, amounts)
    return tally.reshape(-1, calendar.size, codes)


def _verdicts_by_cohort(panel: Panel, label: Label) -> Floats:
    return panel.fold(lambda each: _by_cohort(each, panel, verdicts(each, label, panel), VERDICTS))


def originations(panel: Source, **settings: Any) -> pl.DataFrame:
    """One row per monthly cohort: its size, and `fpd1` and `fpd30` among loans that show them."""
    book = read_panel(panel, **settings)
    columns: dict[str, object] = {}
    for name in ("fpd1", "fpd30"):
        counts = _verdicts_by_cohort(book, Label.named(name))
        known = counts[:, :, GOOD] + counts[:, :, BAD]
        columns |= {
            f"{name}_loans": known[LOANS],
            f"{name}_bads": counts[LOANS, :, BAD],
            f"{name}_rate": share(counts[MASS, :, BAD], known[MASS]),
        }
    sizes = counts.sum(axis=2)
    cohorts = book.calendar.names(book.calendar.start + np.arange(book.calendar.size))
    first = {"cohort": cohorts, "loans": sizes[LOANS]}
    if len(sizes) > AMOUNT:
        first["amount"] = sizes[AMOUNT]
    whole = ("loans", "fpd1_loans", "fpd1_bads", "fpd30_loans", "fpd30_bads")
    return result(first | columns, whole).filter(pl.col("loans") > 0)


def origination_mix(panel: Source, **settings: Any) -> pl.DataFrame:
    """Each cohort's `share` of loans per `band` of size, rate, tier and each segment."""
    book = read_panel(panel, **settings)
    least = book.settings.min_segment_loans
    banded = {"size": "amount", "rate": "rate"}
    tables = []
    for attribute, role in banded.items():
        if role in book.columns and attribute not in book.segments:
            bands = segmenter(book.rows, role, least)
            tables.append(_mix(book, attribute, bands.names, bands.codes))
    for attribute, names in book.segments.items():
        tables.append(_mix(book, attribute, names, itemgetter(SEGMENT + attribute)))
    text = pl.String
    schema = {"attribute": text, "cohort": text, "band": text, "loans": pl.Int64}
    return pl.concat([pl.DataFrame(schema=schema | {"share": pl.Float64}), *tables])


def _mix(
    panel: Panel, attribute: str, names: tuple[str, ...], codes: Callable[[Batch], Any]
) -> pl.DataFrame:
    counts = panel.fold(
        lambda each: _by_cohort(each, panel, np.asarray(codes(each.batch)), len(names))
    )
    used = counts[LOANS].any(axis=1, keepdims=True) & counts[LOANS].any(axis=0)
    cohort, band = np.nonzero(used)
    columns = {
        "attribute": pl.repeat(attribute, len(band), eager=True),
        "cohort": panel.calendar.names(panel.calendar.start + cohort),
        "band": pl.Series(names).gather(band),
        "loans": counts[LOANS, cohort, band],
        "share": share(counts[MASS, cohort, band], counts[MASS].sum(axis=1)[cohort]),
    }
    return result(columns, ("loans",))
