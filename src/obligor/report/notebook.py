"""Cards, bins and results as HTML for a notebook cell: tables only, and no scripts."""

from typing import TYPE_CHECKING, Any

from obligor.report.page import render

if TYPE_CHECKING:
    from obligor.validation.results import Evidence


def notebook_html(template: str, **values: Any) -> str:
    """One of the templates in `notebook/`, with styles that touch nothing outside it."""
    return render(f"notebook/{template}.html", **values)


def results_html(results: "Evidence") -> str:
    """The figures and findings of a build or a validation."""
    # Findings need SciPy, which showing a card must not load.
    from obligor.report.evidence import figure_rows
    from obligor.report.model_findings import all_findings

    return notebook_html(
        "results", results=results, figures=figure_rows(results), findings=all_findings(results)
    )
