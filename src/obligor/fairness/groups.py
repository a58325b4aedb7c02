"""Turn a protected column into a few groups that are each large enough to name."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.data import vocabulary
from obligor.data.column_type import ColumnType, as_floats
from obligor.data.dictionary import distinct, is_text
from obligor.data.names import COUNT
from obligor.data.text import categories, category_key, cell_text
from obligor.engine import Batch, ByKey, Rows
from obligor.errors import ObligorError, quoted
from obligor.fairness.ages import DAYS_A_YEAR, OLDEST, YOUNGEST, years_per_unit
from obligor.study.fairness import AGE_CUTS, FairnessSettings

BLANK, POOLED = "(blank)", "(other)"
_MOST_GROUPS = 20
_MOST_SPELLINGS = 1000
# These mark a proxy or an amount, not a group of people.
_NO_GROUPS = ("postal code",)


@dataclass(frozen=True)
class Labeller:
    """Gives each row of a column the text of its group."""

    column: str
    cuts: tuple[float, ...] = ()
    years_per_unit: float | None = None
    """For an age, which is cut in years."""
    date: str | None = None
    """For a date of birth, the column that age is counted up to."""

    @property
    def bands(self) -> list[str]:
        cuts = list(map(cell_text, self.cuts))
        middle = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        return [f"under {cuts[0]}", *middle, f"{cuts[-1]} and over"] if cuts else []

    def labels(self, batch: Batch) -> tuple[list[str | None], Ints]:
        """The texts, and each row's index among them. None is a blank."""
        if not self.cuts:
            found = categories(batch[self.column])
            return found.values, found.codes
        values = self._numbers(batch)
        codes = np.searchsorted(self.cuts, values, side="right")
        return [*self.bands, None], np.where(np.isnan(values), len(self.cuts) + 1, codes)

    def _numbers(self, batch: Batch) -> Floats:
        values = as_floats(batch[self.column])
        if self.years_per_unit is None:
            return values
        if self.date:
            # Leap days can put a birthday up to a day short of a whole number of years.
            values = as_floats(batch[self.date]) - values + 0.75
        years = (values * self.years_per_unit).round(9)
        return np.where((years >= YOUNGEST) & (years <= OLDEST), years, np.nan)


@dataclass(frozen=True)
class Attribute:
    """A protected column and its groups."""

    labeller: Labeller
    named: tuple[str, ...]
    unnamed: tuple[str, ...]
    """`(blank)` and `(other)`, where each is large enough to show."""
    applicants: tuple[int, ...]
    not_shown: int
    """Applicants whose groups are too small to show, even together."""
    reference: int | None = None
    """The group that the settings compare with."""

    @property
    def column(self) -> str:
        return self.labeller.column

    @property
    def groups(self) -> tuple[str, ...]:
        return self.named + self.unnamed

    def codes(self, batch: Batch) -> Ints:
        """Each row's group. One past the last means that it is not shown."""
        texts, codes = self.labeller.labels(batch)
        index = {category_key(group): at for at, group in enumerate(self.groups)}
        rest = index.get(POOLED, len(self.groups))
        found = [index.get(category_key(text or BLANK), rest) for text in texts]
        return np.array(found, dtype=np.uint8)[codes]


def protected_columns(rows: Rows, columns: Iterable[str]) -> list[str]:
    """The columns whose names or categories are those of a protected attribute."""
    names = list(columns)

    def telling(batch: Batch) -> ByKey[str, Counter[str]]:
        found = ByKey[str, Counter[str]]()
        for name in (
            each for each in names if is_text(batch[each].dtype) and not vocabulary.is_id(each)
        ):
            values, codes = distinct(batch[name])
            used = values.filter(np.bincount(codes, minlength=len(values)) > 0)
            if len(used) <= _MOST_SPELLINGS:
                found[name] = Counter(used.drop_nulls().str.strip_chars().str.to_lowercase())
        return found

    values = rows.fold(telling)
    kinds = {n: vocabulary.protected_attribute(n, frozenset(values.get(n, ()))) for n in names}
    return [name for name, kind in kinds.items() if kind and kind not in _NO_GROUPS]


