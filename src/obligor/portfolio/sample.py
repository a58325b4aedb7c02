"""What a panel gives a model to learn from: outcomes as text, dates, and notes on its faults."""

import polars as pl

from obligor.data.names import UNSETTLED
from obligor.errors import counted
from obligor.portfolio.labelling import LEFT_OUT
from obligor.portfolio.panel import Panel

NO_HISTORY = "no payment history"
REASONS = pl.Enum([NO_HISTORY, *LEFT_OUT.values()])
CODING = {"bad": ("bad",), "good": ("good",)}
_STAND_IN_YEAR = 2000


def outcome_and_reason(target: str) -> list[pl.Expr]:
    """The outcome as text, and why a row has none."""
    outcome = pl.when(pl.col("bad").is_not_null()).then(pl.col("outcome").cast(pl.String))
    reason = pl.col("reason").replace_strict(LEFT_OUT, default=None, return_dtype=REASONS)
    return [outcome.alias(target), reason.alias(UNSETTLED)]


def as_dates(months: pl.Series, panel: Panel) -> pl.Series:
    """Stages are spans of dates, so months that are only numbers get stand-ins."""
    if panel.calendar.dated:
        return months
    step = pl.lit(months) - panel.calendar.first
    return pl.select(pl.date(_STAND_IN_YEAR + step // 12, step % 12 + 1, 1)).to_series()


def stand_in_notes(panel: Panel) -> list[str]:
    """What a reader must know of the dates that `as_dates` gives."""
    note = (
        f"The months of {panel.name} are numbers, so the dates here are stand-ins: month "
        f"{panel.calendar.first} is shown as January {_STAND_IN_YEAR}."
    )
    return [] if panel.calendar.dated else [note]


def history_notes(panel: Panel, needs_age: bool = True) -> list[str]:
    """How the history was read, and each fault that bears on outcomes, with its rule."""
    idle = ["no_history", "no_amount", *(() if needs_age else ("unknown_age", "before_panel"))]
    faults = panel.faults.filter(~pl.col("fault").is_in(idle))
    return [
        *panel.notes,
        *(
            f"{what} in {panel.name}: {counted(count, unit.removesuffix('s'))}. {rule}."
            for what, count, unit, rule in faults.drop("fault").iter_rows()
        ),
    ]
