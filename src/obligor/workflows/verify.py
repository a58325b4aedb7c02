"""Check that a run folder is consistent: with its digests, with itself, and with its inputs."""

import io
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from obligor.card.file import load
from obligor.data.parts import has_parts
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, quoted
from obligor.files import require_file
from obligor.study.evidence import Measuring
from obligor.study.file import located_panel
from obligor.study.settings import Audit
from obligor.validation.attribution import card_tables
from obligor.validation.evidence import evidence_tables
from obligor.validation.results import Build, Evidence
from obligor.validation.scored import Model, Scored, unpublished
from obligor.validation.stability import SCORE
from obligor.validation.two_scores import two_score_tables
from obligor.version import __version__
from obligor.workflows.build import resolve_study, run_study
from obligor.workflows.evidence_files import PREDICTIONS, STUDY, with_label
from obligor.workflows.fairness import FAIRNESS, rule_tables_of, tables_again
from obligor.workflows.progress import Progress, silent
from obligor.workflows.row_files import read_rows, rows_at
from obligor.workflows.run_folder import FORMAT_VERSION, MANIFEST, digest, files_in, read_manifest
from obligor.workflows.spreadsheet import write_csv
from obligor.workflows.validate import run_audit

# Far above the noise of summing in another order, and far below any figure that is printed.
_CLOSE: dict[str, Any] = {"rtol": 1e-6, "atol": 1e-9}
# Predictions hold no bins, so only a refit checks the characteristics' rows in these.
_SCORE_ROWS_ONLY = ("stability", "stability_bins")
_WITH_EVIDENCE = ("build", "demo", "validate")