def find_attribute(
    column: str,
    type_: ColumnType,
    populations: Sequence[Rows],
    settings: FairnessSettings,
    date: str | None,
) -> Attribute:
    """The groups of a column. The settings name it as the data does."""
    labeller = _labeller(column, type_, populations[0], settings, date)

    def count(batch: Batch) -> Counter[str]:
        texts, codes = labeller.labels(batch)
        sizes = batch[COUNT].to_numpy() if COUNT in batch else None
        found = Counter[str]()
        for text, size in zip(texts, np.bincount(codes, sizes, len(texts)).tolist(), strict=True):
            found[text or BLANK] += int(size)
        return found

    spellings = reduce(add, (rows.fold(count) for rows in populations))
    attribute = _pooled(labeller, spellings, settings.min_group)
    if (wanted := settings.reference.get(column)) is None:
        return attribute
    keys = [category_key(group) for group in attribute.named]
    if (key := category_key(cell_text(wanted).strip())) not in keys:
        raise ObligorError(
            f"fairness.reference: {quoted(column)} has no group {quoted(wanted)} of "
            f"{settings.min_group} applicants or more. Choose from "
            f"{', '.join(map(quoted, attribute.named)) or 'none'}."
        )
    return replace(attribute, reference=keys.index(key))


def _pooled(labeller: Labeller, spellings: Mapping[str, int], least: int) -> Attribute:
    """Each group takes its commonest spelling. Blanks too few to show join the small groups."""
    sizes, names = Counter[str](), dict[str, str]()
    for spelling, size in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        sizes[names.setdefault(category_key(spelling), spelling)] += size
    large = [name for name, size in sizes.most_common() if size >= least]
    named = [name for name in large if category_key(name) not in (BLANK, POOLED)][:_MOST_GROUPS]
    named.sort(key=labeller.bands.index if labeller.cuts else category_key)
    shown = {name: sizes[name] for name in (*named, BLANK) if name in large}
    rest = sizes.total() - sum(shown.values())
    if rest >= least:
        shown[POOLED], rest = rest, 0
    return Attribute(labeller, tuple(named), tuple(shown)[len(named) :], (*shown.values(),), rest)


class UngroupedError(ObligorError):
    """A column that makes no groups as it stands."""


def _labeller(
    column: str, type_: ColumnType, rows: Rows, settings: FairnessSettings, date: str | None
) -> Labeller:
    cuts = settings.cuts.get(column, ())
    is_age = column == settings.age or vocabulary.is_applicant_age(column)
    if type_.kind == "date":
        if not (is_age and date):
            raise UngroupedError(
                f"{quoted(column)} is a date, which makes groups only as a date of birth beside "
                "the decision date. Set date (--date), and fairness.age (--age) to this column."
            )
        return Labeller(column, cuts or AGE_CUTS, 1 / DAYS_A_YEAR, date)
    if type_.kind != "number":
        if cuts:
            raise ObligorError(f"fairness.cuts: {quoted(column)} does not hold numbers.")
        return Labeller(column)
    values, sizes = _rough_values(rows, column)
    middle = values[sizes.cumsum().searchsorted(sizes.sum() / 2)] if len(values) else 0.0
    if is_age and (unit := years_per_unit(float(middle))):
        return Labeller(column, cuts or AGE_CUTS, unit)
    if not cuts and len(values) > _MOST_GROUPS:
        raise UngroupedError(
            f"{quoted(column)} has more than {_MOST_GROUPS} different numbers. Say where to cut it "
            "in fairness.cuts, or read it as text with read.types."
        )
    return Labeller(column, cuts)


def _rough_values(rows: Rows, column: str) -> tuple[Floats, Floats]:
    """A column's values to four digits, which keeps them few, and how many rows have each."""

    def count(batch: Batch) -> Counter[float]:
        values = pl.Series("value", as_floats(batch[column]), nan_to_null=True).drop_nulls()
        return Counter(dict(values.round_sig_figs(4).value_counts().iter_rows()))

    found = np.array(sorted(rows.fold(count).items())).reshape(-1, 2)
    return found[:, 0], found[:, 1]
