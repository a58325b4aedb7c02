"""Open new rows for cards that exist. Every row stays, whether or not it has an outcome."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from obligor.card.inputs import find_inputs
from obligor.card.model import Card
from obligor.card.scoring import table_coder
from obligor.data import horizon, outcome
from obligor.data.dictionary import is_text
from obligor.data.loans import with_weights
from obligor.data.names import BAD, COUNT, INTERNAL, UNOBSERVED, UNSETTLED
from obligor.data.table import Source, Table
from obligor.data.typed import type_table
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, counted, listed, quoted
from obligor.monitoring.booking import booked_rows
from obligor.policy.book import Applicants
from obligor.portfolio.labelling import LEFT_OUT
from obligor.portfolio.outcomes import with_outcomes
from obligor.study.monitoring import Observing, Recent
from obligor.study.reading import Kind

WHEN, YOUNG, BOOKED = INTERNAL + "when", INTERNAL + "young", INTERNAL + "booked"
_RAW = INTERNAL + "raw_"
_STRAY_SHARE, _STRAY_DAYS = 0.01, 31

O = TypeVar("O", bound=Observing)  # noqa: E741


@dataclass(frozen=True)
class NewRows(Generic[O]):
    """Rows marked bad, unobserved and too young, with the cards' inputs still as they came."""

    settings: O
    """With names as the data spells them, and what the card and the data settled."""
    table: Table
    rows: Rows
    coding: outcome.OutcomeCoding | None
    """None if no row has an outcome."""
    notes: tuple[str, ...]

    def applicants(self, rows: Rows | None = None) -> Applicants:
        table, reading = self.table, self.settings.read
        own = self.rows if rows is None else rows
        return Applicants(table.name, own, lambda c: table_coder(c.compiled, table, reading)[0])

    @property
    def observed(self) -> Rows:
        return self.rows.map(lambda batch: batch.filter(~batch[UNOBSERVED]))


def segment_column(index: int) -> str:
    return f"{INTERNAL}segment_{index}"


def with_card_outcome(values: dict[str, Any], card: Card) -> dict[str, Any]:
    """Raw settings in which the card's own label or horizon fills in for one that is not given."""
    own = card.outcome
    if own and values.get("panel") is not None and not values.keys() & {"label", "behaviour"}:
        found = {"label": own.label, "behaviour": own.behaviour}
        return values | {key: value for key, value in found.items() if value is not None}
    section = dict(values.get("outcome") or {})
    dated = values.get("date") and values.get("target")
    if own and own.horizon and dated and not section.get("horizon"):
        return values | {"outcome": section | {"horizon": own.horizon}}
    return values


def is_other_outcome(card: Card, settings: Observing) -> bool:
    """Whether bad is known to mean something else here than it did to the card."""
    own = card.outcome
    if own is None:
        return False
    pairs = ((own.horizon, settings.horizon), (own.label, settings.label))
    return any(None not in pair and pair[0] != pair[1] for pair in pairs)


