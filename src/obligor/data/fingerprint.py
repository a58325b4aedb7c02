"""A number for each row that depends only on its content, in every version and on every engine."""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from obligor.data.column_type import as_floats
from obligor.data.dictionary import is_text
from obligor.data.names import name_key
from obligor.data.text import categories
from obligor.engine import Batch, look_up, parallel, row_chunks

Hashes = NDArray[np.uint64]


def mix(values: Hashes) -> Hashes:
    """The SplitMix64 finaliser. Polars' own hash may change between its releases."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def fingerprints(batch: Batch, columns: Sequence[str]) -> Hashes:
    """Equal for rows that agree in these typed columns, whatever their order or letter case."""

    def summed(names: Sequence[str]) -> Hashes:
        total = np.zeros(len(batch), dtype=np.uint64)
        for name in names:
            total += _column_hashes(batch[name])
        return total

    parts = parallel(summed, [columns[i::4] for i in range(4)], len(batch))
    return parts[0] + parts[1] + parts[2] + parts[3]


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) + 1


def _column_hashes(column: pl.Series) -> Hashes:
    salt = mix(np.array([_checksum(name_key(column.name))], dtype=np.uint64))
    if is_text(column.dtype):
        found = categories(column)
        sums = np.array([_checksum(v.lower()) if v else 0 for v in found.values], dtype=np.uint64)
        return look_up(mix(sums + salt) * (sums > 0), found.codes)
    values, hashes = as_floats(column), np.empty(len(column), dtype=np.uint64)
    for rows in row_chunks(len(column)):
        hashes[rows] = mix((values[rows] + 0.0).view(np.uint64) + salt)  # -0.0 becomes 0.0
    if column.dtype.is_integer() and (np.abs(values) > 2**53).any():
        # A double drops the last digits of a long id.
        last = (column % 4096).fill_null(0).to_numpy().astype(np.uint64)
        hashes += mix(last) * (np.abs(values) > 2**53)
    hashes[np.isnan(values)] = 0
    return hashes
