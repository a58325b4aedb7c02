"""The whole job on a simulated lender."""

import os
from dataclasses import replace
from datetime import date

import polars as pl

from obligor import simulate
from obligor.simulate.lender import HORIZON_MONTHS, NO_BUREAU_FILE
from obligor.study.settings import Study
from obligor.validation.results import Build
from obligor.workflows.build import build_into
from obligor.workflows.demo_book import demo_portfolio
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import run_folder

PORTFOLIO = "portfolio"
_STUDY = {
    "title": "Simulated lender: application scorecard",
    "target": "status",
    "bad": "Charged off",
    "date": "funded_on",
    "derived": {"loan_to_income": "amount / income"},
    "bins": {"bureau_score": {"special": NO_BUREAU_FILE}},
    "outcome": {"horizon": HORIZON_MONTHS, "event_date": "charged_off_on", "as_of": "2023-09-30"},
    "calibration": {"method": "offset"},
    "compare": {"risk": "interest_rate"},
}


def demo_loans() -> pl.DataFrame:
    """Eight years of loans: long enough for three stages with two years between them."""
    return simulate.loans(80_000, start=date(2014, 1, 1), months=96)


def demo(
    out: str | os.PathLike[str] = "obligor-demo",
    *,
    force: bool = False,
    progress: Progress = silent,
) -> Build:
    """Write an untidy loan file with planted leaks into `out`, and build a card from it there.

    The folder `portfolio` in it reviews the same lender's later loans, month by month.
    """
    with run_folder(out, "demo", force) as folder:
        progress("Simulating a lender")
        folder.write_text("loans.csv", simulate.as_exported(demo_loans()))
        study = Study.checked({**_STUDY, "data": folder.path / "loans.csv"})
        results = build_into(folder, study, study.data, progress)
        demo_portfolio(folder.path / PORTFOLIO, results.card, progress)
    return replace(
        results, study=results.study.model_copy(update={"data": folder.final / "loans.csv"})
    )
