"""What each row counts for, whether or not it has an outcome."""

from typing import NamedTuple

import numpy as np

from obligor.arrays import Floats, Ints, Mask
from obligor.data.names import BAD, COUNT, UNOBSERVED, WEIGHT
from obligor.engine import Batch, look_up

GOOD_LOAN, BAD_LOAN, NO_OUTCOME = range(3)


class Masses(NamedTuple):
    """None stands for 1 in every row."""

    loans: Floats | None
    weight: Floats | None
    squares: Floats | None


def masses(batch: Batch) -> Masses:
    """Each row's loans, their weight, and the sum of their squared weights."""
    count, weight = (batch[n].to_numpy() if n in batch else None for n in (COUNT, WEIGHT))
    if weight is None:
        return Masses(count, count, count)
    mass = weight if count is None else weight * count
    return Masses(count, mass, mass * weight)


def outcome_classes(batch: Batch) -> Ints:
    """Each row as a good loan, a bad loan, or one with no outcome."""
    bad: Mask = batch[BAD].to_numpy()
    if UNOBSERVED not in batch:
        return bad.view(np.uint8)
    return np.asarray(bad.view(np.uint8) + 2 * batch[UNOBSERVED].to_numpy().view(np.uint8))


def ranked(values: Ints) -> tuple[Ints, Ints]:
    """The distinct whole numbers, and each row's place among them. It needs no sort.

    >>> [each.tolist() for each in ranked(np.array([7, 3, 7]))]
    [[3, 7], [1, 0, 1]]
    """
    low = int(values.min()) if len(values) else 0
    steps = values - low
    present = np.bincount(steps) > 0
    return np.flatnonzero(present) + low, look_up(present.cumsum() - 1, steps)
