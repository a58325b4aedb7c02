"""Evaluate a derived feature, on a batch or on one applicant, with the same arithmetic."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from obligor.arrays import Floats
from obligor.study.formula import Column, Expression, Number, Operator


def _month_number(days: Floats) -> Floats:
    known = np.where(np.isnan(days), 0, days).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, known.astype("datetime64[M]").astype(np.float64))


def _coalesce(value: Floats, otherwise: Floats) -> Floats:
    return np.where(np.isnan(value), otherwise, value)


_OPERATIONS: dict[Operator, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda a, b: np.where(b == 0, np.nan, np.divide(a, b)),
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "coalesce": _coalesce,
    "months_between": lambda start, end: _month_number(end) - _month_number(start),
    "days_between": lambda start, end: end - start,
}


def evaluate(expression: Expression, columns: Mapping[str, Any]) -> Floats:
    """The expression over doubles. Blanks are NaN, and so is a division by zero."""
    with np.errstate(all="ignore"):
        return _evaluate(expression, columns)


def _evaluate(expression: Expression, columns: Mapping[str, Any]) -> Floats:
    if isinstance(expression, Column):
        return np.asarray(columns[expression.column], dtype=np.float64)
    if isinstance(expression, Number):
        return np.asarray(expression.number)
    operands = (_evaluate(operand, columns) for operand in expression.operands)
    return _OPERATIONS[expression.operator](*operands)
