"""The card: one immutable value that every score, table and export is read from."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field, model_validator

from obligor.card.attribution import contribution_table, shap_by_bin, shap_rows
from obligor.card.baseline import Baseline
from obligor.card.compiled import Compiled
from obligor.card.explanation import Explanation, explain_applicant, share_below
from obligor.card.inputs import unread_by
from obligor.card.one import OneScorer, Scored
from obligor.card.parts import (
    Characteristic,
    Derived,
    Estimate,
    Fate,
    Inference,
    Input,
    Outcome,
    Parent,
    Points,
)
from obligor.card.policy import Policy, Reasons
from obligor.card.scale import Calibration, Scale
from obligor.card.scoring import OnInvalid, score_table
from obligor.card.table import card_table, coefficient_table, selection_table
from obligor.data.frames import like
from obligor.data.names import ROW
from obligor.data.table import Source, open_table
from obligor.engine import collect
from obligor.engine.spark_tables import as_frame, is_spark
from obligor.errors import counted
from obligor.files import write_text
from obligor.study.formula import columns_in
from obligor.study.reading import Reading
from obligor.study.values import Value

FORMAT = "obligor-card"
FORMAT_VERSION = 1


class Card(Value):
    """A points scorecard. Only its inputs, rules and points are required."""

    format: Literal["obligor-card"] = "obligor-card"
    format_version: Literal[1] = 1
    inputs: tuple[Input, ...]
    derived: tuple[Derived, ...] = ()
    characteristics: tuple[Characteristic, ...] = Field(min_length=1)
    base: Points = Points(points=0)
    """Points that every applicant starts from."""
    scale: Scale | None = None
    """Without a scale there is no PD."""
    calibration: Calibration | None = None
    intercept: Estimate | None = None
    outcome: Outcome | None = None
    rejects: Inference | None = None
    """Set where reject inference is in the points."""
    id: str | None = None
    """The column that named each loan. A file of scores repeats it."""
    policy: Policy | None = None
    reasons: Reasons = Reasons()
    baseline: Baseline | None = None
    parent: Parent | None = None
    columns: tuple[Fate, ...] = ()
    """Every column of the training data, and why it is on the card or not."""

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        features = [each.name for each in self.inputs] + [each.name for each in self.derived]
        for names in (features, [each.name for each in self.characteristics]):
            if repeated := [name for name, times in Counter(names).items() if times > 1]:
                raise ValueError(f"the name {repeated[0]!r} is used twice")
        kinds = {each.name: each.kind for each in self.inputs}
        for feature in self.derived:
            for name, as_date in columns_in(feature.expression):
                if kinds.get(name) != (wanted := "date" if as_date else "number"):
                    raise ValueError(f"{feature.name!r} needs {name!r} to be a {wanted} input")
            kinds[feature.name] = "number"
        _ = self.compiled  # compiling proves that every value falls in a bin
        return self

    @cached_property
    def compiled(self) -> Compiled:
        """The rules and points as tables, which all scoring reads."""
        return Compiled(self)

    @cached_property
    def _one_scorer(self) -> OneScorer:
        return OneScorer(self.compiled)

    def table(self) -> pl.DataFrame:
        """The card as printed: the base, then a row per bin with its counts, WOE and points."""
        return card_table(self)

    def coefficients(self) -> pl.DataFrame:
        """The regression of the log-odds of being good on WOE, with errors, z and p."""
        return coefficient_table(self)

    def selection(self) -> pl.DataFrame:
        """A row per column of the training data: where it left and why, with its figures."""
        return selection_table(self.columns)

    def score(
        self,
        data: Source,
        *,
        reasons: int = 0,
        on_invalid: OnInvalid = "error",
        read: Mapping[str, Any] | None = None,
    ) -> Any:
        """`score`, `score_exact`, `pd` and `flags` for each row, in order.

        A card with a policy adds `tier` and `decision`, and `limit` and `rate` where it sets
        them. `reasons=4` adds `reason_1` to `reason_4`.

        The result is a Polars table, or for a pandas table a pandas one with the same index.
        A Spark DataFrame has no index, so it comes back whole with the results beside it.
        With `on_invalid="flag"`, a row that cannot be read is flagged and left unscored.
        `read` takes the settings of a study's `[read]` section.
        """
        reading = Reading.checked(read or {}, where="read")
        if is_spark(data):
            from obligor.export.spark import score_frame

            return score_frame(self, data, reading, on_invalid, reasons)
        table = open_table(data, reading, on_invalid == "flag", unread_by(self.compiled.inputs))
        scored = score_table(self.compiled, table, reading, on_invalid, reasons=reasons)
        return like(collect(scored.rows).drop(ROW), data)

    def score_one(self, applicant: Mapping[str, Any], reasons: int = 0) -> Scored:
        """One applicant's result, equal to that row's in a batch. Give None for a blank."""
        return self._one_scorer.score(applicant, reasons)

    def explain(self, applicant: Mapping[str, Any], reasons: int = 4) -> Explanation:
        """One applicant's values, bins, points, place among the training loans and reasons."""
        return explain_applicant(self, self._one_scorer, applicant, reasons)

    def contributions(self) -> pl.DataFrame:
        """Each characteristic's points range, weight, impact and mean absolute SHAP value."""
        return contribution_table(self)

    def shap(self, data: Source = None, *, read: Mapping[str, Any] | None = None) -> Any:
        """Exact SHAP values, in log-odds of going bad, against the average training loan.

        With data, a column per characteristic and one for the expected value, which add up to
        each row's log-odds. Without, the value of each bin.
        """
        if data is None:
            return shap_by_bin(self)
        reading = Reading.checked(read or {}, where="read")
        rows = shap_rows(self, open_table(data, reading), reading)
        return as_frame(rows) if is_spark(data) else like(collect(rows), data)

    def clipped_share(self) -> float:
        """The share of the training loans whose score is at an end of the scale's range."""
        if not (self.baseline and self.scale and self.scale.range):
            return 0.0
        low, high = self.scale.range
        return share_below(self.baseline, low + 1) + 1 - share_below(self.baseline, high)

    def to_json(self) -> str:
        """The text of the card file."""
        return self.model_dump_json(indent=1, exclude_none=True) + "\n"

    def as_parent(self, change: Literal["recalibrated", "rebuilt"]) -> Parent:
        """What a card that is made from this one records of it."""
        return Parent(sha256=hashlib.sha256(self.to_json().encode()).hexdigest(), change=change)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the card as JSON. The file appears whole or not at all."""
        write_text(path, self.to_json())

    def __getstate__(self) -> dict[Any, Any]:
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return {**super().__getstate__(), "__dict__": fields}  # without the compiled caches

    def __repr__(self) -> str:
        bins = sum(len(each.bins) for each in self.characteristics)
        return f"<Card: {counted(len(self.characteristics), 'characteristic')}, {bins} bins>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from obligor.report.notebook import notebook_html

        return notebook_html("card", card=self)
