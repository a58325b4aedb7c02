"""From a study to a card, its evidence and a run folder."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from obligor.data.loans import Loans
from obligor.data.table import Source
from obligor.editing.changes import change_table
from obligor.errors import ObligorError
from obligor.monitoring.succession import as_child
from obligor.policy.choice import without_policy
from obligor.policy.stages import staged_policy
from obligor.report.model import model_report
from obligor.study.file import load_study, overridden, relative_path, study_path, study_text
from obligor.study.settings import Study, given
from obligor.validation.attribution import card_tables, shap_rank_table
from obligor.validation.evidence import evidence_tables
from obligor.validation.periods import exclusion_table, volume_table
from obligor.validation.predictions import TREATMENT_NAMES, predict
from obligor.validation.results import Build
from obligor.validation.scored import CARD, RAW
from obligor.validation.two_scores import two_score_tables
from obligor.workflows.evidence_files import (
    STUDY,
    with_verdicts,
    write_evidence,
)
from obligor.workflows.fair_build import fair_tables
from obligor.workflows.history import path_of, split_history, with_history
from obligor.workflows.points import fit_points
from obligor.workflows.progress import Progress, silent
from obligor.workflows.rejects import split_rejects, with_rejects
from obligor.workflows.run_folder import RunFolder, run_folder
from obligor.workflows.staging import Staging

# Boosting holds every row, and beyond this takes far longer than the card.
_MOST_ROWS_TO_BOOST = 1_000_000


def build(
    source: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Build:
    """Split the loans into stages, fit a card on train, and measure it on every stage.

    `source` is a study file, or a data file or table with the study's settings as keywords,
    such as `target="bad"` and `date="funded_on"`. Keywords given with a study file override it.
    A payment history in `panel`, with a `label` or `behaviour`, can take the place of `target`.
    `rejects` is a file or table of declined applicants, or that section with it as `data`.
    With `out`, the run folder is written there.
    """
    study, data = resolve_study(source, given(settings))
    if out is None:
        return run_study(study, data, progress)
    with run_folder(out, "build", force, study.data) as folder:
        return build_into(folder, study, data, progress)


def resolve_study(source: Source, settings: Mapping[str, Any]) -> tuple[Study, Source]:
    """The study that a source and settings amount to, and its data."""
    settings, tables = split_history(settings)
    settings, rejects = split_rejects(settings)
    if path := study_path(source):
        study = _with_cards(
            load_study(path), lambda card: str(path.parent / Path(card).expanduser())
        )
        study = Study.checked(overridden(study, settings))
        return study, with_rejects(with_history(study.data, tables), rejects)
    if not settings.keys() & {"target", "label", "behaviour", "panel"}:
        raise ObligorError("Name the outcome column with target (--target), or give a study file.")
    study = Study.checked({**settings, "data": path_of(source)})
    return study, with_rejects(with_history(source, tables), rejects)


def run_study(study: Study, data: Source, progress: Progress = silent) -> Build:
    """The results, with nothing written."""
    progress("Reading the loans")
    staging = Staging.of(study, data)
    study = _with_challenger(staging.prepared.recipe, staging.train)
    staging = staging.under(study)
    fitted, inferred = fit_points(staging, progress=progress)
    if staging.parent:
        fitted = replace(fitted, card=as_child(fitted.card, staging.parent, staging.train))
    progress("Scoring and measuring every stage")
    scored = predict(staging.prepared, staging.staged, fitted, staging.outsiders, inferred.rivals)
    tables = evidence_tables(scored, study.evidence)
    progress("Choosing the policy")
    policy = staged_policy(
        fitted.card.model_copy(update={"id": staging.staged.id}),
        staging.prepared,
        staging.population,
        tables["stages"]["stage"].to_list(),
    )
    card = policy.card if study.policy.apply else without_policy(policy.card)
    assert card.scale is not None
    tables |= card_tables(card) | policy.tables
    tables |= two_score_tables(scored, card.scale.pdo, study.evidence.bands)
    progress("Comparing protected groups")
    tables |= inferred.tables | fair_tables(staging, policy.card, inferred.share)
    tables |= _record_tables(staging)
    alternatives = {TREATMENT_NAMES[name]: other for name, other in fitted.others.items()}
    if alternatives:
        tables["shap_ranks"] = shap_rank_table({CARD: card, **alternatives})
    alternatives |= {RAW: fitted.raw} if card.calibration else {}
    return with_verdicts(
        Build(
            study=study,
            loans=staging.staged.loans,
            scored=scored,
            tables=tables,
            card=card,
            with_policy=policy.card,
            policy_notes=policy.notes,
            staged=staging.staged,
            alternatives=alternatives | inferred.rivals,
        )
    )


def _record_tables(staging: Staging) -> dict[str, pl.DataFrame]:
    """What was left out, what was edited, and when the loans were made."""
    study = staging.prepared.recipe
    tables = {"exclusions": exclusion_table(staging.staged.loans)}
    if study.changes:
        tables["changes"] = change_table(study.changes)
    if study.date:
        tables["volume"] = volume_table(staging.whole_population, study.date)
    return tables


def build_into(folder: RunFolder, study: Study, data: Source, progress: Progress) -> Build:
    """Run a study and write its files."""
    results = run_study(study, data, progress)
    progress("Writing the report")
    folder.record["seeds"] = {"stages": study.stages.seed, "imbalance": study.imbalance.seed}
    write_evidence(folder, results)
    if study.rejects:
        folder.add_input("rejects", study.rejects.data)
    folder.add_cards(study.compare.card)
    if study.start_from:
        folder.add_card("earlier card", study.start_from)
    portable = _with_cards(results.study, lambda path: relative_path(Path(path), folder.path))
    folder.write_text(STUDY, study_text(portable, folder.path))
    folder.write_text("card.json", results.card.to_json())
    folder.write_text("report.html", model_report(results, folder.provenance()))
    return replace(results, folder=folder.final)


def _with_challenger(study: Study, train: Loans) -> Study:
    """A joint card stands beside boosting, unless the study lists its own challengers."""
    if study.method != "joint" or "challengers" in study.compare.model_fields_set:
        return study
    if not find_spec("sklearn") or train.rows.fold(len) > _MOST_ROWS_TO_BOOST:
        return study
    compare = study.compare.model_copy(update={"challengers": "boosting"})
    return study.model_copy(update={"compare": compare})


def _with_cards(study: Study, moved: Callable[[str], str]) -> Study:
    """The study with the path of each card that it compares or starts from rewritten."""
    compare = study.compare.model_copy(update={"card": [moved(p) for p in study.compare.card]})
    start = study.start_from and moved(str(study.start_from))
    return study.model_copy(update={"compare": compare, "start_from": start})
