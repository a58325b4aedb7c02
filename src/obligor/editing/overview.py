"""Every column side by side."""

from functools import partial
from typing import Any

import polars as pl

from obligor.binning.category_tally import CategoryTally
from obligor.card.model import Card
from obligor.card.parts import Fate
from obligor.editing.changes import choice
from obligor.editing.column import Column, has_bins
from obligor.editing.sample import Sample
from obligor.errors import ObligorError
from obligor.fitting.leaks import leak_verdict
from obligor.fitting.memo import Same
from obligor.fitting.screening import verdict_by_name
from obligor.study.settings import Study

_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("column", "kind", "status", "step", "reason", "choice", "shape"), pl.String),
    "bins": pl.Int64,
    **dict.fromkeys(("iv", "gini", "psi"), pl.Float64),
    **dict.fromkeys(("unstable", "locked"), pl.Boolean),
}


def viewable(sample: Sample, study: Study, name: str) -> Column | None:
    """The column, unless it has no bins or its limits allow none."""
    try:
        return Column.of(sample, study, name)
    except ObligorError:
        return None


def why_not(fate: Fate, column: Column | None) -> str:
    """Why a column is not on the card. One that is merely unlisted may be unsafe too."""
    if fate.step not in ("features", "drop list"):
        return fate.reason
    unsafe = verdict_by_name(fate.column)
    if column and not unsafe:
        binned, tally = column.binned, column.sample.tally(column.job)
        look = partial(leak_verdict, binned, tally, [])
        unsafe = column.sample.memo.recall(("unlisted leak", Same(binned)), look)
    return f"{unsafe.reason} {fate.reason}" if unsafe else fate.reason


def column_table(sample: Sample, study: Study, card: Card) -> pl.DataFrame:
    """The card's columns, then the dropped and the held out, each by falling IV."""
    names = [name for name in sample.prepared.columns if has_bins(sample, name)]
    tallies = sample.columns.tallies([sample.job(study, name) for name in names])
    # Text with very many values is slow to bin, so that waits until someone asks.
    slow = {n for n, own in tallies.items() if isinstance(own, CategoryTally) and own.overflowed}
    rows = []
    for fate in card.columns:
        skipped = fate.column in slow and fate.iv is None
        column = None if skipped else viewable(sample, study, fate.column)
        row = dict(fate) | {"reason": why_not(fate, column), "choice": choice(study, fate.column)}
        if column:
            row |= sample.memo.recall(("figures", Same(column.binned)), partial(_figures, column))
        rows.append(row)
    table = pl.DataFrame([{key: row.get(key) for key in _SCHEMA} for row in rows], _SCHEMA)
    order = pl.col("status").rle_id()
    return table.sort(order, "iv", descending=[False, True], nulls_last=True, maintain_order=True)


def _figures(column: Column) -> dict[str, Any]:
    binned = column.binned
    return {
        "kind": column.kind,
        "shape": binned.shape,
        "bins": int(binned.filled.sum()),
        "iv": binned.iv,
        "gini": binned.gini,
        "psi": column.shift and column.shift.psi,
        "unstable": column.is_unstable,
        "locked": column.is_locked,
    }