def open_rows(
    cards: Sequence[Card], data: Source, settings: O, segments: Iterable[str] = ()
) -> NewRows[O]:
    """The first card's coding of the outcome serves where the settings give none."""
    settings, table = with_outcomes(settings, data)
    named = ("target", "date", "weight", "count", "booked")
    roles = {r: table.names.find(n, r) for r in named if (n := getattr(settings, r))}
    if event := settings.outcome.event_date:
        event = table.names.find(event, "outcome.event_date")
    groups = [table.names.find(name, "segment") for name in segments]
    outcome_ = settings.outcome.model_copy(update={"event_date": event})
    settings = settings.model_copy(update={**roles, "outcome": outcome_})
    inputs = {n for card in cards for n in find_inputs(card.compiled.inputs, table.names).values()}
    typed = [name for name in dict.fromkeys([*roles.values(), event, *groups]) if name]
    shared = [name for name in typed if name in inputs]

    # A card reads its inputs by its own conventions, so those that have a role too are set aside.
    def set_aside(batch: Batch) -> Batch:
        return batch.with_columns(batch[name].alias(_RAW + name) for name in shared)

    rows = table.rows.without(table.schema.keys() - {*inputs, *typed}).map(set_aside)
    wanted = replace(table, rows=rows).only(*typed)
    reading = settings.read.model_copy(update=_stated_for(settings, table, typed))
    found = type_table(wanted, reading, kinds=_kinds(settings, table))
    if untyped := [name for name in typed if name not in found.types]:
        raise ObligorError(f"{table.name}, column {quoted(untyped[0])} holds no single values.")
    if not found.rows.fold(len):
        raise ObligorError(f"{table.name} has column names but no rows.")
    notes = list(found.notes)
    rows = _dated(found.rows, settings, table.name, notes)
    settings = _with_extract_date(rows, settings, notes)
    coding = _coding(rows, settings, cards[0], table.name, notes)
    rows = _labelled(rows, settings, coding, table.name)

    def restore(batch: Batch) -> Batch:
        added = [batch[name].alias(segment_column(i)) for i, name in enumerate(groups)]
        added += [batch[settings.date].alias(WHEN)] if settings.date else []
        added += [batch[_RAW + name].alias(name) for name in shared]
        return batch.with_columns(added)

    return NewRows(settings, table, rows.map(restore), coding, tuple(notes))


def _stated_for(settings: Observing, table: Table, typed: list[str]) -> dict[str, Any]:
    """The reading settings that name one of the columns which are typed here."""
    read, find = settings.read, table.names.find
    return {
        "types": {n: kind for n, kind in read.types.items() if find(n, "read.types") in typed},
        "case_sensitive": [n for n in read.case_sensitive if table.names.get(n) in typed],
    }


def _kinds(settings: Observing, table: Table) -> dict[str, Kind]:
    words = [n for n in (settings.target, settings.booked) if n and is_text(table.schema[n])]
    wanted: list[tuple[str | None, Kind]] = [
        *((name, "text") for name in words),
        *((name, "number") for name in (settings.weight, settings.count)),
        *((name, "date") for name in (settings.date, settings.outcome.event_date)),
    ]
    return {name: kind for name, kind in wanted if name}


def _dated(rows: Rows, settings: Observing, table: str, notes: list[str]) -> Rows:
    """The rows that have a date, and one within the span if the settings give a span."""
    since, until = (settings.since, settings.until) if isinstance(settings, Recent) else (None,) * 2
    if not (column := settings.date):
        if since or until or settings.outcome.horizon:
            raise ObligorError("since, until and a horizon need the decision date (--date).")
        return rows
    if undated := rows.fold(lambda batch: batch[column].null_count()):
        notes.append(f"Left out for having no date: {counted(undated, 'row')}.")
    if undated or since or until:
        ends = (since or date.min, until or date.max)
        rows = rows.map(lambda batch: batch.filter(batch[column].is_between(*ends)))
        if not rows.fold(len):
            span = f" from {since or 'the start'} to {until or 'the end'}" * bool(since or until)
            raise ObligorError(f"{table}, column {quoted(column)}: no row has a date{span}.")
    return rows


def _with_extract_date(rows: Rows, settings: O, notes: list[str]) -> O:
    """The extract is at least as late as its last loan, so that date never passes a young one."""
    months, column = settings.outcome.horizon, settings.date
    if not (months and column and settings.target) or settings.outcome.as_of:
        return settings
    days = rows.fold(lambda batch: Counter(dict(batch[column].value_counts(name=COUNT).rows())))
    last = _last_of_the_run(days)
    notes.append(
        f"Outcomes take {counted(months, 'month')}, and the extract is taken to date from its last "
        f"loan, on {last}. If it is later, say so with --as-of, and more cohorts will be mature."
    )
    if strays := sum(size for day, size in days.items() if day > last):
        notes.append(f"Dated long after the rest, up to {max(days)}: {counted(strays, 'row')}.")
    outcome_ = settings.outcome.model_copy(update={"as_of": last})
    return settings.model_copy(update={"outcome": outcome_})


