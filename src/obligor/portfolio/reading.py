"""Read a payment history and its loan table into a panel."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from obligor.data.names import LINE, ROW
from obligor.data.table import Source, Table, open_table
from obligor.data.typed import TypedTable
from obligor.engine import Batch, Rows, left_join
from obligor.errors import ObligorError, listed, quoted
from obligor.portfolio import cells
from obligor.portfolio.assemble import assemble
from obligor.portfolio.cells import Cells
from obligor.portfolio.faults import count_faults, fault_table, settle_loans
from obligor.portfolio.panel import SEGMENT, Calendar, Fate, Histories, Panel
from obligor.portfolio.roles import kinds_of, locate, read_numbers, role_reader
from obligor.portfolio.segments import segmenter
from obligor.study.panel import PANEL_BATCH_ROWS, PanelSettings
from obligor.study.reading import Reading
from obligor.study.settings import given

_MOST_MONTHS = 1200
_DAYS_APART = range(7, 367)
_ENOUGH_RISES = 20


def read_panel(
    data: Source,
    loans: Source | None = None,
    *,
    read: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Panel:
    """A payment history with one row per loan and month, in any order.

    The keywords are those of a study's `[panel]` section, such as `id="loan_id"`,
    `month="period"` and `dpd="days_late"`. `loans` is a table with one row per loan.
    """
    if isinstance(data, Panel):
        if changed := list(given({"loans": loans, "read": read, **settings})):
            raise ObligorError(f"The panel is already read, so {listed(changed)} cannot be set.")
        return data
    panel = PanelSettings.checked(given(settings))
    return open_panel(data, loans, panel, Reading.checked(read or {}))


def open_panel(
    data: Source, loans: Source | None, settings: PanelSettings, reading: Reading
) -> Panel:
    """As `read_panel`, from settings that are already checked."""
    if "batch_rows" not in reading.model_fields_set:
        reading = reading.model_copy(update={"batch_rows": PANEL_BATCH_ROWS})
    table = open_table(data, reading)
    if not table.rows.fold(len):
        raise ObligorError(f"{table.name} has column names but no rows.")
    loan_table = None if loans is None else open_table(loans, reading)
    in_panel, in_loans = locate(settings, table, loan_table)
    months, typed, dated = _read_months(table, in_panel, settings, reading)
    calendar = _calendar(months, dated, table.name)
    rows = months.group("id").map(lambda batch: assemble(batch, settings, calendar, table.name))
    rows = rows.keep()
    counts: Counter[str] = Counter()
    notes = typed.notes
    if loan_table is not None:
        rows, counts, more = _join(rows, loan_table, in_loans, settings, reading, dated)
        notes += more
    rows = rows.map(lambda batch: _complete(batch, settings, table.name))
    counts["no_weight"] = rows.fold(len)
    rows = rows.map(_without_weightless)
    counts["no_weight"] -= rows.fold(len)
    if not rows.fold(len):
        raise ObligorError(f"{table.name}: every loan has zero weight or count.")
    rows = rows.map(lambda batch: settle_loans(batch, settings, calendar, table.name)).keep()
    counts += rows.fold(lambda batch: count_faults(batch, settings))
    rows, segments = _segment(rows, settings)
    rows = rows.keep()
    terms = rows.fold(lambda b: b["term"].drop_nulls().unique().to_list() if "term" in b else [])
    panel = Panel(
        table.name,
        settings,
        rows,
        calendar,
        frozenset(rows.columns()),
        segments,
        fault_table(counts, settings),
        rows.fold(len),
        months.fold(len),
        int(max(terms)) if terms else None,
        notes,
    )
    _refuse_months_as_days(panel)
    return panel


def _read_months(
    table: Table, roles: Mapping[str, str], settings: PanelSettings, reading: Reading
) -> tuple[Rows, TypedTable, bool]:
    find = table.names.find
    id_, month = find(settings.id, "panel.id"), find(settings.month, "panel.month")
    role = next(each for each in ("dpd", "months_late", "status") if getattr(settings, each))
    status = find(getattr(settings, role), f"panel.{role}")
    exits = [find(settings.exit, "panel.exit")] if settings.exit else []
    kinds = {month: None} | kinds_of(roles)
    typed = cells.typed_columns(table, reading, kinds, [id_, status, *exits])
    month_of, dated = cells.month_reader(typed, month)
    roles_of = role_reader(typed, roles, dated)
    flag = roles.get("write_off")
    is_flag = flag and not typed.rows.fold(
        lambda batch: (
            ~read_numbers(Cells(table.name, batch, flag), "write_off").is_in([0.0, 1.0])
        ).sum()
    )

    def read(batch: Batch) -> Batch:
        def raw(name: str) -> Cells:
            return Cells(table.name, batch, name, raw=True)

        columns: dict[str, Any] = {"id": cells.read_ids(raw(id_)), "month": month_of(batch)}
        Cells(table.name, batch, month).refuse(columns["month"].is_null(), "Each needs a month.")
        columns |= roles_of(batch)
        fate = cells.read_exits(raw(exits[0]), settings, reading) if exits else None
        if flag:
            lost = (columns["write_off"] > 0).fill_null(False).to_numpy()
            fate = np.where(lost, Fate.WRITTEN_OFF, 0 if fate is None else fate).astype(np.int8)
            if is_flag:
                del columns["write_off"]
        columns["dpd"], fate = cells.read_delinquency(raw(status), fate, settings, reading)
        if fate is not None:
            columns["fate"] = fate
        if "mob" in columns:
            columns["origin"] = columns["month"] - columns.pop("mob").cast(pl.Int32)
        return pl.DataFrame(columns | {name: batch[name] for name in (ROW, LINE) if name in batch})

    return typed.rows.map(read), typed, dated


def _calendar(months: Rows, dated: bool, name: str) -> Calendar:
    ends: list[Any] = months.fold(lambda batch: [batch["month"].min(), batch["month"].max()])
    calendar = Calendar(min(ends), max(ends), dated)
    if not dated and calendar.last > _MOST_MONTHS:
        used = np.unique(months.fold(lambda batch: batch["month"].unique().to_list()))
        if len(used) > 1 and int(np.diff(used).min()) in _DAYS_APART:
            raise ObligorError(
                f"{name}: its months are {listed(used.tolist(), 3)}, which look like counts of "
                "days, as a spreadsheet or SAS keeps dates. Save that column as dates, such as "
                "2024-03-31."
            )
    if calendar.size > _MOST_MONTHS:
        raise ObligorError(
            f"{name}: its months run from {calendar.name(calendar.first)} to "
            f"{calendar.name(calendar.last)}, which is over {_MOST_MONTHS // 12} years. Mend the "
            "stray month; whole numbers must rise by one each month."
        )
    return calendar


def _join(
    rows: Rows,
    table: Table,
    roles: Mapping[str, str],
    settings: PanelSettings,
    reading: Reading,
    dated: bool,
) -> tuple[Rows, Counter[str], tuple[str, ...]]:
    """Each loan with its row of the loan table. Ids match as text."""
    id_ = table.names.find(settings.loan_id or settings.id, "panel.loan_id")
    typed = cells.typed_columns(table, reading, kinds_of(roles), [id_])
    roles_of = role_reader(typed, roles, dated)

    def read(batch: Batch) -> Batch:
        key = cells.read_ids(Cells(table.name, batch, id_, raw=True)).cast(pl.String)
        return pl.DataFrame({"key": key, **roles_of(batch)}).with_columns(unmatched=False)

    loans = typed.rows.map(read).group("key").map(lambda batch: batch.unique()).keep()

    def checked(joined: Batch) -> Batch:
        if (twice := joined["key"].is_duplicated()).any():
            repeated = joined["key"].filter(twice).unique().sort()
            raise ObligorError(
                f"{table.name} has rows that differ for the same loan: {listed(repeated, 3)}. "
                "Keep one row per loan."
            )
        return joined.drop("key").with_columns(pl.col("unmatched").fill_null(True))

    def lowest(found: Rows, column: str) -> str:
        return listed(sorted(found.fold(lambda batch: batch[column].bottom_k(2).to_list()))[:2])

    keyed = rows.map(lambda batch: batch.with_columns(key=pl.col("id").cast(pl.String)))
    rows = left_join(keyed, loans, "key").map(checked).keep()
    matched = rows.fold(lambda batch: len(batch) - int(batch["unmatched"].sum()))
    if not matched:
        raise ObligorError(
            f"No id of the panel is in {table.name}: the panel has {lowest(rows, 'id')}, and the "
            f"loan table has {lowest(loans, 'key')}. Ids match as text, so 007 is not 7."
        )
    listed_loans = loans.fold(lambda batch: batch["key"].n_unique())
    return rows, Counter(no_history=listed_loans - matched), typed.notes


def _complete(loans: Batch, settings: PanelSettings, name: str) -> Batch:
    """Fill in the term and the amount, and refuse a loan without its weight."""
    if isinstance(settings.term, int):
        loans = loans.with_columns(term=pl.lit(settings.term, pl.Float64))
    if "amount" not in loans and "balance" in loans:
        owed = pl.col("balance").list.eval(pl.element().filter(pl.element() > 0))
        loans = loans.with_columns(amount=owed.list.first())
    for role in ("weight", "count"):
        if role in loans and len(blank := loans.filter(pl.col(role).is_null())):
            raise ObligorError(
                f"{name}: loan {quoted(blank['id'].min())} has no {role} in column "
                f"{quoted(getattr(settings, role))}. Give every loan one."
            )
    return loans


def _without_weightless(loans: Batch) -> Batch:
    tests = [pl.col(role) > 0 for role in ("weight", "count") if role in loans]
    return loans.filter(*tests) if tests else loans


def _segment(rows: Rows, settings: PanelSettings) -> tuple[Rows, dict[str, tuple[str, ...]]]:
    """Replace each segment column by its codes. The tier is a segment too."""
    columns = {name: SEGMENT + name for name in settings.segments}
    columns |= {settings.tier: "tier"} if settings.tier else {}
    found = {n: segmenter(rows, c, settings.min_segment_loans) for n, c in columns.items()}
    coded = rows.map(
        lambda batch: batch.with_columns(
            pl.Series(SEGMENT + name, each.codes(batch)) for name, each in found.items()
        )
    )
    return coded, {name: each.names for name, each in found.items()}


def _refuse_months_as_days(panel: Panel) -> None:
    """Days past due rise by about 30 a month. Counts of months rise by one."""

    def rises(each: Histories) -> np.ndarray:
        late = each.late
        runs = (np.diff(late.loan) == 0) & (np.diff(late.mob) == 1) & (late.dpd[:-1] > 0)
        steps = np.diff(late.dpd)[runs]
        return np.array([(steps == 1).sum(), (steps > 0).sum()])

    if panel.settings.dpd:
        by_one, total = panel.fold(rises)
        if total >= _ENOUGH_RISES and by_one > 0.8 * total:
            raise ObligorError(
                f"{panel.name}, column {quoted(panel.settings.dpd)}: it rises by one from month "
                "to month, so it does not count days. Name it with months_late (--months-late), "
                "or with status (--status) and its codes."
            )
