"""Split comma, semicolon, tab and pipe files into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice

import numpy as np
import polars as pl

from obligor.data import limits
from obligor.data.grid import HEAD_RECORDS, Grid, find_header, tidy
from obligor.errors import ObligorError
from obligor.study.settings import Reading

# Where two fit equally well, the earlier wins: commas also occur inside numbers and titles.
_SEPARATORS = "\t|;,"
_HEAD_CHARACTERS = 2**22


def read_delimited(
    text: str, name: str, reading: Reading, mark_ragged: bool
) -> tuple[pl.DataFrame, list[str], str]:
    """The table as text, notes on what was skipped, and the separator."""
    if "\0" in text[:1000] and text[:1000].count("\0") > len(text[:1000]) // 4:
        raise ObligorError(
            f"{name} is not a text table. If it is UTF-16 with no byte-order mark, set "
            "read.encoding (--encoding) to utf-16-le."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:_HEAD_CHARACTERS]
    separator = reading.separator or _find_separator(head, name)
    starts, records = _head_records(head, separator, name, reading.header_line or 0)
    if reading.header_line is None:
        index = find_header(records, name)
    elif reading.header_line in starts[:-1]:
        index = starts.index(reading.header_line)
    else:
        raise ObligorError(f"{name} has no line {reading.header_line} (read.header_line).")
    header, first_line = records[index], starts[index + 1]
    limits.check_columns(name, len(header))

    parts = text.split("\n", first_line - 1)
    body = parts[-1] if len(parts) == first_line else ""
    grid = _split_fast(body, separator, header, first_line)
    grid = grid or _split_by_record(body, separator, header, first_line, name)
    return *tidy(header, starts[index], grid, name, mark_ragged), separator


def _records(
    text: str, separator: str, name: str, first_line: int
) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line on which the next one starts."""
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for record in reader:
            line = first_line + reader.line_num
            yield line, record
    except csv.Error:
        raise limits.long_cell(f"{name}, line {line}") from None


def _head_records(
    head: str, separator: str, name: str, beyond: int = 0
) -> tuple[list[int], list[list[str]]]:
    found = list(islice(_records(head, separator, name, 1), HEAD_RECORDS + beyond))
    return [1, *(line for line, _ in found)], [record for _, record in found]


def _find_separator(head: str, name: str) -> str:
    """The separator that gives the most records one and the same width."""
    if declared := re.match(r'"?sep=([\t|;,])"?\n', head):  # as Excel reads it
        return declared[1]

    def agreement(separator: str) -> int:
        if separator not in head:
            return 0
        try:
            records = _head_records(head, separator, name)[1]
        except ObligorError:  # a wide line that this separator leaves in one piece
            return 0
        widths = Counter(len(record) for record in records if len(record) > 1)
        agreeing = max(widths.values(), default=0)
        return agreeing if widths.total() * 3 >= sum(map(bool, records)) else 0

    best = max(_SEPARATORS, key=agreement)
    return best if best in head and agreement(best) else ","


def _split_fast(body: str, separator: str, header: list[str], first_line: int) -> Grid | None:
    """The grid by Polars, or None if the body is too irregular for it."""
    content = body.encode()
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            separator=separator,
            schema={f"field_{i}": pl.String for i in range(len(header))},
        )
    except pl.exceptions.PolarsError:
        return None
    # Polars takes a quote after a space as part of the value.
    padded_quote = pl.any_horizontal(pl.all().str.starts_with(' "').any())
    if f'{separator} "' in body and cells.select(padded_quote).item():
        return None
    lines = body.count("\n") + (not body.endswith("\n"))
    spans = np.ones(cells.height, dtype=np.int64)
    if cells.height != lines:
        spans += _occurrences(cells, "\n")
    if spans.sum() != lines:
        return None
    starts = np.cumsum(spans) - spans
    fields = np.full(cells.height, len(header))
    # Polars pads a short record with nulls, so where the last cell is null, count the fields.
    if cells.to_series(-1).has_nulls():
        per_line = pl.read_lines(content).to_series().str.count_matches(separator, literal=True)
        fields = 1 + np.add.reduceat(per_line.to_numpy().astype(np.int64), starts)
        if '"' in body:
            fields -= _occurrences(cells, separator)
    return Grid(cells, fields, first_line + starts)


def _occurrences(cells: pl.DataFrame, character: str) -> np.ndarray:
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return cells.select(counts.cast(pl.Int64)).to_series().to_numpy()


def _split_by_record(
    body: str, separator: str, header: list[str], first_line: int, name: str
) -> Grid:
    """The grid by Python's reader, which forgives stray quotes and keeps over-long records."""
    width = len(header)
    schema = {f"field_{i}": pl.String for i in range(width + 1)}
    lines, parts = [first_line], [pl.DataFrame(schema=schema)]
    fields: list[int] = []
    # The added line tells an open quote, which would swallow it, from a closed one.
    records = _records(body.removesuffix("\n") + "\n\n", separator, name, first_line)
    while chunk := list(islice(records, 50_000)):
        lines.extend(line for line, _ in chunk)
        fields.extend(len(record) for _, record in chunk)
        padded = [
            [*record[:width], *[""] * (width - len(record)), "".join(record[width:])]
            for _, record in chunk
        ]
        parts.append(pl.DataFrame(padded, schema=schema, orient="row"))
    if fields[-1]:
        raise ObligorError(f"{name}, line {lines[-2]}: a quote is opened and never closed.")
    return Grid(pl.concat(parts), np.array(fields), np.array(lines[:-1]))
