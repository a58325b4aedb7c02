"""The validation report."""

from obligor.report.evidence import evidence_values
from obligor.report.findings import most_serious_first
from obligor.report.model_findings import all_findings, sample_findings
from obligor.report.page import render
from obligor.validation.results import Validation


def validation_report(validation: Validation) -> str:
    """The page for one validation."""
    return render(
        "validation/report.html",
        title=validation.study.title or f"Validation on {validation.source}",
        findings=all_findings(validation),
        data_findings=most_serious_first(sample_findings(validation)),
        **evidence_values(validation),
    )
