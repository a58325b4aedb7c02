"""Calibrators: each turns counts per raw PD into a card's `Calibration`."""

import math

import numpy as np
from scipy import optimize, special

from obligor.card.parts import PLACES
from obligor.card.scale import MAX_LOG_ODDS, Calibration, Scale
from obligor.errors import ObligorError, counted
from obligor.metrics.calibration import fit_line, log_odds
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import CONFIDENCE


def sampling_offset(ratio: float) -> Calibration:
    """Undo a sample that kept goods at `ratio` times the rate of bads."""
    return Calibration(method="offset", intercept=round(-math.log(ratio), PLACES))


def offset(counts: RiskCounts, bad_rate: float | None = None) -> Calibration:
    """The shift in log-odds that brings the mean PD to `bad_rate`, or to the loans' own."""
    if bad_rate is None:
        _require_both_classes(counts)
    odds, target = log_odds(counts.risk), bad_rate or counts.bad_rate

    def excess(shift: float) -> float:
        return float(counts.loans @ special.expit(odds - shift)) / counts.total - target

    reach = 2 * MAX_LOG_ODDS + abs(special.logit(target))
    shift = optimize.brentq(excess, -reach, reach, xtol=1e-13)
    return Calibration(method="offset", intercept=round(shift, PLACES))


def platt(counts: RiskCounts) -> Calibration:
    """A logistic regression of the outcomes on the raw log-odds."""
    _require_both_classes(counts)
    line = fit_line(counts, CONFIDENCE)
    if line is None or round(line.slope.value, PLACES) <= 0:
        fault = "has no finite slope" if line is None else "would turn the card upside down"
        raise ObligorError(
            f"Platt calibration {fault} on {_described(counts)}. Give the calibrate stage more "
            'loans, or set calibration.method = "offset".'
        )
    # The card speaks of the odds of being good, so the intercept changes sign.
    intercept, slope = round(-line.intercept.value, PLACES), round(line.slope.value, PLACES)
    return Calibration(method="platt", intercept=intercept, slope=slope)


def isotonic(counts: RiskCounts, scale: Scale) -> Calibration:
    """The best PD that never falls as the raw PD rises, by pooling adjacent violators.

    A step with no bads, or no goods, joins its neighbour, so that no PD is 0 or 1.
    """
    _require_both_classes(counts)
    starts = optimize.isotonic_regression(counts.bads / counts.loans, weights=counts.loans).blocks
    starts = starts[:-1]
    # Steps whose rates differ only by rounding are one step.
    rates = np.add.reduceat(counts.bads, starts) / np.add.reduceat(counts.loans, starts)
    new = np.append(True, np.diff(rates) > 1e-12)
    starts, rates = starts[new], rates[new]
    starts = starts[np.append(True, (rates[:-1] > 0) & (rates[1:] < 1))]
    rates = np.add.reduceat(counts.bads, starts) / np.add.reduceat(counts.loans, starts)
    ends = np.column_stack([starts, np.append(starts[1:], len(counts.risk)) - 1]).ravel()
    scores = (scale.offset - scale.factor * log_odds(counts.risk[ends])).round(PLACES)
    scores, first = np.unique(scores, return_index=True)
    pds = [float(f"{rate:.12g}") for rate in rates.repeat(2)[first]]
    return Calibration(method="isotonic", scores=tuple(scores.tolist()), pds=tuple(pds))


def _described(counts: RiskCounts) -> str:
    return f"{counted(counts.total_goods, 'good')} and {counted(counts.total_bads, 'bad')}"


def _require_both_classes(counts: RiskCounts) -> None:
    if not counts.has_both_classes:
        raise ObligorError(
            f"The loans to calibrate on hold {_described(counts)}. Calibration needs both: give "
            "it more loans."
        )
