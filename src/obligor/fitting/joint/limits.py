"""What a characteristic's points must obey, and the nearest points that do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.optimize import nnls

from obligor.arrays import Floats
from obligor.binning.binned import Binned
from obligor.binning.woe import THIN_BIN

_PLACES = 6


@dataclass(frozen=True)
class Limits:
    """On the log-odds of being good, by bin."""

    order: tuple[tuple[int, int], ...]
    """Pairs of bins, of which the first gets at least as much as the second."""
    low: Floats
    high: Floats

    def inequalities(self) -> tuple[Floats, Floats]:
        """As `rows @ values >= floors`."""
        unit, (better, worse) = np.eye(len(self.low)), np.array(self.order, int).reshape(-1, 2).T
        rows = np.vstack([unit[better] - unit[worse], unit, -unit])
        floors = np.concatenate([np.zeros(len(better)), self.low, -self.high])
        return rows[np.isfinite(floors)], floors[np.isfinite(floors)]

    def within(self, low: Floats, high: Floats) -> "Limits":
        return replace(self, low=np.maximum(self.low, low), high=np.minimum(self.high, high))

    def exactly(self, values: Floats) -> Floats:
        """A solution, rounded above the noise of summing and with no limit missed by rounding."""
        values = values.round(_PLACES).clip(self.low, self.high)
        for bound in (*self.low[np.isfinite(self.low)], *self.high[np.isfinite(self.high)]):
            values[np.abs(values - bound) < 2 * 10.0**-_PLACES] = bound
        while broken := [(a, b) for a, b in self.order if values[a] < values[b]]:
            for better, worse in broken:
                values[worse] = min(values[worse], values[better])
        return values + 0.0


def limits_of(binned: Binned, neutral: Sequence[int] = ()) -> Limits:
    """Points follow the bins' own risk from one interval or group to the next, and the age rule."""
    woe, filled, loans = binned.woe, binned.filled, binned.counts[:, :2].sum(axis=1)
    low, high = np.full(len(woe), -np.inf), np.full(len(woe), np.inf)
    single = [rule for rule in binned.rules if len(rule.when) == 1 and filled[rule.bin]]
    groups = sorted({r.bin for r in single if r.kind == "categories"}, key=lambda at: (woe[at], at))
    chain = [rule.bin for rule in single if rule.kind == "interval"] or groups
    order = [(a, b) if woe[a] >= woe[b] else (b, a) for a, b in pairwise(chain)]
    order += binned.age.order(binned.rules) if binned.age else []
    # Too few loans to speak against their own outcomes.
    thin = filled & (loans < THIN_BIN) & ~np.isin(np.arange(len(woe)), chain)
    low[thin & (woe > 0)], high[thin & (woe < 0)] = 0, 0
    for rule in binned.rules:
        if not rule.when:
            high[rule.bin] = 0
    low[list(neutral)] = high[list(neutral)] = 0
    return Limits(tuple((a, b) for a, b in order if filled[a] and filled[b]), low, high)


def stacked(limits: Sequence[Limits]) -> tuple[Floats, Floats]:
    """The inequalities of several characteristics, after a free intercept."""
    rows, floors = zip(*(each.inequalities() for each in limits), strict=True)
    return block_diag(np.zeros((0, 1)), *rows), np.concatenate(floors)


def nearest(curvature: Floats, pull: Floats, rows: Floats, floors: Floats) -> Floats | None:
    """The least of x'Ax/2 − b'x with `rows @ x >= floors`, or None if no x meets those.

    This is Lawson and Hanson's least-distance problem, which non-negative least squares solves.
    """
    lower = cholesky(curvature, lower=True)
    free = solve_triangular(lower, pull, lower=True)
    if len(floors):
        normals = solve_triangular(lower, rows.T, lower=True)
        system = np.vstack([normals, floors - normals.T @ free])
        system /= np.linalg.norm(normals, axis=0)
        goal = np.append(np.zeros(len(pull)), 1)
        residual = system @ nnls(system, goal, maxiter=50 * len(floors))[0] - goal
        if -residual[-1] < 1e-9:
            return None
        free = free - residual[:-1] / residual[-1]
    return np.asarray(solve_triangular(lower, free, lower=True, trans="T"))
