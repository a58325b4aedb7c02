"""Applicants as a card sees them, whether or not they have outcomes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.card.scoring import Coded, score_cells, table_coder
from obligor.data.column_type import ColumnType
from obligor.data.loans import Outcomes, with_weights
from obligor.data.names import BAD, COUNT, INTERNAL, WEIGHT
from obligor.data.table import Table
from obligor.data.typed import type_table
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError
from obligor.fitting.multipliers import cell_columns
from obligor.study.reading import Kind, Reading
from obligor.study.settings import Labelling

SCORE, PD, KNOCKED_OUT = (INTERNAL + name for name in ("score", "pd", "knocked_out"))
UNSCORED, WEIGHTLESS = "the card cannot score it", "zero weight or count"


@dataclass(frozen=True)
class CodedApplicants:
    """Rows with the columns of `coded_columns`, any weights, and the typed columns asked for."""

    name: str
    rows: Rows
    types: dict[str, ColumnType]
    rows_read: int
    left_out: dict[str, int]
    notes: tuple[str, ...]


def coded_columns(card: Card, coded: Coded) -> list[pl.Series]:
    """Each row's cells, score and PD, and whether a knock-out declines it."""
    scored = score_cells(card.compiled, coded.cells, coded.invalid)
    return [
        *cell_columns(card, coded.cells),
        scored["score"].alias(SCORE),
        scored["pd"].alias(PD),
        pl.Series(KNOCKED_OUT, coded.knocked_out(card.compiled)),
    ]


def mass_of(batch: Batch) -> Floats:
    """Weight times count: how much each row matters."""
    mass = without_outcomes(batch).mass
    return np.ones(len(batch)) if mass is None else mass


def without_outcomes(batch: Batch) -> Outcomes:
    """The counts and weights of a batch, with every row as a good."""
    count, weight = (batch[n].to_numpy() if n in batch else None for n in (COUNT, WEIGHT))
    return Outcomes(np.zeros(len(batch), dtype=bool), count, weight)


def with_mass(rows: Rows, factor: float) -> Rows:
    """The rows with every weight multiplied."""

    def scaled(batch: Batch) -> Batch:
        own = batch[WEIGHT].to_numpy() if WEIGHT in batch else np.ones(len(batch))
        return batch.with_columns(pl.Series(WEIGHT, own * factor))

    return rows.map(scaled)


def narrowed(batch: Batch, added: Iterable[pl.Series], *names: str) -> Batch:
    """Some new columns, with the outcome, weights and named columns that the batch has."""
    kept = dict.fromkeys((BAD, WEIGHT, COUNT, *names))
    return pl.DataFrame([*added, *(batch[name] for name in kept if name in batch)])


def read_applicants(
    card: Card,
    table: Table,
    reading: Reading,
    columns: Mapping[str, Kind | None],
    weight: str | None = None,
    count: str | None = None,
) -> CodedApplicants:
    """Code a table as scoring would, and type `columns`. Rows that get no score are counted."""
    code, notes = table_coder(card.compiled, table, reading, "flag")
    rows = table.rows.map(lambda batch: batch.with_columns(coded_columns(card, code(batch))))
    if not (rows_read := table.rows.fold(len)):
        raise ObligorError(f"{table.name} has column names but no rows.")
    wanted: dict[str, Kind | None] = {**columns}
    wanted |= dict.fromkeys(filter(None, (weight, count)), "number")
    own = replace(table, rows=rows).only(*wanted)
    stated = {
        "types": {name: kind for name, kind in reading.types.items() if own.names.get(name)},
        "case_sensitive": [name for name in reading.case_sensitive if own.names.get(name)],
    }
    kinds = {name: kind for name, kind in wanted.items() if kind}
    typed = type_table(own, reading.model_copy(update=stated), wanted.__contains__, kinds)

    sizes = Labelling.model_construct(target="", weight=weight, count=count)

    def usable(batch: Batch) -> Batch:
        batch = with_weights(batch, sizes, table.name)
        kept = (name for name in batch.columns if name in wanted or name.startswith(INTERNAL))
        batch = pl.DataFrame([batch[name] for name in kept])
        return batch.filter(batch[SCORE].is_not_null() & pl.Series(mass_of(batch) > 0))

    unscored = typed.rows.fold(lambda batch: batch[SCORE].null_count())
    rows = typed.rows.map(usable).keep()
    if not (left := rows.fold(len)):
        raise ObligorError(
            f"{table.name}: the card can score none of its rows that have any weight. Run obligor "
            "score on it to see the first fault."
        )
    left_out = {UNSCORED: unscored, WEIGHTLESS: rows_read - left - unscored}
    left_out = {reason: size for reason, size in left_out.items() if size}
    found = tuple(dict.fromkeys((*typed.notes, *notes)))
    return CodedApplicants(table.name, rows, typed.types, rows_read, left_out, found)
