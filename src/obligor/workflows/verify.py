"""Check that a run folder is consistent: with its digests, with itself, and with its inputs."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from obligor.data.parts import has_parts
from obligor.errors import ObligorError
from obligor.files import require_file
from obligor.version import __version__
from obligor.workflows.evidence_files import PREDICTIONS, STUDY
from obligor.workflows.fairness import FAIRNESS
from obligor.workflows.progress import Progress, silent
from obligor.workflows.run_folder import FORMAT_VERSION, MANIFEST, digest, files_in, read_manifest
from obligor.workflows.verify_checks import Check, checked, guarded
from obligor.workflows.verify_results import recomputed, recomputed_rules, refitted

_WITH_EVIDENCE = ("build", "demo", "validate")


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
        checks += guarded(recomputed(path, manifest), PREDICTIONS, "recomputed")
    if (path / "tables" / "fair_scored.csv").is_file() or manifest["command"] == FAIRNESS:
        checks += guarded(recomputed_rules(path), STUDY, "recomputed")
    if refit:
        progress("Running the study again")
        checks += guarded(refitted(path, manifest, inputs["data"]), STUDY, "refitted")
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
    return checked(name, "digest", None if same else "has changed since the run")
