"""Open a study for editing."""

from dataclasses import replace
from functools import partial
from typing import Any

from obligor.data.names import STAGE
from obligor.data.table import Source
from obligor.editing.editor import Editor, Version
from obligor.editing.sample import Sample, in_memory
from obligor.editing.study_file import StudyFile
from obligor.errors import ObligorError, listed
from obligor.study.file import study_path
from obligor.study.settings import Study, given
from obligor.workflows.build import resolve_study
from obligor.workflows.points import fit_points
from obligor.workflows.progress import Progress, silent
from obligor.workflows.staging import Staging


def edit(source: Source, *, progress: Progress = silent, **settings: Any) -> Editor:
    """An editor of a study's bins and selection. Each of its edits returns a new editor.

    `source` is a study file, or a data file or table with the settings as keywords, as for
    `build`. `obligor.workbench.serve(editor)` shows it in a browser.
    """
    path = study_path(source)
    if path and given(settings):
        raise ObligorError(
            f"Put {listed(given(settings))} in {path.name}, so that building it gives the card "
            "that you edit."
        )
    file = StudyFile.read(path) if path else None
    study, data = resolve_study(source, given(settings))
    progress("Reading the loans")
    sample = _sample(data, study)
    version = Version(sample.prepared.recipe, sample)
    progress("Binning, selecting and fitting")
    _ = version.review  # a study that cannot be built is refused now
    return Editor(version, version, file)


def _sample(data: Source, study: Study) -> Sample:
    staging = Staging.of(study, data)
    calibrate = staging.calibrate and in_memory(staging.calibrate)
    staging = replace(staging, train=in_memory(staging.train), calibrate=calibrate)
    return Sample(
        replace(staging.prepared, loans=staging.train),
        in_memory(staging.staged.loans.where(STAGE, "holdout")).rows,
        staging.outsiders.table,
        partial(_sample, data),
        lambda edited, memo: fit_points(staging.under(edited), memo)[0].card,
    )
