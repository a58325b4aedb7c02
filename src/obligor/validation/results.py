"""What a build and a validation return."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.data.loans import Loans
from obligor.data.stages import Staged
from obligor.engine import Rows, collect
from obligor.metrics.intervals import Interval
from obligor.study.settings import Audit, Study
from obligor.validation.evidence import judged_stage
from obligor.validation.scored import Model, Scored, published


@dataclass(frozen=True, repr=False, kw_only=True)
class Evidence:
    """Tables of evidence, and the scored loans behind them."""

    study: Study | Audit
    loans: Loans
    """The loans that were used, with the account of those that were not."""
    scored: Scored
    tables: dict[str, pl.DataFrame]
    """Every table of the report, under the name that its CSV file has."""
    folder: Path | None = None

    @property
    def source(self) -> str:
        """The name of the data."""
        return self.loans.name

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data was read."""
        return self.loans.notes

    @cached_property
    def stage(self) -> str:
        """The stage that verdicts and comparisons rest on: the furthest from fitting."""
        return judged_stage(self.scored)

    @property
    def judged(self) -> list[Model]:
        return [model for model in self.scored.models if model.judged]

    @property
    def metrics(self) -> pl.DataFrame:
        return self.tables["metrics"]

    @property
    def prediction_rows(self) -> Rows:
        return self.scored.rows.map(published)

    @property
    def predictions(self) -> pl.DataFrame:
        """Each loan's id, stage and outcome, and every model's result."""
        return collect(self.prediction_rows)

    def interval(
        self, metric: str, stage: str | None = None, model: str | None = None
    ) -> Interval | None:
        """One figure with its interval, by default of the first model in the judged stage."""
        found = self.metrics.filter(
            model=model or self.scored.models[0].name, stage=stage or self.stage, metric=metric
        ).drop_nulls("value")
        return Interval(*found.select(Interval._fields).row(0)) if len(found) else None

    def metric(
        self, metric: str, stage: str | None = None, model: str | None = None
    ) -> float | None:
        """One figure, or None where the stage is absent or cannot give it."""
        found = self.interval(metric, stage, model)
        return found.value if found else None

    def _repr_html_(self) -> str:
        from obligor.report.notebook import results_html

        return results_html(self)

    def rows(self, table: str, **equal: object) -> list[dict[str, Any]]:
        """The rows of a table that have these values. An absent table has none."""
        found = self.tables.get(table)
        return [] if found is None else (found.filter(**equal) if equal else found).to_dicts()


@dataclass(frozen=True, repr=False, kw_only=True)
class Build(Evidence):
    """A card with its evidence."""

    study: Study
    card: Card
    with_policy: Card
    """The card with the policy that the report shows, even if `policy.apply` keeps that off it."""
    policy_notes: tuple[str, ...]
    staged: Staged
    alternatives: dict[str, Card]
    """The card before calibration, and under each other treatment of imbalance, by model name."""

    @property
    def decides(self) -> bool:
        """A behavioural card ranks accounts already on book, so a cut-off means nothing to it."""
        return self.study.policy.apply or not self.study.behaviour

    def __repr__(self) -> str:
        return f"<Build of {self.source}: {self.card!r}, tables {', '.join(self.tables)}>"


@dataclass(frozen=True, repr=False, kw_only=True)
class Validation(Evidence):
    """The evidence on models that were built anywhere."""

    study: Audit

    def __repr__(self) -> str:
        names = ", ".join(model.name for model in self.judged)
        return f"<Validation of {names} on {self.source}: tables {', '.join(self.tables)}>"
