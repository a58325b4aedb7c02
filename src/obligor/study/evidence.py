"""Settings of the evidence on a model, and of the models that it is compared with."""

import os
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from obligor.study.values import OneOrMore, Settings

EXACT_UP_TO = 3_000_000


def _path_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Measuring(Settings):
    """How models are measured."""

    capacities: Annotated[
        OneOrMore[Annotated[float, Field(gt=0, lt=1)]],
        Field(min_length=1, max_length=12),
        AfterValidator(lambda shares: tuple(sorted(set(shares)))),
    ] = (0.05, 0.1, 0.2)
    """Shares of the loans that can be reviewed, at which models are compared."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """The level of every interval. Tests are judged at one minus this."""
    bands: int = Field(10, ge=3, le=100)
    """Bands of about equal size in the gains, reliability and PSI tables."""
    resamples: int = Field(1000, ge=100, le=20_000)
    """Bootstrap resamples behind each difference between models."""
    resample: Literal["auto", "months", "borrowers"] = "auto"
    """What is resampled. Auto: whole months if there are at least 20, otherwise borrowers."""
    min_events: int = Field(30, ge=1)
    """With fewer bads or goods than this, no model is called better than another."""
    period: Literal["auto", "month", "quarter", "year"] = "auto"
    """The length of a period in results over time. Auto: the shortest that gives at most 16."""
    psi_investigate: float = Field(0.1, gt=0)
    """A PSI or CSI from this up is worth a look, if it is also above noise."""
    psi_act: float = Field(0.25, gt=0)
    """A PSI or CSI from this up calls for action, if it is also above noise."""
    exact_up_to: int = Field(EXACT_UP_TO, ge=0)
    """With more rows than this, a model with over 131,072 values is rounded to be measured."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Another seed draws other resamples."""

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        if self.psi_investigate > self.psi_act:
            raise ValueError(f"psi_investigate is above psi_act = {self.psi_act}")
        return self


class Outside(Settings):
    """Models that were built elsewhere."""

    pd: OneOrMore[str] = ()
    """Columns that hold a probability of going bad, from 0 to 1."""
    score: OneOrMore[str] = ()
    """Columns that hold a score, where higher is safer."""
    risk: OneOrMore[str] = ()
    """Columns where higher is riskier, such as an interest rate."""
    card: OneOrMore[Annotated[str, BeforeValidator(_path_text)]] = ()
    """Card files or run folders, relative to the study file."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.pd, *self.score, *self.risk)


class Comparing(Outside):
    """The models that the card is compared with, besides a constant PD."""

    challengers: OneOrMore[Literal["logistic", "boosting"]] = ()
    """Models to fit on the unbinned candidates. They need the `sklearn` extra."""
