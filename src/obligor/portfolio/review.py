"""Every analysis of one loan book."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from obligor.portfolio.cohorts import vintages
from obligor.portfolio.diagnosis import Diagnosis, diagnose
from obligor.portfolio.flows import delinquency, monthly, roll_rates
from obligor.portfolio.labelling import compare_labels
from obligor.portfolio.originations import origination_mix, originations
from obligor.portfolio.panel import Panel
from obligor.portfolio.projection import Projection, project_losses
from obligor.study.portfolio import PortfolioStudy


@dataclass(frozen=True)
class Review:
    """What `obligor.review_portfolio` returns."""

    study: PortfolioStudy
    panel: Panel
    diagnosis: Diagnosis
    projection: Projection | None
    tables: dict[str, pl.DataFrame]
    """Each table of the report, under the name of its CSV file."""
    folder: Path | None = None

    def __repr__(self) -> str:
        found = ", ".join(self.diagnosis.named) or "no pattern"
        return f"<Review of {self.panel.name}: {found}; tables {', '.join(self.tables)}>"


def review(panel: Panel, study: PortfolioStudy) -> Review:
    """The results, with nothing written."""
    judging = study.diagnosis.model_dump()
    diagnosis, projection = diagnose(panel, **judging), project_losses(panel, **judging)
    period, days = study.vintages.period, study.diagnosis.days
    tables = {
        "vintages": vintages(panel, period=period, levels=[days, *study.vintages.levels]),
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
        levels = [days, *study.vintages.levels]
        tables["segment_vintages"] = pl.concat(
            vintages(panel, period=period, levels=levels, by=name).select(
                pl.lit(name).alias("column"), pl.all()
            )
            for name in panel.segments
        )
    if projection:
        tables["projection"] = projection.cohorts
        tables["backtest"] = projection.backtest
        tables["early_and_lifetime"] = projection.early
    return Review(study, panel, diagnosis, projection, tables)
