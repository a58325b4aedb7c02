"""A run folder appears whole or not at all, and replaces only what Obligor wrote."""

import hashlib
import json
import os
import platform
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from obligor.card.file import CardSource, card_files
from obligor.data.parts import LEFT_BY_FILE_BROWSERS, find_parts, has_parts, refuse_to_join_parts
from obligor.engine import MemoryRows, Rows
from obligor.errors import ObligorError, listed
from obligor.study.file import relative_path
from obligor.version import __version__
from obligor.workflows.row_files import write_parquet
from obligor.workflows.spreadsheet import write_csv

FORMAT = "obligor-run"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_LIBRARIES = ("numpy", "polars", "scipy")


def digest(path: Path) -> str:
    """A file's SHA-256. For a table in parts, that of a line per part with its digest and name."""
    if has_parts(path):
        lines = (f"{digest(each.path)}  {each.name}\n" for each in find_parts(path))
        return hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[str]:
    """Every file below a folder, as the manifest names it."""
    found = (p for p in folder.rglob("*") if not p.is_dir() and p.name not in LEFT_BY_FILE_BROWSERS)
    return sorted(path.relative_to(folder).as_posix() for path in found)


@dataclass
class RunFolder:
    """A draft, beside the folder that it will become."""

    path: Path
    final: Path
    record: dict[str, Any] = field(default_factory=dict)
    """What the manifest says besides digests and versions."""
    inputs: dict[str, Any] = field(default_factory=dict)

    def add_input(self, role: str, path: Path | None) -> None:
        """Record a file's digest. A table in memory has no path, and so no digest."""
        if path:
            refuse_to_join_parts(self.final, path)
            self.inputs[role] = {"path": relative_path(path, self.path), "sha256": digest(path)}

    def add_card(self, role: str, card: CardSource) -> None:
        for path in card_files(card):
            self.add_input(role, path)

    def add_cards(self, cards: Iterable[CardSource]) -> None:
        for number, card in enumerate(cards, start=1):
            self.add_card(f"card {number}", card)

    def provenance(self) -> list[tuple[str, str]]:
        """What a report says of where it came from."""
        inputs = [
            (role.capitalize(), f"{Path(each['path']).name}, SHA-256 {each['sha256']}")
            for role, each in self.inputs.items()
        ]
        seeds = ", ".join(f"{name} {seed}" for name, seed in self.record.get("seeds", {}).items())
        versions = ", ".join(f"{name} {number}" for name, number in _versions().items())
        return [*inputs, ("Seeds", seeds), ("Versions", versions)]

    def write_text(self, name: str, text: str) -> None:
        (self.path / name).write_text(text, encoding="utf-8", newline="\n")

    def write_rows(self, name: str, rows: Rows) -> None:
        with (self.path / name).open("wb") as file:
            write_parquet(rows.batches(), file, whole=isinstance(rows, MemoryRows))

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        with (self.path / name).open("wb") as file:
            write_csv(table, file)

    def write_tables(self, tables: Mapping[str, pl.DataFrame]) -> None:
        (self.path / "tables").mkdir(exist_ok=True)
        for name, table in tables.items():
            self.write_table(f"tables/{name}.csv", table)


@contextmanager
def run_folder(
    out: str | os.PathLike[str], command: str, force: bool, data: Path | None = None
) -> Iterator[RunFolder]:
    """A draft to write into. If all goes well it gets a manifest and takes the place of `out`."""
    final = Path(out).expanduser().resolve()
    _refuse_to_replace(final, force, str(out))
    if data:  # now, and not after hours of work
        refuse_to_join_parts(final, data)
    folder = RunFolder(final.with_name(f".{final.name}.{uuid4().hex[:8]}.partial"), final)
    try:
        folder.path.mkdir(parents=True)
        yield folder
        folder.write_text(MANIFEST, json.dumps(_manifest(folder, command), indent=1) + "\n")
        _refuse_to_replace(final, force, str(out))
        _refuse_to_replace_inputs(folder, str(out))
        _swap(folder.path, final)
    except OSError as error:
        raise ObligorError(f"Cannot write {out}: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(folder.path, ignore_errors=True)


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest, or None if Obligor did not write this folder."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def _versions() -> dict[str, str]:
    own = {"obligor": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def _manifest(folder: RunFolder, command: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": _versions(),
        **folder.record,
        "inputs": folder.inputs,
        "outputs": {name: digest(folder.path / name) for name in files_in(folder.path)},
    }


def _refuse_to_replace(final: Path, force: bool, shown: str) -> None:
    if final.is_file():
        raise ObligorError(f"{shown} is a file. Give a folder for the run.")
    if final == Path.cwd() or final in Path.cwd().parents:
        raise ObligorError(f"{shown} is, or holds, the current folder. Give a new folder.")
    if not final.exists() or not any(final.iterdir()):
        return
    if (manifest := read_manifest(final)) is None:
        raise ObligorError(
            f"{shown} holds files that Obligor did not write, so it is never replaced, even with "
            "--force. Give a new folder."
        )
    if not force:
        raise ObligorError(f"{shown} holds an earlier run. Give a new folder, or use --force.")
    if added := sorted(set(files_in(final)) - {MANIFEST, *manifest.get("outputs", ())}):
        raise ObligorError(
            f"{shown} also holds {listed(added)}, which --force would delete. Move that out, or "
            "give a new folder."
        )


def _refuse_to_replace_inputs(folder: RunFolder, shown: str) -> None:
    for each in folder.inputs.values():
        if (folder.path / each["path"]).resolve().is_relative_to(folder.final):
            name = Path(each["path"]).name
            raise ObligorError(f"{shown} holds {name}, which this run reads. Give a new folder.")


def _swap(draft: Path, final: Path) -> None:
    earlier = draft.with_suffix(".earlier")
    try:
        if final.exists():
            final.rename(earlier)
        draft.rename(final)
    finally:
        if earlier.exists() and not final.exists():
            earlier.rename(final)
        shutil.rmtree(earlier, ignore_errors=True)
