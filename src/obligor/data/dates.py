"""Dates as people write them: 2020-04-03, 03/04/2020, 3 Apr 2020, Dec-2011, 03APR2020."""

import re
from datetime import date
from typing import NamedTuple

import polars as pl

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
TIME_OF_DAY = r"(?i)[T :,]+[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)? ?([ap]m)? ?(z|utc|gmt|[-+][0-9:]{2,5})?$"  # noqa: E501
_COULD_BE_DATE = r"^[0-9A-Za-z]{1,9}[-/., ]{0,2}[0-9A-Za-z]{1,9}[-/., ]{0,2}[0-9]{0,4}$"

_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAMED = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/m](?P<month>\d\d?)",
        r"(?P<month>\d\d?)[-/](?P<year>\d{4})",
        rf"(?P<year>\d{{4}})[-/ ]{_NAMED}(?:[-/ ]{_DAY})?",
        rf"{_DAY}[-/. ]*{_NAMED}[-/, ]*{_YEAR}",
        rf"{_NAMED}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"{_NAMED}[-/ ]?{_YEAR}",
    )
]
# Only in a column known to hold dates, since these are numbers too.
_DIGITS_ONLY = re.compile(r"(?P<year>(?:19|20)\d\d)(?:(?P<month>\d\d)(?P<day>\d\d)?)?", re.ASCII)
_EITHER_ORDER = re.compile(rf"(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2{_YEAR}", re.ASCII)


class Readings(NamedTuple):
    """What a cell means if the day comes first, and if the month does."""

    day_first: date | None
    month_first: date | None
    short_year: bool = False


def date_texts(cells: pl.Series) -> pl.Series:
    """Cells without their time of day, and null where they cannot be dates."""
    texts = cells.str.replace(TIME_OF_DAY, "").str.to_lowercase()
    return texts.set(~texts.str.contains(_COULD_BE_DATE).fill_null(False), None)


def readings(text: str, century_from: int, digits_only: bool = False) -> Readings:
    """Both readings of one of `date_texts`. A date without a day is the first of its month.

    >>> readings("dec-2011", 1940).day_first
    datetime.date(2011, 12, 1)
    """
    if match := _EITHER_ORDER.fullmatch(text):
        first, second, year = match["first"], match["second"], match["year"]
        return Readings(
            _date(year, second, first, century_from),
            _date(year, first, second, century_from),
            len(year) == 2,
        )
    for form in [*_FORMS, _DIGITS_ONLY] if digits_only else _FORMS:
        if match := form.fullmatch(text):
            parts = match.groupdict()
            day = _date(parts["year"], parts["month"] or "1", parts.get("day") or "1", century_from)
            return Readings(day, day, len(parts["year"]) == 2)
    return Readings(None, None)


def _date(year: str, month: str, day: str, century_from: int) -> date | None:
    full_year = int(year) if len(year) == 4 else century_from + (int(year) - century_from) % 100
    try:
        return date(full_year, int(month) if month.isdigit() else _MONTHS[month], int(day))
    except (KeyError, ValueError):
        return None


def parse_date(text: str, day_first: bool | None, century_from: int) -> date | None:
    """One of `date_texts` as a date, or None if it is none or could be either of two."""
    found = readings(text, century_from, digits_only=True)
    if day_first is not None:
        return found.day_first if day_first else found.month_first
    possible = {found.day_first, found.month_first} - {None}
    return possible.pop() if len(possible) == 1 else None


def parse_dates(cells: pl.Series, day_first: bool | None, century_from: int) -> pl.Series:
    """Cells as dates, and null where `parse_date` finds none."""
    texts = date_texts(cells)
    known = texts.drop_nulls().unique()
    dates = pl.Series([parse_date(text, day_first, century_from) for text in known], dtype=pl.Date)
    return texts.replace_strict(known, dates, default=None, return_dtype=pl.Date)
