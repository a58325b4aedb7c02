"""Statistics of a score against outcomes. A higher `risk` is always worse."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from obligor.metrics.ranking import (
    auc,
    auc_and_ks,
    auc_interval,
    capture,
    confusion,
    gains,
    gini,
    ks,
    ks_cutoff,
    pr_auc,
    risk_counts,
    thresholds,
)

if TYPE_CHECKING:
    from obligor.metrics.calibration import binomial, jeffreys
    from obligor.metrics.probability import (
        brier,
        calibration_intercept,
        calibration_slope,
        ece,
        hosmer_lemeshow,
        log_loss,
        reliability,
        spiegelhalter,
    )
    from obligor.metrics.stability import psi, psi_noise, psi_of_counts

__all__ = [
    "auc",
    "auc_and_ks",
    "auc_interval",
    "binomial",
    "brier",
    "calibration_intercept",
    "calibration_slope",
    "capture",
    "confusion",
    "ece",
    "gains",
    "gini",
    "hosmer_lemeshow",
    "jeffreys",
    "ks",
    "ks_cutoff",
    "log_loss",
    "pr_auc",
    "psi",
    "psi_noise",
    "psi_of_counts",
    "reliability",
    "risk_counts",
    "spiegelhalter",
    "thresholds",
]


def __getattr__(name: str) -> Any:
    # These need SciPy, which binning and ranking should not wait for.
    for module in ("probability", "calibration", "stability") if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
