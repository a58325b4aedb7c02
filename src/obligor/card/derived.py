"""Evaluate a derived feature, on a batch or on one applicant, with the same arithmetic."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from obligor.arrays import Floats
from obligor.card.parts import Derived
from obligor.study.formula import Column, Expression, Number, Operator, columns_in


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
        values = np.asarray(columns[expression.column], dtype=np.float64)
        for code in expression.codes:
            values = np.where(values == code, np.nan, values)
        return values
    if isinstance(expression, Number):
        return np.asarray(expression.number)
    operands = (_evaluate(operand, columns) for operand in expression.operands)
    return _OPERATIONS[expression.operator](*operands)


def needed_by(names: Iterable[str], derived: Sequence[Derived]) -> tuple[list[Derived], list[str]]:
    """The derived features and raw columns that some features rest on."""
    needed = dict.fromkeys(names)
    for feature in reversed(derived):
        if feature.name in needed:
            needed |= dict.fromkeys(name for name, _ in columns_in(feature.expression))
    used = [feature for feature in derived if feature.name in needed]
    return used, [name for name in needed if all(name != feature.name for feature in used)]
