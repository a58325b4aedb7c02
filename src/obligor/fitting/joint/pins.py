"""The bounds that a modeller puts on a characteristic's points."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from obligor.arrays import Floats
from obligor.binning.binned import Binned, Job
from obligor.card.coding import Coder, NumberAxis
from obligor.card.rules import bin_labels
from obligor.data.column_type import ColumnType
from obligor.errors import quoted


def bounds_of(job: Job, binned: Binned, type_: ColumnType) -> tuple[Floats, Floats]:
    """Each bin's least and most points."""
    settings = job.settings
    low, high = np.full(len(binned.woe), -np.inf), np.full(len(binned.woe), np.inf)
    for setting, least, most in (("points", 1, 1), ("min_points", 1, 0), ("max_points", 0, 1)):
        given = getattr(settings, setting)
        if given is None:
            continue
        named = (
            [(_bin_named(job, binned, type_, setting, key), each) for key, each in given.items()]
            if isinstance(given, Mapping)
            else [(at, given) for at in range(len(low))]
        )
        for at, points in named:
            low[at] = max(low[at], points) if least else low[at]
            high[at] = min(high[at], points) if most else high[at]
    return low, high


def _bin_named(job: Job, binned: Binned, type_: ColumnType, setting: str, key: str) -> int:
    """By its label, by `missing` or `other`, or by a value that falls in it."""
    labels, key = bin_labels(binned.rules), key.strip()
    coder = Coder(binned.rules, {job.name: type_})
    axis = coder.axes[job.name]
    if key in labels:
        return labels.index(key)
    if key.lower() == "missing":
        return int(coder.bins[axis.blank])
    if isinstance(axis, NumberAxis):
        with suppress(ValueError):
            if not math.isnan(value := float(key.removeprefix("code "))):
                return int(coder.bins[axis.atom(value)])
    elif (atom := axis.atom(key)) < len(axis.named) or key.lower() == "other":
        return int(coder.bins[atom])
    raise job.refusal(
        f"{setting} names {quoted(key)}, which is not a bin or a value in one. The bins are: "
        f"{'; '.join(labels)}."
    )
