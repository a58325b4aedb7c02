"""Test applicants who stand on every edge of a card, with the results that they should get."""

import math
import random
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise, product
from typing import Any

import numpy as np
import polars as pl

from obligor.card.coding import NumberAxis
from obligor.card.derived import evaluate, needed_by
from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.card.parts import Input
from obligor.card.scoring import table_coder
from obligor.data.table import Source, open_table
from obligor.engine import Batch, collect
from obligor.errors import ObligorError, quoted
from obligor.export.excel_formulas import DIGITS
from obligor.export.reading import blank_values, named_categories
from obligor.export.sql import kept_columns
from obligor.export.translate import DEFAULT_REASONS, points_names
from obligor.study.formula import Column, Expression, Operation
from obligor.study.reading import Reading

PROBE, PURPOSE, EXPECTED = "probe", "probe_tests", "expected_"
_TYPES = {"number": pl.Float64, "text": pl.String, "boolean": pl.Boolean, "date": pl.Date}
_UNSEEN = "a category never seen"
_DRAWN, _MIXED = 1000, 60
_MOST_PAIRS = 400
_EPOCH = date(1970, 1, 1)
_DATES = (date(2020, 6, 15), date(2000, 2, 29), date(1969, 12, 31), date(2021, 1, 1))


def probes(
    card: CardSource,
    *,
    keep: Sequence[str] | None = None,
    reasons: int = DEFAULT_REASONS,
    finite: bool = False,
) -> pl.DataFrame:
    """A row per probe: its number, what it tests, the inputs, and `expected_score` and the rest.

    The `keep` columns, by default the card's id, repeat the number. With `finite` there is no
    NaN or infinity, and numbers have a spreadsheet's 15 digits.
    """
    card = as_card(card)
    purposes, inputs = _Probing(card, finite).made()
    expected = expected_results(card, inputs, reasons).rename(lambda name: EXPECTED + name)
    if clash := {PROBE, PURPOSE, *expected.columns} & {*inputs.columns}:
        raise ObligorError(f"Probes need the name {quoted(min(clash))}, which an input has.")
    keys = dict.fromkeys([PROBE, *(n for n in kept_columns(card, keep) if n not in inputs)])
    numbers = [pl.Series(name, range(1, len(inputs) + 1)) for name in keys]
    return pl.DataFrame([*numbers, pl.Series(PURPOSE, purposes), *inputs, *expected])


def expected_results(card: Card, data: Source, reasons: int = DEFAULT_REASONS) -> pl.DataFrame:
    """What every export returns for these rows, by the card's own scoring."""
    table = open_table(data, Reading())
    results: pl.DataFrame = card.score(table, reasons=reasons, on_invalid="flag")
    code, _ = table_coder(card.compiled, table, Reading(), "flag")

    def points(batch: Batch) -> Batch:
        found = zip(points_names(card), card.compiled.terms, code(batch).cells, strict=True)
        return pl.DataFrame(
            {
                name: np.array([b.points for b in term.characteristic.bins])[term.coder.bins[cells]]
                for name, term, cells in found
            }
        )

    unscored = results["score"].is_null()
    return results.hstack([each.set(unscored, None) for each in collect(table.rows.map(points))])


def _codes_in(expression: Expression, name: str) -> Iterator[float]:
    if isinstance(expression, Column) and expression.column == name:
        yield from expression.codes
    for operand in expression.operands if isinstance(expression, Operation) else ():
        yield from _codes_in(operand, name)


