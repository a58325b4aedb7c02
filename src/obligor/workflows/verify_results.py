"""Work a run's results out again, from its predictions or from the source data."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from obligor.card.file import load
from obligor.engine import Batch
from obligor.study.evidence import Measuring
from obligor.study.file import located_panel
from obligor.study.settings import Audit
from obligor.validation.attribution import card_tables
from obligor.validation.evidence import evidence_tables
from obligor.validation.results import Build, Evidence
from obligor.validation.scored import Model, Scored, unpublished
from obligor.validation.two_scores import two_score_tables
from obligor.workflows.build import resolve_study, run_study
from obligor.workflows.evidence_files import PREDICTIONS, STUDY, study_in, with_label
from obligor.workflows.fairness import FAIRNESS, rule_tables_of, tables_again
from obligor.workflows.row_files import read_rows
from obligor.workflows.validate import run_audit
from obligor.workflows.verify_checks import CLOSE, Check, checked, guarded, rows_fault, table_fault

# Predictions hold no bins, so only a refit checks the characteristics' rows in these.
_SCORE_ROWS_ONLY = ("stability", "stability_bins")


def recomputed(folder: Path, manifest: dict[str, Any]) -> Iterator[Check]:
    """The tables that rest on the predictions and the card."""
    study = study_in(folder)
    predictions = read_rows(folder / PREDICTIONS).map(unpublished).keep()
    models = tuple(Model(**each) for each in manifest["models"])
    scored = Scored(predictions, models, manifest["has_ids"])
    measuring = Measuring.checked(study["evidence"], STUDY)
    tables = evidence_tables(scored, measuring)
    tables = with_label(tables, study["target"] if "panel" in study else None)
    yield from _table_checks(folder, tables, PREDICTIONS)
    if manifest["command"] != "validate":
        yield from guarded(_card_checks(folder, scored, measuring), "card.json", "recomputed")


def _table_checks(
    folder: Path, tables: Mapping[str, pl.DataFrame], source: str, kind: str = "recomputed"
) -> Iterator[Check]:
    for name, table in tables.items():
        fault = table_fault(folder, name, table, kind == "recomputed" and name in _SCORE_ROWS_ONLY)
        yield checked(f"tables/{name}.csv", kind, fault and f"{fault} from {source}")


def _card_checks(folder: Path, scored: Scored, measuring: Measuring) -> Iterator[Check]:
    card = load(folder / "card.json")
    yield from _table_checks(folder, card_tables(card), "card.json")
    scale = card.scale
    assert scale is not None
    two_scores = two_score_tables(scored, scale.pdo, measuring.bands)
    yield from _table_checks(folder, two_scores, PREDICTIONS)
    # A clipped score no longer shows its PD.
    low, high = scale.range or (-np.inf, np.inf)
    inside = pl.col("score_exact").is_between(low, high, closed="none")

    def differs(batch: Batch) -> int:
        exact, pd = batch.select("score_exact", "pd").filter(inside).to_numpy().T
        return int(not np.allclose(pd, card.compiled.pd(exact), **CLOSE))

    fault = "holds a PD that card.json does not give for its score"
    yield checked(PREDICTIONS, "recomputed", fault if scored.rows.fold(differs) else None)


def recomputed_rules(folder: Path) -> Iterator[Check]:
    """The fair-lending tables that rest on the card alone."""
    yield from _table_checks(folder, rule_tables_of(folder), "card.json")


def refitted(folder: Path, manifest: dict[str, Any], data: Path) -> Iterator[Check]:
    """Every result, against a new run of the study."""
    if manifest["command"] == FAIRNESS:
        yield from _table_checks(folder, tables_again(data, folder), "a refit", "refitted")
        return
    results: Evidence
    if manifest["command"] == "validate":
        audit = Audit.checked(study_in(folder), STUDY)
        if audit.panel:
            audit = audit.model_copy(update={"panel": located_panel(audit.panel, folder / STUDY)})
        names = [each["name"] for each in manifest["models"]]
        cards = [(name, load(folder / file)) for name, file in zip(names, audit.card, strict=False)]
        results = run_audit(audit, data, cards)
    else:
        results = run_study(resolve_study(folder / STUDY, {"data": data})[0], data)
    if isinstance(results, Build):
        same = results.card == load(folder / "card.json")
        yield checked(
            "card.json", "refitted", None if same else "is not the card that a refit gives"
        )
    fault = rows_fault(folder / PREDICTIONS, results.prediction_rows)
    yield checked(PREDICTIONS, "refitted", fault and f"{fault} from a refit")
    yield from _table_checks(folder, results.tables, "a refit", "refitted")
