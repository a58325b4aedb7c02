"""Loans with known outcomes: the rows that every statistic starts from."""

from collections import Counter
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.data import horizon, outcome, vocabulary
from obligor.data.column_type import ColumnType, as_floats
from obligor.data.names import BAD, COUNT, INTERNAL, UNOBSERVED, UNSETTLED, WEIGHT
from obligor.data.table import cell_place
from obligor.data.typed import TypedTable
from obligor.engine import Batch, Rows, occurrences
from obligor.errors import ObligorError, quoted
from obligor.study.settings import Labelling

_LEFT_OUT = INTERNAL + "left_out"
TOO_YOUNG = "too young for the horizon"
_REASONS = ("no outcome", "indeterminate outcome", "zero weight or count", "no date", TOO_YOUNG)


@dataclass(frozen=True)
class Outcomes:
    """The outcome, count and weight of each row in a batch.

    Counts of any grouping are an array with a row per group. Its first two columns are good and
    bad loans, and its last two are good and bad weight. Without weights they are the same two.
    """

    bad: Mask
    count: Floats | None
    weight: Floats | None

    @classmethod
    def of(cls, batch: Batch) -> "Outcomes":
        count, weight = (batch[n].to_numpy() if n in batch else None for n in (COUNT, WEIGHT))
        return cls(batch[BAD].to_numpy(), count, weight)

    @cached_property
    def bad_rows(self) -> Ints:
        return np.flatnonzero(self.bad)

    @cached_property
    def mass(self) -> Floats | None:
        """Weight times count: how much each row matters."""
        if self.weight is None or self.count is None:
            return self.count if self.weight is None else self.weight
        return self.weight * self.count

    @cached_property
    def measures(self) -> list[Floats | None]:
        return [self.count] if self.weight is None else [self.count, self.mass]

    def counts(self, group: Ints, groups: int) -> Floats:
        """Good and bad loans, then weight, in each group."""
        if self.mass is None:
            loans, bads = occurrences(group, groups), occurrences(group[self.bad_rows], groups)
            return np.array([loans - bads, bads], dtype=np.float64).T
        cell = group.astype(np.intp) * 2
        cell += self.bad
        pairs = [np.bincount(cell, each, 2 * groups).reshape(groups, 2) for each in self.measures]
        return np.hstack(pairs, dtype=np.float64)


@dataclass(frozen=True)
class Totals:
    """The size of a set of loans."""

    rows: int
    goods: float
    bads: float
    good_weight: float
    bad_weight: float
    good_squares: float
    bad_squares: float
    clustering: float = 1.0
    """How many times a variance grows because a borrower's rows are alike."""

    @classmethod
    def of(cls, batch: Batch) -> "Totals":
        each = Outcomes.of(batch)
        counts = each.counts(np.zeros(len(batch), dtype=np.uint8), 1)[0]
        squares = counts[:2]
        if each.weight is not None and each.mass is not None:
            squares = np.bincount(each.bad, each.mass * each.weight, 2).astype(np.float64)
        return cls(len(batch), *counts[:2].tolist(), *counts[-2:].tolist(), *squares.tolist())

    def __add__(self, other: "Totals") -> "Totals":
        *sums, _clustering = (a + b for a, b in zip(astuple(self), astuple(other), strict=True))
        return Totals(*sums)

    @property
    def loans(self) -> float:
        return self.goods + self.bads

    @property
    def weight(self) -> float:
        return self.good_weight + self.bad_weight

    @property
    def bad_rate(self) -> float:
        return self.bad_weight / self.weight

    @property
    def effective_goods(self) -> float:
        """Kish's effective size: how many equally weighted goods would say as much."""
        return self.good_weight**2 / (self.good_squares * self.clustering)

    @property
    def effective_bads(self) -> float:
        return self.bad_weight**2 / (self.bad_squares * self.clustering)

    @property
    def noise_iv(self) -> float:
        """The IV that one chance split adds on average. IV over this is about chi-squared."""
        return 1 / self.effective_goods + 1 / self.effective_bads


@dataclass(frozen=True)
class Loans:
    """Typed rows that each have an outcome, and an account of those that were left out."""

    name: str
    rows: Rows
    types: dict[str, ColumnType]
    coding: outcome.OutcomeCoding
    left_out: dict[str, int]
    notes: tuple[str, ...]
    rows_read: int = 0
    late_bads: int = 0
    """Rows that went bad only after the horizon, and so count as good."""
    undated_bads: int = 0
    """Bad rows with no event date, whose event was counted from the decision date."""

    def keeping(self, kept: Callable[[Batch], pl.Series], reason: str) -> "Loans":
        """The loans that pass a test. The others are counted under `reason`."""
        rows = self.rows.map(lambda batch: batch.filter(kept(batch)))
        if not (gone := self.rows.fold(len) - rows.fold(len)):
            return self
        left_out = {**self.left_out, reason: self.left_out.get(reason, 0) + gone}
        return replace(self, rows=rows, left_out=left_out)

    def where(self, column: str, value: object) -> "Loans":
        """The loans with one value in a column, such as one stage."""
        return replace(self, rows=self.rows.map(lambda batch: batch.filter(batch[column] == value)))


