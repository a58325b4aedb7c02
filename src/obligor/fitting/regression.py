"""Logistic regression by Newton's method, on sums that add across batches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from obligor.arrays import Floats
from obligor.card.parts import PLACES, Estimate
from obligor.fitting.design import Derivatives

EXACT_STEP = 2e-7
"""Newton's method doubles its digits, so the step after one this small is lost in rounding."""
_MOST_STEPS = 25
# WOE coefficients are near 1. One past this is running off to infinity.
_RUNAWAY = 50.0
# When that happens, each is given a standard normal prior around 1.
_RESCUE_PENALTY = 1.0


@dataclass(frozen=True)
class Regression:
    """Coefficients, the first of which is the intercept, with the curvature around them."""

    coefficients: Floats
    inverse: Floats
    """The inverse of the information."""
    covariance: Floats
    """The inverse again, or with sampling weights the sandwich (HC0) estimate."""
    penalised: bool = False

    @property
    def z(self) -> Floats:
        errors = np.sqrt(np.maximum(self.covariance.diagonal(), 1e-300))
        return np.asarray(self.coefficients / errors)

    @property
    def p(self) -> Floats:
        return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in self.z.tolist()])

    def estimates(self) -> list[Estimate]:
        """Rounded well above the noise of summing in another order."""
        errors = np.sqrt(self.covariance.diagonal())
        return [
            Estimate(
                value=round(value, PLACES),
                error=round(error, PLACES),
                z=round(z, 6),
                p=float(f"{p:.6g}"),
            )
            for value, error, z, p in np.column_stack(
                [self.coefficients, errors, self.z, self.p]
            ).tolist()
        ]

    def without(self, dropped: Sequence[int]) -> "Regression":
        """The model with some terms fixed at 0, if the likelihood were exactly quadratic."""
        gone = np.array(dropped, dtype=np.intp)
        kept = np.delete(np.arange(len(self.coefficients)), gone)
        kept_kept, kept_gone, gone_gone = (
            np.ix_(kept, kept),
            np.ix_(kept, gone),
            np.ix_(gone, gone),
        )
        shift = np.linalg.solve(self.inverse[gone_gone], self.inverse[kept_gone].T).T
        cross = shift @ self.covariance[kept_gone].T
        moved = shift @ self.covariance[gone_gone] @ shift.T
        return Regression(
            self.coefficients[kept] - shift @ self.coefficients[gone],
            self.inverse[kept_kept] - shift @ self.inverse[kept_gone].T,
            self.covariance[kept_kept] - cross - cross.T + moved,
            self.penalised,
        )


def regress(
    derivatives: Callable[[Floats], Derivatives], start: Floats, tolerance: float = EXACT_STEP
) -> Regression:
    """Maximum likelihood. Where the classes separate and it has no maximum, a penalised fit."""
    found = _newton(derivatives, start, tolerance, penalty=0.0)
    found = found or _newton(derivatives, np.zeros_like(start), tolerance, _RESCUE_PENALTY)
    assert found is not None, "a penalised likelihood always has a maximum"
    return found


def _newton(
    derivatives: Callable[[Floats], Derivatives], start: Floats, tolerance: float, penalty: float
) -> Regression | None:
    prior = np.full(len(start), penalty)
    prior[0] = 0
    at, step, best = start, np.zeros_like(start), -math.inf
    for _ in range(_MOST_STEPS * (8 if penalty else 1)):
        here = derivatives(at + step)
        value = here.value - prior @ (at + step - 1) ** 2 / 2
        if value < best - 1e-9 * abs(best):
            step = step / 2
            continue
        at, best = at + step, value
        try:
            inverse = np.linalg.inv(here.information + np.diag(prior)).astype(np.float64)
        except np.linalg.LinAlgError:
            return None
        step = inverse @ (here.gradient - prior * (at - 1))
        size = np.abs(step).max()
        if not penalty and not np.abs(at[1:] + step[1:]).max(initial=0) < _RUNAWAY:
            return None
        if size < tolerance:
            covariance = inverse @ (here.spread + np.diag(prior)) @ inverse
            return Regression(at + step, inverse, covariance, penalised=bool(penalty))
    return None
