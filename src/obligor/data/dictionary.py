"""Text columns as their few distinct values and a small code per row.

In a typed batch, text is an Enum whose categories are that batch's own. Reading one back costs
nothing, so each cell is hashed once however many steps follow.
"""

import numpy as np
import polars as pl

from obligor.arrays import Ints
from obligor.engine import look_up, row_chunks

_SAMPLE_ROWS = 4096
_QUICKER_IN_PYTHON = 2000
_SLOTS = 2**16
_CACHED_HASHES = 2**15


def is_text(dtype: pl.DataType) -> bool:
    """Whether the column holds text, however it is stored."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def distinct(column: pl.Series) -> tuple[pl.Series, Ints]:
    """A text column's distinct cells, of which some may be unused, and each row's index there."""
    if isinstance(dtype := column.dtype, pl.Enum):
        values, codes = dtype.categories, column.to_physical()
        if column.has_nulls():
            return values.extend_constant(None, 1), codes.fill_null(len(values)).to_numpy()
        return values, codes.to_numpy()
    if dtype == pl.String and len(column) > _SAMPLE_ROWS:
        return _distinct_by_hash(column)
    return _distinct_by_text(column)


def _distinct_by_text(column: pl.Series) -> tuple[pl.Series, Ints]:
    if len(column) <= _QUICKER_IN_PYTHON:
        cells = column.to_list()
        code = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code.get, cells), np.min_scalar_type(len(code)), len(cells))
        return pl.Series(column.name, list(code), pl.String), codes
    # Polars' shared dictionary would keep the values of every batch that has passed.
    own = pl.Categorical(pl.Categories.random())
    coded = column.cast(own) if column.dtype == pl.String else column
    values = coded.unique()
    ids = values.to_physical().cast(pl.UInt32)
    null_id = int(ids.fill_null(0).to_numpy().max(initial=0)) + 1
    position = np.zeros(null_id + 1, dtype=np.min_scalar_type(len(values)))
    position[ids.fill_null(null_id).to_numpy()] = np.arange(len(values))
    row_ids = coded.to_physical().cast(pl.UInt32).fill_null(null_id).to_numpy()
    return values.cast(pl.String), look_up(position, row_ids)


def _distinct_by_hash(column: pl.Series) -> tuple[pl.Series, Ints]:
    """Match rows to a sample's values by 64-bit hash, which is five times faster than by text."""
    hashes = column.hash().to_numpy()
    step = len(column) // _SAMPLE_ROWS
    slots, first = np.unique(hashes[::step].astype(np.uint16), return_index=True)
    # A slot is a hash's low bits. Those of its entry carry the code instead, which XOR uncovers.
    entries = hashes[first * step] ^ np.arange(len(slots), dtype=np.uint64)
    known = np.full(_SLOTS, ~entries[0])
    known[slots] = entries
    codes: Ints = np.empty(len(column), dtype=np.min_scalar_type(len(slots)))
    missed = np.empty(len(column), bool)
    for rows in row_chunks(len(column), _CACHED_HASHES):
        found = known.take((hashes[rows] & (_SLOTS - 1)).view(np.int64), mode="wrap")
        found ^= hashes[rows]
        codes[rows], missed[rows] = found, found >= len(slots)
    values = column.gather(first * step)
    if not missed.any():
        return values, codes
    others, other_codes = _distinct_by_text(column.filter(missed))
    wide = codes.astype(np.min_scalar_type(len(values) + len(others)))
    wide[missed] = other_codes.astype(wide.dtype) + len(values)
    return pl.concat([values, others]), wide


def encoded(name: str, values: pl.Series, codes: Ints) -> pl.Series:
    """The column with these values, which may repeat or be null, at these codes."""
    dtype = pl.Enum(values.drop_nulls().unique(maintain_order=True))
    ids = values.cast(dtype).to_physical()
    if len(dtype.categories) == len(values):
        return pl.Series(name, codes).cast(ids.dtype).cat.to(dtype)
    return ids.gather(codes).cat.to(dtype).alias(name)
