"""Score a Spark DataFrame where it is, and give back another."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlglot import exp

from obligor.card.inputs import find_inputs
from obligor.card.model import Card
from obligor.card.parts import Input
from obligor.card.scoring import (
    ADVICE,
    OnInvalid,
    check_on_invalid,
    check_reasons,
    score_coded,
    table_coder,
)
from obligor.data.names import Names, column_names
from obligor.data.table import open_table
from obligor.engine import Batch
from obligor.engine.sessions import refusing_failure
from obligor.engine.spark_tables import as_frame
from obligor.errors import IN_MEMORY, listed
from obligor.export.program import Step
from obligor.export.reading import Target
from obligor.export.sql import stages
from obligor.export.sql_expressions import PADDING_COLUMN, SOURCE, SqlWriter
from obligor.export.translate import points_names, translate
from obligor.study.reading import Reading

_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")
_NATIVE_TYPES = {
    "number": _NUMBERS,
    "text": ("string",),
    "boolean": ("boolean",),
    "date": ("date", "timestamp", "timestamp_ntz"),
}
"""The types that SQL reads as the card does. It cannot parse 36 months, or 1.234,5."""
_RESULT_TYPES = {"integer": "BIGINT", "number": "DOUBLE", "text": "STRING"}


def score_frame(
    card: Card, frame: Any, reading: Reading, on_invalid: OnInvalid, reasons: int
) -> Any:
    """The frame's own columns, then the results. Native expressions do it where types allow."""
    check_on_invalid(on_invalid)
    check_reasons(reasons)
    names = column_names(frame.columns, IN_MEMORY)
    columns = find_inputs(card.compiled.inputs, Names(names, IN_MEMORY))
    places = {name: names.index(column) for name, column in columns.items()}
    types = [kind.partition("(")[0] for _, kind in frame.dtypes]
    parsed = [e.name for e in card.inputs if not _is_native(e, types[places[e.name]])]
    if parsed or reading.missing:
        cause = f"{listed(parsed)} must be converted" if parsed else "read.missing is set"
        logging.getLogger("obligor").info("Scoring in Python workers, since %s.", cause)
        scored = _in_workers(card, frame, reading, on_invalid, reasons)
    else:
        with refusing_failure():
            scored = _natively(card, frame, places, on_invalid, reasons)
    results = scored.columns[len(names) :]
    return scored.toDF(*_beside(frame.columns, results), *results)


def _is_native(column: Input, type_: str) -> bool:
    return type_ in (*_NATIVE_TYPES[column.kind], "void")


def _beside(names: Sequence[str], results: Sequence[str]) -> Iterator[str]:
    """A column that has a result's name, such as a bureau's score, becomes `input_score`."""
    taken = {each.lower() for each in (*names, *results)}
    for name in names:
        if name.lower() in results:
            while name.lower() in taken:
                name = f"input_{name}"
        yield name


def _column(place: int) -> str:
    return f"kept_{place}"


class _Writer(SqlWriter):
    """Reads each input by its place, so that no user's name is in an expression."""

    def __init__(self, places: dict[str, int]) -> None:
        super().__init__("spark")
        self._places = places

    def source_column(self, name: str) -> exp.Expr:
        return exp.column(_column(self._places[name]))

    def expression(self, step: Step) -> str:
        return self.inert("\n".join(self.step(step)))


def _natively(
    card: Card, frame: Any, places: dict[str, int], on_invalid: OnInvalid, reasons: int
) -> Any:
    """The SQL export's steps, a projection for each group of them."""
    from pyspark.sql import functions as f

    program, writer = translate(card, Target(unchecked=()), reasons), _Writer(places)
    own = list(map(_column, range(len(frame.columns))))
    padding = f.expr("\n".join(writer.padding())).alias(PADDING_COLUMN)
    rows = frame.toDF(*own).select("*", padding).alias(SOURCE)
    for _, _, steps in stages(program.steps):
        rows = rows.selectExpr("*", *(f"{writer.expression(s)} AS {s.name}" for s in steps))
    points = points_names(card)
    results = {
        each.name: f.expr(writer.expression(each)).cast(_RESULT_TYPES[each.kind])
        for each in program.outputs
        if each.name not in points
    }
    if on_invalid == "error":
        # The query runs later, so it is Spark that raises this.
        why = f.concat(f.lit("A row cannot be scored ("), results["flags"], f.lit(f"). {ADVICE}"))
        stop = f.when(results["score"].isNull(), f.raise_error(why))
        results = {name: stop.otherwise(value) for name, value in results.items()}
    return rows.select(*own, *(value.alias(name) for name, value in results.items()))


def _in_workers(
    card: Card, frame: Any, reading: Reading, on_invalid: OnInvalid, reasons: int
) -> Any:
    table = open_table(frame, reading)
    code, _ = table_coder(card.compiled, table, reading, on_invalid)

    def score(batch: Batch) -> Batch:
        own = (batch[name].alias(_column(place)) for place, name in enumerate(table.schema))
        return pl.DataFrame([*own, *score_coded(card.compiled, code(batch), reasons)])

    scored = as_frame(table.rows.map(score))
    own = (scored[place].cast(each.dataType) for place, each in enumerate(frame.schema))
    return scored.select(*own, *scored.columns[len(frame.columns) :])
