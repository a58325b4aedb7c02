"""The model report."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from obligor.card.parts import Characteristic
from obligor.card.rules import grid_labels
from obligor.fairness.review import FairLending
from obligor.report import assumptions
from obligor.report.charts import scores
from obligor.report.charts.bins import bin_chart
from obligor.report.charts.chart import Chart
from obligor.report.charts.explanations import impact_chart, shap_summary_chart
from obligor.report.charts.grids import grid_chart
from obligor.report.decisions import calculator_values, policy_values
from obligor.report.evidence import evidence_values
from obligor.report.fairness import fairness_values
from obligor.report.findings import most_serious_first
from obligor.report.model_findings import all_findings, stage_findings
from obligor.report.page import render
from obligor.report.rejects import rejects_values
from obligor.study.formula import formula_text
from obligor.validation.results import Build
from obligor.validation.scored import CARD
from obligor.validation.two_scores import SCORES


def model_report(build: Build, provenance: Sequence[tuple[str, str]] = ()) -> str:
    """The page for one build."""
    tables = build.tables
    return render(
        "model/report.html",
        title=build.study.title or f"Scorecard for {build.source}",
        build=build,
        card=build.card,
        findings=all_findings(build),
        data_findings=most_serious_first(stage_findings(build)),
        scale_steps=assumptions.scale_steps(build.card),
        settings=list(assumptions.settings_in_words(build)),
        coefficients=_coefficients(build),
        characteristics=_characteristics(build),
        score_charts=_score_charts(build),
        contribution_charts=[
            impact_chart(tables["contributions"]),
            shap_summary_chart(tables["shap"]),
        ],
        shap_ranks=_shap_ranks(tables["shap_ranks"]) if "shap_ranks" in tables else None,
        policy=policy_values(build),
        money_assumptions=assumptions.money_assumptions(build.study.policy),
        rejects=rejects_values(build),
        fair=fairness_values(fair) if (fair := FairLending.of_build(build)).tables else None,
        calculator=calculator_values(build.with_policy),
        evidence_limits=list(assumptions.limits(build)),
        provenance=provenance,
        **evidence_values(build),
    )


def _coefficients(build: Build) -> pl.DataFrame:
    """The final terms, then those that only the first regression had."""
    first = build.tables["selection"].drop_nulls("first_coefficient")
    first = first.select("first_coefficient", "first_p", characteristic="column")
    return build.tables["coefficients"].join(
        first, "characteristic", "full", coalesce=True, maintain_order="left_right"
    )


def _characteristics(build: Build) -> list[dict[str, Any]]:
    card = build.card
    bins = build.tables["card"].partition_by("characteristic", as_dict=True)
    fates = {fate.column: fate for fate in card.columns}
    formulas = {each.name: formula_text(each.expression) for each in card.derived}
    return [
        {
            "name": each.name,
            "formula": formulas.get(each.name),
            "fate": fates.get(each.name),
            "bins": bins[each.name,],
            "chart": bin_chart(bins[each.name,]),
        }
        | _grid(each, bins[each.name,])
        for each in card.characteristics
    ]


def _grid(each: Characteristic, bins: pl.DataFrame) -> dict[str, Any]:
    """What differs for a two-way characteristic: a column of labels per input, and its chart."""
    places = grid_labels(each.rules)
    if not any(places):
        return {"labels": [("bin", "Bin", "text")]}
    sides = [place or ("Outside the grid", "") for place in places]
    return {
        "labels": [(key, name, "text") for key, name in zip("xy", each.inputs, strict=True)],
        "bins": bins.hstack(pl.DataFrame(sides, ["x", "y"], orient="row")),
        "outside": [label for label, at in zip(each.labels, places, strict=True) if not at],
        "chart": grid_chart(each),
    }


def _score_charts(build: Build) -> list[Chart]:
    distribution = build.tables["score_distribution"]
    quantiles = build.tables["score_quantiles"].filter(stage=build.stage)
    return [
        scores.outcome_chart(
            distribution.filter(stage=build.stage), f"Scores by outcome on {build.stage}"
        ),
        scores.stage_chart(distribution),
        *(scores.qq_chart(quantiles, score) for score in SCORES),
    ]


def _shap_ranks(ranks: pl.DataFrame) -> dict[str, Any]:
    correlations = dict(ranks["model", "correlation"].rows())
    return {
        "rows": ranks.pivot("model", index="characteristic", values="rank").sort(
            CARD, maintain_order=True
        ),
        "columns": [
            ("characteristic", "Characteristic", "text"),
            *((m, m, "whole") for m in correlations),
        ],
        "correlations": {model: value for model, value in correlations.items() if model != CARD},
    }
