"""Where things go in the picture of one column. Positions are percentages of the drawing."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.text import cell_text
from obligor.editing.column import Column

Row = dict[str, Any]

_GAP, _APART_WIDTH, _MOST_APART_WIDTH = 2.0, 8.0, 36.0
# Labels of cuts that would overlap take turns on two lines.
_LETTER_WIDTH, _LABEL_PADDING = 1.2, 2.5
_AXIS_LABELS, _ROOMY_CELLS, _LETTERS_ACROSS = 9, 6, 75


@dataclass(frozen=True)
class Strip:
    """The fine distribution under the bins. Cells and bins each have a `left` and a `right`."""

    cells: list[Row]
    bins: list[Row]
    cuts: list[Row]
    stops: list[tuple[float, str]]
    """The places and values to which a dragged cut snaps."""
    labels: list[tuple[float, str]]
    """Of the horizontal axis."""
    ticks: list[float]
    """Bad rates on the vertical axis, from 0 to its top."""

    @property
    def is_crowded(self) -> bool:
        """Whether the names of categories are too long to stand side by side."""
        longest = max((len(cell.get("category", "")) for cell in self.cells), default=0)
        return len(self.cells) > _ROOMY_CELLS and longest * len(self.cells) > _LETTERS_ACROSS

    def height(self, rate: float) -> float:
        return round(100 * min(rate / self.ticks[-1], 1), 2)


def strip_of(column: Column, table: pl.DataFrame) -> Strip:
    """Intervals or groups on the left, and on the right the other bins that hold loans."""
    cells, bins = column.distribution().to_dicts(), table.with_row_index("index").to_dicts()
    is_number = column.kind == "number"
    in_cells = range(column.ordinary_bins) if is_number else {cell["bin"] for cell in cells}
    apart = [row for row in bins if row["index"] not in in_cells and row["count"]]
    room = min(_APART_WIDTH * len(apart), _MOST_APART_WIDTH) if cells else 100 - _GAP
    width = 100 - (room + _GAP) * bool(apart)
    for place, row in enumerate(apart):
        left = width + _GAP + place * room / len(apart)
        row |= {"left": left, "right": left + room / len(apart), "is_apart": True}

    widths = _stretched(column.fine[0]) if is_number else np.ones(len(cells))
    edges = np.append(0, widths.cumsum()) * width / (widths.sum() or 1)
    density = np.array([cell["share"] for cell in cells]) / widths
    for cell, left, right, own in zip(cells, edges, edges[1:], density, strict=False):
        cell |= {"left": left, "right": right, "height": 100 * own / (density.max() or 1)}

    cuts: list[Row] = []
    if is_number:
        fine = column.fine[0]
        stops = list(zip(edges[1:-1].round(3).tolist(), map(cell_text, fine.tolist()), strict=True))
        cuts = _cuts(column.cuts, fine, edges)
        ends = [0, *(cut["at"] for cut in cuts), width]
        for row, left, right in zip(bins, ends, ends[1:], strict=False):
            row |= {"left": left, "right": right}
        labels = _spaced(stops, width / _AXIS_LABELS)
    else:
        for cell in cells:
            bins[cell["bin"]].setdefault("left", cell["left"])
            bins[cell["bin"]]["right"] = cell["right"]
        stops, labels = [], []
    drawn = [row for row in bins if "left" in row]
    return Strip(cells, drawn, cuts, stops, labels, _ticks(cells, drawn, column.least_loans))


def _stretched(cuts: Floats) -> Floats:
    """Cell widths. Half the room follows the values and half is shared out equally.

    A true scale would crowd most loans of a skewed amount into a corner.
    """
    if len(cuts) < 2:
        return np.ones(len(cuts) + 1)
    spans = np.diff(cuts)
    spans = np.minimum(spans, 12 * np.median(spans))
    spans = np.concatenate([spans[:1], spans, spans[-1:]])
    return np.asarray(spans / spans.mean() + 1)


def _cuts(values: tuple[float, ...], fine: Floats, edges: Floats) -> list[Row]:
    """A cut beyond the fine cuts is drawn inside the outermost cell."""
    below = [value for value in values if not len(fine) or value < fine[0]]
    above = [value for value in values if len(fine) and value > fine[-1]]
    known = [*below, *fine, *above]
    places = [
        *np.linspace(edges[0], edges[1], len(below) + 2)[1:-1],
        *edges[1:-1],
        *np.linspace(edges[-2], edges[-1], len(above) + 2)[1:-1],
    ]
    cuts: list[Row] = []
    for value in values:
        at = round(float(np.interp(value, known, places)), 3)
        width = _LETTER_WIDTH * len(cell_text(value)) + _LABEL_PADDING
        crowded = bool(cuts) and at - cuts[-1]["at"] < width and not cuts[-1]["raised"]
        cuts.append({"at": at, "value": cell_text(value), "raised": crowded})
    return cuts


def _spaced(stops: list[tuple[float, str]], gap: float) -> list[tuple[float, str]]:
    labels: list[tuple[float, str]] = []
    for stop in stops:
        if not labels or stop[0] - labels[-1][0] >= gap:
            labels.append(stop)
    return labels


def _ticks(cells: list[Row], bins: list[Row], least_loans: int) -> list[float]:
    """Round rates that take in the cells and every bin with enough loans."""
    rates = [row["bad_rate"] for row in (*cells, *bins) if row["count"] >= least_loans]
    top = min(1.0, 1.08 * max(rates, default=1.0)) or 1.0
    unit = 10.0 ** math.floor(math.log10(top / 5))
    step = next(unit * size for size in (1, 2, 2.5, 5, 10) if top / (unit * size) <= 5)
    return [round(index * step, 10) for index in range(math.ceil(top / step - 1e-9) + 1)]
