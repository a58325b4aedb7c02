"""Reject inference from end to end, for a fitted card and its loans."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import Coded
from obligor.data.loans import Totals
from obligor.data.names import WEIGHT
from obligor.data.table import Table
from obligor.data.text import categories
from obligor.engine import Batch, Rows, one_blas_thread
from obligor.fitting.baseline import recounted
from obligor.fitting.multipliers import cells_in
from obligor.rejects.declined import LEFT_OUT, read_declined
from obligor.rejects.inference import infer
from obligor.rejects.tables import inference_tables
from obligor.study.rejects import RejectSettings
from obligor.study.settings import Recipe
from obligor.study.stages import Window


@dataclass(frozen=True)
class Accepts:
    """The typed loans that were approved, by the part that they play."""

    train: Rows
    same_period: Rows
    """All the loans of the train period, with which dated rejects are compared."""
    every: Rows
    """With which undated rejects are compared."""
    stage: str
    observed: Rows
    """The loans of `stage`, on which cards are measured."""
    window: Window | None = None


@dataclass(frozen=True, repr=False)
class RejectInference:
    """A card before and after reject inference, with the tables that show what was assumed."""

    card: Card
    """With the chosen assumption in its points, unless `apply` is false."""
    accepts_only: Card
    tables: dict[str, pl.DataFrame]
    """`rejects`, `reject_bands`, `reject_sensitivity` and `reject_points`."""
    notes: tuple[str, ...]
    """How the rejects were read."""

    @property
    def sensitivity(self) -> pl.DataFrame:
        return self.tables["reject_sensitivity"]

    def __repr__(self) -> str:
        method, uplift = self.tables["rejects"].select("method", "uplift").row(0)
        used = f"{method}, uplift {uplift:g}"
        return f"<Reject inference ({used}): {self.card!r}, tables {', '.join(self.tables)}>"


def _with_outcome(table: Table, recipe: Recipe) -> int:
    """Rows with something in the outcome column, as there would be if accepts had slipped in."""
    if (column := table.names.get(recipe.target)) is None:
        return 0

    def filled(batch: Batch) -> int:
        found = categories(batch[column])
        return int(np.array([bool(each) for each in found.values])[found.codes].sum())

    return table.rows.fold(filled)


def analyse_rejects(
    card: Card, accepts: Accepts, table: Table, recipe: Recipe, settings: RejectSettings
) -> RejectInference:
    """The inference for a card that was fitted on `accepts.train`, and has no policy yet."""
    declined = read_declined(card, table, recipe, settings, accepts.window)
    peers = accepts.same_period if declined.dated else accepts.every
    share, source = declined.share(peers.fold(Totals.of), settings)
    pinned = [name for name, own in recipe.bins.items() if own.is_bounded]
    inferred = infer(card, accepts.train, declined, share, settings, recipe.scale, pinned)
    read = declined.applicants
    summary = {
        "source": read.name,
        "method": settings.method,
        "uplift": settings.uplift,
        "applied": settings.apply,
        "rows_read": read.rows_read,
        "rejects": round(declined.totals.loans),
        **{name: read.left_out.get(reason, 0) for name, reason in LEFT_OUT.items()},
        "with_outcome": _with_outcome(table, recipe),
        "dated": declined.dated if accepts.window else None,
        "share": share,
        "share_from": source,
        "accepts_weighted": WEIGHT in peers.columns(),
    }
    tables = {"rejects": pl.DataFrame([summary], schema_overrides={"dated": pl.Boolean})}
    with one_blas_thread():
        tables |= inference_tables(inferred, accepts.stage, accepts.observed)

    def code(batch: Batch) -> Coded:
        return Coded(cells_in(card, batch), [], 0.0, {})

    chosen = recounted(inferred.cards[inferred.chosen], inferred.population.accepts, code)
    return RejectInference(chosen, card, tables, read.notes)
