"""From a payment history to a review of the loan book, and a run folder."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from obligor.card.file import CardSource, load
from obligor.card.model import Card
from obligor.data.table import Source, open_table
from obligor.errors import ObligorError
from obligor.portfolio.behaviour import month_number
from obligor.portfolio.cards import Cards
from obligor.portfolio.panel import Panel
from obligor.portfolio.reading import open_panel
from obligor.portfolio.review import Review, review
from obligor.report.portfolio import portfolio_report
from obligor.study.file import load_portfolio_study, overridden, portfolio_study_text, study_path
from obligor.study.portfolio import PortfolioStudy
from obligor.study.settings import Study, given
from obligor.validation.results import Build
from obligor.workflows.build import build_into, run_study
from obligor.workflows.evidence_files import STUDY
from obligor.workflows.history import path_of
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import RunFolder, run_folder

BEHAVIOUR, COLLECTIONS = "behaviour", "collections.csv"


@dataclass(frozen=True)
class Inputs:
    """What a study names, or what was given in memory in its place."""

    history: Source
    loans: Source | None
    cards: Cards


def review_portfolio(
    source: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    loans: Source | None = None,
    card: CardSource | Iterable[CardSource] | None = None,
    as_of: date | str | int | None = None,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Review:
    """Draw a loan book's vintages and roll rates, diagnose them, and project its losses.

    `source` is a study file, or a payment history with the keys of `[panel]` as keywords, such
    as `id="loan_id"`, `month="period"` and `dpd="days_late"`. The other sections are
    dictionaries. Keywords given with a study file override it. With `out`, the run folder is
    written there.

    `card` is an application card, a behavioural card, or both. Each is compared with what then
    happened, and a behavioural one gives the collections list of the month `as_of`.
    `behaviour={}` builds one.
    """
    if as_of is not None:
        settings["collections"] = {**(settings.get("collections") or {}), "as_of": as_of}
    study, inputs = resolve_portfolio_study(source, loans, card, given(settings))
    if out is None:
        return _run(study, inputs, None, progress)
    with run_folder(out, "portfolio", force, study.panel.files.get("data")) as folder:
        return review_into(folder, study, inputs, progress)


def resolve_portfolio_study(
    source: Source,
    loans: Source | None,
    card: CardSource | Iterable[CardSource] | None,
    settings: Mapping[str, Any],
) -> tuple[PortfolioStudy, Inputs]:
    """The study that a source and settings amount to, and its inputs."""
    sections = {key: each for key, each in settings.items() if key in PortfolioStudy.model_fields}
    panel = {key: each for key, each in settings.items() if key not in sections}
    panel |= sections.get("panel", {}) | given({"loans": path_of(loans)})
    cards = [card] if isinstance(card, Card | str | os.PathLike) else list(card or ())
    if cards:
        sections["card"] = [path_of(each) for each in cards if not isinstance(each, Card)]
    if path := study_path(source):
        values = overridden(load_portfolio_study(path), sections | {"panel": panel})
    elif absent := [f"{key} (--{key})" for key in ("id", "month") if key not in panel]:
        raise ObligorError(f"Name the panel's {' and '.join(absent)}, or give a study file.")
    else:
        values = sections | {"panel": panel | {"data": path_of(source)}}
    study = PortfolioStudy.checked(values)
    found = Cards.of([*map(load, study.card), *(each for each in cards if isinstance(each, Card))])
    if found.behavioural:
        # So the study that built a card also serves each later cycle, with no refit.
        study = study.model_copy(update={"behaviour": None})
    if study.collections.as_of is not None and not (found.behavioural or study.behaviour):
        raise ObligorError(
            "as_of (--as-of) is the month of a collections list, which needs a behavioural card. "
            "Give one with --card, or build one with --behaviour."
        )
    if study.card_label and not found.application:
        raise ObligorError("card_label (--card-label) needs an application card (--card).")
    history = study.panel.data if path else source
    return study, Inputs(history, study.panel.loans if loans is None else loans, found)


def _run(
    study: PortfolioStudy, inputs: Inputs, folder: RunFolder | None, progress: Progress
) -> Review:
    progress("Reading the payment history")
    loans = None if inputs.loans is None else open_table(inputs.loans, study.read)
    panel = open_panel(inputs.history, loans, study.panel, study.read)
    month_number(study.collections.as_of, panel)  # a wrong month is refused before the long work
    cards, build = inputs.cards, None
    if study.behaviour:
        build = _build_behavioural(study, panel, folder, progress)
        cards = replace(cards, behavioural=build.card)
    progress("Measuring and diagnosing the book")
    return replace(review(panel, study, cards, loans), build=build)


def _build_behavioural(
    study: PortfolioStudy, panel: Panel, folder: RunFolder | None, progress: Progress
) -> Build:
    """An ordinary build, which gets a run folder of its own inside the review's."""
    own = Study.checked({"panel": study.panel, "behaviour": study.behaviour, "read": study.read})
    if folder is None:
        return run_study(own, panel, progress)
    with run_folder(folder.path / BEHAVIOUR, "build", force=False) as inner:
        build = build_into(inner, own, panel, progress)
    return replace(build, folder=folder.final / BEHAVIOUR)


def review_into(
    folder: RunFolder, study: PortfolioStudy, inputs: Inputs, progress: Progress
) -> Review:
    """Run a study and write its files. The folder keeps a copy of each card that it was given."""
    results = _run(study, inputs, folder, progress)
    progress("Writing the report")
    for role, path in study.panel.files.items():
        folder.add_input(role, path)
    folder.add_cards(study.card)
    copies: list[Path] = []
    for kind, card in given(vars(inputs.cards)).items():
        copies.append(folder.path / f"{kind}_card.json")
        folder.write_text(copies[-1].name, card.to_json())
    portable = study.model_copy(update={"card": copies})
    folder.write_text(STUDY, portfolio_study_text(portable, folder.path))
    folder.write_tables(results.tables)
    if results.collections is not None:
        folder.write_table(COLLECTIONS, results.collections)
    folder.write_text("report.html", portfolio_report(results))
    return replace(results, folder=folder.final)
