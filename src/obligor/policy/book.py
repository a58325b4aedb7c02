"""Loans by whole score, with their outcomes and money: the summary that a policy is read from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.card.compiled import DERIVED_TYPE
from obligor.card.model import Card
from obligor.card.scoring import Coded, scores_of
from obligor.data.column_type import as_floats, read_column
from obligor.data.loans import Outcomes
from obligor.data.names import Names, own_columns
from obligor.data.table import cell_place
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, quoted
from obligor.study.policy import PolicySettings

Code: TypeAlias = Callable[[Batch], Coded]

_KEYS = ("knocked_out", "score")


@dataclass(frozen=True)
class Applicants:
    """Rows, and how a card reads them."""

    name: str
    rows: Rows
    coder: Callable[[Card], Code]
    """A function of the card, since a policy's knock-outs add inputs to it."""


@dataclass(frozen=True)
class ScoreBook:
    """Sums by score, kept apart for the loans that a knock-out declines."""

    sums: pl.DataFrame

    def __add__(self, other: "ScoreBook") -> "ScoreBook":
        return ScoreBook(_summed(pl.concat([self.sums, other.sums])))

    def scaled(self) -> pl.DataFrame:
        """By rising score, with weights scaled to average 1 so that money is the sample's own."""
        scale = pl.sum("loans") / pl.sum("weight")
        squares = ("good_squares", "bad_squares")
        weighted = pl.exclude(*_KEYS, "loans", "bads", *squares)
        table = self.sums.sort("score", "knocked_out")
        return table.with_columns(weighted * scale, pl.col(squares) * scale**2)


def _summed(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by(_KEYS).sum()


def loans_and_weight(outcomes: Outcomes) -> tuple[Floats, Floats]:
    """How many loans each row stands for, and how much they weigh together."""
    loans = np.ones(len(outcomes.bad)) if outcomes.count is None else outcomes.count
    return loans, loans if outcomes.mass is None else outcomes.mass


def score_book(card: Card, applicants: Applicants, settings: PolicySettings) -> ScoreBook:
    """One pass over loans with outcomes. Expected figures are NaN if the card has no PD."""
    code = applicants.coder(card)

    def summarise(batch: Batch) -> ScoreBook:
        coded, outcomes = code(batch), Outcomes.of(batch)
        score, _, pd = scores_of(card.compiled, coded.cells)
        loans, weight = loans_and_weight(outcomes)
        ead, lgd, income = (
            _amounts(batch, setting, getattr(settings, setting), applicants.name)
            for setting in ("ead", "lgd", "income")
        )
        exposure, bad = weight * ead, outcomes.bad
        squares = weight if outcomes.weight is None else weight * outcomes.weight
        columns = {
            "knocked_out": coded.knocked_out(card.compiled),
            "score": score,
            "loans": loans,
            "bads": loans * bad,
            "weight": weight,
            "bad_weight": weight * bad,
            "good_squares": squares * ~bad,
            "bad_squares": squares * bad,
            "expected_bads": weight * pd,
            "exposure": exposure,
            "loss_if_bad": exposure * lgd,
            "expected_loss": exposure * lgd * pd,
            "actual_loss": exposure * lgd * bad,
            "expected_income": exposure * income * (1 - pd),
        }
        return ScoreBook(_summed(pl.DataFrame(columns)))

    return applicants.rows.fold(summarise)


def _amounts(batch: Batch, setting: str, value: float | str, table: str) -> Floats | float:
    """A constant, or a column's values."""
    if not isinstance(value, str):
        return value
    name = Names(own_columns(batch.schema), table).find(value, f"policy.{setting}")
    values = as_floats(read_column(batch[name], DERIVED_TYPE)[0])
    most = {"ead": np.inf, "lgd": 1.0, "income": 5.0}[setting]
    valid = np.isfinite(values) & (values >= 0) & (values <= most)
    if not valid.all():
        index = int(valid.argmin())
        cell = "a blank" if batch[name][index] is None else quoted(batch[name][index])
        wanted = "an amount, zero or more" if setting == "ead" else "a fraction, such as 0.45"
        raise ObligorError(
            f"{cell_place(table, batch, name, index)}: {cell} cannot be used for policy.{setting}. "
            f"Each must be {wanted}."
        )
    return values