def label_loans(table: TypedTable, recipe: Labelling, needs_date: bool = False) -> Loans:
    """Mark each row good or bad, and leave out and count those that are neither."""
    if not (rows_read := table.rows.fold(len)):
        raise ObligorError(f"{table.name} has column names but no rows.")
    if recipe.outcome.horizon and not recipe.date:
        raise ObligorError("outcome.horizon counts from the decision date. Set date (--date).")
    needs_date = needs_date or bool(recipe.outcome.horizon)
    rows, unsettled = _settled(table)
    rows = rows.map(lambda batch: with_weights(batch, recipe, table.name))

    def spellings(batch: Batch) -> Counter[str]:
        # Rows that stand for no loan still show their value, which needs a meaning too.
        loans = np.maximum(batch[COUNT].to_numpy(), 1) if COUNT in batch else None
        return outcome.count_values(batch[recipe.target], loans)

    where = f"{table.name}, column {quoted(recipe.target)}"
    coding = outcome.decide_coding(rows.fold(spellings), recipe.bad, recipe.good, where)
    if not (recipe.bad or recipe.good) and vocabulary.outcome_meaning(recipe.target) == "good":
        raise ObligorError(
            f"{where} is named as if 1 meant good. Say which is bad with bad (--bad)."
        )

    def label(batch: Batch) -> Batch:
        codes = coding.codes(batch[recipe.target])
        empty = np.zeros(len(batch), dtype=bool)
        for name in (WEIGHT, COUNT):
            empty = empty | (batch[name].to_numpy() == 0) if name in batch else empty
        undated = batch[recipe.date].is_null().to_numpy() if needs_date and recipe.date else False
        faults = [codes == outcome.BLANK_CODE, codes == outcome.INDETERMINATE_CODE, empty, undated]
        faults.append(horizon.too_young(batch, recipe))
        reason = np.select(faults, np.arange(1, len(faults) + 1, dtype=np.uint8), np.uint8(0))
        return batch.with_columns(
            pl.Series(BAD, codes == outcome.BAD_CODE), pl.Series(_LEFT_OUT, reason)
        )

    rows = rows.map(label)
    tally = rows.fold(lambda b: np.bincount(b[_LEFT_OUT].to_numpy(), minlength=len(_REASONS) + 1))
    left_out = {reason: int(n) for reason, n in zip(_REASONS, tally[1:], strict=True) if n}
    if left_out:
        rows = rows.map(lambda batch: batch.filter(batch[_LEFT_OUT] == 0))
    rows, left_out = rows.map(lambda batch: batch.drop(_LEFT_OUT)), unsettled | left_out
    if TOO_YOUNG in left_out and not rows.fold(len):
        raise ObligorError(
            f"{table.name}: no loan is {recipe.outcome.horizon} months old on outcome.as_of = "
            f"{recipe.outcome.as_of}. Check that date, or shorten the horizon."
        )
    rows, late, undated = horizon.within_horizon(rows, recipe, table.name)
    return Loans(
        table.name, rows, table.types, coding, left_out, table.notes, rows_read, late, undated
    )


def _settled(table: TypedTable) -> tuple[Rows, dict[str, int]]:
    """Without the rows to which a payment history gave no outcome, and those by reason."""

    def reasons(batch: Batch) -> Counter[str]:
        found = batch.get_column(UNSETTLED, default=pl.Series()).drop_nulls()
        return Counter(dict(found.value_counts().iter_rows()))

    if not (counts := table.rows.fold(reasons)):
        return table.rows, {}
    rows = table.rows.map(lambda batch: batch.filter(batch[UNSETTLED].is_null()))
    if not rows.fold(len):
        why = "; ".join(f"{n:,} {reason}" for reason, n in counts.most_common())
        raise ObligorError(f"{table.name}: no loan has an outcome ({why}). Try a shorter label.")
    return rows, dict(sorted(counts.items(), reverse=True))


def with_unobserved(table: TypedTable, recipe: Labelling, coding: outcome.OutcomeCoding) -> Rows:
    """Every row, where one that is neither good nor bad is marked and not left out."""

    def label(batch: Batch) -> Batch:
        codes = coding.codes(batch[recipe.target])
        seen = (codes == outcome.BAD_CODE) | (codes == outcome.GOOD_CODE)
        marks = pl.Series(BAD, codes == outcome.BAD_CODE), pl.Series(UNOBSERVED, ~seen)
        return with_weights(batch, recipe, table.name).with_columns(marks)

    return table.rows.map(label)


def with_weights(batch: Batch, recipe: Labelling, table: str) -> Batch:
    """The batch with its checked weights and counts under their internal names."""
    for setting, column, internal in (
        ("weight", recipe.weight, WEIGHT),
        ("count", recipe.count, COUNT),
    ):
        if column is None:
            continue
        values = as_floats(batch[column])
        # A row without an outcome is left out, so it may have no weight.
        unlabelled = batch[recipe.target].is_null().to_numpy() if recipe.target else False
        values = np.where(np.isnan(values) & unlabelled, 0, values)
        valid = (values == 0) | ((values >= 1e-100) & (values <= 1e100))
        if setting == "count":
            valid &= (values == np.floor(values)) & (values <= 1e12)
        if not valid.all():
            index = int(valid.argmin())
            value = "a blank" if np.isnan(values[index]) else quoted(batch[column][index])
            wanted = "a whole number" if setting == "count" else "a number"
            raise ObligorError(
                f"{cell_place(table, batch, column, index)}: {value} cannot be a {setting}. "
                f"Each must be {wanted}, zero or more."
            )
        batch = batch.with_columns(pl.Series(internal, values))
    return batch


def require_both_classes(totals: Totals, what: str) -> None:
    """Refuse a set of loans that lacks goods or bads."""
    if not totals.goods or not totals.bads:
        raise ObligorError(
            f"{what} has one class only: {totals.goods:,.0f} goods and {totals.bads:,.0f} bads. "
            "A card needs both."
        )
