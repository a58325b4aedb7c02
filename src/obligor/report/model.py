"""The model report."""

from obligor.report.charts.bins import bin_chart
from obligor.report.evidence import evidence_values
from obligor.report.findings import most_serious_first
from obligor.report.model_findings import build_findings, stage_findings
from obligor.report.page import render
from obligor.study.formula import formula_text
from obligor.validation.results import Build


def model_report(build: Build) -> str:
    """The page for one build."""
    card = build.card
    bins = build.tables["card"].partition_by("characteristic", as_dict=True)
    fates = {fate.column: fate for fate in card.columns}
    formulas = {each.name: formula_text(each.expression) for each in card.derived}
    characteristics = [
        {
            "name": each.name,
            "formula": formulas.get(each.name),
            "fate": fates[each.name],
            "bins": bins[each.name,],
            "chart": bin_chart(bins[each.name,]),
        }
        for each in card.characteristics
    ]
    return render(
        "model/report.html",
        title=build.study.title or f"Scorecard for {build.source}",
        build=build,
        card=card,
        findings=build_findings(build),
        data_findings=most_serious_first(stage_findings(build)),
        characteristics=characteristics,
        **evidence_values(build),
    )
