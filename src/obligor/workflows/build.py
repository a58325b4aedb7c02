"""From a study to a card, its evidence and a run folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from obligor.data.names import STAGE
from obligor.data.stages import assign_stages
from obligor.data.table import Source
from obligor.errors import ObligorError
from obligor.fitting.fit import fit_card
from obligor.fitting.prepare import prepare
from obligor.report.model import model_report
from obligor.study.file import load_study, study_text
from obligor.study.settings import Study, given
from obligor.validation.predictions import metric_table, predict, published, stage_table
from obligor.validation.results import Build
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import RunFolder, run_folder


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
    With `out`, the run folder is written there.
    """
    study, data = resolve_study(source, given(settings))
    if out is None:
        return run_study(study, data, progress)
    with run_folder(out, "build", force) as folder:
        return build_into(folder, study, data, progress)


def resolve_study(source: Source, settings: Mapping[str, Any]) -> tuple[Study, Source]:
    """The study that a source and settings amount to, and its data."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.suffix.lower() == ".toml":
        values = load_study(path).model_dump(exclude_unset=True)
        for key, value in settings.items():
            section = isinstance(value, Mapping)
            values[key] = {**values.get(key, {}), **value} if section else value
        study = Study.checked(values)
        return study, study.data
    if "target" not in settings:
        raise ObligorError("Name the outcome column with target (--target), or give a study file.")
    return Study.checked({**settings, "data": path and path.resolve()}), source


def run_study(study: Study, data: Source, progress: Progress = silent) -> Build:
    """The results, with nothing written."""
    progress("Reading the loans")
    prepared = prepare(data, study, needs_date=True)
    study = prepared.recipe
    staged = assign_stages(prepared.loans, study, study.outcome.horizon)
    progress("Binning, selecting and fitting")
    card = fit_card(prepared, staged.loans.where(STAGE, "train")).card
    card = card.model_copy(update={"id": staged.id})
    progress("Scoring every stage")
    predictions = predict(card, staged, study.date)
    left_out = list(staged.loans.left_out.items())
    tables = {
        "card": card.table(),
        "metrics": metric_table(predictions),
        "stages": stage_table(predictions),
        "exclusions": pl.DataFrame(left_out, {"reason": pl.String, "rows": pl.Int64}, orient="row"),
        "coefficients": card.coefficients(),
        "selection": card.selection(),
    }
    return Build(
        study,
        prepared.loans.name,
        card,
        tables,
        predictions.map(published),
        staged.timeline.windows.get("test", (None,))[0],
        staged.timeline.no_test_reason,
        prepared.loans.notes,
    )


def build_into(folder: RunFolder, study: Study, data: Source, progress: Progress) -> Build:
    """Run a study and write its files."""
    results = run_study(study, data, progress)
    progress("Writing the report")
    if study.data:
        folder.add_input("data", study.data)
    folder.record["seeds"] = {"stages": study.stages.seed}
    folder.write_text("study.toml", study_text(results.study, folder.path))
    folder.write_text("card.json", results.card.to_json())
    folder.write_rows("predictions.parquet", results.prediction_rows)
    folder.write_tables(results.tables)
    folder.write_text("report.html", model_report(results))
    return replace(results, folder=folder.final)
