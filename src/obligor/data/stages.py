"""Split loans into stages, the same way whatever the order of the rows."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from obligor.data import vocabulary
from obligor.data.fingerprint import fingerprints, mix
from obligor.data.loans import Loans
from obligor.data.names import BAD, COUNT, INTERNAL, ROW, STAGE, WEIGHT, name_key, tidy_name
from obligor.data.windows import Calendar, Timeline, plan_windows
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, quoted
from obligor.study.settings import ROLES, Study
from obligor.study.stages import DEFAULT_CALIBRATE_SHARE

STAGES = ("train", "holdout", "calibrate", "test")
STAGE_TYPE = pl.Enum(STAGES)
OUTSIDE = "outside the stage windows"
IN_GAP = "between stages, while earlier outcomes settle"
SEEN_BORROWER = "borrower already in an earlier stage"
_KEY = INTERNAL + "fingerprint"
_CONTENT = INTERNAL + "content"


@dataclass(frozen=True)
class Staged:
    """Loans with a stage each, and how they got it."""

    loans: Loans
    id: str | None
    """The column that names each loan, given or found."""
    timeline: Timeline
    repeats: dict[str, int]
    """Rows of each later stage that equal a train row in all but their ids, date and outcome."""
    repeated_ids: dict[str, int]
    """Rows of each later stage whose id is also in train."""


def assign_stages(
    loans: Loans, study: Study, horizon: int | None, recurring: bool = False
) -> Staged:
    """Dates set the train period, calibrate and test. A hash of each loan draws the holdout.

    `horizon` is the months that an outcome takes to settle, if that is known. With `recurring`,
    as for accounts that are scored again and again, a borrower may be in several periods.
    """
    calibrate_share = _calibrate_share(study)
    timeline = _timeline(loans, study, calibrate_share, horizon)
    loans = replace(loans, rows=loans.rows.map(lambda batch: _by_date(batch, study, timeline)))
    loans = loans.keeping(
        lambda batch: batch[STAGE].is_not_null(), OUTSIDE if study.stages.windows else IN_GAP
    )
    id_column = study.id or find_id(loans)
    for role, column in (("id", id_column), ("borrower", study.borrower)):
        refuse_blanks(loans.rows, column, role)
    if study.borrower and not recurring:
        loans = _one_stage_each(loans, study.borrower)
        left = loans.rows.fold(lambda batch: tuple(batch[STAGE].unique()))
        if emptied := [stage for stage in timeline.windows if stage not in left]:
            raise ObligorError(
                f"Every {quoted(study.borrower)} (borrower) of the {emptied[0]} period also has an "
                "earlier loan, so that stage is empty. Check the column, or move the dates."
            )

    unit = study.borrower or id_column
    roles = {id_column, study.outcome.event_date, *(getattr(study, role) for role in ROLES)}
    # Trying another derived feature must not draw another holdout.
    skipped = {*roles, *map(tidy_name, study.derived)}
    content = [name for name in loans.types if name not in skipped]
    seed = mix(np.array([study.stages.seed], dtype=np.uint64))

    def mark(batch: Batch) -> Batch:
        same = fingerprints(batch, content)
        key = fingerprints(batch, [name for name in [unit or study.date] if name])
        key = mix(key + seed if unit else key + same + seed)
        return batch.with_columns(pl.Series(_KEY, key), pl.Series(_CONTENT, same))

    rows = loans.rows.map(mark).keep()
    # Moving every column is dear, and needed only to bring identical loans together.
    if unit is None and count_distinct(rows, _KEY) < rows.fold(len):
        rows = rows.group(_KEY)
    if calibrate_share and "calibrate" not in timeline.windows:
        rows = rows.map(lambda batch: _draw(batch, "calibrate", calibrate_share, bool(unit)))
    rows = rows.map(lambda batch: _draw(batch, "holdout", study.stages.holdout, bool(unit)))
    repeats = _also_in_train(rows, _CONTENT) if content else {}
    ids = _also_in_train(rows, id_column) if id_column and not recurring else {}
    rows = rows.map(lambda batch: batch.drop(_KEY, _CONTENT))
    return Staged(replace(loans, rows=rows), id_column, timeline, repeats, ids)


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


def refuse_blanks(rows: Rows, column: str | None, role: str) -> None:
    """Refuse a column of ids in which one is blank."""

    def first_blank(batch: Batch) -> tuple[int, ...]:
        return tuple(batch[ROW].filter(batch[column].is_null()).head(1)) if column else ()

    if column and (blanks := rows.fold(first_blank)):
        raise ObligorError(
            f"Column {quoted(column)} ({role}) is blank in row {min(blanks)}. Fill it in for "
            f"every loan, or leave {role} unset."
        )


def _calibrate_share(study: Study) -> float:
    settings, needed = study.stages, study.calibration.needs_outcomes
    if settings.calibrate:
        return 0.0
    if needed and (
        settings.calibrate_share == 0 or (settings.windows and not settings.calibrate_share)
    ):
        raise ObligorError(
            f'calibration.method = "{study.calibration.method}" needs calibrate loans. Name a '
            "stages.calibrate window, or set stages.calibrate_share above 0."
        )
    return settings.calibrate_share or DEFAULT_CALIBRATE_SHARE * needed


def _timeline(loans: Loans, study: Study, calibrate_share: float, horizon: int | None) -> Timeline:
    column, settings = study.date, study.stages
    if column is None:
        if settings.test_from or settings.windows:
            setting = "test_from" if settings.test_from else "train"
            raise ObligorError(f"stages.{setting} needs a date column. Set date (--date).")
        return Timeline(no_test_reason="no date column was given")

    def loans_per_day(batch: Batch) -> Counter[date]:
        size = pl.col(COUNT).sum() if COUNT in batch else pl.len()
        days = batch.group_by(batch[column].alias("day")).agg(size.alias("loans"))
        return Counter(dict(days.iter_rows()))

    if not (per_day := loans.rows.fold(loans_per_day)):
        raise ObligorError(f"{loans.name}, column {quoted(column)}: no loan has a date.")
    return plan_windows(Calendar(per_day, column), settings, calibrate_share, horizon)


def _by_date(batch: Batch, study: Study, timeline: Timeline) -> Batch:
    """Each loan's period. It is null outside every window."""
    if not timeline.windows or study.date is None:
        return batch.with_columns(pl.lit("train", STAGE_TYPE).alias(STAGE))
    inside = [
        pl.when(batch[study.date].is_between(*window)).then(pl.lit(stage, STAGE_TYPE))
        for stage, window in timeline.windows.items()
    ]
    return batch.with_columns(pl.coalesce(inside).alias(STAGE))


