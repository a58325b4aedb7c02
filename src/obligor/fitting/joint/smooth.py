"""The smooth model: a penalised logistic regression on cells, whose penalties the rows choose.

Each term's penalty maximises the Laplace approximation of the marginal likelihood, by MacKay's
fixed-point updates. That needs no folds, and so no loan is spent on it.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from obligor.arrays import Floats, Ints, Mask
from obligor.fitting.joint.likelihood import Layout, Likelihood, layout_of

USUAL_VARIANCE = 0.03
"""Of the prior, where the search for each term's own starts."""
_UPDATES = 4
# Each term's variance is pulled toward that of all, as if by this many parameters.
_POOLING = 10.0
_MOST_STEPS = 12
# Half the Newton decrement is the log-likelihood that is left to gain.
_SETTLED = 0.2


@dataclass(frozen=True)
class Smooth:
    """The fitted log-odds of being good by cell, and the information about them."""

    layout: Layout
    values: Floats
    information: Floats

    def variance(self, name: str | None = None) -> float:
        """Of one term or of the score, with each loan weighted by its information."""
        where = self.layout[name] if name else slice(1, None)
        values, total = self.values[where], self.information[0, 0]
        mean = self.information[0, where] @ values / total
        return max(float(values @ self.information[where, where] @ values / total - mean**2), 0.0)


@dataclass(frozen=True)
class Span:
    """A few curves for each term, as a map from their weights to values by cell."""

    cells: Layout
    curves: Mapping[str, Floats]

    @property
    def layout(self) -> Layout:
        return layout_of({name: each.shape[1] for name, each in self.curves.items()})

    def values(self, weights: Floats) -> Floats:
        values = np.zeros(max(where.stop for where in self.cells.values()))
        values[0] = weights[0]
        for name, where in self.layout.items():
            values[self.cells[name]] = self.curves[name] @ weights[where]
        return values

    def pulled(self, by_cell: Floats) -> Floats:
        """The transpose of that map, applied to a vector or to the rows of a matrix."""
        parts = (each.T @ by_cell[self.cells[name]] for name, each in self.curves.items())
        return np.concatenate([by_cell[:1], *parts])


def fit_smooth(
    likelihood: Likelihood,
    bases: Mapping[str, Floats],
    centre: Floats,
    start: Floats,
    penalty: float | None,
    unpooled: Collection[str] = (),
) -> Smooth:
    """The values are shrunk toward `centre`. The information is taken once, at `start`.

    The curves of `unpooled` terms are already scaled to suit the usual variance.
    """
    span, information = Span(likelihood.layout, bases), likelihood.information(start)
    curvature = span.pulled(span.pulled(information).T)
    pull = span.pulled(likelihood.slope(start).gradient + information @ (start - centre))
    sizes = [1, *(each.shape[1] for each in bases.values())]
    term = np.repeat(np.arange(len(sizes)), sizes)
    pooled = np.array([name not in unpooled for name in bases], dtype=bool)
    penalties: Floats = np.where(term > 0, penalty or 1 / USUAL_VARIANCE, 0.0)
    for _ in range(0 if penalty or not bases else _UPDATES):
        penalties = _better_penalties(curvature, pull, penalties, term, pooled)
    factor = (cholesky(curvature + np.diag(penalties), lower=True, check_finite=False), True)

    weights, step, best = np.zeros(len(pull)), cho_solve(factor, pull), -np.inf
    for _ in range(_MOST_STEPS):
        trial = weights + step
        here = likelihood.slope(centre + span.values(trial))
        if (value := here.value - penalties @ trial**2 / 2) < best:
            step = step / 2
            continue
        weights, best = trial, value
        gradient = span.pulled(here.gradient) - penalties * weights
        step = cho_solve(factor, gradient)
        if gradient @ step / 2 < _SETTLED * max(1, information[0, 0] / 1000):
            weights = weights + step
            break
    return Smooth(likelihood.layout, centre + span.values(weights), information)


def _better_penalties(
    curvature: Floats, pull: Floats, penalties: Floats, term: Ints, pooled: Mask
) -> Floats:
    lower = cholesky(curvature + np.diag(penalties), lower=True, check_finite=False)
    root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    weights, variances = root.T @ (root @ pull), np.einsum("ij,ij->j", root, root)
    freedom, squares = (
        np.bincount(term, each, len(pooled) + 1)[1:]
        for each in (1 - penalties * variances, weights**2)
    )
    freedom = freedom.clip(1e-9)
    typical = np.average(np.log(squares / freedom + 1e-4), weights=freedom * pooled + 1e-12)
    shared = np.where(pooled, np.exp(typical), USUAL_VARIANCE)
    return np.asarray(np.append(0, (freedom + _POOLING) / (squares + _POOLING * shared))[term])
