"""The files that a build and a validation both read and write."""

import tomllib
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from obligor.card.file import card_file, load
from obligor.card.model import Card
from obligor.report.verdicts import verdict_table
from obligor.validation.results import Evidence
from obligor.workflows.history import add_history
from obligor.workflows.run_folder import MANIFEST, RunFolder

PREDICTIONS = "predictions.parquet"
STUDY = "study.toml"

E = TypeVar("E", bound=Evidence)


def study_in(folder: Path) -> dict[str, Any]:
    """The settings that a run folder kept."""
    return tomllib.loads((folder / STUDY).read_text(encoding="utf-8"))


def named_cards(paths: Iterable[str]) -> list[tuple[str, Card]]:
    """Each card under the name of its file, or of its run folder."""
    files = [card_file(Path(path).expanduser().resolve()) for path in paths]
    in_run = [path.with_name(MANIFEST).exists() and path.stem == "card" for path in files]
    return [
        (path.parent.name if by_folder else path.stem, load(path))
        for path, by_folder in zip(files, in_run, strict=True)
    ]


def with_verdicts(results: E) -> E:
    """The results with the table `verdicts`, and with their label beside the metrics."""
    tables = {**results.tables, "verdicts": verdict_table(results)}
    study = results.study
    return replace(results, tables=with_label(tables, study.target if study.meaning else None))


def with_label(tables: dict[str, pl.DataFrame], label: str | None) -> dict[str, pl.DataFrame]:
    """Metrics on different labels do not compare, so each row names the one that it is on."""
    return (
        tables | {"metrics": tables["metrics"].with_columns(label=pl.lit(label))}
        if label
        else tables
    )


def write_evidence(folder: RunFolder, results: Evidence) -> None:
    """The predictions and tables, and what `verify` needs to compute the one from the other."""
    folder.add_input("data", results.study.data)
    add_history(folder, results.study)
    folder.record.setdefault("seeds", {})["resamples"] = results.study.evidence.seed
    folder.record["models"] = [asdict(model) for model in results.scored.models]
    folder.record["has_ids"] = results.scored.has_ids
    folder.write_rows(PREDICTIONS, results.prediction_rows)
    folder.write_tables(results.tables)
