"""The diagnostics of any card on any file of applicants, with or without outcomes."""

from dataclasses import replace

from obligor.card.model import Card
from obligor.data.dictionary import is_text
from obligor.data.loans import Totals, label_loans, require_both_classes
from obligor.data.names import Names
from obligor.data.stages import refuse_blanks
from obligor.data.table import Table
from obligor.data.typed import TypedTable
from obligor.engine import Batch
from obligor.errors import ObligorError, quoted
from obligor.fairness.review import (
    FairLending,
    as_spelt,
    columns_to_compare,
    review_tables,
    rule_tables,
)
from obligor.fairness.sample import BORROWER, Sample
from obligor.study.fair_audit import FairAudit
from obligor.study.reading import Kind
from obligor.study.settings import Labelling
from obligor.validation.applicants import CodedApplicants, read_applicants

_ROLES = ("target", "date", "weight", "count", "borrower")


def audit_card(card: Card, table: Table | None, audit: FairAudit) -> FairLending:
    """Without a table, only what the card's own rules show."""
    level, features = audit.evidence.confidence, [f.name for f in card.derived]
    if table is None:
        names = Names([*card.compiled.inputs, *features], "The card")
        settings = as_spelt(audit.fairness, names)
        return FairLending(card, rule_tables(card, settings), settings, level)

    roles = {r: table.names.find(name, r) for r in _ROLES if (name := getattr(audit, r))}
    audit = audit.model_copy(update=roles)
    settings = as_spelt(audit.fairness, Names([*table.schema, *features], table.name))
    free = [name for name in table.schema if name not in roles.values()]
    protected = columns_to_compare(settings, table.rows, free)
    if unusable := [name for name in protected if name not in free]:
        raise ObligorError(f"{quoted(unusable[0])} has another part to play, so makes no groups.")
    kinds: dict[str, Kind | None] = dict.fromkeys([*protected, *roles.values()])
    if audit.target and is_text(table.schema[audit.target]):
        kinds[audit.target] = "text"
    if event := audit.outcome.event_date:
        event = table.names.find(event, "outcome.event_date")
        audit = audit.model_copy(update={"outcome": {**dict(audit.outcome), "event_date": event}})
    kinds |= dict.fromkeys(filter(None, (audit.date, event)), "date")
    read = read_applicants(card, table, audit.read, kinds, audit.weight, audit.count)
    if untyped := [name for name in kinds if name not in read.types]:
        raise ObligorError(f"{table.name}, column {quoted(untyped[0])} holds no single values.")
    if borrower := audit.borrower:
        refuse_blanks(read.rows, borrower, "borrower")

        def with_borrower(batch: Batch) -> Batch:
            return batch.with_columns(batch[borrower].alias(BORROWER))

        read = replace(read, rows=read.rows.map(with_borrower))
    sample, unobserved = _sample(card, read, audit)
    types = {name: read.types[name] for name in protected}
    tables = review_tables(card, sample, types, settings, audit.evidence, audit.date)
    if "fair_attributes" not in tables and settings.protected is None:
        raise ObligorError(
            f"No column of {table.name} looks like a protected attribute. Name those that define "
            "groups in protected (--protected), or leave out the data to check only the card."
        )
    return FairLending(
        card, tables, settings, level, table.name, read.left_out, unobserved, read.notes
    )


def _sample(card: Card, read: CodedApplicants, audit: FairAudit) -> tuple[Sample, dict[str, int]]:
    """Those without an outcome, such as the declined, still count in the approval rates."""
    if audit.target is None:
        return Sample([read.rows]), {}
    values = {name: getattr(audit, name) for name in (*_ROLES, "bad", "good", "outcome")}
    if card.outcome and card.outcome.column == audit.target and not (audit.bad or audit.good):
        values |= {"bad": card.outcome.bad, "good": card.outcome.good}
    typed = TypedTable(read.name, read.rows, read.types, read.notes)
    loans = label_loans(typed, Labelling.checked(values))
    require_both_classes(loans.rows.fold(Totals.of), read.name)
    return Sample([read.rows], loans.rows, loans.rows), loans.left_out
