"""Open a file or table of applicants, for the policy functions that users call."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import table_coder
from obligor.data import horizon
from obligor.data.column_type import ColumnType
from obligor.data.dictionary import is_text
from obligor.data.loans import label_loans, with_unobserved
from obligor.data.names import BAD, UNOBSERVED
from obligor.data.table import Source, Table, open_table
from obligor.data.typed import type_table
from obligor.engine import Batch, Rows, no_rows
from obligor.errors import ObligorError, quoted
from obligor.policy.book import Applicants
from obligor.study.reading import Kind
from obligor.study.settings import Labelling, given

_KINDS: dict[str, Kind] = {"target": "text", "weight": "number", "count": "number", "date": "date"}


@dataclass(frozen=True)
class Opened:
    """The applicants with known outcomes, and all of them."""

    observed: Applicants
    everyone: Applicants
    types: dict[str, ColumnType]


def open_applicants(
    card: Card, data: Source, settings: Mapping[str, Any], also: Iterable[str] = ()
) -> Opened:
    """The outcome is the card's own unless `settings` name one. The columns in `also` are typed."""
    labelling = Labelling.checked(_with_own_outcome(card, given(settings)))
    table = open_table(data, labelling.read)
    # The card's own weight and count apply where the table has them, unless they are set to None.
    fitted_with = {role: getattr(card.outcome, role, None) for role in ("weight", "count")}
    named = {role: table.names.get(name) for role, name in fitted_with.items() if name}
    named = {role: name for role, name in named.items() if role not in settings}
    roles = {
        role: table.names.find(name, role)
        for role in _KINDS
        if (name := getattr(labelling, role) or named.get(role))
    }
    labelling = labelling.model_copy(update=roles)
    kinds = {name: _KINDS[role] for role, name in roles.items()}
    if event := labelling.outcome.event_date:
        kinds[event := table.names.find(event, "outcome.event_date")] = "date"
        outcome = labelling.outcome.model_copy(update={"event_date": event})
        labelling = labelling.model_copy(update={"outcome": outcome})
    if not is_text(table.schema[labelling.target]):
        del kinds[labelling.target]
    # A card reads its own inputs, by the conventions that it stores.
    typed = type_table(
        table.only(*roles.values(), event, *map(table.names.get, also)), labelling.read, kinds=kinds
    )
    schema = {
        name: dtype for name, dtype in no_rows(typed.rows).schema.items() if name in table.schema
    }
    table = replace(table, rows=typed.rows, schema=schema)
    loans = label_loans(typed, labelling)
    if card.outcome and card.outcome.sampling_ratio and not labelling.weight:
        logging.getLogger("obligor").warning(
            f"This card was fitted on a sample that kept {card.outcome.sampling_ratio:.3g} of the "
            f"goods. If {table.name} is such a sample, its rates need a weight column."
        )

    def applicants(rows: Rows) -> Applicants:
        return Applicants(
            table.name, rows, lambda each: table_coder(each.compiled, table, labelling.read)[0]
        )

    everyone = _within_horizon(with_unobserved(typed, labelling, loans.coding), labelling, table)
    return Opened(applicants(loans.rows), applicants(everyone), typed.types)


def _with_own_outcome(card: Card, settings: dict[str, Any]) -> dict[str, Any]:
    if "target" in settings:
        return settings
    if (own := card.outcome) is None:
        raise ObligorError("This card does not know its outcome. Name the column with target.")
    if own.event_date and "outcome" not in settings:
        raise ObligorError(
            f"This card predicts bad within {own.horizon} months, which {quoted(own.column)} alone "
            f"does not show. Give date and outcome as in its study, with the event date "
            f"{quoted(own.event_date)}; or name a column that has that meaning with target."
        )
    values = {} if settings.keys() & {"bad", "good"} else {"bad": own.bad, "good": own.good}
    return {"target": own.column, **values, **settings}


def _within_horizon(rows: Rows, labelling: Labelling, table: Table) -> Rows:
    """A loan too young for the horizon, or with no date, is unobserved. A late bad is good."""
    if not (labelling.outcome.horizon and (date := labelling.date)):
        return rows

    def mark(batch: Batch) -> Batch:
        unknown = batch[date].is_null() | pl.Series(horizon.too_young(batch, labelling))
        return batch.with_columns(batch[BAD] & ~unknown, batch[UNOBSERVED] | unknown)

    return horizon.within_horizon(rows.map(mark), labelling, table.name)[0]
