"""Check the arrays that the public metrics take."""

from typing import Any

import numpy as np

from obligor.arrays import Floats, Mask
from obligor.data.loans import Outcomes
from obligor.errors import ObligorError, quoted


def checked(bad: Any, risk: Any, weight: Any, count: Any, name: str) -> tuple[Floats, Outcomes]:
    """The risks and their outcomes. A `pd` must be a probability."""
    is_bad = outcomes(bad)
    rows = len(is_bad)
    values = numbers(risk, name, rows)
    if name == "pd":
        refuse_rows((values < 0) | (values > 1), values, name, "is not a probability from 0 to 1")
    sizes = weights(count, "count", rows), weights(weight, "weight", rows)
    each = Outcomes(is_bad, *sizes)
    if not rows or (each.mass is not None and not each.mass.any()):
        raise ObligorError("There are no loans to measure.")
    return values, each


def level(confidence: float) -> float:
    """A confidence level."""
    if not 0 < confidence < 1:
        raise ObligorError(f"confidence must be between 0 and 1 (got {confidence}).")
    return confidence


def band_count(bands: int) -> int:
    if bands < 1:
        raise ObligorError(f"bands must be 1 or more (got {bands}).")
    return bands


def numbers(values: Any, name: str, length: int | None = None) -> Floats:
    """One number per row, with no blanks."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ObligorError(f"{name} must hold numbers, with no blanks.") from None
    if array.ndim != 1:
        raise ObligorError(f"{name} must be one column of numbers (got shape {array.shape}).")
    if length is not None and len(array) != length:
        raise ObligorError(f"{name} has {len(array):,} values, and the outcomes have {length:,}.")
    refuse_rows(np.isnan(array), array, name, "is blank. Leave such rows out")
    return array


def refuse_rows(faulty: Mask, values: Floats, name: str, fault: str) -> None:
    """Name the first faulty row, if there is one."""
    if faulty.any():
        index = int(faulty.argmax())
        raise ObligorError(f"{name}, row {index + 1}: {quoted(values[index])} {fault}.")


def outcomes(bad: Any) -> Mask:
    """Outcomes coded 1 or true for bad, and 0 or false for good."""
    if getattr(bad, "dtype", None) == np.bool_ and np.ndim(bad) == 1:
        return np.asarray(bad)
    values = numbers(bad, "bad")
    is_bad = values == 1
    refuse_rows(~is_bad & (values != 0), values, "bad", "is neither 1 (bad) nor 0 (good)")
    return np.asarray(is_bad)


def weights(weight: Any, name: str, length: int) -> Floats | None:
    """Weights or counts, if any were given."""
    if weight is None:
        return None
    values = numbers(weight, name, length)
    refuse_rows((values < 0) | np.isinf(values), values, name, "is negative or infinite")
    return values
