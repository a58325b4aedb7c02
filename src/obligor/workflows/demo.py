"""The whole job on a simulated lender."""

import os
from dataclasses import dataclass, fields
from datetime import date

import polars as pl

from obligor import simulate
from obligor.report.front_page import front_page
from obligor.simulate.lender import HORIZON_MONTHS, NO_BUREAU_FILE
from obligor.study.settings import Study
from obligor.validation.results import Build
from obligor.workflows import demo_loop
from obligor.workflows.build import build_into
from obligor.workflows.demo_book import demo_portfolio
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import run_folder

PORTFOLIO, FRONT_PAGE = "portfolio", "index.html"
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


@dataclass(frozen=True, repr=False, kw_only=True)
class Demo(Build):
    """The build, and what became of its card."""

    loop: demo_loop.Loop


def demo(
    out: str | os.PathLike[str] = "obligor-demo",
    *,
    force: bool = False,
    progress: Progress = silent,
) -> Demo:
    """Build a card from an untidy loan file, and follow it through a downturn to its successor.

    `out` is the build's run folder. Its `index.html` links that report and those in the folders
    `monitoring`, `comparison` and `portfolio`.
    """
    with run_folder(out, "demo", force) as folder:
        progress("Simulating a lender")
        folder.write_text("loans.csv", simulate.as_exported(demo_loans()))
        study = Study.checked({**_STUDY, "data": folder.path / "loans.csv"})
        results = build_into(folder, study, study.data, progress)
        loop = demo_loop.demo_loop(folder.path, results.card, progress)
        demo_portfolio(folder.path / PORTFOLIO, results.card, progress)
        links = {"monitoring": demo_loop.MONITORING, "comparison": demo_loop.COMPARISON}
        links |= {"card": demo_loop.NEW_CARD, "portfolio": PORTFOLIO}
        steps = (loop.monitoring, loop.recalibration, loop.comparison)
        folder.write_text(FRONT_PAGE, front_page(results, *steps, demo_loop.commands(), links))
    built = {each.name: getattr(results, each.name) for each in fields(results)}
    built["study"] = results.study.model_copy(update={"data": folder.final / "loans.csv"})
    return Demo(**built, loop=loop.moved_to(folder.final))
