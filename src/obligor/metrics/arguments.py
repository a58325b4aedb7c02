"""Check the arrays that the public metrics take."""

from typing import Any

import numpy as np

from obligor.arrays import Floats, Mask
from obligor.errors import ObligorError, quoted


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
