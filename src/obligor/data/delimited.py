"""Split comma, semicolon, tab and pipe files into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import StringIO
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from obligor.data import limits
from obligor.data.grid import HEAD_RECORDS, Grid, find_header, tidy
from obligor.data.names import column_names
from obligor.engine import MemoryRows, Rows, batches_of, collect, spilled
from obligor.errors import ObligorError
from obligor.study.reading import Reading

# Where two fit equally well, the earlier wins: commas also occur inside numbers and titles.
_SEPARATORS = "\t|;,"
_HEAD_CHARACTERS = 2**22
_BLOCK_CHARACTERS = 2**25
_MOST_LINES_IN_A_CELL = 1000
_BEYOND_THE_HEADER = " beyond"  # no tidy name is padded


@dataclass(frozen=True)
class _Layout:
    """What the top of a file shows."""

    separator: str
    header: list[str]
    header_line: int
    first_line: int
    names: list[str]
    """Cells take their final names at once, so that a spill file need not be written again."""

    @property
    def block_characters(self) -> int:
        return _BLOCK_CHARACTERS * limits.widening(len(self.header))


class _OpenQuoteError(ObligorError):
    """The text ends inside the record that starts on `line`."""

    line: int


def read_delimited(
    text: str, name: str, reading: Reading, mark_ragged: bool
) -> tuple[pl.DataFrame, list[str], str]:
    """The table as text, notes on what was skipped, and the separator."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:_HEAD_CHARACTERS]
    layout = _find_layout(head, name, reading)
    # Block by block, the text is never copied whole, and a stray quote slows only its own block.
    size = layout.block_characters
    rest = (text[start : start + size] for start in range(len(head), len(text), size))
    records = MemoryRows(tuple(each.records() for each in _grids(head, rest, layout, name)))
    rows, notes = tidy(layout.header, layout.header_line, records, name, mark_ragged)
    return collect(rows), notes, layout.separator


def stream_delimited(
    file: IO[str], name: str, reading: Reading, mark_ragged: bool
) -> tuple[Rows, list[str], str]:
    """As `read_delimited`, but the cells wait in a temporary file."""
    head = file.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
    layout = _find_layout(head, name, reading)
    grids = _grids(head, iter(partial(file.read, layout.block_characters), ""), layout, name)
    records = spilled(
        part for each in grids for part in batches_of(each.records(), reading.batch_rows)
    )
    return *tidy(layout.header, layout.header_line, records, name, mark_ragged), layout.separator


def _after(text: str, lines: int) -> str:
    parts = text.split("\n", lines) if lines else [text]
    return parts[-1] if len(parts) > lines else ""


def _grids(head: str, rest: Iterable[str], layout: _Layout, name: str) -> Iterator[Grid]:
    """The grids below the header, in blocks of whole records."""
    line = layout.first_line
    text = _after(head, line - 1)
    for more in rest:
        text += more
        block = text[: _likely_end(text)]
        try:
            grid = _split(block, layout, line, name)
        except _OpenQuoteError as error:
            block = block[: len(block) - len(_after(block, error.line - line))]
            grid = _split(block, layout, line, name)
        if block:
            yield grid
        text, line = text[len(block) :], line + block.count("\n")
        if len(text) > limits.MAX_RECORD_CHARACTERS:
            raise limits.long_cell(f"{name}, line {line}")
    if text or line == layout.first_line:
        yield _split(text, layout, line, name)


def _likely_end(text: str) -> int:
    """After the last line that leaves no quote open. A stray quote can mislead this."""
    last = end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end) if '"' in text else 0
    for _ in range(_MOST_LINES_IN_A_CELL):
        if not quotes % 2:
            return end or last
        start = text.rfind("\n", 0, end - 1) + 1
        end, quotes = start, quotes - text.count('"', start, end)
    return last


def _split(text: str, layout: _Layout, first_line: int, name: str) -> Grid:
    return _split_fast(text, layout, first_line) or _split_by_record(text, layout, first_line, name)


def _find_layout(head: str, name: str, reading: Reading) -> _Layout:
    if head[:1000].count("\0") > len(head[:1000]) // 4:
        raise ObligorError(
            f"{name} is not a text table. If it is UTF-16 with no byte-order mark, set "
            "read.encoding (--encoding) to utf-16-le."
        )
    separator = reading.separator or _find_separator(head, name)
    starts, records = _head_records(head, separator, name, reading.header_line or 0)
    if reading.header_line is None:
        index = find_header(records, name)
    elif reading.header_line in starts[:-1]:
        index = starts.index(reading.header_line)
    else:
        raise ObligorError(f"{name} has no line {reading.header_line} (read.header_line).")
    limits.check_columns(name, len(records[index]))
    names = column_names(records[index], f"{name}, line {starts[index]}")
    return _Layout(separator, records[index], starts[index], starts[index + 1], names)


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


def _split_fast(text: str, layout: _Layout, first_line: int) -> Grid | None:
    """The grid by Polars, or None if the text is too irregular for it."""
    content, separator, has_quotes = text.encode(), layout.separator, '"' in text
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(layout.names, pl.String),
        ).rechunk()
    except pl.exceptions.PolarsError:
        return None
    # Polars takes a quote after a space as part of the value.
    padded_quote = pl.any_horizontal(pl.all().str.starts_with(' "').any())
    if has_quotes and ' "' in text and cells.select(padded_quote).item():
        return None
    lines = text.count("\n") + (not text.endswith("\n"))
    spans = np.ones(cells.height, dtype=np.int64)
    if cells.height != lines:
        spans += _occurrences(cells, "\n")
    if spans.sum() != lines:
        return None
    starts = np.cumsum(spans) - spans
    fields = np.full(cells.height, cells.width)
    # Polars pads a short record with nulls, so where the last cell is null, count the fields.
    if cells.to_series(-1).has_nulls():
        per_line = pl.read_lines(content).to_series().str.count_matches(separator, literal=True)
        fields = 1 + np.add.reduceat(per_line.to_numpy().astype(np.int64), starts)
        if has_quotes:
            fields -= _occurrences(cells, separator)
    return Grid(cells, fields, first_line + starts)


def _occurrences(cells: pl.DataFrame, character: str) -> np.ndarray:
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return cells.select(counts.cast(pl.Int64)).to_series().to_numpy()


def _split_by_record(body: str, layout: _Layout, first_line: int, name: str) -> Grid:
    """The grid by Python's reader, which forgives stray quotes and keeps over-long records."""
    width = len(layout.header)
    schema = dict.fromkeys([*layout.names, _BEYOND_THE_HEADER], pl.String)
    lines, parts = [first_line], [pl.DataFrame(schema=schema)]
    fields: list[int] = []
    # The added line tells an open quote, which would swallow it, from a closed one.
    records = _records(body.removesuffix("\n") + "\n\n", layout.separator, name, first_line)
    while chunk := list(islice(records, 50_000)):
        lines.extend(line for line, _ in chunk)
        fields.extend(len(record) for _, record in chunk)
        padded = [
            [*record[:width], *[""] * (width - len(record)), "".join(record[width:])]
            for _, record in chunk
        ]
        parts.append(pl.DataFrame(padded, schema=schema, orient="row"))
    if fields[-1]:
        error = _OpenQuoteError(f"{name}, line {lines[-2]}: a quote is opened and never closed.")
        error.line = lines[-2]
        raise error
    # The added line goes again. An empty one is a blank field, as it is to Polars.
    return Grid(pl.concat(parts)[:-1], np.maximum(fields, 1)[:-1], np.array(lines)[:-2])
