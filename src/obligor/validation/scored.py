"""Scored loans: the one input of all evidence, whoever built the models."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.data.column_type import as_floats
from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, COUNT, INTERNAL, ROW, STAGE, WEIGHT
from obligor.data.stages import STAGES, count_distinct
from obligor.engine import PLAIN_TEXT, Batch, ByKey, Rows
from obligor.engine.rows import S
from obligor.metrics.counts import RiskCounts
from obligor.metrics.rounding import Rounding

ID, DATE, BORROWER, SEGMENT = "id", "date", "borrower", "segment"
PERIOD = INTERNAL + "period"
ALL = "all"
"""The one stage of loans that are not split."""
CARD, RAW, CONSTANT = "card", "raw", "constant"

Kind: TypeAlias = Literal["pd", "score", "risk"]
_PUBLISHED = {STAGE: "stage", BAD: "bad", ROW: "row", WEIGHT: "weight", COUNT: "count"}


@dataclass(frozen=True)
class Model:
    """A column of the scored loans. A higher score is safer; a higher PD or risk is not."""

    name: str
    column: str
    kind: Kind = "pd"
    judged: bool = False
    """It gets verdicts, and is not only there for comparison."""
    fitted_on: str | None = None
    """The stage whose outcomes set its PDs."""
    score_column: str | None = None
    """A card's whole score, on which its stability is measured."""

    def values(self, batch: Batch) -> Floats:
        return as_floats(batch[self.column])

    def risk(self, batch: Batch) -> Floats:
        """Higher is worse."""
        return np.asarray(self.oriented(self.values(batch)))

    def oriented(self, values: Any) -> Any:
        """The model's own values as risks, or risks as its own values."""
        return 0.0 - values if self.kind == "score" else values


@dataclass(frozen=True)
class Scored:
    """Rows with an outcome, a stage and a column for each model, where null is unscored.

    They may also have a weight, a count, an `id`, a `date`, a `borrower` and a `segment`.
    """

    rows: Rows
    models: tuple[Model, ...]
    """The first is the one that the others are compared with."""
    has_ids: bool = False
    """Whether `id` is more than the row's number."""
    cards: dict[str, Card] = field(default_factory=dict)
    """The models whose bins are in the rows, under `bin_column`."""
    may_repeat: bool = True
    """False once no borrower is known to recur, which spares every subset the search."""

    def rounded(self, exact_up_to: int) -> tuple["Scored", dict[str, int]]:
        """The loans with risks that are few enough to count, and each rounded model's digits."""
        if self.rows.fold(len) <= exact_up_to:
            return self, {}
        varied = (each for each in self.models if each.name != CONSTANT)
        found = {m: Rounding.of(self.rows, m.values, m.kind == "pd") for m in varied}
        if not (found := {model: each for model, each in found.items() if each.dropped_bits}):
            return self, {}

        def round_(batch: Batch) -> Batch:
            return batch.with_columns(
                pl.Series(model.column, rounding(model.values(batch)), nan_to_null=True)
                for model, rounding in found.items()
            )

        digits = {model.name: each.digits for model, each in found.items()}
        return replace(self, rows=self.rows.map(round_).keep()), digits

    def where(self, kept: Callable[[Batch], pl.Series]) -> "Scored":
        return replace(self, rows=self.rows.map(lambda batch: batch.filter(kept(batch))))

    def has(self, column: str) -> bool:
        return column in self.rows.columns()

    @cached_property
    def repeated(self) -> str | None:
        """The borrower column, or failing that the id, if any of its values recurs."""
        if not self.may_repeat:
            return None
        column = BORROWER if self.has(BORROWER) else ID if self.has_ids else None
        if column is None or count_distinct(self.rows, column) == self.rows.fold(len):
            return None
        return column

    def by(self, key: str, columns: Iterable[str], summarise: Callable[[Batch], S]) -> dict[str, S]:
        """A summary of each group's rows that have all of `columns`. Stages are in their order."""
        needed = list(columns)

        def of_batch(batch: Batch) -> ByKey[str, S]:
            names = dict.fromkeys((key, *needed, BAD, WEIGHT, COUNT))
            own = pl.DataFrame([batch[name] for name in names if name in batch]).drop_nulls()
            parts = own.partition_by(key, as_dict=True)
            return ByKey({str(group): summarise(rows) for (group,), rows in parts.items()})

        found = self.rows.fold(of_batch)
        order = sorted(found, key=STAGES.index if key == STAGE and ALL not in found else None)
        return {group: found[group] for group in order}

    def counts(self, model: Model, key: str = STAGE) -> dict[str, RiskCounts]:
        """Each group's counts per level of risk, with sampling weights scaled to average 1."""
        columns = [model.column]
        counts = self.by(key, columns, lambda b: RiskCounts.of(model.risk(b), Outcomes.of(b)))
        if not self.has(WEIGHT):
            return counts
        totals = self.by(key, columns, Totals.of)
        return {g: each.scaled(totals[g].loans / totals[g].weight) for g, each in counts.items()}


def bin_column(model: str, characteristic: int) -> str:
    return f"{INTERNAL}bin_{characteristic}_{model}"


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, numbered if another model has it."""
    used = {*taken, CONSTANT, "exact"}
    options = (f"{name} {number}" if number > 1 else name for number in range(1, len(used) + 2))
    return next(option for option in options if option not in used)


def published(batch: Batch) -> Batch:
    """Scored loans under the names that `predictions.parquet` has."""
    table = batch.rename(_PUBLISHED, strict=False).drop(pl.selectors.starts_with(INTERNAL))
    table = table.with_columns(
        PLAIN_TEXT,
        pl.col("bad").cast(pl.Int8),
    )
    first = [name for name in (ID, "stage", "bad", "score", "score_exact", "pd") if name in table]
    return table.select(*first, pl.exclude(first))


def unpublished(batch: Batch) -> Batch:
    """The rows of `predictions.parquet` as scored loans again."""
    table = batch.rename({shown: own for own, shown in _PUBLISHED.items()}, strict=False)
    return table.with_columns(pl.col(BAD) == 1)


def labelled(table: pl.DataFrame, **labels: str) -> pl.DataFrame:
    """A table with constant columns in front, such as its model and stage."""
    front = [pl.Series(name, [text] * len(table), pl.String) for name, text in labels.items()]
    return pl.DataFrame([*front, *table.get_columns()])


def stacked(tables: dict[str, list[pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    """Each list as one table. An empty list gives none."""
    return {
        name: pl.concat(parts, how="vertical_relaxed") for name, parts in tables.items() if parts
    }
