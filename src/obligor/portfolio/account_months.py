"""A behavioural study as an ordinary one, whose loans are account-months."""

from typing import Any, TypeVar

import polars as pl

from obligor.data.names import ROW, UNSETTLED
from obligor.data.table import Table
from obligor.engine import Batch, no_rows, numbered
from obligor.errors import ObligorError
from obligor.portfolio.behaviour import behaviour_rows, define_behaviour
from obligor.portfolio.panel import Panel
from obligor.portfolio.sample import (
    CODING,
    as_dates,
    history_notes,
    outcome_and_reason,
    stand_in_notes,
)
from obligor.study.behaviour import BUILD_DEFAULTS, DPD, Behaviour, PanelFeature
from obligor.study.settings import Labelling, Study

ACCOUNT, MONTH = "account", "month"
# With fewer late account-months, days past due may not fill a second bin.
_ENOUGH_LATE = 200

L = TypeVar("L", bound=Labelling)


def account_months(settings: L, behaviour: Behaviour, panel: Panel) -> tuple[L, Table]:
    """The settings with their roles filled in, and a row for each account and month."""
    definition = define_behaviour(panel, behaviour)
    features = definition.features or ()
    # Days past due is always there, as the ranking to beat.
    wider = definition.model_copy(update={"features": tuple(dict.fromkeys((DPD, *features)))})
    found = behaviour_rows(panel, wider)
    if not found.fold(lambda batch: batch["bad"].count()):
        outcome = definition.outcome
        raise ObligorError(
            f"{panel.name} has no open account from MOB {outcome.from_mob} with {outcome.horizon} "
            "later months to learn from. Give a longer history, or lower behaviour.outcome.horizon."
        )
    weights = {role: role for role in ("weight", "count") if role in found.columns()}

    def as_loans(batch: Batch) -> Batch:
        return batch.select(
            pl.col("id").alias(ACCOUNT),
            as_dates(batch["month"], panel).alias(MONTH),
            *(each.name for each in wider.features or ()),
            *weights,
            *outcome_and_reason(settings.target),
            ROW,
        )

    rows = numbered(found, ROW, "id").map(as_loans).keep()
    schema = {n: kind for n, kind in no_rows(rows).schema.items() if n not in (ROW, UNSETTLED)}
    table = Table(
        panel.name, rows, schema, (*stand_in_notes(panel), *history_notes(panel, needs_age=False))
    )
    changes: dict[str, Any] = {"behaviour": definition, "borrower": ACCOUNT, "date": MONTH}
    types = {ACCOUNT: "text"} if schema[ACCOUNT] == pl.String else {}
    changes["read"] = settings.read.model_copy(update={"types": types})
    changes["evidence"] = _unless_set(settings, "evidence")
    if isinstance(settings, Study):
        late = found.fold(lambda batch: int((batch.drop_nulls("bad")[DPD.name] > 0).sum()))
        changes |= _for_a_build(settings, features, late)
    return settings.model_copy(update=changes | weights | CODING), table


def _unless_set(settings: Labelling, section: str) -> Any:
    own = getattr(settings, section, None)
    return own and {**BUILD_DEFAULTS[section], **own.model_dump(exclude_unset=True)}


def _for_a_build(study: Study, features: tuple[PanelFeature, ...], late: int) -> dict[str, Any]:
    names = [*(each.name for each in features), *study.derived]
    texts = {each.name: each.meaning for each in features} | study.reasons.texts
    risks = tuple(dict.fromkeys((DPD.name, *study.compare.risk)))
    names = names if study.features is None else list(study.features)
    selection = study.selection
    free = DPD.name in set(names) - set(selection.drop) and "keep" not in selection.model_fields_set
    # Else a near-copy such as months since late can displace it, and 60 days then scores as 30.
    if free and late >= _ENOUGH_LATE:
        selection = selection.model_copy(update={"keep": DPD.name})
    return {
        "features": names,
        "selection": selection,
        "binning": _unless_set(study, "binning"),
        "policy": _unless_set(study, "policy"),
        "compare": study.compare.model_copy(update={"risk": risks}),
        "reasons": study.reasons.model_copy(update={"texts": texts}),
    }
