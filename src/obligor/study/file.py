"""Read a study from TOML, and write one with every default filled in."""

import os
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from obligor.errors import ObligorError
from obligor.files import decode, read_bytes
from obligor.study.settings import Study


def load_study(path: Path) -> Study:
    """The study in a file, with its data path made absolute."""
    text = decode(read_bytes(path), path.name)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ObligorError(
            f"{path.name} is not valid TOML: {error}. Text needs straight quotes, and a path "
            "needs forward slashes or single quotes."
        ) from None
    study = Study.checked(values, where=path.name)
    if study.data is None:
        raise ObligorError(f'{path.name}: data is required, such as data = "loans.csv".')
    return study.model_copy(update={"data": (path.parent / study.data.expanduser()).resolve()})


def relative_path(path: Path, folder: Path) -> str:
    """`path` as a study kept in `folder` names it."""
    path, folder = path.resolve(), folder.resolve()
    # On Windows no relative path leads to another drive.
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def study_text(study: Study, folder: Path) -> str:
    """The study as a file kept in `folder`. Running that file gives the same card."""
    values: dict[str, Any] = study.model_dump(exclude_none=True)
    values["bins"] = {
        name: own.model_dump(exclude_unset=True, exclude_none=True)
        for name, own in study.bins.items()
    }
    if study.data is not None:
        del values["data"]
        values = {"data": relative_path(study.data, folder), **values}
    return tomlkit.dumps(values)
