"""Settings of the fair-lending diagnostics of a card from anywhere."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from obligor.study.evidence import Measuring
from obligor.study.fairness import FairnessSettings
from obligor.study.reading import Reading
from obligor.study.stages import Horizon
from obligor.study.values import Cell, OneOrMore, Settings


class FairAudit(Settings):
    """A file of applicants, and how to read it: what `obligor fairness` runs.

    The keys mean what they do in a study, but the outcome is optional.
    """

    data: Path | None = None
    title: str | None = None
    target: str | None = None
    bad: OneOrMore[Cell] = ()
    good: OneOrMore[Cell] = ()
    date: str | None = None
    weight: str | None = None
    count: str | None = None
    borrower: str | None = None
    outcome: Horizon = Horizon()
    read: Reading = Reading()
    evidence: Measuring = Measuring()
    fairness: FairnessSettings = FairnessSettings()

    @model_validator(mode="after")
    def _outcome_is_named(self) -> Self:
        if self.target is None and (self.bad or self.good or self.outcome.horizon):
            raise ValueError(
                "bad, good and a horizon need the outcome column, in target (--target)"
            )
        return self
