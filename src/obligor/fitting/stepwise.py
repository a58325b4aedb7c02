"""Stepwise selection on one accumulated Hessian, without a pass over the rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from obligor.errors import ObligorError, quoted
from obligor.fitting.regression import Regression
from obligor.fitting.screening import Verdict
from obligor.study.selection import Selection


def stepwise(full: Regression, names: Sequence[str], limits: Selection) -> dict[str, Verdict]:
    """The terms to drop. The worst offender leaves in turn, then each may come back once."""
    if len(limits.keep) > (limits.max_features or math.inf):
        raise ObligorError(f"selection.keep lists more than max_features = {limits.max_features}.")
    dropped: dict[str, Verdict] = {}
    model, present = full, list(names)
    while present and (offender := _worst(model, present, limits)):
        name, dropped[name] = offender
        model = model.without([1 + present.index(name)])
        present.remove(name)
    # The last to leave has just failed in this very company.
    restrict = _restrictor(full, names)
    for name in list(dropped)[-2::-1]:
        trial = [each for each in names if each == name or each not in dropped]
        model = restrict(trial)
        if all(model.coefficients[1:] > 0) and _worst(model, trial, limits) is None:
            del dropped[name]
    return dropped


def restricted(full: Regression, names: Sequence[str], kept: Sequence[str]) -> Regression:
    """The quadratic approximation of the model with only the `kept` terms."""
    return _restrictor(full, names)(kept)


def _restrictor(full: Regression, names: Sequence[str]) -> Callable[[Sequence[str]], Regression]:
    """Each call then costs only as much as the small model, however many terms the full one has."""
    information = np.linalg.inv(full.inverse)
    pull, spread = information @ full.coefficients, information @ full.covariance @ information
    position = {name: index for index, name in enumerate(names, start=1)}

    def restrict(kept: Sequence[str]) -> Regression:
        terms = [0, *(position[name] for name in kept)]
        block = np.ix_(terms, terms)
        inverse = np.linalg.inv(information[block]).astype(np.float64)
        return Regression(
            inverse @ pull[terms], inverse, inverse @ spread[block] @ inverse, full.penalised
        )

    return restrict


def _worst(model: Regression, names: list[str], limits: Selection) -> tuple[str, Verdict] | None:
    """The term that most needs to go: by sign, then by p, then by size, then by the count."""
    value, z, p = model.coefficients[1:].round(9), model.z[1:].round(6), model.p[1:]
    free = np.array([name not in limits.keep for name in names])
    largest = limits.max_coefficient or math.inf
    surplus = np.full(len(names), len(names) > (limits.max_features or math.inf))

    def first(offends: np.ndarray, badness: np.ndarray) -> int | None:
        # Among equals the later, weaker one goes.
        ranks = np.where(offends & free, badness, -np.inf)[::-1]
        return len(names) - 1 - int(ranks.argmax()) if (offends & free).any() else None

    if (i := first(value <= 0, -z)) is not None:
        reason = (
            f"Wrong sign beside the others (coefficient {value[i]:.2f}): risk would earn points."
        )
        return names[i], Verdict("sign", reason)
    if (value <= 0).any():
        return _rival(model, names, int(value.argmin()), free)
    if (i := first(p > limits.max_p, -z)) is not None:
        reason = f"Adds too little to the others: p = {p[i]:.3f}, above {limits.max_p:g}."
        return names[i], Verdict("stepwise", reason)
    if (i := first(value < limits.min_coefficient, -value)) is not None:
        reason = f"Coefficient {value[i]:.2f} is under {limits.min_coefficient:g}."
        return names[i], Verdict("coefficient size", reason)
    if (i := first(value > largest, value)) is not None:
        return names[i], Verdict(
            "coefficient size", f"Coefficient {value[i]:.2f} is above {largest:g}."
        )
    if (i := first(surplus, -z)) is not None:
        reason = f"Adds least (z = {z[i]:.1f}), and max_features is {limits.max_features}."
        return names[i], Verdict("stepwise", reason)
    return None


def _rival(model: Regression, names: list[str], kept: int, free: np.ndarray) -> tuple[str, Verdict]:
    """The term whose going does most to right the sign of one that must be kept."""
    if not free.any():
        raise ObligorError(
            f"selection.keep cannot hold: beside the other kept columns, {quoted(names[kept])} "
            "gets the wrong sign, so risk would earn points. Keep fewer."
        )
    gain = -model.inverse[1 + kept, 1:] / model.inverse.diagonal()[1:] * model.coefficients[1:]
    rival = names[int(np.where(free, gain, -np.inf).argmax())]
    return rival, Verdict("sign", f"It gave {quoted(names[kept])}, which is kept, the wrong sign.")
