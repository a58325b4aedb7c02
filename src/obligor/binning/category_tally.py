"""Goods and bads per category, in a summary that adds across batches."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.column_type import ColumnType
from obligor.data.loans import Outcomes
from obligor.data.names import BAD, COUNT, INTERNAL, WEIGHT
from obligor.data.text import categories, category_key
from obligor.engine import Batch, Rows

MAX_SPELLINGS = 10_000
"""Past this many distinct values a tally keeps only their total, so memory stays bounded."""


@dataclass(frozen=True)
class CategoryTally:
    """Counts, laid out as `Outcomes.counts` gives them, for each spelling in one column."""

    spellings: dict[str, Floats]
    unnamed: Floats
    """Counts of the values that are not kept."""
    blank: Floats
    case_sensitive: bool
    overflowed: bool = False

    def __add__(self, other: "CategoryTally") -> "CategoryTally":
        spellings = dict(self.spellings)
        for spelling, counts in other.spellings.items():
            spellings[spelling] = spellings.get(spelling, 0) + counts
        unnamed, blank = self.unnamed + other.unnamed, self.blank + other.blank
        if self.overflowed or other.overflowed or len(spellings) > MAX_SPELLINGS:
            unnamed = sum(spellings.values(), unnamed)
            return CategoryTally({}, unnamed, blank, self.case_sensitive, overflowed=True)
        return CategoryTally(spellings, unnamed, blank, self.case_sensitive)

    @cached_property
    def categories(self) -> dict[str, Floats]:
        """Counts per category, each under its commonest spelling, in a fixed order."""
        alike = defaultdict(list)
        for spelling in sorted(self.spellings):
            alike[category_key(spelling, self.case_sensitive)].append(spelling)
        found = {}
        for key in sorted(alike):
            first, *others = alike[key]
            counts = sum((self.spellings[other] for other in others), self.spellings[first])
            name = max(alike[key], key=lambda s: self.spellings[s][:2].sum()) if others else first
            found[name] = counts
        return found

    @cached_property
    def all_counts(self) -> Floats:
        """Categories, unnamed values and blanks together."""
        return np.array([*self.categories.values(), self.unnamed, self.blank])

    @property
    def distinct(self) -> int | None:
        """Distinct categories. None if there are too many to have been counted."""
        return None if self.unnamed.any() else len(self.categories)


def tally_categories(column: pl.Series, outcomes: Outcomes, type_: ColumnType) -> CategoryTally:
    """The tally of one batch of a typed column."""
    cased = type_.case_sensitive
    few = isinstance(column.dtype, pl.Enum) and len(column.dtype.categories) <= MAX_SPELLINGS
    if not few and column.drop_nulls().n_unique() > MAX_SPELLINGS:
        filled, blank = outcomes.counts(column.is_null().to_numpy().view(np.uint8), 2)
        return CategoryTally({}, filled, blank, cased, overflowed=True)
    spellings, blank = _counts_by_spelling(column, outcomes)
    return CategoryTally(spellings, np.zeros_like(blank), blank, cased)


def _counts_by_spelling(column: pl.Series, outcomes: Outcomes) -> tuple[dict[str, Floats], Floats]:
    found = categories(column)
    *counts, empty = outcomes.counts(found.codes, len(found.values) + 1)
    spellings = dict(zip(found.values, counts, strict=True))
    blank = spellings.pop(None, empty)
    return {name: each for name, each in spellings.items() if name and each.any()}, blank


def tally_common_categories(
    rows: Rows, column: str, type_: ColumnType, least: float, wanted: frozenset[str]
) -> CategoryTally:
    """For a column that overflowed: the categories with `least` loans, and any that are wanted."""
    key = INTERNAL + "category"

    def keyed(batch: Batch) -> Batch:
        text = batch[column].cast(pl.String)
        outcome = [batch[name] for name in (BAD, COUNT, WEIGHT) if name in batch]
        keys = text if type_.case_sensitive else text.str.to_lowercase()
        return pl.DataFrame([batch[column], keys.alias(key), *outcome])

    def summarise(batch: Batch) -> CategoryTally:
        own, loans = pl.col(key), pl.col(COUNT).sum() if COUNT in batch else pl.len()
        is_kept = (loans.over(key) >= least) | own.is_in(list(wanted)) | own.is_null()
        kept = batch.select(is_kept).to_series()
        rare = Outcomes.of(batch).counts(kept.to_numpy().view(np.uint8), 2)[0]
        common = batch.filter(kept)
        spellings, blank = _counts_by_spelling(common[column].cast(pl.String), Outcomes.of(common))
        whole = CategoryTally(spellings, rare, blank, type_.case_sensitive)
        return CategoryTally(whole.categories, rare, blank, type_.case_sensitive)

    # With each category in one batch, its count there is final and the rare ones can go.
    return rows.map(keyed).group(key).fold(summarise)
