"""Drop candidates that repeat stronger ones, from the correlations of their WOE.

Names come in order of preference: those that must be kept, then by falling IV.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from obligor.arrays import Floats
from obligor.errors import ObligorError, quoted
from obligor.fitting.screening import Verdict

# Above this VIF a column is a sum of others, and no regression can tell them apart.
DEPENDENT = 1e6


@dataclass(frozen=True)
class Correlations:
    """Covariances of WOE between named columns."""

    names: list[str]
    covariance: Floats

    def among(self, names: Sequence[str]) -> "Correlations":
        position = {name: index for index, name in enumerate(self.names)}
        chosen = [position[name] for name in names]
        return Correlations(list(names), self.covariance[np.ix_(chosen, chosen)])

    def without(self, names: Collection[str]) -> "Correlations":
        return self.among([name for name in self.names if name not in names])

    @property
    def matrix(self) -> Floats:
        deviation = np.sqrt(self.covariance.diagonal())
        return np.asarray(self.covariance / np.outer(deviation, deviation)).round(10)

    def inverse(self) -> Floats:
        return np.linalg.inv(self.matrix + 1e-9 * np.eye(len(self.names))).astype(np.float64)

    def vifs(self) -> dict[str, float]:
        """Variance inflation factors: 1 / (1 − R²) of each column on the others."""
        return dict(zip(self.names, self.inverse().diagonal().round(6).tolist(), strict=True))


def correlated(found: Correlations, limit: float, keep: Collection[str]) -> dict[str, Verdict]:
    """Each column that is too close to a preferred one."""
    size, dropped = np.abs(found.matrix), {}
    kept: list[int] = []
    for index, name in enumerate(found.names):
        closest = kept[int(size[index, kept].argmax())] if kept else index
        if kept and size[index, closest] > limit and name not in keep:
            reason = (
                f"Its WOE correlates {size[index, closest]:.2f} with that of "
                f"{quoted(found.names[closest])}, above {limit:g}."
            )
            dropped[name] = Verdict("correlation", reason)
        else:
            kept.append(index)
    return dropped


def inflated(found: Correlations, limit: float, keep: Collection[str]) -> dict[str, Verdict]:
    """Iterative VIF. Of the most inflated column and its closest partner, the weaker goes.

    Dropping the most inflated one itself would often cost the best predictor, such as a bureau
    score that sums up the others.
    """
    dropped: dict[str, Verdict] = {}
    left, inverse = list(found.names), found.inverse()
    while True:
        vifs = inverse.diagonal()
        free = np.array([name not in keep for name in left])
        over = (vifs > min(limit, DEPENDENT)) & (free | (vifs > DEPENDENT))
        if not over.any():
            return dropped
        worst = int(np.where(over, np.minimum(vifs, DEPENDENT).round(6), 0).argmax())
        partial = (np.abs(inverse[worst]) / np.sqrt(vifs * vifs[worst])).round(6)
        partial[worst] = 0
        partner = len(vifs) - 1 - int(partial[::-1].argmax())
        stays, goes = (left[index] for index in sorted((worst, partner)))
        if goes in keep:
            raise ObligorError(
                f"selection.keep cannot hold: {quoted(goes)} repeats {quoted(stays)} exactly."
            )
        size = "unbounded" if vifs[worst] > DEPENDENT else f"{vifs[worst]:.1f}, above {limit:g}"
        reason = f"It overlaps with {quoted(stays)} and others: VIF {size}."
        dropped[goes] = Verdict("VIF", reason)
        index = left.index(goes)
        del left[index]
        if vifs[worst] > DEPENDENT:
            inverse = found.among(left).inverse()  # an update would lose most of its digits
        else:
            inverse = inverse - np.outer(inverse[index], inverse[index]) / inverse[index, index]
            inverse = np.delete(np.delete(inverse, index, axis=0), index, axis=1)


def clustered(found: Correlations, limit: float, keep: Collection[str]) -> dict[str, Verdict]:
    """Variable clustering: of each cluster, only the preferred column stays."""
    dropped: dict[str, Verdict] = {}
    for cluster in _clusters(found.matrix, np.arange(len(found.names)), limit):
        first, *others = (found.names[index] for index in cluster)
        reason = f"In a cluster with {quoted(first)}, which stands for it."
        dropped |= {name: Verdict("clustering", reason) for name in others if name not in keep}
    return dropped


def _clusters(matrix: Floats, members: np.ndarray, limit: float) -> list[np.ndarray]:
    """Split on the first two principal components, by quartimax, while the second is large."""
    if len(members) < 2:
        return [members]
    values, vectors = np.linalg.eigh(matrix[np.ix_(members, members)])
    if round(values[-2], 9) <= limit:
        return [members]
    loadings = vectors[:, -1] * np.sqrt(values[-1]) + 1j * vectors[:, -2] * np.sqrt(values[-2])
    # In a plane, the quartimax angle is a quarter of the angle of the summed fourth powers.
    rotated = loadings * np.exp(-0.25j * np.angle((loadings**4).sum()))
    lean = np.abs(rotated.real) - np.abs(rotated.imag)
    first = lean > 0
    if first.all() or not first.any():
        first = np.arange(len(members)) != lean.argmin()
    return _clusters(matrix, members[first], limit) + _clusters(matrix, members[~first], limit)
