"""Work through long arrays in pieces that stay in the processor's cache."""

from functools import reduce
from operator import add

import numpy as np

from obligor.arrays import Ints

CACHED_ROWS = 2**16


def row_chunks(rows: int, size: int = CACHED_ROWS) -> list[slice]:
    """Slices that cover `rows` rows. There is always at least one."""
    return [slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def occurrences(codes: Ints, size: int) -> Ints:
    """How often each of `size` codes occurs."""
    # Counting widens the codes to eight bytes, which is cheap only within the cache.
    chunks = row_chunks(len(codes), max(CACHED_ROWS, 16 * size))
    return reduce(add, (np.bincount(codes[rows], minlength=size) for rows in chunks))


def look_up(table: np.ndarray, index: Ints) -> np.ndarray:
    """`table[index]`, for indexes that are known to be in range. Wrapping is the quickest mode."""
    found = np.empty(len(index), dtype=table.dtype)
    for rows in row_chunks(len(index)):
        table.take(index[rows], out=found[rows], mode="wrap")
    return found
