"""Work through long arrays in pieces that stay in the processor's cache."""

import numpy as np

from obligor.arrays import Ints

CACHED_ROWS = 2**16


def row_chunks(rows: int, size: int = CACHED_ROWS) -> list[slice]:
    """Slices that cover `rows` rows. There is always at least one."""
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def look_up(table: np.ndarray, index: Ints) -> np.ndarray:
    """`table[index]`, for indexes that are known to be in range. Wrapping is the quickest mode."""
    found = np.empty(len(index), dtype=table.dtype)
    for rows in row_chunks(len(index)):
        table.take(index[rows], out=found[rows], mode="wrap")
    return found
