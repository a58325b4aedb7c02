"""What a build returns."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from obligor.card.model import Card
from obligor.engine import Rows, collect
from obligor.study.settings import Study


@dataclass(frozen=True, repr=False)
class Build:
    """A card with its evidence."""

    study: Study
    source: str
    """The name of the data."""
    card: Card
    tables: dict[str, pl.DataFrame]
    """Every table of the report, under the name that its CSV file has."""
    prediction_rows: Rows
    test_from: date | None
    no_test_reason: str | None
    notes: tuple[str, ...]
    """How the data was read."""
    folder: Path | None = None

    @property
    def metrics(self) -> pl.DataFrame:
        return self.tables["metrics"]

    @property
    def predictions(self) -> pl.DataFrame:
        """Each loan's id, stage, outcome, scores and PD."""
        return collect(self.prediction_rows)

    def metric(self, metric: str, stage: str, model: str = "card") -> float | None:
        """One figure, or None where the stage is absent or cannot give it."""
        found = self.metrics.filter(model=model, stage=stage, metric=metric)["value"]
        return found.item() if len(found) else None

    def __repr__(self) -> str:
        return f"<Build of {self.source}: {self.card!r}, tables {', '.join(self.tables)}>"