def _one_stage_each(loans: Loans, borrower: str) -> Loans:
    """A borrower's later loans give way, so that no later row has a say in the card."""

    def is_first(batch: Batch) -> pl.Series:
        order = batch[STAGE].cast(STAGE_TYPE).to_physical()
        own = pl.DataFrame({"who": batch[borrower], "stage": order})
        return own.select(pl.col("stage") == pl.col("stage").min().over("who")).to_series()

    return replace(loans, rows=loans.rows.group(borrower)).keeping(is_first, SEEN_BORROWER)


def _also_in_train(rows: Rows, column: str) -> dict[str, int]:
    def count(batch: Batch) -> Counter[str]:
        in_train = batch[STAGE] == "train"
        later = batch.filter(~in_train).join(batch.filter(in_train), on="key", how="semi")
        return Counter(dict(later[STAGE].value_counts().iter_rows()))

    keyed = rows.map(lambda batch: pl.DataFrame([batch[column].alias("key"), batch[STAGE]]))
    found = keyed.group("key").fold(count)
    return {stage: found[stage] for stage in STAGES if found[stage]}


def _draw(batch: Batch, stage: str, share: float, by_id: bool) -> Batch:
    """Move a share of the train loans to another stage.

    Rows that share an id stay together. Without ids, identical loans are dealt out in turn.
    """
    key = batch[_KEY].to_numpy()
    draw = ((key if stage == "holdout" else mix(key)) >> np.uint64(11)) / 2.0**53
    loans = batch[COUNT].to_numpy() if COUNT in batch else np.ones(len(batch))
    free = loans * (batch[STAGE] == "train").to_numpy()
    if by_id:
        held = free * (draw < share)
    else:
        before = _loans_before(batch, free)
        held = np.floor((before + free) * share + draw) - np.floor(before * share + draw)
    drawn = pl.lit(stage, STAGE_TYPE).alias(STAGE)
    stayed = pl.col(STAGE).cast(STAGE_TYPE)
    batch = batch.with_columns(pl.when(pl.Series(held == loans)).then(drawn).otherwise(stayed))
    divided = (held > 0) & (held < loans)
    if not divided.any():
        return batch
    # A row that stands for several loans is divided, as its repeats would be.
    moved = batch.filter(divided).with_columns(pl.Series(COUNT, held[divided]), drawn)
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
