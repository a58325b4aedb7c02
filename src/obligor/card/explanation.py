"""Everything that a card says about one applicant."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from obligor.card.attribution import can_attribute, shap_values
from obligor.card.baseline import Baseline
from obligor.card.one import OneScorer, Scored
from obligor.data.text import cell_text

if TYPE_CHECKING:
    from obligor.card.model import Card

_COLUMNS = {
    "characteristic": pl.String,
    "value": pl.String,
    "bin": pl.String,
    "points": pl.Int64,
    "points_exact": pl.Float64,
    "baseline": pl.Float64,
    "shortfall": pl.Float64,
    "shap": pl.Float64,
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """An applicant's result, and how each characteristic led to it."""

    card: "Card"
    result: Scored
    table: pl.DataFrame
    """Each characteristic's value, bin, points, baseline, shortfall and SHAP value."""
    percentile: float | None
    """The share of training loans with a lower score."""

    def __repr__(self) -> str:
        return f"<Explanation: {self.result}>"

    def plot(self) -> Any:
        """A Plotly waterfall from the baseline applicant's score to this one's."""
        from obligor.report.charts.explanations import points_waterfall

        return points_waterfall(self).figure()

    def _repr_html_(self) -> str:
        from obligor.report.explanation import explanation_cell

        return explanation_cell(self)


def share_below(baseline: Baseline, score: float) -> float:
    """The share of the baseline's loans that scored lower."""
    loans = baseline.everyone
    return float(loans[np.less(baseline.scores, score)].sum() / loans.sum())


def explain_applicant(
    card: "Card", scorer: OneScorer, applicant: Mapping[str, Any], reasons: int
) -> Explanation:
    """Score one applicant and keep the working."""
    values = scorer.values(applicant)
    result, ranks = scorer.score(applicant, reasons), card.compiled.reasons
    shap = shap_values(card)[1] if can_attribute(card) else None
    rows = []
    for index, (term, cell) in enumerate(
        zip(card.compiled.terms, scorer.cells(values), strict=True)
    ):
        each, at = term.characteristic, int(term.coder.bins[cell])
        rows.append(
            (
                each.name,
                ", ".join(_shown(values[name]) for name in each.inputs),
                each.labels[at],
                each.bins[at].points,
                each.bins[at].exact,
                ranks.baselines[each.name],
                max(ranks.shortfalls[index][at], 0.0),
                shap[index][at] if shap else None,
            )
        )
    percentile = share_below(card.baseline, result.score) if card.baseline else None
    return Explanation(card, result, pl.DataFrame(rows, _COLUMNS, orient="row"), percentile)


def _shown(value: float | str | None) -> str:
    """Short where that loses nothing that a cut could turn on."""
    if value is None or value != value:
        return "(blank)"
    return value if isinstance(value, str) else cell_text(float(f"{value:.12g}"))
