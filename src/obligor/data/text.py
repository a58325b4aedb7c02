"""Text cells: what counts as blank, and when two spellings are one category."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data.dictionary import distinct, encoded, is_text

BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
# Blank among numbers or dates; among words these may be real categories.
BLANKS_AMONG_NUMBERS = BLANKS | {"none", "nil", "missing", "n.a.", "-", "--", "–", "—", ".", "?"}


def clean(cell: str, blanks: Collection[str] = BLANKS) -> str | None:
    """The cell without padding and with accents composed, or None if it is blank."""
    text = unicodedata.normalize("NFC", cell.replace("\0", "").strip())
    return None if text.lower() in blanks else text


def category_key(text: str, case_sensitive: bool = False) -> str:
    """What two spellings of one category share."""
    return text if case_sensitive else text.lower()


def cell_text(value: object) -> str:
    """A number or flag as a category or outcome value, so that 36, 36.0 and "36" agree.

    >>> cell_text(36.0), cell_text(0.25), cell_text(True)
    ('36', '0.25', 'true')
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value) + 0.0).removesuffix(".0")
    return str(value)


class Unspelt(str):
    """The text of a number or flag. It may stand for another spelling: 1 for 01, true for Y."""


@dataclass(frozen=True)
class Categories:
    """A text column as its few values and each row's index among them."""

    values: list[str | None]
    """Cleaned, so two of them may be equal. None is a blank."""
    codes: Ints

    def equal(self, value: str) -> Mask:
        """The rows that hold exactly this value."""
        return np.array([each == value for each in self.values], dtype=bool)[self.codes]


def categories(column: pl.Series, blanks: Collection[str] = BLANKS) -> Categories:
    """Any column as categories."""
    if is_text(column.dtype):
        values, codes = distinct(column)
    elif column.dtype.is_integer() or column.dtype == pl.Boolean:
        values, codes = distinct(column.cast(pl.String))
    else:
        values = column.unique()
        places = column.replace_strict(values, range(len(values)), return_dtype=pl.UInt32)
        codes = places.to_numpy() if len(column) else np.zeros(0, dtype=np.uint32)
    cells = [None if each is None else clean(cell_text(each), blanks) for each in values.to_list()]
    if not is_text(column.dtype):
        cells = [cell and Unspelt(cell) for cell in cells]
    return Categories(cells, codes)


def cleaned(column: pl.Series, blanks: Collection[str] = BLANKS) -> pl.Series:
    """Any column as text with a dictionary, without padding, and null where it is blank."""
    dtype = column.dtype
    if isinstance(dtype, pl.Enum) and all(clean(v, blanks) == v for v in dtype.categories):
        return column
    found = categories(column, blanks)
    return encoded(column.name, pl.Series(found.values, dtype=pl.String), found.codes)
