"""Cards, bins and results as HTML for a notebook cell: tables only, and no scripts."""

from typing import Any

from obligor.report.page import render


def notebook_html(template: str, **values: Any) -> str:
    """One of the templates in `notebook/`, with styles that touch nothing outside it."""
    return render(f"notebook/{template}.html", **values)
