"""From a file of outcomes and models built anywhere to their evidence and a run folder."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from obligor.card.file import CardSource
from obligor.card.model import Card
from obligor.data.table import Source
from obligor.errors import ObligorError
from obligor.portfolio.outcomes import with_outcomes
from obligor.report.validation import validation_report
from obligor.study.file import settings_text
from obligor.study.settings import Audit, given
from obligor.validation.audit import audited
from obligor.validation.evidence import evidence_tables
from obligor.validation.periods import exclusion_table, volume_table
from obligor.validation.results import Validation
from obligor.validation.scored import CARD, DATE
from obligor.workflows.evidence_files import (
    STUDY,
    named_cards,
    with_verdicts,
    write_evidence,
)
from obligor.workflows.history import path_of, split_history, with_history
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import RunFolder, run_folder

Cards: TypeAlias = CardSource | Iterable[CardSource] | Mapping[str, CardSource]


def validate(
    data: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    card: Cards | None = None,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Validation:
    """Measure the ranking, calibration and stability of models against the outcome in `target`.

    A model is a column (`pd`; `score`, where higher is safer; `risk`, where it is worse) or a
    `card`. Each takes one or several, and cards may be a dictionary by name. The other keywords
    are `bad`, `good`, `id`, `date`, `segment`, `borrower`, `weight`, `count`, `title`, and the
    sections `outcome`, `evidence` and `read`. A payment history in `panel`, with a `label` or
    `behaviour`, can take the place of `target`. With `out`, the run folder is written there.
    """
    settings, tables = split_history(given(settings))
    if not settings.keys() & {"target", "label", "behaviour", "panel"}:
        raise ObligorError("Name the outcome column with target (--target).")
    sources = _card_sources(card)
    paths = [str(source) for _, source in sources if not isinstance(source, Card)]
    audit = Audit.checked({**settings, "data": path_of(data), "card": paths})
    data = with_history(data, tables)
    cards = [_named(name, source) for name, source in sources]
    if out is None:
        return run_audit(audit, data, cards, progress)
    with run_folder(out, "validate", force, audit.data) as folder:
        results = run_audit(audit, data, cards, progress)
        progress("Writing the report")
        _write(folder, results)
        return replace(results, folder=folder.final)


def _card_sources(cards: Cards | None) -> list[tuple[str | None, CardSource]]:
    if isinstance(cards, Mapping):
        return [(str(name), source) for name, source in cards.items()]
    if isinstance(cards, Card | str | os.PathLike):
        return [(None, cards)]
    return [(None, source) for source in cards or ()]


def _named(name: str | None, source: CardSource) -> tuple[str, Card]:
    found, card = (CARD, source) if isinstance(source, Card) else named_cards([str(source)])[0]
    return name or found, card


def run_audit(
    audit: Audit, data: Source, cards: list[tuple[str, Card]], progress: Progress = silent
) -> Validation:
    """The results, with nothing written."""
    progress("Reading the loans")
    audit, table = with_outcomes(audit, data)
    audit, loans, scored = audited(table, audit, cards)
    progress("Measuring the models")
    tables = {**evidence_tables(scored, audit.evidence), "exclusions": exclusion_table(loans)}
    if audit.date:
        tables["volume"] = volume_table(loans, DATE)
    return with_verdicts(Validation(study=audit, loans=loans, scored=scored, tables=tables))


def _write(folder: RunFolder, results: Validation) -> None:
    """The folder keeps a copy of each card, so that it says exactly what was measured."""
    audit = results.study
    write_evidence(folder, results)
    folder.add_cards(audit.card)
    copies = {f"card_{n}.json": card for n, card in enumerate(results.scored.cards.values(), 1)}
    for name, card in copies.items():
        folder.write_text(name, card.to_json())
    folder.write_text(STUDY, settings_text(audit, folder.path, card=list(copies)))
    folder.write_text("report.html", validation_report(results))
