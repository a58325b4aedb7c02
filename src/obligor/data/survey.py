"""Count the forms that a text column's cells take. Its type is decided on these counts."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data import dates, numbers
from obligor.data.column_type import reads_all
from obligor.data.dictionary import distinct
from obligor.engine import occurrences

FEW = 12
"""Sets of distinct values are kept only far enough to tell whether they exceed this."""


# Every number and date matches this. Most columns of words or codes do not, and are done sooner.
_NUMBER_OR_DATE = (
    r"^[^A-Za-z]*[0-9]|^[-+( ]*[A-Z]{1,2}[^A-Za-z0-9_ -].*[0-9]"
    rf"|^[-+( ]*{numbers.CURRENCY_WORD}|{numbers.INFINITY}"
    r"|^(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*[0-9]"
)
_SURELY_DECIMAL = re.compile(r"^-?0?\.[0-9]|\.([0-9]{1,2}|[0-9]{4,})$")
_TIDY_WORDS = re.compile(r"[A-Za-z]([ -~]*[!-~])?")
_FLAGS = ["true", "false"]
_QUICKER_IN_PYTHON = 200


class Form(Enum):
    """What a cell can look like. One cell may take several forms."""

    FILLED = auto()
    BOOLEAN = auto()
    NUMBER = auto()
    POINT = auto()  # a number only if the decimal mark is a point
    COMMA = auto()
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_OR_GROUP = auto()  # 1,234
    WHOLE = auto()  # plain digits that fit 64 bits
    PADDED = auto()  # 007, or more digits than a number holds
    PERCENT = auto()
    UNMARKED = auto()  # not zero, and without a percent sign
    UNIT = auto()  # 36 months
    DATE = auto()
    DAY_FIRST = auto()  # a date only if the day comes first
    MONTH_FIRST = auto()
    EITHER_ORDER = auto()
    SHORT_YEAR = auto()


class Seen(Enum):
    """Kinds of value of which a few are kept."""

    NUMBERS = auto()
    WORDS = auto()
    UNITS = auto()
    CURRENCIES = auto()
    AMBIGUOUS = auto()
    FIRST_FIELDS = auto()
    SECOND_FIELDS = auto()
    YEARS = auto()


def _few(values: Iterable[str]) -> frozenset[str]:
    return frozenset(sorted(values)[: FEW + 1])


@dataclass(frozen=True)
class Survey:
    """How many cells take each form, and a few distinct values of each kind."""

    forms: Counter[Form] = field(default_factory=Counter)
    values: dict[Seen, frozenset[str]] = field(default_factory=dict)

    def seen(self, kind: Seen) -> frozenset[str]:
        return self.values.get(kind, frozenset())

    @property
    def is_open(self) -> bool:
        """Whether some cells can be read in two ways, and none shows which is meant."""
        telling = (Form.POINT, Form.COMMA, Form.DAY_FIRST, Form.MONTH_FIRST)
        return bool(self.seen(Seen.AMBIGUOUS)) and not any(self.forms[form] for form in telling)

    def __add__(self, other: "Survey") -> "Survey":
        values = {kind: _few(self.seen(kind) | other.seen(kind)) for kind in Seen}
        return Survey(self.forms + other.forms, values)


def survey(column: pl.Series, blanks: Collection[str], century_from: int) -> Survey:
    """The survey of one batch of a text column."""
    if column.null_count() == len(column):
        return Survey()
    if column.dtype == pl.String and (plain := _plain_numbers(column, blanks)):
        return plain
    values, codes = distinct(column)
    rows = occurrences(codes, len(values))
    if len(values) <= _QUICKER_IN_PYTHON and (plain := _plain_words(values, rows, blanks)):
        return plain
    cells = numbers.normalised(values)
    lower = cells.str.to_lowercase()
    filled = ~lower.is_in(list(blanks)).fill_null(True).to_numpy() & (rows > 0)
    cells, lower, rows = cells.filter(filled), lower.filter(filled), rows[filled]

    masks = {Form.FILLED: rows > 0, Form.BOOLEAN: lower.is_in(_FLAGS).to_numpy()}
    seen = {Seen.WORDS: lower}
    found = Survey()
    if cells.str.contains(_NUMBER_OR_DATE).any():
        masks |= _number_forms(cells)
        amounts, words = cells.filter(masks[Form.NUMBER]), ~masks[Form.NUMBER]
        seen = {
            Seen.NUMBERS: amounts,
            Seen.WORDS: lower.filter(words),
            Seen.UNITS: numbers.units(amounts),
            Seen.CURRENCIES: amounts.str.extract(f"({numbers.CURRENCY}|^{numbers.CURRENCY_WORD})"),
            Seen.AMBIGUOUS: cells.filter(masks[Form.POINT_OR_GROUP] | masks[Form.COMMA_OR_GROUP]),
        }
        found = _date_survey(cells.filter(words), rows[words], century_from)
    return found + Survey(
        Counter({form: int(rows[mask].sum()) for form, mask in masks.items()}),
        {kind: _some(values) for kind, values in seen.items()},
    )


def _some(values: pl.Series) -> frozenset[str]:
    values = values.unique() if len(values) > _QUICKER_IN_PYTHON else values
    if len(values) > _QUICKER_IN_PYTHON:
        values = values.bottom_k(FEW + 1)
    return _few(set(values.to_list()) - {None})


def _number_forms(cells: pl.Series) -> dict[Form, Mask]:
    def has(pattern: str) -> Mask:
        return cells.str.contains(pattern).to_numpy()

    point, comma = numbers.fits(cells, ".").to_numpy(), numbers.fits(cells, ",").to_numpy()
    number, percent, money = point | comma, has("%"), has(numbers.CURRENCY)
    has_point, has_comma = has(r"(^|[^A-Za-z])\."), has(",")
    # Money is not written to three places, and percentages seldom run to thousands.
    as_point = ~comma | (money & has_comma) | (percent & has_point)
    as_comma = ~point | (money & has_point) | (percent & has_comma)
    either = point & comma & ~money & ~percent
    whole = cells.cast(pl.Int64, strict=False).is_not_null().to_numpy()
    return {
        Form.NUMBER: number,
        Form.POINT: point & as_point & (has_point | has_comma),
        Form.COMMA: comma & as_comma & (has_point | has_comma),
        Form.POINT_OR_GROUP: either & has_point,
        Form.COMMA_OR_GROUP: either & has_comma,
        Form.WHOLE: whole,
        Form.PADDED: has(r"^0[0-9]+$") | (has(r"^[0-9]+$") & ~whole),
        Form.PERCENT: number & percent,
        Form.UNMARKED: number & ~percent & has("[1-9]"),
        Form.UNIT: number & numbers.units(cells).is_not_null().to_numpy(),
    }


def _date_survey(cells: pl.Series, rows: Ints, century_from: int) -> Survey:
    texts = pl.DataFrame({"text": dates.date_texts(cells), "rows": rows}).drop_nulls()
    # Every date has its year in two or four digits; this spares most ids and codes the parser.
    texts = texts.filter(pl.col("text").str.contains(r"(^|\D)\d\d(\d\d)?(\D|$)"))
    forms: Counter[Form] = Counter()
    seen: dict[Seen, set[str]] = {kind: set() for kind in Seen}
    for text, count in texts.group_by("text").sum().iter_rows():
        day_first, month_first, short_year = dates.readings(text, century_from)
        if day_first is None and month_first is None:
            continue
        forms[Form.DATE] += count
        forms[Form.SHORT_YEAR] += count * short_year
        if month_first is None or day_first is None:
            forms[Form.DAY_FIRST if day_first else Form.MONTH_FIRST] += count
        elif day_first != month_first:
            forms[Form.EITHER_ORDER] += count
            seen[Seen.AMBIGUOUS].add(text)
            seen[Seen.FIRST_FIELDS].add(str(day_first.day))
            seen[Seen.SECOND_FIELDS].add(str(day_first.month))
            seen[Seen.YEARS].add(str(day_first.year))
    return Survey(forms, {kind: _few(values) for kind, values in seen.items()})


def _plain_words(values: pl.Series, rows: Ints, blanks: Collection[str]) -> Survey | None:
    """The same survey without Polars' cost per call, for a few tidy words."""
    words = Counter[str]()
    for cell, count in zip(values.to_list(), rows.tolist(), strict=True):
        if cell is not None and count:
            if not _TIDY_WORDS.fullmatch(cell) or re.search(_NUMBER_OR_DATE, cell):
                return None
            words[cell.lower()] += count
    filled = {word: count for word, count in words.items() if word not in blanks}
    flags = sum(words[word] for word in _FLAGS if word in filled)
    forms = Counter({Form.FILLED: sum(filled.values()), Form.BOOLEAN: flags})
    return Survey(forms, {Seen.WORDS: _few(filled)})