def _last_of_the_run(days: Counter[date]) -> date:
    """The last day but for a few stray ones, since one mistyped year would make all loans old."""
    later, most = days.total(), _STRAY_SHARE * days.total()
    for day, following in pairwise(sorted(days)):
        later -= days[day]
        if later <= most and (following - day).days > _STRAY_DAYS:
            return day
    return max(days)


def _coding(
    rows: Rows, settings: Observing, card: Card, table: str, notes: list[str]
) -> outcome.OutcomeCoding | None:
    if not (target := settings.target):
        return None

    def spellings(batch: Batch) -> Counter[str]:
        loans = batch[settings.count].fill_null(1).to_numpy().clip(1) if settings.count else None
        return outcome.count_values(batch[target], loans)

    if not (found := rows.fold(spellings)):
        return None
    keys, own = set(map(outcome.outcome_key, found)), card.outcome
    where = f"{table}, column {quoted(target)}"
    bad, good = (tuple(map(str, each)) for each in (settings.bad, settings.good))
    if own and not (bad or good) and _speaks_as(keys, target, own.column, (*own.bad, *own.good)):
        bad, good = own.bad, own.good
    elif len(keys) > 1:
        bad, good, _ = vars(outcome.decide_coding(found, bad, good, where)).values()
    elif not (bad or good) and keys != {"0"}:
        raise ObligorError(f"{where} holds only {listed(found)}. Say what is bad (--bad).")
    elif not good:
        # Early in a card's life, no loan may have gone bad yet.
        good = tuple(
            v for v in found if outcome.outcome_key(v) not in map(outcome.outcome_key, bad)
        )
    known = set(map(outcome.outcome_key, (*bad, *good)))
    neither = sorted(value for value in found if outcome.outcome_key(value) not in known)
    if neither:
        size = counted(sum(found[value] for value in neither), "loan")
        notes.append(f"Neither good nor bad, so without an outcome: {listed(neither)} ({size}).")
    return outcome.OutcomeCoding(bad, good, tuple(neither))


def _speaks_as(keys: set[str], column: str, own_column: str, own_values: Iterable[str]) -> bool:
    """Whether a column uses the card's coding. In another column, 1 may well mean the opposite."""
    shared = keys & set(map(outcome.outcome_key, own_values))
    same = column.casefold() == own_column.casefold()
    return any(same or not key.lstrip("-").isdigit() for key in shared)


def _labelled(
    rows: Rows, settings: Observing, coding: outcome.OutcomeCoding | None, table: str
) -> Rows:
    # A row with no outcome is still an applicant, and needs its weight.
    weighing = Observing(weight=settings.weight, count=settings.count)
    is_booked = booked_rows(rows, settings, table)

    def label(batch: Batch) -> Batch:
        blank = np.full(len(batch), outcome.BLANK_CODE, dtype=np.uint8)
        codes = coding.codes(batch[settings.target]) if coding else blank
        young = horizon.too_young(batch, settings)
        if UNSETTLED in batch:
            young = (batch[UNSETTLED] == LEFT_OUT["too young"]).fill_null(False).to_numpy()
        seen, marks = (codes <= outcome.BAD_CODE) & ~young, {YOUNG: young}
        if is_booked:
            marks[BOOKED] = booked = is_booked(batch)
            seen &= booked
        marks |= {BAD: seen & (codes == outcome.BAD_CODE), UNOBSERVED: ~seen}
        batch = with_weights(batch, weighing, table)
        batch = batch.with_columns(pl.Series(name, own) for name, own in marks.items())
        return batch.filter(batch[COUNT] > 0) if COUNT in batch else batch

    return horizon.within_horizon(rows.map(label), settings, table)[0]
