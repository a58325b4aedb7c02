"""Outcomes from a payment history, in place of an outcome column.

`with_outcomes` gives ordinary settings and an ordinary table, so that whatever fits or measures a
model needs to know nothing of panels.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from obligor.data.names import INTERNAL, UNSETTLED
from obligor.data.table import Source, Table, open_table
from obligor.engine import Batch, left_join, no_rows
from obligor.errors import ObligorError, quoted
from obligor.portfolio.account_months import L, account_months
from obligor.portfolio.cells import Cells, read_ids
from obligor.portfolio.labelling import label_rows
from obligor.portfolio.panel import Panel
from obligor.portfolio.reading import open_panel
from obligor.portfolio.sample import (
    CODING,
    NO_HISTORY,
    REASONS,
    as_dates,
    history_notes,
    outcome_and_reason,
    stand_in_notes,
)
from obligor.study.label import Label
from obligor.study.settings import Labelling

ORIGINATED = "origination_month"
_KEY, _MATCHED = INTERNAL + "key", INTERNAL + "matched"


@dataclass(frozen=True)
class WithHistory:
    """Data with a history that is in memory, which settings cannot name."""

    data: Source
    history: Source | Panel | None = None
    loans: Source | None = None


def with_outcomes(settings: L, data: Source | WithHistory) -> tuple[L, Table]:
    """The settings with their roles filled in, and a table that has the column `target`.

    With a `label`, the table is the data with each loan's label. With `behaviour`, the data is
    the history itself, and the table has a row per account and month. With neither, it is the data.
    """
    given = data if isinstance(data, WithHistory) else WithHistory(data)
    if settings.behaviour:
        return account_months(settings, settings.behaviour, _panel(settings, given, None))
    table = open_table(given.data, settings.read)
    if settings.label:
        return _labelled(settings, settings.label, table, _panel(settings, given, table))
    return settings, table


def _panel(settings: Labelling, given: WithHistory, table: Table | None) -> Panel:
    """The data serves as the loan table unless the panel has its own."""
    panel = settings.panel
    assert panel is not None
    history = given.data if table is None else _first(given.history, panel.data)
    if isinstance(history, Panel):
        return history
    if history is None:
        raise ObligorError('panel.data is required, such as data = "payments.csv".')
    loans = _first(given.loans, panel.loans)
    if loans is None and table is not None:
        loans, panel = table, panel.model_copy(update={"loan_id": _id(settings, table)})
    return open_panel(history, loans, panel, settings.read.model_copy(update={"types": {}}))


def _first(*sources: Source | None) -> Source | None:
    return next((each for each in sources if each is not None), None)


def _id(settings: Labelling, table: Table) -> str:
    assert settings.panel is not None
    name = settings.id or settings.panel.loan_id or settings.panel.id
    return table.names.find(name, "id, which matches each loan to its payment history")


def with_labels(
    table: Table, id_: str, panel: Panel, label: Label, roles: Mapping[str, str] | None = None
) -> Table:
    """The loans with a column named after the label, which holds "bad", "good" or a blank.

    `label_loans` leaves out the blanks and counts them by reason. `roles` names further columns
    to take from the panel, each as the "date" of origination, the "weight" or the "count".
    """
    if table.names.get(label.name):
        raise ObligorError(
            f"{table.name} already has a column {quoted(label.name)}. Rename it, or name it as "
            "the target in place of the label."
        )
    roles = roles or {}

    def known(found: Batch) -> Batch:
        dates = as_dates(found["originated"], panel)
        return found.select(
            found["id"].cast(pl.String).alias(_KEY),
            *((dates if role == "date" else found[role]).alias(n) for n, role in roles.items()),
            *outcome_and_reason(label.name),
            pl.repeat(True, pl.len()).alias(_MATCHED),
        )

    def keyed(batch: Batch) -> Batch:
        key = read_ids(Cells(table.name, batch, id_)).cast(pl.String)
        return batch.with_columns(key.alias(_KEY))

    def settled(batch: Batch) -> Batch:
        unmatched = pl.when(pl.col(_MATCHED).is_null()).then(pl.lit(NO_HISTORY, REASONS))
        reason = unmatched.otherwise(pl.col(UNSETTLED).cast(REASONS))
        return batch.with_columns(reason.alias(UNSETTLED)).drop(_KEY, _MATCHED)

    labelled = label_rows(panel, label).map(known)
    added = {n: kind for n, kind in no_rows(labelled).schema.items() if not n.startswith(INTERNAL)}
    rows = left_join(table.rows.map(keyed), labelled, _KEY).map(settled).keep()
    notes = [*(stand_in_notes(panel) if "date" in roles.values() else ()), *history_notes(panel)]
    return replace(table, rows=rows, schema=table.schema | added, notes=(*table.notes, *notes))


def _labelled(settings: L, label: Label, table: Table, panel: Panel) -> tuple[L, Table]:
    id_, (roles, columns) = _id(settings, table), _roles(settings, table, panel)
    joined = with_labels(table, id_, panel, label, columns)
    return settings.model_copy(update={"id": id_, **roles, **CODING}), joined


def _roles(
    settings: Labelling, table: Table, panel: Panel
) -> tuple[dict[str, str], dict[str, str]]:
    """The date, weight and count that the panel supplies, and those that the data lacks."""
    offered = {
        "date": panel.settings.originated or ORIGINATED,
        "weight": panel.settings.weight,
        "count": panel.settings.count,
    }
    roles = {r: n for r, n in offered.items() if n and getattr(settings, r) in (None, n)}
    own = roles.get("date") and table.names.get(roles["date"])
    # The data's own column may be 202403 or a whole number, which the panel has already read.
    if own and settings.date is None and not table.schema[own].is_temporal():
        roles["date"] = ORIGINATED
    if settings.date == ORIGINATED:
        roles["date"] = ORIGINATED
    return roles, {name: role for role, name in roles.items() if not table.names.get(name)}
