"""An outcome within a horizon: which loans are old enough, and which went bad in time."""

import numpy as np
import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data.names import BAD
from obligor.data.table import cell_place
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, counted
from obligor.study.settings import Labelling


def months_later(days: pl.Series, months: int) -> pl.Series:
    """The same day of a later month, or that month's last day if it is shorter."""
    return days.dt.offset_by(f"{months}mo") if months else days


def too_young(batch: Batch, settings: Labelling) -> Mask:
    """The loans whose horizon ends after the extract, even those that are already bad."""
    horizon, as_of = settings.outcome.horizon, settings.outcome.as_of
    if not (horizon and as_of and settings.date):
        return np.zeros(len(batch), dtype=bool)
    return (months_later(batch[settings.date], horizon) > as_of).fill_null(False).to_numpy()


def within_horizon(rows: Rows, settings: Labelling, table: str) -> tuple[Rows, int, int]:
    """The rows with late bads made good, how many those were, and how many bads had no date."""
    outcome, decided, happened = settings.outcome, settings.date, settings.outcome.event_date
    if not (outcome.horizon and decided and happened):
        return rows, 0, 0
    horizon = outcome.horizon

    def is_undated(batch: Batch) -> pl.Series:
        return batch[BAD] & batch[happened].is_null()

    def is_late(batch: Batch) -> pl.Series:
        event = months_later(batch[happened].fill_null(batch[decided]), outcome.event_lag)
        return batch[BAD] & (event > months_later(batch[decided], horizon))

    def count(batch: Batch) -> Ints:
        return np.array([is_late(batch).sum(), is_undated(batch).sum()])

    late, undated = rows.fold(count).tolist()

    def relabel(batch: Batch) -> Batch:
        if outcome.undated == "error" and (blank := is_undated(batch)).any():
            raise ObligorError(
                f"{cell_place(table, batch, happened, blank.arg_true()[0])}: the loan is bad but "
                f"has no event date ({counted(undated, 'such row')} in all). Fill them in, or if "
                'they never paid, set outcome.undated = "decision_date" (--undated).'
            )
        # An event date that gives only the month reads as the 1st, so only months are compared.
        early = batch[BAD] & (batch[happened] < batch[decided].dt.month_start()).fill_null(False)
        if early.any():
            index = early.arg_true()[0]
            raise ObligorError(
                f"{cell_place(table, batch, happened, index)}: the event on "
                f"{batch[happened][index]} is before the decision on {batch[decided][index]}. "
                "Check both columns, and whether the day comes first (read.day_first)."
            )
        return batch.with_columns((batch[BAD] & ~is_late(batch)).alias(BAD))

    return rows.map(relabel), late, undated
