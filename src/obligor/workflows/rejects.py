"""The `rejects` keyword of a build, and reject inference for a card that uses every row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from obligor.data.table import Source, Table
from obligor.errors import ObligorError
from obligor.fitting.fit import fit_card
from obligor.fitting.prepare import prepare
from obligor.rejects.analysis import Accepts, RejectInference, analyse_rejects
from obligor.rejects.declined import open_rejects
from obligor.study.rejects import RejectSettings
from obligor.study.settings import Recipe, Study, given
from obligor.validation.predictions import unsampled
from obligor.workflows.history import path_of


def infer_rejects(
    data: Source,
    declined: Source,
    target: str,
    *,
    rejects: Mapping[str, Any] | None = None,
    uplift: float | None = None,
    **settings: Any,
) -> RejectInference:
    """Fit a card on every accepted loan in `data`, and move it by what is assumed of `declined`.

    `uplift` is how many times worse a reject is than a like accept. `rejects` takes the rest of a
    study's `[rejects]` section, such as `{"method": "parcelling", "share": 0.3}`, and the other
    keywords are those of `fit`. No loans are held out, so for evidence on the card use `build`.
    """
    chosen = {**(rejects or {}), **given({"uplift": uplift, "data": path_of(declined)})}
    section = RejectSettings.checked(chosen, "rejects")
    prepared = prepare(data, Recipe.checked(given({"target": target, **settings})))
    recipe = prepared.recipe
    table = open_rejects(declined, recipe.read, section)
    loans = unsampled(prepared.loans, recipe.calibration.sampling_ratio).rows
    accepts = Accepts(loans, loans, loans, "train", loans)
    card = fit_card(prepared, prepared.loans).card
    found = analyse_rejects(card, accepts, table, recipe, section)
    return found if section.apply else replace(found, card=card)


@dataclass(frozen=True)
class WithRejects:
    """A study's data, with its rejects where those are a table in memory."""

    data: Source
    rejects: Source


def split_rejects(settings: Mapping[str, Any]) -> tuple[dict[str, Any], Source]:
    """The settings with `rejects` as a plain section, and the table that was given in it, if any.

    `rejects` may be that section, or only its file or table.
    """
    section = settings.get("rejects")
    if section is None or isinstance(section, RejectSettings):
        return {**settings}, None
    section = section if isinstance(section, Mapping) else {"data": section}
    if (source := section.get("data")) is None:
        return {**settings}, None
    path = path_of(source)
    return {**settings, "rejects": {**section, "data": path}}, None if path else source


def with_rejects(data: Source, rejects: Source) -> Source:
    return data if rejects is None else WithRejects(data, rejects)


def opened_rejects(study: Study, data: Source) -> tuple[Source, Table | None]:
    """The study's data alone, and its rejects, if it has any."""
    data, source = (data.data, data.rejects) if isinstance(data, WithRejects) else (data, None)
    if (settings := study.rejects) is None:
        return data, None
    if source is None and settings.data is None:
        raise ObligorError("Name the file of declined applicants in rejects.data (--rejects).")
    if study.behaviour:
        raise ObligorError("A behavioural card scores accounts, so it has no rejects.")
    if isinstance(settings.data, Path) and (settings.data, settings.sheet or study.read.sheet) == (
        study.data,
        study.read.sheet,
    ):
        raise ObligorError("rejects.data is the loan file. Give the declined applicants alone.")
    return data, open_rejects(settings.data if source is None else source, study.read, settings)
