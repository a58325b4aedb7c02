"""From a payment history to a review of the loan book, and a run folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from obligor.data.table import Source
from obligor.errors import ObligorError
from obligor.portfolio.reading import open_panel
from obligor.portfolio.review import Review, review
from obligor.report.portfolio import portfolio_report
from obligor.study.file import load_portfolio_study, overridden, portfolio_study_text, study_path
from obligor.study.portfolio import PortfolioStudy
from obligor.study.settings import given
from obligor.workflows.history import path_of
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import RunFolder, run_folder


def review_portfolio(
    source: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    loans: Source | None = None,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Review:
    """Draw a loan book's vintages and roll rates, diagnose them, and project its losses.

    `source` is a study file, or a payment history with the keys of `[panel]` as keywords, such
    as `id="loan_id"`, `month="period"` and `dpd="days_late"`. The other sections are
    dictionaries. Keywords given with a study file override it. With `out`, the run folder is
    written there.
    """
    study, data, loans = resolve_portfolio_study(source, loans, given(settings))
    if out is None:
        return _run(study, data, loans, progress)
    with run_folder(out, "portfolio", force) as folder:
        return review_into(folder, study, data, loans, progress)


def resolve_portfolio_study(
    source: Source, loans: Source | None, settings: Mapping[str, Any]
) -> tuple[PortfolioStudy, Source, Source | None]:
    """The study that a source and settings amount to, with its panel and its loan table."""
    sections = {key: each for key, each in settings.items() if key in PortfolioStudy.model_fields}
    panel = {key: each for key, each in settings.items() if key not in sections}
    panel |= sections.get("panel", {}) | given({"loans": path_of(loans)})
    if path := study_path(source):
        values = overridden(load_portfolio_study(path), sections | {"panel": panel})
    elif absent := [f"{key} (--{key})" for key in ("id", "month") if key not in panel]:
        raise ObligorError(f"Name the panel's {' and '.join(absent)}, or give a study file.")
    else:
        values = sections | {"panel": panel | {"data": path_of(source)}}
    study = PortfolioStudy.checked(values)
    return (
        study,
        study.panel.data if path else source,
        study.panel.loans if loans is None else loans,
    )


def _run(study: PortfolioStudy, data: Source, loans: Source | None, progress: Progress) -> Review:
    progress("Reading the payment history")
    panel = open_panel(data, loans, study.panel, study.read)
    progress("Measuring and diagnosing the book")
    return review(panel, study)


def review_into(
    folder: RunFolder, study: PortfolioStudy, data: Source, loans: Source | None, progress: Progress
) -> Review:
    """Run a study and write its files."""
    results = _run(study, data, loans, progress)
    progress("Writing the report")
    for role, path in study.panel.files.items():
        folder.add_input(role, path)
    folder.write_text("study.toml", portfolio_study_text(results.study, folder.path))
    folder.write_tables(results.tables)
    folder.write_text("report.html", portfolio_report(results))
    return replace(results, folder=folder.final)
