"""A fitted card as log-odds, and the card again with each characteristic's share rescaled."""

from dataclasses import dataclass

import numpy as np

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.card.parts import PLACES, Estimate, Points
from obligor.fitting.multipliers import Terms
from obligor.fitting.points import choose_scale, rounded_points
from obligor.metrics.intervals import two_sided_p
from obligor.study.scaling import Scaling


@dataclass(frozen=True)
class Adjustable:
    """A fitted card's log-odds of being good: a constant, and a term per characteristic."""

    terms: Terms
    constant: float
    scaling: Scaling

    @classmethod
    def of(cls, card: Card, scaling: Scaling) -> "Adjustable":
        scale, calibration = card.scale, card.calibration
        assert scale is not None
        assert card.intercept is not None
        constant = card.intercept.value
        if calibration:
            constant = calibration.intercept + calibration.slope * constant
        base = scale.offset + scale.factor * constant
        spread = (base - card.base.exact) / len(card.characteristics)
        by_bin = [
            (np.array([bin_.exact for bin_ in each.bins]) - spread) / scale.factor
            for each in card.characteristics
        ]
        return cls(Terms(card, by_bin), constant, scaling)

    def moved(self, change: Floats) -> Card:
        """The card with `change` added to its constant and to each multiplier, which is 1."""
        card = self.terms.card
        if not change.any():
            return card
        shift, *changes = change.tolist()
        constant = self.constant + shift
        log_odds = [(1 + c) * own for c, own in zip(changes, self.terms.by_bin, strict=True)]
        scale = choose_scale(self.scaling, constant, log_odds)
        base = scale.offset + scale.factor * constant
        spread = base / len(log_odds) if self.scaling.base == "spread" else 0.0
        characteristics = []
        for each, values, own in zip(card.characteristics, log_odds, changes, strict=True):
            bins = [
                bin_.model_copy(update=rounded_points(spread + scale.factor * value))
                for bin_, value in zip(each.bins, values.tolist(), strict=True)
            ]
            slope = each.coefficient
            slope = slope and _no_surer(slope, slope.value * (1 + own))
            characteristics.append(each.model_copy(update={"bins": bins, "coefficient": slope}))
        assert card.intercept is not None
        stretch = card.calibration.slope if card.calibration else 1.0
        parts = {
            "characteristics": characteristics,
            "base": Points(**rounded_points(0.0 if spread else base)),
            "scale": scale,
            "intercept": _no_surer(card.intercept, card.intercept.value + shift / stretch),
        }
        return card.model_copy(update=parts)


def _no_surer(observed: Estimate, value: float) -> Estimate:
    """Inferred outcomes are no evidence, so the error never falls and |z| never rises."""
    if abs(value) >= abs(observed.value) > 0:
        growth = value / observed.value
        error, z, p = observed.error * abs(growth), observed.z * np.sign(growth), observed.p
    else:
        error, z = observed.error, value / observed.error if observed.error else 0.0
        p = float(f"{two_sided_p(z):.6g}")
    return Estimate(value=round(value, PLACES), error=round(error, PLACES), z=round(z, 6), p=p)
