"""Loan attributes as a few named segments: bands of a number, or the common categories."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from obligor.arrays import Ints
from obligor.data.column_type import as_floats
from obligor.data.text import categories, cleaned
from obligor.engine import Batch, Rows

BLANK, OTHER = "(blank)", "(other)"
_MOST_SEGMENTS = 12
_BANDS = 4


@dataclass(frozen=True)
class Segmenter:
    """Puts each loan in one of `names`, of which the last two are the rest and the blanks."""

    column: str
    names: tuple[str, ...]
    cuts: tuple[float, ...] | None = None

    def codes(self, batch: Batch) -> Ints:
        other, blank = len(self.names) - 2, len(self.names) - 1
        if self.cuts is not None:
            values = as_floats(batch[self.column])
            band = np.searchsorted(self.cuts, values, side="right")
            return np.where(np.isnan(values), blank, band).astype(np.uint8)
        known = {name.lower(): code for code, name in enumerate(self.names[:other])}
        found = categories(batch[self.column])
        codes = [blank if each is None else known.get(each.lower(), other) for each in found.values]
        return np.array(codes, dtype=np.uint8)[found.codes]


def segmenter(rows: Rows, column: str, min_loans: int, most: int = _MOST_SEGMENTS) -> Segmenter:
    """A segment is named only if enough loans share it, so that none identifies a borrower."""

    def tally(batch: Batch) -> Counter[str | float]:
        values = batch[column]
        if values.dtype.is_numeric():
            values = values.cast(pl.Float64).fill_nan(None)
        else:
            values = cleaned(values).cast(pl.String)
        loans = batch.get_column("count", default=1)
        sums = pl.DataFrame({"value": values}).with_columns(loans=loans).drop_nulls()
        return Counter(dict(sums.group_by("value").agg(pl.col("loans").sum()).iter_rows()))

    counts = rows.fold(tally)
    if len(counts) > _MOST_SEGMENTS and isinstance(next(iter(counts)), float):
        return _bands(column, counts)
    spellings = defaultdict(list)
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        spellings[value.lower() if isinstance(value, str) else value].append(value)
    sizes = {each[0]: sum(counts[value] for value in each) for each in spellings.values()}
    common = sorted(sizes, key=lambda value: (-sizes[value], value))[:most]
    named = pl.Series(sorted(value for value in common if sizes[value] >= min_loans))
    texts = categories(named) if len(named) else None
    names = [str(texts.values[code]) for code in texts.codes] if texts else []
    return Segmenter(column, (*names, OTHER, BLANK))


def _bands(column: str, counts: Counter[str | float]) -> Segmenter:
    values = np.array(sorted(counts), dtype=float)
    loans = np.array([counts[value] for value in values.tolist()])
    shares = np.arange(1, _BANDS) / _BANDS
    quantiles = np.quantile(values, shares, weights=loans, method="inverted_cdf")
    cuts = sorted({float(f"{each:.2g}") for each in quantiles})
    if len(cuts) < len(set(quantiles)):
        cuts = sorted({float(f"{each:.4g}") for each in quantiles})
    percent = column == "rate" and values[-1] < 1  # the interest rate, given as a fraction
    texts = [f"{cut * 100:.10g}%" if percent else f"{cut:,.10g}" for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(texts)]
    names = (f"under {texts[0]}", *between, f"{texts[-1]} or more", OTHER, BLANK)
    return Segmenter(column, names, tuple(cuts))
