"""Find the column of each role, in the panel or the loan table, and read it."""

from collections.abc import Callable, Mapping

import polars as pl

from obligor.data.column_type import ColumnType, read_column
from obligor.data.table import Table
from obligor.data.typed import TypedTable
from obligor.engine import Batch
from obligor.errors import ObligorError, quoted
from obligor.portfolio import cells
from obligor.portfolio.cells import Cells
from obligor.portfolio.panel import MONEY, SEGMENT
from obligor.study.panel import PanelSettings
from obligor.study.reading import Kind
from obligor.study.settings import given

_LOAN_NUMBERS = ("term", "amount", "rate", "score", "weight", "count")
_NOT_NEGATIVE = ("term", "amount", "weight", "count", "write_off", "recovery")


def locate(
    settings: PanelSettings, table: Table, loans: Table | None
) -> tuple[dict[str, str], dict[str, str]]:
    """The column of each role, in the panel and in the loan table, which is looked in first."""
    monthly = {role: getattr(settings, role) for role in (*MONEY, "mob")}
    in_panel = {r: table.names.find(c, f"panel.{r}") for r, c in given(monthly).items()}
    fixed = {role: getattr(settings, role) for role in (*_LOAN_NUMBERS, "originated", "tier")}
    fixed |= {SEGMENT + name: name for name in settings.segments}
    in_loans = {}
    for role, name in fixed.items():
        if not isinstance(name, str):
            continue
        setting = "panel.segments" if role.startswith(SEGMENT) else f"panel.{role}"
        if loans is not None and (loans.names.get(name) or not table.names.get(name)):
            in_loans[role] = loans.names.find(name, setting)
        else:
            in_panel[role] = table.names.find(name, setting)
    return in_panel, in_loans


def kinds_of(roles: Mapping[str, str]) -> dict[str, Kind | None]:
    numbers = {*MONEY, *_LOAN_NUMBERS, "mob"} - {"write_off"}
    kinds: dict[str, Kind | None] = dict.fromkeys(roles.values())
    return kinds | {column: "number" for role, column in roles.items() if role in numbers}


def role_reader(
    table: TypedTable, roles: Mapping[str, str], dated: bool
) -> Callable[[Batch], dict[str, pl.Series]]:
    """A function from a typed batch to its columns under their roles' names."""
    origin = None
    if "originated" in roles:
        origin, origin_dated = cells.month_reader(table, roles["originated"])
        if origin_dated != dated:
            raise ObligorError(
                f"{table.name}, column {quoted(roles['originated'])}: the origination and the "
                "panel's month must both be dates, or both be whole numbers."
            )

    def read(batch: Batch) -> dict[str, pl.Series]:
        columns = {"origin": origin(batch)} if origin else {}
        for role, name in roles.items():
            each = Cells(table.name, batch, name)
            if role in (*MONEY, *_LOAN_NUMBERS, "mob"):
                columns[role] = read_numbers(each, role)
            elif role != "originated":
                is_enum = isinstance(each.values.dtype, pl.Enum)
                columns[role] = each.values.cast(pl.String) if is_enum else each.values
        return columns

    return read


def read_numbers(each: Cells, role: str) -> pl.Series:
    values = each.values
    if not values.dtype.is_numeric():
        values, invalid = read_column(values, ColumnType(kind="boolean"))
        if invalid is not None:
            each.refuse(invalid, f"panel.{role} must be an amount, or a flag such as Y and N.")
    values = values.cast(pl.Float64).fill_nan(None)
    each.refuse(values.is_infinite(), f"panel.{role} must be finite.")
    if role in _NOT_NEGATIVE:
        each.refuse(values < 0, f"panel.{role} cannot be negative.")
    if role in ("count", "mob"):
        whole = (values == values.floor()) & (values.abs() < (1e12 if role == "count" else 1e5))
        each.refuse(~whole, f"panel.{role} must be a whole number.")
    return values
