"""Choose each term's bins to follow the smooth model, given the bins of the others."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
from scipy.optimize import isotonic_regression

from obligor.arrays import Floats, Ints
from obligor.binning.optimiser import Following
from obligor.fitting.joint.cells import Column
from obligor.fitting.joint.smooth import Smooth

OWN_CURVE = 0.02
"""A term's pull toward its own curve, which settles how near-copies share their points."""
_SWEEPS = 2

Cutter: TypeAlias = Callable[[Floats, Floats, float], tuple[Ints, Floats]]
"""From each cell's target and weight, and a bin's cost: its bin, and the target it may reach."""


def choose_bins(
    smooth: Smooth, cutters: Mapping[str, Cutter], kept: frozenset[str], min_gain: float
) -> dict[str, Ints]:
    """Each cell's bin. A term whose bins do not earn their cost is left out, unless `kept`."""
    information, cost = smooth.information, min_gain * smooth.variance()
    shortfall, chosen = np.zeros(len(smooth.values)), {}
    # The weak go first, so that the strong can make up for what those leave out.
    for name in list(cutters)[::-1] * _SWEEPS:
        where = smooth.layout[name]
        weights = information.diagonal()[where] + 1e-9
        shortfall[where] = 0
        target = smooth.values[where] + information[where] @ shortfall / weights / (1 + OWN_CURVE)
        weights = weights / information[0, 0]
        into, reachable = cutters[name](target.round(8), weights, cost)
        masses = np.bincount(into, weights)
        means = np.bincount(into, weights * reachable) / masses
        level = masses @ means / masses.sum()
        chosen[name] = into
        if masses @ (means - level) ** 2 <= cost * (masses > 1e-9).sum() and name not in kept:
            means[:] = level
            del chosen[name]
        shortfall[where] = smooth.values[where] - means[into]
    return {name: chosen[name] for name in cutters if name in chosen}


def column_cutter(column: Column, max_bins: int, kept: bool) -> Cutter:
    """The exact optimiser, under the column's own limits and with its own bad rates in shape."""
    cells, ordered, settings = column.cells, column.ordered, column.job.settings
    if column.fixed or ordered < 2:
        return lambda target, weights, cost: (np.arange(len(target)), target)
    if "max_bins" in column.job.own_settings:
        max_bins = settings.max_bins
    least = max(settings.min_bins, 1 + kept)
    limits = column.job.with_settings(min_bins=least, max_bins=max(max_bins, least)).settings
    following = Following(cells.counts[:ordered], cells.totals, limits, column.shape)

    def cut(target: Floats, weights: Floats, cost: float) -> tuple[Ints, Floats]:
        shaped = _in_shape(column, target[:ordered], weights[:ordered])
        starts = following.starts(shaped, weights[:ordered], cost)
        into = np.searchsorted(starts, np.arange(ordered), "right") - 1
        apart = len(starts) + np.arange(len(target) - ordered)
        return np.append(into, apart), np.append(shaped, target[ordered:])

    return cut


def _in_shape(column: Column, target: Floats, weights: Floats) -> Floats:
    """The nearest curve whose risk has the column's shape. It turns where the plain bins do."""
    if column.shape == "none":
        return target
    sign = -1 if column.shape in ("ascending", "peak") else 1
    rising, turn = sign * target, len(target)
    if column.shape in ("peak", "valley"):
        woe = sign * column.plain_woe[: len(target)]
        turn = int(np.where(woe == woe.max(), rising, -np.inf).argmax())
    sides = ((slice(turn), True), (slice(turn, None), False))
    parts = [
        isotonic_regression(rising[side], weights=weights[side], increasing=up).x
        for side, up in sides
        if len(rising[side])
    ]
    return np.asarray(sign * np.concatenate(parts))
