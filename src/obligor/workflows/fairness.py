"""From a card and a file of applicants to the fair-lending diagnostics and a run folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.file import CardSource, as_card, load
from obligor.card.model import Card
from obligor.data.table import Source, open_table
from obligor.fairness.audit import audit_card
from obligor.fairness.review import FairLending, rule_tables
from obligor.report.fairness import fairness_report
from obligor.study.fair_audit import FairAudit
from obligor.study.fairness import FairnessSettings
from obligor.study.file import settings_text
from obligor.study.settings import given
from obligor.workflows.evidence_files import STUDY, study_in
from obligor.workflows.history import path_of
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import run_folder

FAIRNESS = "fairness"


def fair_lending(
    card: CardSource,
    data: Source = None,
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> FairLending:
    """How a card treats protected groups: approval rates, impact ratios, proxies and the age rule.

    The keywords are those of a study's `[fairness]` section, such as `protected=["sex"]` and
    `cutoff=580`, and `target`, `bad`, `good`, `date`, `weight`, `count`, `borrower`, `title`,
    `outcome`, `evidence` and `read`. A `target` adds ranking and calibration by group. Without
    data, only the card's rules are checked. With `out`, the run folder is written there.
    """
    values = given(settings)
    own = {key: values.pop(key) for key in list(values) if key not in FairAudit.model_fields}
    fairness = FairnessSettings.checked({**values.get("fairness", {}), **own})
    audit = FairAudit.checked({**values, "data": path_of(data), "fairness": fairness})
    loaded = as_card(card)
    if out is None:
        return run_fair_audit(loaded, data, audit, progress)
    with run_folder(out, FAIRNESS, force, audit.data) as folder:
        results = run_fair_audit(loaded, data, audit, progress)
        progress("Writing the report")
        used = audit.model_copy(update={"fairness": results.settings})
        folder.add_input("data", audit.data)
        folder.add_card("card", card)
        folder.write_tables(results.tables)
        folder.write_text("card.json", loaded.to_json())
        folder.write_text(STUDY, settings_text(used, folder.path))
        folder.write_text("report.html", fairness_report(results, audit.title))
        return replace(results, folder=folder.final)


def run_fair_audit(
    card: Card, data: Source, audit: FairAudit, progress: Progress = silent
) -> FairLending:
    """The results, with nothing written."""
    progress("Scoring the applicants and comparing their groups")
    return audit_card(card, None if data is None else open_table(data, audit.read), audit)


def rule_tables_of(folder: Path) -> dict[str, pl.DataFrame]:
    """The tables that a run folder's card gives alone, unless its policy was kept off it."""
    study = study_in(folder)
    if not study.get("policy", {}).get("apply", True):
        return {}
    return rule_tables(load(folder), FairnessSettings.checked(study["fairness"], STUDY))


def tables_again(data: Path, folder: Path) -> dict[str, pl.DataFrame]:
    """The tables that a fair-lending run folder's card and settings give on `data`."""
    return run_fair_audit(load(folder), data, FairAudit.checked(study_in(folder), STUDY)).tables
