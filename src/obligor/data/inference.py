"""Decide each column's type from its survey, or say what is ambiguous."""

from collections.abc import Iterable
from dataclasses import dataclass

from obligor.data import vocabulary
from obligor.data.column_type import ColumnType
from obligor.data.numbers import Mark
from obligor.data.survey import FEW, Form, Seen, Survey
from obligor.errors import listed, quoted
from obligor.study.reading import Kind, Reading

# This many cells in another convention are no slip of the hand.
_NO_SLIP = 3
# Among this many amounts, decimals would not all have exactly three places.
_MANY_AMOUNTS = 20


class AmbiguityError(Exception):
    """Nothing settles how a column is to be read."""


@dataclass(frozen=True)
class Conventions:
    """What the file as a whole shows, for a column that does not show it itself."""

    decimal: Mark | None
    day_first: bool | None
    points_may_group: bool

    @classmethod
    def of(
        cls, surveys: Iterable[Survey], points_may_group: bool, strict: bool = False
    ) -> "Conventions":
        """`strict` is for scoring, where a cell or two must not overrule the card."""
        shown: set[Form] = set()
        for survey in surveys:
            forms = survey.forms
            if max(forms[Form.NUMBER], forms[Form.DATE]) * 2 > forms[Form.FILLED]:
                few = max(1, min(_NO_SLIP, forms[Form.FILLED] / 4))
                least = _NO_SLIP if strict and not points_may_group else few
                shown |= {form for form, count in forms.items() if count >= least}
        point, comma = Form.POINT in shown, Form.COMMA in shown
        day, month = Form.DAY_FIRST in shown, Form.MONTH_FIRST in shown
        decimal: Mark | None = None if point == comma else "." if point else ","
        return cls(decimal, None if day == month else day, points_may_group)


def infer_kind(name: str, survey: Survey) -> Kind:
    """The kind that most cells have. Reading then refuses the others, unless it is text."""
    forms = survey.forms
    filled, numbers = forms[Form.FILLED], forms[Form.NUMBER]
    if not filled:
        return "number"
    if forms[Form.BOOLEAN] == filled:
        return "boolean"
    if forms[Form.DATE] * 2 > filled:
        return "date"
    decimals = forms[Form.POINT] + forms[Form.COMMA]
    padded = forms[Form.PADDED] and not decimals and not vocabulary.is_money(name)
    if not numbers or padded or len(survey.seen(Seen.UNITS)) > 1:
        return "text"
    words = filled - numbers
    if not words:
        return "number"
    # Codes such as 0, 1, 2, 3+ mix a few numbers with words by design.
    few_numbers = len(survey.seen(Seen.NUMBERS)) <= FEW
    by_design = few_numbers and (words >= max(5, filled / 100) or bool(survey.seen(Seen.UNITS)))
    if by_design or vocabulary.is_code(name):
        return "text"
    stray_words = not few_numbers and len(survey.seen(Seen.WORDS)) <= 5
    return "number" if numbers > words or stray_words else "text"


def settle(
    name: str,
    type_: ColumnType,
    survey: Survey,
    file: Conventions,
    reading: Reading,
    from_card: bool,
) -> tuple[ColumnType, str | None]:
    """The type with its conventions settled, and a note if that took more than the column.

    The order of evidence is: a setting, the column, the file's other columns, the card.
    """
    if type_.kind == "number":
        mark, note = _decimal_mark(name, survey, file, reading, type_.decimal, from_card)
        found: dict[str, object] = {"decimal": mark, "unit": type_.unit or _unit(name, survey)}
        if not from_card:
            found["percent"] = _is_percent(survey)
        return type_.model_copy(update=found), note
    if type_.kind == "date":
        day_first, note = _date_order(survey, file, reading, type_.day_first)
        if note is None and survey.forms[Form.SHORT_YEAR]:
            first = type_.century_from
            note = f"two-digit years were read as {first} to {first + 99} (read.century_from)"
        return type_.model_copy(update={"day_first": day_first}), note
    return type_, None


def _unit(name: str, survey: Survey) -> str | None:
    """The word after most numbers, unless the name gives another. Other words are then invalid."""
    units, named = survey.seen(Seen.UNITS), vocabulary.time_unit(name)
    if len(units) != 1 or survey.forms[Form.UNIT] * 2 <= survey.forms[Form.NUMBER]:
        return None
    [unit] = units
    return unit if named in (None, vocabulary.time_unit(unit)) else None