def _plain_numbers(column: pl.Series, blanks: Collection[str]) -> Survey | None:
    """The same decision without patterns, for a column that a program wrote."""
    head = column.head(1000).drop_nulls()
    if head.is_empty() or head.cast(pl.Float64, strict=False).has_nulls():
        return None
    whole = not head.cast(pl.Int64, strict=False).has_nulls()
    values = column.cast(pl.Int64 if whole else pl.Float64, strict=False)
    if not reads_all(column, values, blanks):
        return None
    if whole:
        padded = column.str.starts_with("0") & (column.str.len_bytes() > 1)
        forms = Counter({Form.WHOLE: values.count(), Form.PADDED: int(padded.sum())})
    elif any(map(_SURELY_DECIMAL.search, head)):
        values = values.fill_nan(None) if values.is_nan().any() else values
        forms = Counter({Form.POINT: values.count()})
    else:
        return None
    forms += Counter({Form.FILLED: values.count(), Form.NUMBER: values.count()})
    forms[Form.UNMARKED] = int((values != 0).sum())
    few = _few({cell for cell in head.head(4 * FEW) if cell.lower() not in blanks})
    if len(few) <= FEW:
        few = _some(column.filter(values.is_not_null()) if values.has_nulls() else column)
    return Survey(forms, {Seen.NUMBERS: few})
