"""Batches of records as a text file or worksheet holds them, before the header applies."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Mask
from obligor.data.names import INTERNAL, LINE
from obligor.engine import Batch
from obligor.errors import quoted

FIELDS = INTERNAL + "fields"
FILLED = INTERNAL + "filled"


@dataclass(frozen=True)
class Record:
    """One record, picked out to be judged or named."""

    cells: tuple[str | None, ...]
    fields: int
    line: int

    @property
    def text(self) -> str:
        return quoted(", ".join(cell.strip() for cell in self.cells if cell))


def cells_of(batch: Batch) -> pl.DataFrame:
    """The columns that came from the file."""
    return batch[:, : batch.get_column_index(FIELDS)]


def records_where(batch: Batch, wanted: pl.Series | Mask, most: int | None = None) -> list[Record]:
    """The first `most` wanted records, or the last if that is negative."""
    at = np.flatnonzero(np.asarray(wanted))
    if not len(at):
        return []
    found = batch[at[most:] if most and most < 0 else at[:most]]
    return list(map(Record, cells_of(found).rows(), found[FIELDS], found[LINE]))
