"""Read a study from TOML, and write one with every default filled in."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from obligor.errors import ObligorError
from obligor.files import decode, read_bytes
from obligor.study.label import Label
from obligor.study.panel import PanelSettings
from obligor.study.portfolio import PortfolioStudy
from obligor.study.settings import Labelling, Study
from obligor.study.values import Settings


def _read_toml(path: Path) -> dict[str, Any]:
    text = decode(read_bytes(path), path.name)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ObligorError(
            f"{path.name} is not valid TOML: {error}. Text needs straight quotes, and a path "
            "needs forward slashes or single quotes."
        ) from None


def study_path(source: object) -> Path | None:
    """The source as a path, if it names a study file."""
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    return path if path and path.suffix.lower() == ".toml" else None


def overridden(study: Settings, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A study's values under keywords. A section's keys are replaced one by one."""
    values = study.model_dump(exclude_unset=True)
    for key, value in settings.items():
        values[key] = {**(values.get(key) or {}), **value} if isinstance(value, Mapping) else value
    return values


def load_study(path: Path) -> Study:
    """The study in a file, with its data path made absolute."""
    study = Study.checked(_read_toml(path), where=path.name)
    if study.data is None:
        example = "payments.csv" if study.behaviour else "loans.csv"
        raise ObligorError(f'{path.name}: data is required, such as data = "{example}".')
    moved: dict[str, Any] = {"panel": located_panel(study.panel, path)} if study.panel else {}
    if study.rejects and study.rejects.data:
        rejects = study.rejects.model_copy(update={"data": _beside(path, study.rejects.data)})
        moved["rejects"] = rejects
    return study.model_copy(update={"data": _beside(path, study.data), **moved})


def _beside(study: Path, file: Path) -> Path:
    return (study.parent / file.expanduser()).resolve()


def _with_panel(path: Path) -> dict[str, Any]:
    values = _read_toml(path)
    if "panel" not in values:
        raise ObligorError(
            f"{path.name} has no [panel] section. Add one that gives data, id, month and dpd."
        )
    return values


def load_panel(path: Path) -> PanelSettings:
    """The `[panel]` section of any study, with its paths made absolute."""
    panel = PanelSettings.checked(_with_panel(path)["panel"], where=f"{path.name}, [panel]")
    return located_panel(panel, path)


def load_portfolio_study(path: Path) -> PortfolioStudy:
    """The study of a loan book in a file, with its paths made absolute."""
    study = PortfolioStudy.checked(_with_panel(path), where=path.name)
    if study.panel.data is None:
        raise ObligorError(f'{path.name}: panel.data is required, such as data = "payments.csv".')
    cards = [_beside(path, card) for card in study.card]
    return study.model_copy(update={"panel": located_panel(study.panel, path), "card": cards})


def located_panel(panel: PanelSettings, path: Path) -> PanelSettings:
    """The `[panel]` section of the study at `path`, with its paths made absolute."""
    return panel.model_copy(update={key: _beside(path, file) for key, file in panel.files.items()})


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
    values |= _history_values(study, folder)
    if study.rejects and study.rejects.data:
        values["rejects"]["data"] = relative_path(study.rejects.data, folder)
    if study.start_from:
        values["start_from"] = study.start_from.as_posix()
    if study.data is not None:
        del values["data"]
        values = {"data": relative_path(study.data, folder), **values}
    return tomlkit.dumps(values)


def settings_text(settings: Settings, folder: Path, **changes: Any) -> str:
    """The settings of a command that takes no study file, as its run folder keeps them."""
    values = settings.model_dump(exclude_none=True) | changes
    if isinstance(settings, Labelling):
        values |= _history_values(settings, folder)
    if "data" in values:
        values["data"] = relative_path(values["data"], folder)
    return tomlkit.dumps(values)


def _history_values(settings: Labelling, folder: Path) -> dict[str, Any]:
    """The panel and the label, if there are any, as a study kept in `folder` gives them."""
    values: dict[str, Any] = (
        {"panel": _panel_values(settings.panel, folder)} if settings.panel else {}
    )
    return values | ({"label": _label_values(settings.label)} if settings.label else {})


def _label_values(label: Label) -> str | dict[str, Any]:
    band = label.model_dump(include={"indeterminate_from"}, exclude_none=True)
    return {"name": label.name, **band} if band else label.name


def _panel_values(panel: PanelSettings, folder: Path) -> dict[str, Any]:
    """The `[panel]` section of a study kept in `folder`."""
    files = {key: relative_path(file, folder) for key, file in panel.files.items()}
    return panel.model_dump(exclude_none=True) | files


def portfolio_study_text(study: PortfolioStudy, folder: Path) -> str:
    """The study as a file kept in `folder`. Running that file gives the same tables."""
    values = study.model_dump(exclude_none=True)
    if study.card_label:
        values["card_label"] = _label_values(study.card_label)
    values["card"] = [relative_path(card, folder) for card in study.card]
    return tomlkit.dumps(values | {"panel": _panel_values(study.panel, folder)})
