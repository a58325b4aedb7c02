"""Give each bin the log-odds that bring the card nearest to the smooth model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.binning.binned import Binned
from obligor.binning.woe import class_shares
from obligor.fitting.joint.limits import Limits, nearest, stacked
from obligor.fitting.joint.recut import OWN_CURVE
from obligor.fitting.joint.smooth import Smooth, Span

# A constant can move between a characteristic and the base, so a light pull fixes its level.
_LEVEL_PULL = 100.0


@dataclass(frozen=True)
class Term:
    """A characteristic's bins, and how the smooth model's cells fall into them."""

    binned: Binned
    into: Ints
    limits: Limits
    anchors: Floats
    """The weights of the mean of its bins' log-odds that is held at `level`."""
    level: float = 0.0


def neutral_weights(binned: Binned) -> Floats:
    """The weights under which WOE averages 0, so that 0 points mean what they do on a WOE card.

    They are the logarithmic means of each bin's shares of goods and of bads.
    """
    goods, bads = class_shares(binned.counts, binned.totals)
    weights = (goods + bads) / 2
    np.divide(goods - bads, binned.woe, out=weights, where=np.abs(binned.woe) > 1e-4)
    return np.asarray(weights / weights.sum())


def fit_table(smooth: Smooth, terms: Mapping[str, Term]) -> dict[str, Floats]:
    """The log-odds of each bin. Those of a bin without loans mean nothing yet."""
    ones = {name: np.eye(len(term.anchors))[term.into] for name, term in terms.items()}
    span, information = Span(smooth.layout, ones), smooth.information / smooth.information[0, 0]
    pulled = span.pulled(information)
    curvature, pull = span.pulled(pulled.T), pulled @ smooth.values
    sums = span.pulled(information.diagonal() * smooth.values)
    for term, where in zip(terms.values(), span.layout.values(), strict=True):
        masses = curvature.diagonal()[where] + 1e-7
        own = sums[where] / masses
        own += term.level - term.anchors @ own
        level = _LEVEL_PULL * term.anchors
        curvature[where, where] += np.diag(OWN_CURVE * masses) + np.outer(level, term.anchors)
        pull[where] += OWN_CURVE * masses * own + level * term.level
    found = nearest(curvature, pull, *stacked([term.limits for term in terms.values()]))
    assert found is not None, "each characteristic's limits are known to be possible"
    return {name: terms[name].limits.exactly(found[where]) for name, where in span.layout.items()}


def bounded(term: Term, values: Floats, low: Floats, high: Floats) -> Term | None:
    """The term under more limits, or None if they cannot hold.

    The bins that the limits leave alone keep their level. Otherwise a pin could be met by moving
    the whole characteristic against the base, which would change nobody's score.
    """
    limits, weights = term.limits.within(low, high), term.anchors + 1e-4
    moved = nearest(np.diag(weights), weights * values, *limits.inequalities())
    if moved is None or (limits.low > limits.high).any():
        return None
    anchors = term.anchors * (np.abs(moved - values) < 1e-7)
    anchors = anchors / anchors.sum() if anchors.any() else term.anchors
    return Term(term.binned, term.into, limits, anchors, float(anchors @ moved))
