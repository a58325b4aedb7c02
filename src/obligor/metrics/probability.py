"""How true a column of PDs is."""

from typing import Any, TypeVar

import polars as pl

from obligor.errors import ObligorError
from obligor.metrics import arguments, calibration
from obligor.metrics.calibration import Tested
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import BANDS, CONFIDENCE

T = TypeVar("T")


def _counts(bad: Any, pd: Any, weight: Any, count: Any) -> RiskCounts:
    return RiskCounts.of(*arguments.checked(bad, pd, weight, count, "pd"))


def _defined(result: T | None, reason: str) -> T:
    if result is None:
        raise ObligorError(reason)
    return result


def brier(bad: Any, pd: Any, weight: Any = None, count: Any = None) -> float:
    """The mean of (outcome − PD)².

    >>> round(brier([0, 1], [0.1, 0.7]), 3)
    0.05
    """
    return calibration.brier_estimate(_counts(bad, pd, weight, count), CONFIDENCE).value


def log_loss(bad: Any, pd: Any, weight: Any = None, count: Any = None) -> float:
    """The mean of −ln(the probability given to what happened)."""
    return calibration.log_loss_estimate(_counts(bad, pd, weight, count), CONFIDENCE).value


def reliability(
    bad: Any,
    pd: Any,
    weight: Any = None,
    count: Any = None,
    bands: int = BANDS,
    confidence: float = CONFIDENCE,
) -> pl.DataFrame:
    """Mean PD against bad rate by band, with intervals and the Jeffreys and binomial tests."""
    return calibration.reliability_table(
        _counts(bad, pd, weight, count), arguments.band_count(bands), arguments.level(confidence)
    )


def ece(bad: Any, pd: Any, weight: Any = None, count: Any = None, bands: int = BANDS) -> float:
    """The expected calibration error, over bands of about equal size."""
    return calibration.expected_calibration_error(reliability(bad, pd, weight, count, bands))


def calibration_slope(bad: Any, pd: Any, weight: Any = None, count: Any = None) -> float:
    """The slope of outcomes on the PD's log-odds: 1 if true, and under 1 if PDs are too extreme."""
    line = calibration.fit_line(_counts(bad, pd, weight, count), CONFIDENCE)
    return _defined(line, "The slope needs goods and bads whose PDs vary and overlap.").slope.value


def calibration_intercept(bad: Any, pd: Any, weight: Any = None, count: Any = None) -> float:
    """The shift in log-odds that makes the mean PD true: above 0 if PDs are too low."""
    line = calibration.fit_line(_counts(bad, pd, weight, count), CONFIDENCE, free_slope=False)
    return _defined(line, "The intercept needs goods and bads.").intercept.value


def hosmer_lemeshow(
    bad: Any,
    pd: Any,
    weight: Any = None,
    count: Any = None,
    bands: int = BANDS,
    fitted: bool = False,
) -> Tested:
    """The Hosmer-Lemeshow test. Set `fitted` if the PDs were fitted on these rows."""
    found = calibration.hosmer_lemeshow_test(reliability(bad, pd, weight, count, bands), fitted)
    return _defined(found, "On fitted rows, the Hosmer-Lemeshow test needs at least three bands.")


def spiegelhalter(bad: Any, pd: Any, weight: Any = None, count: Any = None) -> Tested:
    """Spiegelhalter's z test.

    >>> round(spiegelhalter([0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4, 0.8]).statistic, 6)
    -0.258199
    """
    found = calibration.spiegelhalter_test(_counts(bad, pd, weight, count), BANDS)
    return _defined(found, "Spiegelhalter's test needs some PD other than 0, 0.5 and 1.")
