"""Write CSV whose text stays text when a spreadsheet opens it."""

from typing import IO

import polars as pl

_FORMULA = r"^[ \t\r\n]*[=+@-]"
_NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"


def _as_text(cells: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    cells = cells.cast(pl.String)
    risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def write_csv(table: pl.DataFrame, file: IO[bytes], header: bool = True) -> None:
    """Append a table to an open file."""
    texts = table.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = table.with_columns(_as_text(column).replace("", None) for column in texts)
    safe.columns = _as_text(pl.Series(table.columns, dtype=pl.String)).to_list()
    safe.write_csv(file, include_header=header)
