"""From a card in use and new rows to alerts, a recalibrated card, or a comparison of two cards."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from obligor.card.file import CardSource, as_card, card_files
from obligor.card.model import Card
from obligor.data.table import Source
from obligor.errors import ObligorError
from obligor.files import refuse_to_overwrite
from obligor.monitoring.comparison import NEW, OLD, Comparison, compared
from obligor.monitoring.recalibration import Recalibration, recalibrated
from obligor.monitoring.results import Monitoring
from obligor.monitoring.source import O, with_card_outcome
from obligor.monitoring.watch import watch
from obligor.report.card_comparison import comparison_report
from obligor.report.monitoring import monitoring_report
from obligor.study.file import settings_text
from obligor.study.monitoring import Contrasting, Observing, Recalibrating, Watching
from obligor.study.settings import given
from obligor.workflows.evidence_files import STUDY
from obligor.workflows.history import add_history, path_of, split_history, with_history
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import RunFolder, read_manifest, run_folder


def monitor(
    card: CardSource,
    data: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Monitoring:
    """Follow a card through the months of `date`, against the baseline that it carries.

    Outcomes are optional: a column `target`, or a `panel` with a `label`. The other keywords are
    `period`, `segment`, `booked`, `population`, `cutoff`, `reference`, `bad`, `good`, `weight`,
    `count`, `title`, and the sections `triggers`, `outcome` and `read`. With `out`, the run folder
    is written there.
    """
    loaded = as_card(card)
    own, rows = _resolved(Watching, loaded, data, settings)
    progress("Scoring and counting the rows")
    if out is None:
        return watch(loaded, rows, own)
    _refuse_to_replace_a_build(out)
    with run_folder(out, "monitor", force, own.data) as folder:
        results = watch(loaded, rows, own)
        progress("Writing the report")
        _write_sources(folder, results.settings, {"card": (card, loaded)})
        folder.write_tables(results.tables)
        folder.write_text("report.html", monitoring_report(results))
    return replace(results, folder=folder.final)


def recalibrate(
    card: CardSource,
    data: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Recalibration:
    """A card with the same bins, whose PD fits the mature loans in `data`.

    `method` is `"offset"` or `"slope"`. `since` and `until` choose the loans by `date`. The
    keywords on outcomes are those of `monitor`. With `out`, the new card is written there; that
    is never the old card's file.
    """
    loaded = as_card(card)
    own, rows = _resolved(Recalibrating, loaded, data, settings)
    file = None if out is None else Path(out).expanduser()
    if file:
        read = [data, *(own.panel.files.values() if own.panel else ())]
        refuse_to_overwrite(file, force, [*read, *card_files(card)])
        _refuse_to_replace_parent(file, loaded)
    progress("Fitting the new points")
    results = recalibrated(loaded, rows, own)
    if file:
        results.card.save(file)
    return replace(results, file=file)


def compare(
    old: CardSource,
    new: CardSource,
    data: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Comparison:
    """What changes from `old` to `new`: bins, points, IV ranks, metrics, tiers and approvals.

    Metrics need outcomes, given as for `monitor`. `since` and `until` choose the rows by `date`,
    and `approval_rate` sets where the swap set is drawn. With `out`, the run folder is written.
    """
    cards = {OLD: (old, as_card(old)), NEW: (new, as_card(new))}
    own, rows = _resolved(Contrasting, cards[OLD][1], data, settings)
    progress("Scoring the rows with both cards")
    if out is None:
        return compared(cards[OLD][1], cards[NEW][1], rows, own)
    _refuse_to_replace_a_build(out)
    with run_folder(out, "compare", force, own.data) as folder:
        results = compared(cards[OLD][1], cards[NEW][1], rows, own)
        progress("Writing the report")
        folder.record["seeds"] = {"resamples": own.evidence.seed}
        _write_sources(folder, results.settings, cards)
        folder.write_tables(results.tables)
        folder.write_text("report.html", comparison_report(results))
    return replace(results, folder=folder.final)


def _resolved(
    kind: type[O], card: Card, data: Source, settings: Mapping[str, Any]
) -> tuple[O, Source]:
    values, tables = split_history(given(settings))
    own = kind.checked(with_card_outcome(values, card) | given({"data": path_of(data)}))
    return own, with_history(data, tables)


def _refuse_to_replace_parent(file: Path, card: Card) -> None:
    """A card that was loaded first, or copied, is still the one in use."""
    if file.is_file() and file.read_bytes() == card.to_json().encode():
        raise ObligorError(
            f"{file} holds the card that is being recalibrated. Write to another file."
        )


def _refuse_to_replace_a_build(out: str | os.PathLike[str]) -> None:
    """The card in use may be read from there, even if this run was handed a copy."""
    manifest = read_manifest(Path(out).expanduser()) or {}
    if "card.json" in manifest.get("outputs", ()) and manifest.get("command") != "monitor":
        raise ObligorError(
            f"{out} holds a card and the record of how it was made. Give a new folder."
        )


def _write_sources(
    folder: RunFolder, settings: Observing, cards: Mapping[str, tuple[CardSource, Card]]
) -> None:
    """The folder keeps the settings and a copy of each card, so that it says what was run."""
    folder.add_input("data", settings.data)
    add_history(folder, settings)
    for role, (source, card) in cards.items():
        folder.add_card(role, source)
        folder.write_text("card.json" if role == "card" else f"card_{role}.json", card.to_json())
    folder.write_text(STUDY, settings_text(settings, folder.path))
