"""Read one applicant's cells. Usual ones take a short cut; any other is read as a batch is."""

import math
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

from obligor.card.inputs import bind_inputs, input_values
from obligor.data.column_type import ColumnType
from obligor.data.dates import TIME_OF_DAY, parse_date
from obligor.data.numbers import parse_number
from obligor.data.table import open_table
from obligor.data.text import Categories, clean
from obligor.engine import collect
from obligor.errors import ObligorError, quoted
from obligor.study.reading import Reading

APPLICANT = "The applicant"
REMEMBERED_CELLS = 4096
_EPOCH = date(1970, 1, 1).toordinal()


def cell_reader(name: str, type_: ColumnType) -> tuple[tuple[type, ...], Callable[[Any], Any]]:
    """The Python types that need no reading, and a function that reads any other cell."""
    blanks = type_.blanks

    @lru_cache(REMEMBERED_CELLS, typed=True)
    def remembered(cell: Any) -> Any:
        if type_.kind == "text" and isinstance(cell, str):
            return clean(cell, blanks)
        return _read_as_a_batch(name, type_, cell)

    if type_.kind in ("text", "boolean") or type_.missing:
        return (), remembered
    quick = _quick_number if type_.kind == "number" else _quick_date

    def read(cell: Any) -> Any:
        value = math.nan if cell is None else quick(cell, type_)
        return remembered(cell) if value is None else value

    return (float, int) if type_.kind == "number" and not type_.largest_fraction else (), read


def _quick_number(cell: Any, type_: ColumnType) -> float | None:
    if isinstance(cell, str):
        value = parse_number(cell.strip(" "), type_.decimal, type_.unit)
        if "%" in cell:
            return value if type_.takes_percent else None
    else:
        value = float(cell) if isinstance(cell, float | Real) else None
    return None if value and abs(value) > (type_.largest_fraction or math.inf) else value


def _quick_date(cell: Any, type_: ColumnType) -> float | None:
    if isinstance(cell, str):
        text = re.sub(TIME_OF_DAY, "", cell.strip(" ")).lower()
        cell = parse_date(text, type_.day_first, type_.century_from)
    return float(cell.toordinal() - _EPOCH) if isinstance(cell, date) and cell == cell else None


def _read_as_a_batch(name: str, type_: ColumnType, cell: Any) -> Any:
    if type(cell).__name__ in ("NAType", "NaTType"):  # pandas' blanks
        cell = None
    if isinstance(cell, Decimal) and not cell.is_finite():  # which Polars' decimals cannot hold
        cell = float(cell)
    try:
        table = open_table({name: [cell.item() if hasattr(cell, "item") else cell]}, Reading())
    except (TypeError, ValueError, OverflowError):
        raise ObligorError(f"{APPLICANT}'s {quoted(name)} cannot be {quoted(cell)}.") from None
    binding = bind_inputs({name: type_}, table, Reading())[0][name]
    values, invalid = input_values(collect(table.rows)[binding.column], binding.type)
    if invalid is not None:
        raise ObligorError(f"{APPLICANT}'s {quoted(name)}: {binding.type.fault(cell)}.")
    return values.values[values.codes[0]] if isinstance(values, Categories) else float(values[0])