class _Probing:
    def __init__(self, card: Card, finite: bool) -> None:
        self._card, self._finite = card, finite
        self._inputs = {each.name: each for each in card.inputs}
        self._in_formulas = set(needed_by((d.name for d in card.derived), card.derived)[1])
        self._typical = {each.name: self._typical_values(each) for each in card.inputs}
        self._chance = random.Random(0)
        drawn = [
            {name: self._chance.choice(own) for name, own in self._typical.items()}
            for _ in range(_DRAWN)
        ]
        self._mixtures, self._usual = drawn[:_MIXED], self._most_ordinary(drawn)

    def made(self) -> tuple[tuple[str, ...], pl.DataFrame]:
        """What each probe tests, and its inputs."""
        purposes, rows = zip(*self._applicants(), strict=True)
        return purposes, self._table(rows)

    def _applicants(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """One input changes at a time, then several together."""
        yield "an ordinary applicant", self._usual
        for name, column in self._inputs.items():
            for value in self._edge_values(column):
                shown = (
                    "blank" if value is None else repr(value) if column.kind == "text" else value
                )
                yield f"{name}: {shown}", self._usual | {name: value}
        for feature in self._card.derived:
            for edge in self._edges(feature.name):
                for changed in self._reaching(feature.name, edge):
                    yield f"{feature.name}: at {edge!r}", self._usual | changed
        for coder in self._card.compiled.coders:
            if len(coder.axes) > 1:
                names = [name for name in coder.axes if name in self._inputs]
                pairs = list(product(*([*self._typical[name], None] for name in names)))
                for pair in self._chance.sample(pairs, min(len(pairs), _MOST_PAIRS)):
                    yield " with ".join(names), self._usual | dict(zip(names, pair, strict=True))
        yield from (("a mixture", each) for each in self._mixtures)

    def _edges(self, name: str) -> list[float]:
        axes = [coder.axes.get(name) for coder in self._card.compiled.coders]
        return sorted({e for a in axes if isinstance(a, NumberAxis) for e in (*a.cuts, *a.codes)})

    def _typical_values(self, column: Input) -> list[Any]:
        """A value inside each bin."""
        if column.kind == "date":
            place = list(self._inputs).index(column.name)
            return [each + timedelta(400 * place) for each in _DATES]
        values: list[Any] = [True, False]
        if column.kind == "text":
            values = [*named_categories(self._card, column.name), _UNSEEN]
        elif column.kind == "number":
            edges = self._edges(column.name) or [0.25, 0.5]
            middles = [(low + high) / 2 for low, high in pairwise(edges)]
            inside = [*middles[::-1], edges[-1] + abs(edges[-1]) / 8 or 1.0, edges[0] - 1]
            values = [float(f"{each:.12g}") for each in inside]
        return values

    def _table(self, rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
        columns = self._card.inputs
        return pl.DataFrame(
            [pl.Series(c.name, [row[c.name] for row in rows], _TYPES[c.kind]) for c in columns]
        )

    def _most_ordinary(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        """One that is scored, approved and not clipped, so that a change to it shows."""
        results = self._card.score(self._table(rows), on_invalid="flag").to_dicts()
        ends = self._card.scale.range or () if self._card.scale else ()
        oddness = [
            (
                r["score"] is None,
                r["score"] in ends,
                r.get("decision") == "decline",
                len(r["flags"]),
            )
            for r in results
        ]
        return rows[oddness.index(min(oddness))]

    def _edge_values(self, column: Input) -> list[Any]:
        values: list[Any] = [None, *self._typical[column.name]]
        if column.kind == "text":
            for key in named_categories(self._card, column.name):
                values += [key.upper(), key.title(), f"  {key} ", f"\t{key}\u00a0", f"{key}x"]
                values += [unicodedata.normalize("NFD", key.upper()), key.replace(" ", "  ")]
            values += ["", " ", "NA", "null", *column.missing]
        elif column.kind == "date":
            values += [_EPOCH + timedelta(days) for days in blank_values(column)]
        elif column.kind == "number":
            codes = [c for d in self._card.derived for c in _codes_in(d.expression, column.name)]
            largest = [column.largest_fraction] if column.largest_fraction else []
            for edge in (*self._edges(column.name), *codes, *blank_values(column), *largest):
                values += self._around(edge, column.name)
            values += [0.0] + ([] if self._finite else [math.nan, math.inf, -math.inf])
        return list({repr(each): each for each in values}.values())

    def _around(self, value: float, name: str) -> list[float]:
        """A number and its neighbours."""
        if abs(value) < 1e-100 and (self._finite or name in self._in_formulas):
            return [-1e-100, 0.0, 1e-100]  # arithmetic on smaller ones is an error in PostgreSQL
        if not self._finite:
            return [math.nextafter(value, -math.inf), value, math.nextafter(value, math.inf)]
        # Spreadsheets take numbers that differ only in their last digit or two as equal.
        return [float(f"{value * (1 + step):.{DIGITS}g}") for step in (-1e-12, 0, 1e-12)]

    def _feature(self, name: str, changed: dict[str, float]) -> float:
        usual = {n: v for n, v in self._usual.items() if self._inputs[n].kind in ("number", "date")}
        values = {n: (v - _EPOCH).days if isinstance(v, date) else v for n, v in usual.items()}
        values |= changed
        for feature in self._card.derived:
            values[feature.name] = float(evaluate(feature.expression, values))
        return float(values[name])

    def _reaching(self, feature: str, edge: float) -> list[dict[str, Any]]:
        """Values of one input that put a derived feature either side of a cut, by bisection."""
        for name in needed_by([feature], self._card.derived)[1]:
            is_date = self._inputs[name].kind == "date"
            brackets = [(-25e3, 8e4)] if is_date else [(1e-9, 1e12), (-1e12, -1e-9), (-1e12, 1e12)]
            for low, high in brackets:
                ends = [self._feature(feature, {name: end}) for end in (low, high)]
                if any(map(math.isnan, ends)) or (ends[0] < edge) == (ends[1] < edge):
                    continue
                while low < (middle := (low + high) // 2 if is_date else (low + high) / 2) < high:
                    same = (self._feature(feature, {name: middle}) < edge) == (ends[0] < edge)
                    low, high = (middle, high) if same else (low, middle)
                if is_date:
                    return [{name: _EPOCH + timedelta(days)} for days in (low, high)]
                if self._finite:
                    step = 1e-8 * max(abs(low), 1e-3)
                    low, high = (float(f"{each:.12g}") for each in (low - step, high + step))
                    return [{name: low}, {name: high}]
                return [{name: each} for each in self._around(high, name)]
        return []
