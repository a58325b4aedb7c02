"""Which values of the outcome column mean bad, good, or neither."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.data.column_type import BOOLEANS
from obligor.data.text import categories, cell_text, clean
from obligor.errors import ObligorError, listed, nearest, quoted
from obligor.study.values import Cell

GOOD_CODE, BAD_CODE, BLANK_CODE, INDETERMINATE_CODE = range(4)
_MOST_VALUES = 1000


def outcome_key(value: Cell) -> str:
    """What spellings of one outcome share: 1, 1.0, "01" and true are the same."""
    text = (clean(cell_text(value)) or "").lower()
    if text in ("true", "false"):
        return str(int(BOOLEANS[text]))
    try:
        return cell_text(float(text))
    except ValueError:
        return text


def _values(column: pl.Series) -> tuple[list[str | None], Ints]:
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        # The usual 0 and 1 need no hashing.
        numbers = column.cast(pl.Int64, strict=False)
        if not column.has_nulls() and numbers.is_between(0, 1).all():
            flag = column.dtype == pl.Boolean
            return ["false", "true"] if flag else ["0", "1"], numbers.to_numpy()
    found = categories(column)
    return found.values, found.codes


def count_values(column: pl.Series, loans: Floats | None) -> Counter[str]:
    """Loans per spelling of the outcome, in one batch."""
    values, codes = _values(column)
    counts: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(codes, loans, len(values)).tolist(), strict=True):
        if value is not None and count:
            counts[value] += int(count)
    return counts


@dataclass(frozen=True)
class OutcomeCoding:
    """The spellings in the data that mean bad, good and neither."""

    bad: tuple[str, ...]
    good: tuple[str, ...]
    indeterminate: tuple[str, ...]

    def codes(self, column: pl.Series) -> Ints:
        """Each row as good, bad, blank or indeterminate."""
        meaning = {outcome_key(value): BAD_CODE for value in self.bad}
        meaning |= {outcome_key(value): GOOD_CODE for value in self.good}
        values, codes = _values(column)
        by_value = [
            BLANK_CODE if value is None else meaning.get(outcome_key(value), INDETERMINATE_CODE)
            for value in values
        ]
        return np.array(by_value, dtype=np.uint8)[codes]


def decide_coding(
    spellings: Counter[str], bad: Iterable[Cell], good: Iterable[Cell], where: str
) -> OutcomeCoding:
    """The coding that the settings give, or that is safe to assume. Anything else is refused."""
    counts: Counter[str] = Counter()
    shown: dict[str, str] = {}
    for spelling, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        counts[key := outcome_key(spelling)] += count
        shown.setdefault(key, spelling)
    if not counts:
        raise ObligorError(f"{where}: no row has an outcome.")
    found = ", ".join(f"{quoted(shown[key])} ({n:,})" for key, n in counts.most_common(10))
    found += f" and {len(counts) - 10:,} more" * (len(counts) > 10)
    if len(counts) == 1:
        raise ObligorError(f"{where} has one class only, {found}. A card needs goods and bads.")

    bads, goods = {outcome_key(v): v for v in bad}, {outcome_key(v): v for v in good}
    if both := [value for key, value in bads.items() if key in goods]:
        raise ObligorError(f"{listed(both)} cannot be both bad and good.")
    rest = [key for key in shown if key not in bads and key not in goods]
    for setting, values in (("bad", bads), ("good", goods)):
        _refuse_absent(setting, values, counts, [shown[key] for key in rest], where, found)
    if len(counts) > 2 and not (bads and goods):
        raise ObligorError(
            f"{where} has more than two values: {found}. Say which are bad and which are good "
            "with bad and good (--bad, --good); the rest are left out as indeterminate."
        )
    if not bads and not goods:
        if set(counts) != {"0", "1"}:
            raise ObligorError(f"{where} holds {found}. Say which is bad with bad (--bad).")
        if counts["1"] > counts["0"]:
            raise ObligorError(
                f"{where} holds {found}: it is mostly 1, and many lenders code good as 1. "
                "Say which is bad with bad (--bad)."
            )
        bads, rest = {"1": 1}, ["0"]
    if not bads or not goods:
        if not rest:
            raise ObligorError(f"{where} has one class only once {found} are read as you set.")
        (goods if bads else bads)[rest.pop()] = ""

    def spelt(keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(shown[key] for key in keys if key in shown))

    return OutcomeCoding(spelt(bads), spelt(goods), spelt(rest))


def _refuse_absent(
    setting: str,
    values: dict[str, Cell],
    counts: Counter[str],
    unassigned: list[str],
    where: str,
    found: str,
) -> None:
    """A value may be absent from this file, unless that empties a class or looks like a typo."""
    absent = [value for key, value in values.items() if key not in counts]
    for value in absent:
        match = nearest(cell_text(value), unassigned[:_MOST_VALUES])
        if match or len(absent) == len(values):
            advice = f" Did you mean {quoted(match)}?" if match else ""
            raise ObligorError(
                f"{where} has no value {quoted(cell_text(value))} ({setting}). "
                f"It holds {found}.{advice}"
            )
