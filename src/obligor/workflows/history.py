"""The `panel` keyword of a workflow: a payment history that gives the outcomes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from obligor.data.table import Source
from obligor.errors import ObligorError, quoted
from obligor.portfolio.outcomes import WithHistory
from obligor.portfolio.panel import Panel
from obligor.study.file import load_panel, study_path
from obligor.study.settings import Labelling
from obligor.workflows.run_folder import RunFolder


def path_of(source: Source) -> Path | None:
    """The absolute path of a file, and None for a table in memory."""
    return Path(source).expanduser().resolve() if isinstance(source, str | os.PathLike) else None


def split_history(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Source]]:
    """The settings with `panel` as a plain section, and the tables that were given in it.

    `panel` may be that section, a study file that has one, or a panel that is already read.
    """
    panel = settings.get("panel")
    tables: dict[str, Source] = {}
    if isinstance(panel, Panel):
        tables, panel = {"history": panel}, panel.settings.model_dump(exclude_unset=True)
    elif file := study_path(panel):
        panel = load_panel(file).model_dump(exclude_unset=True)
    elif path_of(panel):
        raise ObligorError(
            f"panel (--panel) is {quoted(str(panel))}. Give a .toml file with a [panel] section, "
            "which names the payment history and its columns."
        )
    elif isinstance(panel, Mapping):
        files = {key: panel[key] for key in ("data", "loans") if panel.get(key) is not None}
        panel = {**panel, **{key: path_of(source) for key, source in files.items()}}
        roles = {"data": "history", "loans": "loans"}
        tables = {roles[key]: source for key, source in files.items() if not path_of(source)}
    return ({**settings} if panel is None else {**settings, "panel": panel}), tables


def with_history(data: Source, tables: Mapping[str, Source]) -> Source:
    """The data as `with_outcomes` takes it. Without data, the loan table or history serves."""
    if data is None:
        data = tables.get("loans", tables.get("history"))
    return WithHistory(data, **tables) if tables else data


def add_history(folder: RunFolder, settings: Labelling) -> None:
    """Record the digests of the files behind the outcomes."""
    for key, path in (settings.panel.files if settings.panel else {}).items():
        folder.add_input("panel" if key == "data" else key, path)
