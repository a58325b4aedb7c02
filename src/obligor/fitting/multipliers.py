"""Refit a finished card with one multiplier on each characteristic's points.

This needs only the card's rules and points, so it serves fitted, joint and imported cards alike.
A positive multiplier keeps the order of a characteristic's bins, and so its shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.card.model import Card
from obligor.data.loans import Totals
from obligor.data.names import INTERNAL
from obligor.engine import Batch, Rows
from obligor.fitting.design import Derivatives, Design
from obligor.fitting.regression import EXACT_STEP, regress


def cell_names(card: Card) -> list[str]:
    """The columns that hold each row's cell in each characteristic."""
    return [f"{INTERNAL}cell_{index}" for index in range(len(card.characteristics))]


def cell_columns(card: Card, cells: Sequence[Ints]) -> list[pl.Series]:
    return [pl.Series(name, own) for name, own in zip(cell_names(card), cells, strict=True)]


def cells_in(card: Card, batch: Batch) -> list[Ints]:
    return [batch[name].to_numpy() for name in cell_names(card)]


@dataclass(frozen=True)
class Terms:
    """What each bin of a card adds to the log-odds of being good."""

    card: Card
    by_bin: Sequence[Floats]

    @property
    def by_cell(self) -> list[Floats]:
        pairs = zip(self.by_bin, self.card.compiled.terms, strict=True)
        return [values[term.coder.bins] for values, term in pairs]

    def derivatives(self, rows: Rows, totals: Totals) -> Callable[[Floats], Derivatives]:
        """The log-likelihood of coded rows, whose weights are in the units of `totals`."""
        names = cell_names(self.card)
        design = Design(rows, dict(zip(names, self.by_cell, strict=True)), totals)
        return lambda coefficients: design.derivatives(names, coefficients)

    def log_odds(self, batch: Batch, coefficients: Floats) -> Floats:
        """Each row's log-odds of being good, under an intercept and multipliers."""
        total = np.full(len(batch), coefficients[0])
        cells = cells_in(self.card, batch)
        for multiplier, values, own in zip(coefficients[1:], self.by_cell, cells, strict=True):
            total += (multiplier * values)[own]
        return total


def fit_multipliers(
    derivatives: Callable[[Floats], Derivatives],
    start: Floats,
    floors: Floats | float = -np.inf,
    fixed: Sequence[int] = (),
    tolerance: float = EXACT_STEP,
) -> Floats:
    """The intercept and multipliers of greatest likelihood.

    The characteristics in `fixed` keep their start. One that falls under its floor is held there.
    """
    found, free = start.copy(), np.ones(len(start), dtype=bool)
    free[[1 + index for index in fixed]] = False

    def of_free(values: Floats) -> Derivatives:
        at = found.copy()
        at[free] = values
        full, block = derivatives(at), np.ix_(free, free)
        return Derivatives(
            full.value, full.gradient[free], full.information[block], full.spread[block]
        )

    while True:
        found[free] = regress(of_free, found[free], tolerance).coefficients
        shortfall = np.where(free[1:], floors - found[1:], 0)
        if shortfall.max() <= 0:
            return found
        worst = int(shortfall.argmax())
        found[1 + worst] += shortfall[worst]
        free[1 + worst] = False
