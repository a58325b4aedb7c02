"""Numbers as people and spreadsheets write them: 10.65%, $1,200.50, (300), 1.234,5, 36 months."""

import re
from typing import Literal, TypeAlias

import polars as pl

Mark: TypeAlias = Literal[".", ","]

CURRENCY = r"[$€£¥₹₩₽₺₦₱]"
PERCENT = "[%％﹪]"
"""In a cell that is not normalised yet."""
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_CODES = "usd|eur|gbp|chf|cad|aud|inr|jpy|cny|brl|mxn|zar|sek|nok|dkk|pln|czk"
CURRENCY_WORD = rf"(?i:{_CODES}|rs\.?|kr\.?)"
_UNIT = rf" ?((?i:(?:day|week|month|mth|mo|year|yr|mile)s?|km|kg|sqm|sqft|kr|{_CODES}))"
_DIGITS = rf"(?:[A-Za-z]\.)?([.,]?[0-9](?:[0-9.,'’ ]*[0-9])?{_EXPONENT})"
_LAST_UNIT = _UNIT + r"\)?-?$"
_NEGATIVE = r"^[^0-9]*[-(]|-$"
INFINITY = r"^[-+]?(?i:inf|infinity)$"
_SPACING = " '’"


def _pattern(mark: Mark) -> str:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    # Groups of two are Indian lakhs and crores.
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:[{group} '’][0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}})"
    digits = rf"(?:(?:[0-9]+|{grouped})(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT}"
    money = rf"(?:(?:[A-Z]{{0,2}}{CURRENCY}|{CURRENCY_WORD}) *)"
    amount = rf"(?:{money}?{digits}|{digits} *(?:%|{CURRENCY})|{digits}{_UNIT})"
    negative = rf"- *{amount}|{money}-{digits}|{amount}-|\({amount}\)|{money}\({digits}\)"
    return rf"^(?:\+?{amount}|{negative})$"


_PATTERNS: dict[Mark, str] = {".": _pattern("."), ",": _pattern(",")}


def normalised(cells: pl.Series) -> pl.Series:
    """Cells with full-width digits, no-break spaces and typographic minus signs made plain."""
    # A footnote mark or a power, as in 1200¹, must not become one more digit.
    plain = cells.str.replace_all(r"\p{No}", "\N{REPLACEMENT CHARACTER}")
    plain = plain.str.normalize("NFKC").str.replace_many(["−", "–"], ["-"])
    # An accountant's zero is a currency sign and a dash.
    return plain.str.strip_chars(" \t\n\0").str.replace(rf"^{CURRENCY} *-$", "0")


def fits(cells: pl.Series, mark: Mark) -> pl.Series:
    """Which normalised cells are numbers when `mark` is the decimal mark."""
    return cells.str.contains(f"{_PATTERNS[mark]}|{INFINITY}").fill_null(False)


def units(cells: pl.Series) -> pl.Series:
    """The word after each number, in the singular."""
    return cells.str.extract(_LAST_UNIT).str.to_lowercase().str.strip_suffix("s")


def parse_numbers(cells: pl.Series, mark: Mark, unit: str | None) -> pl.Series:
    """Normalised cells as numbers, and null where they are none. A percentage is a fraction.

    >>> parse_numbers(pl.Series(["10.65%", "$1,200.50", "(300)", "x"]), ".", None).to_list()
    [0.1065, 1200.5, -300.0, None]
    """
    digits = cells.str.extract(_DIGITS)
    digits = digits.str.replace_many([*_SPACING, "," if mark == "." else "."], [""])
    frame = pl.DataFrame(
        {
            "cell": cells,
            "digits": digits.str.replace(",", ".", literal=True),
            "valid": fits(cells, mark) & (units(cells) == (unit or "")).fill_null(True),
        }
    )
    cell, text = pl.col("cell"), pl.col("digits")
    plain = text.cast(pl.Float64, strict=False)
    # Moving the point in the text gives the same double as typing the fraction; dividing may not.
    fraction = (text + "e-2").cast(pl.Float64, strict=False).fill_null(plain / 100)
    size = pl.when(cell.str.contains("%", literal=True)).then(fraction).otherwise(plain)
    value = pl.when(cell.str.contains(_NEGATIVE)).then(-size).otherwise(size)
    infinite = cell.cast(pl.Float64, strict=False)
    return frame.select(pl.when("valid").then(value.fill_null(infinite))).to_series()


def parse_number(cell: str, mark: Mark, unit: str | None) -> float | None:
    """One plainly typed cell by the same patterns, without the cost of a table. Else None."""
    if not re.fullmatch(_PATTERNS[mark], cell) or not (found := re.search(_DIGITS, cell)):
        return None
    if (word := re.search(_LAST_UNIT, cell)) and word[1].lower().removesuffix("s") != unit:
        return None
    digits = found[1].translate(dict.fromkeys(map(ord, _SPACING + ("," if mark == "." else "."))))
    if "%" in cell and "e" in digits.lower():
        return None
    size = float(digits.replace(",", ".") + "e-2" * ("%" in cell))
    return -size if re.search(_NEGATIVE, cell) else size
