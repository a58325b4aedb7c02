"""Checks laid out by period, each cell showing the gravest state among its checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from obligor.monitoring.signals import NOT_JUDGED, STATES
from obligor.report.formats import fixed, percent

MARKS = {"rebuild": "B", "recalibrate": "C", "investigate": "!", "watch": "?", "within noise": "~"}
"""So that no state depends on colour alone."""
_MOST_PERIODS_WITH_FIGURES = 26
_FIGURES: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("psi", "csi", "gini", "calibration"), lambda value: fixed(value, 2)),
    "approval_rate": lambda value: percent(value, 0),
}


@dataclass(frozen=True)
class Cell:
    state: str
    periods: int = 1
    text: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Grid:
    periods: Sequence[str]
    rows: dict[str, list[Cell]]

    @classmethod
    def of(
        cls, periods: Sequence[str], rows: dict[str, pl.DataFrame], figures: bool = True
    ) -> "Grid":
        """`rows` are parts of the table of checks. Empty ones are left out."""
        figures &= len(periods) <= _MOST_PERIODS_WITH_FIGURES
        found = {name: _cells(periods, own, figures) for name, own in rows.items() if len(own)}
        return cls(periods, found)

    @property
    def years(self) -> list[tuple[str, int]]:
        return [(year, len(list(own))) for year, own in groupby(self.periods, lambda p: p[:4])]

    @property
    def states(self) -> list[str]:
        used = {cell.state for cells in self.rows.values() for cell in cells}
        return [state for state in STATES if state in used]


def _cells(periods: Sequence[str], checks: pl.DataFrame, figures: bool) -> list[Cell]:
    gravest = checks.sort(pl.col("state").cast(pl.Enum(STATES)), -pl.col("value"), nulls_last=True)
    spans = gravest.unique(["period", "pooled_from"], keep="first", maintain_order=True).to_dicts()
    owners = (
        next(
            (i for i, row in enumerate(spans) if row["pooled_from"] <= each <= row["period"]), None
        )
        for each in periods
    )
    cells = []
    for owner, covered in groupby(owners):
        width = len(list(covered))
        cells.append(Cell("none", width) if owner is None else _cell(spans[owner], width, figures))
    return cells


def _cell(check: dict[str, Any], width: int, figures: bool) -> Cell:
    state, write = check["state"], _FIGURES.get(check["rule"])
    figure = write(check["value"]) if write and state not in NOT_JUDGED else ""
    when = " to ".join(dict.fromkeys((check["pooled_from"], check["period"])))
    detail = check["evidence"] or figure
    hint = f"{when}: {state}" + f". {check['subject']}: {detail}" * bool(detail)
    return Cell(state, width, figure if figures and figure else MARKS.get(state, ""), hint)
