"""Open a file or table of applicants, for the policy functions that users call."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from obligor.card.model import Card
from obligor.card.scoring import table_coder
from obligor.data.column_type import ColumnType
from obligor.data.dictionary import is_text
from obligor.data.loans import label_loans, with_unobserved
from obligor.data.table import Source, open_table
from obligor.data.typed import type_table
from obligor.engine import Rows, no_rows
from obligor.errors import ObligorError
from obligor.policy.book import Applicants
from obligor.study.settings import Kind, Labelling, given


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
    settings = given(settings)
    if "target" not in settings:
        if card.outcome is None:
            raise ObligorError("This card does not know its outcome. Name the column with target.")
        own = {"bad": card.outcome.bad, "good": card.outcome.good}
        settings = {
            "target": card.outcome.column,
            **({} if own.keys() & settings else own),
            **settings,
        }
    labelling = Labelling.checked(settings)
    table = open_table(data, labelling.read)
    roles = {
        r: table.names.find(n, r)
        for r in ("target", "weight", "count")
        if (n := getattr(labelling, r))
    }
    labelling = labelling.model_copy(update=roles)
    kinds: dict[str, Kind] = {name: "number" for role, name in roles.items() if role != "target"}
    if is_text(table.schema[labelling.target]):
        kinds[labelling.target] = "text"
    # A card reads its own inputs, by the conventions that it stores.
    typed = type_table(
        table.only(*roles.values(), *map(table.names.get, also)), labelling.read, kinds=kinds
    )
    schema = {
        name: dtype for name, dtype in no_rows(typed.rows).schema.items() if name in table.schema
    }
    table = replace(table, rows=typed.rows, schema=schema)
    loans = label_loans(typed, labelling)

    def applicants(rows: Rows) -> Applicants:
        return Applicants(
            table.name, rows, lambda each: table_coder(each.compiled, table, labelling.read)[0]
        )

    everyone = with_unobserved(typed, labelling, loans.coding)
    return Opened(applicants(loans.rows), applicants(everyone), typed.types)
