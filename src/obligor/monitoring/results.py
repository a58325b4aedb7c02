"""What monitoring returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.monitoring.reference import Lending
from obligor.monitoring.signals import ACTIONS, NOT_JUDGED
from obligor.monitoring.tally import ALL
from obligor.study.monitoring import Watching

_WHERE = dict.fromkeys(("segment", "period", "pooled_from"), pl.String)
_SHARES = {"loans": pl.Int64, "share": pl.Float64, "reference_share": pl.Float64}


def _typed(texts: str = "", counts: str = "", figures: str = "") -> dict[str, Any]:
    kinds = ((texts, pl.String), (counts, pl.Int64), (figures, pl.Float64))
    return _WHERE | {name: kind for names, kind in kinds for name in names.split()}


_RATES = "expected_bads mean_pd bad_rate low high ratio jeffreys_p"
_RANKING = " ".join(f"{name} {name}_low {name}_high" for name in ("auc", "gini", "ks"))
SCHEMAS = {
    "periods": _typed("outcomes", "rows unscored with_outcome"),
    "scores": _typed("population", "loans cutoff", "mean_score reference_mean_score"),
    "stability": _typed("population subject", "loans reference_loans", "psi noise points_shift"),
    "stability_bins": _typed("population subject bin") | _SHARES | {"psi": pl.Float64},
    "approvals": _typed("", "applicants booked", "approval_rate reference_rate"),
    "tier_mix": _typed("population tier") | _SHARES,
    "reason_mix": _typed("reason") | _SHARES,
    "cohorts": _typed("", "loans bads", f"{_RATES} {_RANKING} expected_gini") | {"fall": pl.String},
    "tiers": _typed("tier", "loans bads", _RATES),
    "power": _typed("characteristic", "", "gini"),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Monitoring:
    """A card's history on new rows, and the alerts in it."""

    card: Card
    settings: Watching
    source: str
    """The name of the data."""
    lending: Lending
    tables: dict[str, pl.DataFrame]
    """Every table of the report, under the name that its CSV file has."""
    notes: tuple[str, ...]
    """How the rows were read, compared and pooled."""
    folder: Path | None = None

    @property
    def alerts(self) -> pl.DataFrame:
        """A row for each alert in each period, ranked. `standing` marks those that hold now."""
        return self.tables["alerts"]

    @property
    def action(self) -> str | None:
        """The gravest action that stands: rebuild, recalibrate, investigate, watch, or None."""
        standing = set(self.alerts.filter("standing")["action"])
        return next((each for each in ACTIONS if each in standing), None)

    @property
    def needs_new_card(self) -> bool:
        """Whether a recalibrate or rebuild trigger stands. The command then exits 1."""
        return self.action in ("rebuild", "recalibrate")

    def overall(self, table: str, **equal: object) -> pl.DataFrame:
        """A table's rows for all segments together."""
        return self.tables[table].filter(segment=ALL, **equal)

    def has_judged(self, rule: str) -> bool:
        return bool((~self.overall("checks", rule=rule)["state"].is_in(NOT_JUDGED)).any())

    def __repr__(self) -> str:
        action = self.action or "no alert stands"
        return f"<Monitoring of {self.source}: {action}; tables {', '.join(self.tables)}>"