def _is_percent(survey: Survey) -> bool:
    forms, currencies = survey.forms, survey.seen(Seen.CURRENCIES)
    if forms[Form.PERCENT] and forms[Form.UNMARKED]:
        raise AmbiguityError(
            f"{forms[Form.PERCENT]:,} of its values have a percent sign and "
            f"{forms[Form.UNMARKED]:,} do not, so their scale is unclear. Write them all one way."
        )
    if len(currencies) > 1:
        raise AmbiguityError(f"it mixes currencies, {listed(sorted(currencies))}. Convert to one.")
    return bool(forms[Form.PERCENT])


def _own_evidence(first: int, second: int, open_: int, stored: bool | None) -> bool | None:
    """Whether the column's cells show the first of two conventions; None if they show neither."""
    if not first and not second:
        return None
    if stored is None:
        return first >= second
    same, contrary = (first, second) if stored else (second, first)
    # A stray cell must not change how the other applicants are read.
    return stored if same or (open_ and contrary < _NO_SLIP) else not stored


def _decimal_mark(
    name: str, survey: Survey, file: Conventions, reading: Reading, stored: Mark, from_card: bool
) -> tuple[Mark, str | None]:
    forms = survey.forms
    if reading.decimal:
        return reading.decimal, None
    open_ = forms[Form.POINT_OR_GROUP] + forms[Form.COMMA_OR_GROUP]
    own = _own_evidence(
        forms[Form.POINT], forms[Form.COMMA], open_, stored == "." if from_card else None
    )
    if own is not None:
        whole_file_has_commas = from_card and file.decimal == "," and not forms[Form.POINT]
        return "." if own and not whole_file_has_commas else ",", None
    if not open_:
        return file.decimal or stored, None
    example = quoted(min(survey.seen(Seen.AMBIGUOUS)))
    # Money with exactly three places throughout is more likely thousands than decimals.
    doubtful = file.points_may_group or (vocabulary.is_money(name) and not file.decimal)
    usual = not forms[Form.COMMA_OR_GROUP] and not doubtful
    if file.decimal and not (usual and file.decimal == "."):
        word = "point" if file.decimal == "." else "comma"
        return file.decimal, (
            f"{example} was read with a decimal {word}, as other columns show (read.decimal)"
        )
    if from_card and (stored == "," or not file.points_may_group):
        return file.decimal or stored, None
    if usual:
        return ".", None
    many = forms[Form.COMMA_OR_GROUP] >= _MANY_AMOUNTS and not forms[Form.POINT_OR_GROUP]
    if many and vocabulary.is_money(name) and not file.points_may_group:
        return ".", f"{example} was read as thousands, since it is money (read.decimal)"
    raise AmbiguityError(
        f"{example} is ambiguous: its mark may separate thousands or decimals, and nothing in "
        'the column settles it. Set read.decimal (--decimal) to "." or ",".'
    )


def _date_order(
    survey: Survey, file: Conventions, reading: Reading, stored: bool | None
) -> tuple[bool | None, str | None]:
    forms = survey.forms
    if reading.day_first is not None:
        return reading.day_first, None
    open_ = forms[Form.EITHER_ORDER]
    own = _own_evidence(forms[Form.DAY_FIRST], forms[Form.MONTH_FIRST], open_, stored)
    if own is not None or not open_:
        return stored if own is None else own, None
    example = quoted(min(survey.seen(Seen.AMBIGUOUS)))
    day_first, reason = file.day_first, "other columns show"
    if day_first is None and stored is not None:
        return stored, None
    if day_first is None:
        day_first, reason = _firsts_of_months(survey), "every date is then the 1st of a month"
    if day_first is None:
        raise AmbiguityError(
            f"{example} is ambiguous: the day or the month may come first, and nothing in the "
            "column settles it. Set read.day_first to true or false (--day-first, --month-first)."
        )
    order = "day" if day_first else "month"
    return day_first, f"{example} was read with the {order} first, as {reason} (read.day_first)"


def _firsts_of_months(survey: Survey) -> bool | None:
    """Monthly data is dated the 1st. The other reading, early January of each year, is not real."""
    first, second = survey.seen(Seen.FIRST_FIELDS), survey.seen(Seen.SECOND_FIELDS)
    if len(survey.seen(Seen.YEARS)) < 2 or len(first | second) < 6:
        return None
    return True if first == {"1"} else False if second == {"1"} else None