@dataclass(frozen=True)
class Check:
    """One thing that was, or could not be, checked about one file."""

    file: str
    kind: Literal["digest", "recomputed", "refitted"]
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It shows that the files agree, not that the data is true."""

    checks: tuple[Check, ...]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.status == "failed"]

    @property
    def ok(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def table(self) -> pl.DataFrame:
        """A row per check."""
        return pl.DataFrame(list(self.checks))


def verify(
    folder: str | os.PathLike[str],
    *,
    refit: bool = False,
    data: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Verification:
    """Check every digest, and recompute the tables from `predictions.parquet`.

    With `refit`, also run the study again from the source data and compare every result. `data`
    says where the source data is now, if it has moved.
    """
    path = Path(folder).expanduser()
    manifest = _manifest(path)
    if manifest is None:
        return Verification((Check(MANIFEST, "digest", "failed", "is damaged"),))
    inputs = {role: path / each["path"] for role, each in manifest["inputs"].items()}
    if data is not None:
        if "data" not in inputs and not refit:
            raise ObligorError(f"{folder} records no data file to compare {data} with.")
        inputs["data"] = Path(data).expanduser()
        if not has_parts(inputs["data"]):
            require_file(inputs["data"])
    if refit:
        _require_refittable(manifest, inputs)
    progress("Checking digests")
    checks = [*_output_digests(path, manifest["outputs"]), *_input_digests(inputs, manifest)]
    if manifest["command"] in _WITH_EVIDENCE:
        progress("Recomputing the tables")
        checks += _guarded(_recomputed(path, manifest), PREDICTIONS, "recomputed")
    if (path / "tables" / "fair_scored.csv").is_file() or manifest["command"] == FAIRNESS:
        checks += _guarded(_table_checks(path, rule_tables_of, "card.json"), STUDY, "recomputed")
    if refit:
        progress("Running the study again")
        checks += _guarded(_refitted(path, manifest, inputs["data"]), STUDY, "refitted")
    made_with = manifest["versions"].get("obligor")
    if made_with != __version__:
        detail = f"is from Obligor {made_with}, whose results may differ from {__version__}'s"
        checks.append(Check(MANIFEST, "recomputed", "skipped", detail))
    return Verification(tuple(checks))


def _manifest(folder: Path) -> dict[str, Any] | None:
    if not (folder / MANIFEST).is_file():
        raise ObligorError(
            f"{folder} is not a run folder: it has no {MANIFEST}. Give a folder that Obligor wrote."
        )
    manifest = read_manifest(folder) or {}
    if isinstance(version := manifest.get("format_version"), int) and version > FORMAT_VERSION:
        raise ObligorError(f"{folder} is from a newer Obligor. Upgrade this one to verify it.")
    inputs, outputs = manifest.get("inputs"), manifest.get("outputs")
    if not (isinstance(inputs, dict) and isinstance(outputs, dict) and "command" in manifest):
        return None
    if not isinstance(manifest.get("versions"), dict):
        return None
    named = (
        isinstance(each, dict) and isinstance(each.get("path"), str) for each in inputs.values()
    )
    return manifest if outputs and all(named) else None


def _require_refittable(manifest: dict[str, Any], inputs: dict[str, Path]) -> None:
    if manifest["command"] not in (*_WITH_EVIDENCE, FAIRNESS):
        raise ObligorError(f"--refit repeats a build or a validation, not {manifest['command']}.")
    if "data" not in inputs or not _is_there(inputs["data"]):
        lost = f"is not at {inputs['data'].resolve()}" if "data" in inputs else "was not a file"
        raise ObligorError(f"--refit needs the source data, which {lost}. Give it with --data.")


def _is_there(path: Path) -> bool:
    return path.is_file() or has_parts(path)


def _output_digests(folder: Path, recorded: Mapping[str, str]) -> Iterator[Check]:
    present = set(files_in(folder)) - {MANIFEST}
    for name in sorted({*recorded, *present}):
        if name not in present:
            yield Check(name, "digest", "failed", "is missing")
        elif name not in recorded:
            # A reader would take any table in the folder for one of the run's.
            status: Any = "failed" if name.startswith("tables/") else "skipped"
            yield Check(name, "digest", status, "is not part of the run")
        else:
            yield _digest_check(name, folder / name, recorded[name])


def _input_digests(inputs: dict[str, Path], manifest: dict[str, Any]) -> Iterator[Check]:
    if "data" not in manifest["inputs"] and manifest["command"] in _WITH_EVIDENCE:
        yield Check("The data", "digest", "skipped", "was a table in memory, so it has no digest")
    for role, recorded in manifest["inputs"].items():
        path = inputs[role]
        if _is_there(path):
            yield _digest_check(path.name, path, recorded.get("sha256"))
        else:
            advice = "; say where it is with --data" * (role == "data")
            yield Check(path.name, "digest", "skipped", f"is not at {path.resolve()}{advice}")


def _digest_check(name: str, path: Path, recorded: str | None) -> Check:
    try:
        same = digest(path) == recorded
    except OSError as error:
        return Check(name, "digest", "failed", f"cannot be read: {error.strerror}")
    except ObligorError as error:
        return Check(name, "digest", "failed", f"cannot be read: {str(error).rstrip('.')}")
    return _check(name, "digest", None if same else "has changed since the run")


def _check(file: str, kind: Any, fault: str | None) -> Check:
    return Check(file, kind, "failed" if fault else "passed", fault or "")


def _guarded(checks: Iterator[Check], file: str, kind: Any) -> list[Check]:
    """An edited file can be unusable in any way, and that is a failed check, not a crash."""
    done: list[Check] = []
    try:
        done.extend(checks)
    except Exception as error:
        reason = (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
        done.append(_check(file, kind, f"could not be used with the other files: {reason}"))
    return done


def _recomputed(folder: Path, manifest: dict[str, Any]) -> Iterator[Check]:
    study = tomllib.loads((folder / STUDY).read_text(encoding="utf-8"))
    predictions = read_rows(folder / PREDICTIONS).map(unpublished).keep()
    models = tuple(Model(**each) for each in manifest["models"])
    scored = Scored(predictions, models, manifest["has_ids"])
    measuring = Measuring.checked(study["evidence"], STUDY)
    tables = evidence_tables(scored, measuring)
    tables = with_label(tables, study["target"] if "panel" in study else None)
    yield from _recomputed_tables(folder, tables, PREDICTIONS)
    if manifest["command"] != "validate":
        yield from _guarded(_card_checks(folder, scored, measuring), "card.json", "recomputed")


def _recomputed_tables(
    folder: Path, tables: Mapping[str, pl.DataFrame], source: str
) -> Iterator[Check]:
    for name, table in tables.items():
        fault = _table_fault(folder, name, table, name in _SCORE_ROWS_ONLY)
        yield _check(f"tables/{name}.csv", "recomputed", fault and f"{fault} from {source}")


def _card_checks(folder: Path, scored: Scored, measuring: Measuring) -> Iterator[Check]:
    card = load(folder / "card.json")
    yield from _recomputed_tables(folder, card_tables(card), "card.json")
    scale, knots = card.scale, card.compiled.knots
    assert scale is not None
    two_scores = two_score_tables(scored, scale.pdo, measuring.bands)
    yield from _recomputed_tables(folder, two_scores, PREDICTIONS)
    # A clipped score no longer shows its PD.
    low, high = scale.range or (-np.inf, np.inf)
    inside = pl.col("score_exact").is_between(low, high, closed="none")

    def differs(batch: Batch) -> int:
        exact, pd = batch.select("score_exact", "pd").filter(inside).to_numpy().T
        implied = scale.pd(exact) if knots is None else np.interp(exact, *knots)
        return int(not np.allclose(pd, implied, **_CLOSE))

    fault = "holds a PD that card.json does not give for its score"
    yield _check(PREDICTIONS, "recomputed", fault if scored.rows.fold(differs) else None)


def _table_checks(
    folder: Path,
    tables: Callable[[Path], Mapping[str, pl.DataFrame]],
    source: str,
    kind: str = "recomputed",
) -> Iterator[Check]:
    for name, table in tables(folder).items():
        fault = _table_fault(folder, name, table)
        yield _check(f"tables/{name}.csv", kind, fault and f"{fault} from {source}")


def _refitted(folder: Path, manifest: dict[str, Any], data: Path) -> Iterator[Check]:
    if manifest["command"] == FAIRNESS:
        yield from _table_checks(folder, partial(tables_again, data), "a refit", "refitted")
        return
    results: Evidence
    if manifest["command"] == "validate":
        audit = Audit.checked(tomllib.loads((folder / STUDY).read_text(encoding="utf-8")), STUDY)
        if audit.panel:
            audit = audit.model_copy(update={"panel": located_panel(audit.panel, folder / STUDY)})
        names = [each["name"] for each in manifest["models"]]
        cards = [(name, load(folder / file)) for name, file in zip(names, audit.card, strict=False)]
        results = run_audit(audit, data, cards)
    else:
        results = run_study(resolve_study(folder / STUDY, {"data": data})[0], data)
    if isinstance(results, Build):
        same = results.card == load(folder / "card.json")
        yield _check(
            "card.json", "refitted", None if same else "is not the card that a refit gives"
        )
    fault = _rows_fault(folder / PREDICTIONS, results.prediction_rows)
    yield _check(PREDICTIONS, "refitted", fault and f"{fault} from a refit")
    for name, table in results.tables.items():
        fault = _table_fault(folder, name, table)
        yield _check(f"tables/{name}.csv", "refitted", fault and f"{fault} from a refit")


def _rows_fault(path: Path, expected: Rows) -> str | None:
    start = 0
    for batch in expected.batches():
        if fault := _difference(rows_at(path, start, len(batch)), batch, start):
            return fault
        start += len(batch)
    return f"has rows after row {start}, and so differs" if len(rows_at(path, start, 1)) else None


def _table_fault(
    folder: Path, name: str, table: pl.DataFrame, score_rows_only: bool = False
) -> str | None:
    """Both tables are compared as their CSV files read."""
    write_csv(table, written := io.BytesIO())
    expected = pl.read_csv(written.getvalue(), infer_schema=False)
    try:
        found = pl.read_csv((folder / "tables" / f"{name}.csv").read_bytes(), infer_schema=False)
        if score_rows_only:
            found = found.filter(subject=SCORE)
        numbers = [column for column, kind in table.schema.items() if kind.is_numeric()]
        found, expected = (
            each.cast(dict.fromkeys(numbers, pl.Float64)) for each in (found, expected)
        )
    except (OSError, pl.exceptions.PolarsError):
        return "cannot be read as the table that comes"
    return _difference(found, expected)


def _difference(found: pl.DataFrame, expected: pl.DataFrame, start: int = 0) -> str | None:
    """The first cell that differs, worded so that "from" and a source can follow."""
    if found.columns != expected.columns:
        return "has other columns than come"
    if len(found) != len(expected):
        return f"has {start + len(found):,} rows, but {start + len(expected):,} come"
    for ours, theirs in zip(found, expected, strict=True):
        if ours.dtype.is_float() and theirs.dtype.is_float():
            same = np.isclose(ours.to_numpy(), theirs.to_numpy(), equal_nan=True, **_CLOSE)
        else:
            same = ours.cast(pl.String).eq_missing(theirs.cast(pl.String)).to_numpy()
        if not same.all():
            row = int(same.argmin())
            return (
                f"has {quoted(ours[row])} in row {start + row + 1}, column {quoted(ours.name)}, "
                f"but {quoted(theirs[row])} comes"
            )
    return None
