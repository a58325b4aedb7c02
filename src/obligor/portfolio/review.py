"""Every analysis of one loan book."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from obligor.card.model import Card
from obligor.data.table import Source
from obligor.portfolio.cards import Cards, with_scores
from obligor.portfolio.cohorts import vintages
from obligor.portfolio.collecting import collection_bands, collections_list
from obligor.portfolio.diagnosis import Diagnosis, diagnose
from obligor.portfolio.flows import delinquency, monthly, roll_rates
from obligor.portfolio.labelling import compare_labels, misfit
from obligor.portfolio.originations import origination_mix, originations
from obligor.portfolio.panel import Panel
from obligor.portfolio.predictions import application_table, behavioural_tables
from obligor.portfolio.projection import Projection, project_losses
from obligor.study.label import Label
from obligor.study.panel import USUAL_LABELS
from obligor.study.portfolio import PortfolioStudy
from obligor.validation.results import Build


@dataclass(frozen=True)
class Review:
    """What `obligor.review_portfolio` returns."""

    study: PortfolioStudy
    panel: Panel
    diagnosis: Diagnosis
    projection: Projection | None
    tables: dict[str, pl.DataFrame]
    """Each table of the report, under the name of its CSV file."""
    cards: Cards = field(default_factory=Cards)
    label: Label | None = None
    """The label that the application card is compared with."""
    collections: pl.DataFrame | None = None
    """The collections list, if there is a behavioural card."""
    build: Build | None = None
    """The behavioural card's own evidence, if this review built it."""
    folder: Path | None = None

    @property
    def label_is_assumed(self) -> bool:
        """Whether neither the application card nor the study says what its PD is of."""
        card = self.cards.application
        return card is not None and _stated_label(card, self.study) is None

    def __repr__(self) -> str:
        found = ", ".join(self.diagnosis.named) or "no pattern"
        return f"<Review of {self.panel.name}: {found}; tables {', '.join(self.tables)}>"


def review(
    panel: Panel, study: PortfolioStudy, cards: Cards | None = None, loans: Source | None = None
) -> Review:
    """The results, with nothing written. An application card scores the table `loans`."""
    cards = cards or Cards()
    judging = study.diagnosis.model_dump()
    # The diagnosis comes first, so that it is the same with and without a card.
    diagnosis, projection = diagnose(panel, **judging), project_losses(panel, **judging)
    if cards.application:
        panel = with_scores(panel, cards.application, loans, study.read)
    found = Review(study, panel, diagnosis, projection, _tables(panel, study, diagnosis), cards)
    if projection:
        found.tables["projection"] = projection.cohorts
        found.tables["backtest"] = projection.backtest
        found.tables["early_and_lifetime"] = projection.early
    if (card := cards.application) and card.scale:
        label = _stated_label(card, study) or _assumed_label(card, panel)
        found.tables["predicted_actual"] = application_table(panel, label)
        found = replace(found, label=label)
    if card := cards.behavioural:
        listed = collections_list(panel, card, collections=study.collections)
        found.tables["collection_bands"] = collection_bands(listed, panel, card, study.collections)
        for key, table in behavioural_tables(panel, card, study.collections).items():
            found.tables[f"behaviour_by_{key}"] = table
        found = replace(found, collections=listed)
    return found


def _stated_label(card: Card, study: PortfolioStudy) -> Label | None:
    return study.card_label or (card.outcome.label if card.outcome else None)


def _assumed_label(card: Card, panel: Panel) -> Label:
    """90 days within the card's horizon, or else the latest usual label that fits."""
    horizon = card.outcome.horizon if card.outcome else None
    names = [*USUAL_LABELS, *([f"dpd90_within_mob{horizon}"] if horizon else [])]
    return next(each for each in map(Label.named, reversed(names)) if not misfit(each, panel))


def _tables(panel: Panel, study: PortfolioStudy, diagnosis: Diagnosis) -> dict[str, pl.DataFrame]:
    period, levels = study.vintages.period, [study.diagnosis.days, *study.vintages.levels]
    tables = {
        "vintages": vintages(panel, period=period, levels=levels),
        "roll_rates": roll_rates(panel),
        "monthly_roll_rates": roll_rates(panel, by_month=True),
        "delinquency": delinquency(panel),
        "monthly": monthly(panel),
        "originations": originations(panel),
        "origination_mix": origination_mix(panel),
        "labels": compare_labels(panel, **study.labels.model_dump()),
        "patterns": diagnosis.patterns,
        "cohort_risk": diagnosis.cohorts,
        "month_risk": diagnosis.months,
        "early_warning": diagnosis.early,
        "faults": panel.faults,
    }
    if panel.segments:
        tables["segment_vintages"] = pl.concat(
            vintages(panel, period=period, levels=levels, by=name).select(
                pl.lit(name).alias("column"), pl.all()
            )
            for name in panel.segments
        )
    return tables
