"""Split loans into train, holdout and test, the same way whatever the order of the rows."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from obligor.data import vocabulary
from obligor.data.fingerprint import fingerprints, mix
from obligor.data.loans import Loans
from obligor.data.names import BAD, COUNT, INTERNAL, ROW, STAGE, WEIGHT, name_key
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, quoted
from obligor.study.settings import Study

STAGES = ("train", "holdout", "test")
STAGE_TYPE = pl.Enum(STAGES)
_KEY = INTERNAL + "fingerprint"
_IS_TEST = INTERNAL + "is_test"
# An automatic test stage further than this from its share would starve a stage.
_TOLERATED_TEST_SHARES = (0.25, 3.0)


@dataclass(frozen=True)
class Staged:
    """Loans with a stage each, and how they got it."""

    loans: Loans
    id: str | None
    """The column that names each loan, given or found."""
    test_from: date | None
    no_test_reason: str | None


def assign_stages(loans: Loans, study: Study) -> Staged:
    """The latest loans are the test stage. A hash of each earlier loan draws the holdout."""
    test_from, no_test_reason = _test_start(loans, study)
    id_column = study.id or find_id(loans)
    roles = {study.target, study.weight, study.count}
    columns = [id_column] if id_column else [name for name in loans.types if name not in roles]

    def mark(batch: Batch) -> Batch:
        late = batch[study.date] >= test_from if study.date and test_from else pl.lit(False)
        key = fingerprints(batch, columns) + mix(np.array([study.stages.seed], dtype=np.uint64))
        return batch.with_columns(pl.Series(_KEY, mix(key)), late.alias(_IS_TEST))

    share = study.stages.holdout
    rows = loans.rows.map(mark)
    if id_column is None:
        rows = rows.group(_KEY)
    rows = rows.map(lambda batch: _split(batch, share, id_column))
    return Staged(replace(loans, rows=rows), id_column, test_from, no_test_reason)


def find_id(loans: Loans) -> str | None:
    """The column, if any, that is named like an id and is filled and nearly unique."""
    total = loans.rows.fold(len)
    for name in sorted(filter(vocabulary.is_id, loans.types), key=name_key):
        if loans.rows.fold(lambda batch, name=name: batch[name].null_count()):  # type: ignore[misc]
            continue
        if count_distinct(loans.rows, name) >= 0.9 * total:
            return name
    return None


def count_distinct(rows: Rows, column: str) -> int:
    """The exact number of distinct values in a column, blanks aside."""
    alone = rows.map(lambda batch: batch[column].drop_nulls().to_frame())
    return alone.group(column).fold(lambda batch: batch[column].n_unique())


def _test_start(loans: Loans, study: Study) -> tuple[date | None, str | None]:
    column, settings = study.date, study.stages
    if column is None:
        if settings.test_from:
            raise ObligorError("stages.test_from needs a date column. Set date (--date).")
        return None, "no date column was given"

    def loans_per_day(batch: Batch) -> Counter[date]:
        size = pl.col(COUNT).sum() if COUNT in batch else pl.len()
        days = batch.group_by(batch[column].alias("day")).agg(size.alias("loans"))
        return Counter(dict(days.iter_rows()))

    per_day = loans.rows.fold(loans_per_day)
    if not per_day:
        raise ObligorError(f"{loans.name}, column {quoted(column)}: no loan has a date.")
    first, last = min(per_day), max(per_day)
    if settings.test_from:
        if not first < settings.test_from <= last:
            raise ObligorError(
                f"stages.test_from = {settings.test_from} leaves a stage empty: "
                f"{quoted(column)} runs from {first} to {last}."
            )
        return settings.test_from, None
    if not settings.test_share:
        return None, "stages.test_share is 0"
    per_month: Counter[date] = Counter()
    for day, count in per_day.items():
        per_month[day.replace(day=1)] += count
    start = _nearest_start(per_month, settings.test_share) or _nearest_start(
        per_day, settings.test_share
    )
    return start, None if start else f"no date from {first} to {last} splits off a later period"


def _nearest_start(loans: Counter[date], share: float) -> date | None:
    periods = sorted(loans)
    later = 1 - np.cumsum([loans[period] for period in periods])[:-1] / loans.total()
    if not len(later):
        return None
    best = int(np.abs(later - share).argmin())
    least, most = _TOLERATED_TEST_SHARES
    return periods[best + 1] if least * share <= later[best] <= most * share else None


def _split(batch: Batch, share: float, id_column: str | None) -> Batch:
    """Rows that share an id stay together. Without ids, identical loans are dealt out in turn."""
    draw = (batch[_KEY].to_numpy() >> np.uint64(11)) / 2.0**53
    loans = batch[COUNT].to_numpy() if COUNT in batch else np.ones(len(batch))
    if id_column is not None:
        unnamed = batch[id_column].is_null().to_numpy()
        if unnamed.any():
            raise ObligorError(
                f"Column {quoted(id_column)} (id) is blank in row "
                f"{batch[ROW][int(unnamed.argmax())]}. Give every loan an id, or leave id unset."
            )
        held = loans * (draw < share)
    else:
        before = _loans_before(batch, loans)
        held = np.floor((before + loans) * share + draw) - np.floor(before * share + draw)
    test = batch[_IS_TEST].to_numpy()
    held[test] = 0
    stage = np.where(test, STAGES.index("test"), held == loans).astype(np.uint8)
    batch = batch.drop(_KEY, _IS_TEST).with_columns(
        pl.Series(STAGE, STAGES, STAGE_TYPE).gather(stage)
    )
    divided = (held > 0) & (held < loans)
    if not divided.any():
        return batch
    # A row that stands for several loans is divided, as its repeats would be.
    moved = batch.filter(divided).with_columns(
        pl.Series(COUNT, held[divided]), pl.lit("holdout", STAGE_TYPE).alias(STAGE)
    )
    return pl.concat([batch.with_columns(pl.Series(COUNT, loans - held * divided)), moved])


def _loans_before(batch: Batch, loans: np.ndarray) -> np.ndarray:
    """How many identical loans come before each row, in an order that their content fixes."""
    if batch[_KEY].n_unique() == len(batch):
        return np.zeros(len(batch))
    order = [name for name in (BAD, WEIGHT) if name in batch]
    size = pl.col("loans")
    before = (size.cum_sum() - size).over(_KEY, order_by=order)
    return (
        batch.select(_KEY, *order, pl.Series("loans", loans)).select(before).to_series().to_numpy()
    )
