"""Text cells: what counts as blank, when two spellings are one category, and coding by value."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Ints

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


@dataclass(frozen=True)
class Categories:
    """A text column as its few values and each row's index among them."""

    values: list[str | None]
    """Cleaned, so two of them may be equal. None is a blank."""
    codes: Ints

    def to_series(self, name: str) -> pl.Series:
        return pl.Series(name, self.values, pl.String).cast(pl.Categorical).gather(self.codes)


def is_text(dtype: pl.DataType) -> bool:
    """Whether the column's cells still have to be read."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def distinct(column: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct cells of a text column, and each row's index among them."""
    coded = column.cast(pl.Categorical) if column.dtype == pl.String else column
    values = coded.unique()
    ids = values.to_physical().cast(pl.UInt32)
    null_id = int(ids.fill_null(0).to_numpy().max(initial=0)) + 1
    position = np.zeros(null_id + 1, dtype=np.min_scalar_type(len(values)))
    position[ids.fill_null(null_id).to_numpy()] = np.arange(len(values))
    row_ids = coded.to_physical().cast(pl.UInt32).fill_null(null_id).to_numpy()
    return values.cast(pl.String), position.take(row_ids, mode="clip")


def categories(column: pl.Series, blanks: Collection[str] = BLANKS) -> Categories:
    """Any column as categories."""
    if is_text(column.dtype):
        values, codes = distinct(column)
    elif column.dtype.is_integer() or column.dtype == pl.Boolean:
        values, codes = distinct(column.cast(pl.String))
    else:
        values = column.unique()
        codes = column.replace_strict(values, range(len(values)), return_dtype=pl.UInt32).to_numpy()
    cells = values.to_list()
    return Categories([None if c is None else clean(cell_text(c), blanks) for c in cells], codes)
