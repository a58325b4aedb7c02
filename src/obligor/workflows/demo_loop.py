"""The demo's later years: a downturn, the alert, a recalibrated card and the comparison."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from obligor import simulate
from obligor.card.model import Card
from obligor.monitoring.comparison import Comparison
from obligor.monitoring.recalibration import Recalibration
from obligor.monitoring.results import Monitoring
from obligor.simulate.lender import HORIZON_MONTHS
from obligor.workflows.monitor import compare, monitor, recalibrate
from obligor.workflows.progress import Progress

APPLICANTS, NEW_CARD, MONITORING, COMPARISON = (
    "applicants.parquet",
    "card_recalibrated.json",
    "monitoring",
    "comparison",
)
_START, _MONTHS, _AS_OF = date(2022, 1, 1), 48, "2025-12-31"
_DOWNTURN = simulate.Trouble(from_month=12, weaker=0.5, odds=1.5, over_months=2)
_ROWS: dict[str, Any] = {"date": "applied_on", "target": "status"}
# The new card is judged on later cohorts than those that set its points.
_STEPS: dict[str, dict[str, Any]] = {
    "monitor": _ROWS | {"segment": "channel", "period": "quarter"},
    "recalibrate": _ROWS | {"since": "2023-03-01", "until": "2023-08-31"},
    "compare": _ROWS | {"since": "2023-09-01"},
}
_FILES = {
    "monitor": ("card.json", APPLICANTS, MONITORING),
    "recalibrate": ("card.json", APPLICANTS, NEW_CARD),
    "compare": ("card.json", NEW_CARD, APPLICANTS, COMPARISON),
}


@dataclass(frozen=True)
class Loop:
    """What became of the card."""

    monitoring: Monitoring
    recalibration: Recalibration
    comparison: Comparison

    def moved_to(self, folder: Path) -> "Loop":
        return Loop(
            replace(self.monitoring, folder=folder / MONITORING),
            replace(self.recalibration, file=folder / NEW_CARD),
            replace(self.comparison, folder=folder / COMPARISON),
        )


def later_applicants(card: Card) -> pl.DataFrame:
    """Four years under the card's policy. Only mature loans that it approved have a status."""
    table = simulate.applicants(3000, _MONTHS, seed=1, start=_START, trouble=_DOWNTURN)
    booked = card.score(table)["decision"] != "decline"
    mature = pl.col("applied_on").dt.offset_by(f"{HORIZON_MONTHS}mo") <= date.fromisoformat(_AS_OF)
    status = pl.col("bad").replace_strict({0: "Paid", 1: "Charged off"})
    return table.with_columns(status=pl.when(booked & mature).then(status)).drop("bad", "true_pd")


def commands() -> dict[str, str]:
    """Each step as it would be typed in the demo's folder."""
    return {
        step: " ".join(
            ["obligor", step, *_FILES[step][:-1]]
            + [f"--{key} {value}" for key, value in {**own, "as-of": _AS_OF}.items()]
            + [f"--out {_FILES[step][-1]}"]
        )
        for step, own in _STEPS.items()
    }


def demo_loop(folder: Path, card: Card, progress: Progress) -> Loop:
    """Run the three steps on the card that `folder` holds."""
    progress("Simulating four more years, with a downturn")
    later_applicants(card).write_parquet(folder / APPLICANTS)

    def run(step: Any, title: str | None = None) -> Any:
        files = (folder / name for name in _FILES[step.__name__])
        settings = _STEPS[step.__name__] | {"outcome": {"as_of": _AS_OF}, "title": title}
        return step(*files, progress=progress, **settings)

    return Loop(
        run(monitor, "Simulated lender: the card in use"),
        run(recalibrate),
        run(compare, "Simulated lender: the old card against the new"),
    )
