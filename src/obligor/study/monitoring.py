"""Settings for watching a card in use, recalibrating it, and comparing it with another."""

from datetime import date as Date
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from obligor.study.evidence import Measuring
from obligor.study.settings import Labelling
from obligor.study.values import Cell, OneOrMore, Settings


class Triggers(Settings):
    """When a change becomes an alert. It must also be beyond chance."""

    psi_investigate: float = Field(Measuring().psi_investigate, gt=0)
    """A PSI or CSI from this up is to be investigated."""
    psi_rebuild: float = Field(Measuring().psi_act, gt=0)
    """A score PSI from this up, for `psi_periods` running, calls for a rebuild."""
    psi_periods: int = Field(2, ge=1)
    """How many periods running."""
    gini_drop: float = Field(0.1, gt=0, lt=1)
    """A Gini this far below its peak calls for a rebuild. 0.1 is ten points."""
    miss: float = Field(0.2, gt=0, lt=1)
    """How far actual bads may be from predicted, as a share of predicted."""
    miss_cohorts: int = Field(2, ge=1)
    """How many cohorts running must miss, on the same side."""
    approval_change: float = Field(0.05, gt=0, lt=1)
    """A move in the approval rate that is worth watching. 0.05 is five points."""
    chance: float = Field(0.05, gt=0, lt=1)
    """Most share of undisturbed 24-period histories in which chance alone may pass the tests."""
    min_loans: int = Field(200, ge=1)
    """Periods are pooled until they hold this many loans."""
    min_bads: int = Field(30, ge=1)
    """Mature cohorts are pooled until they hold this many bads, expected or actual."""

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        if self.psi_investigate > self.psi_rebuild:
            raise ValueError(f"psi_investigate is above psi_rebuild = {self.psi_rebuild}")
        return self


class Observing(Labelling):
    """New rows for a card that exists. Any of them, or all, may lack an outcome."""

    target: str = ""
    """The outcome column, if there is one yet."""
    data: Path | None = None
    """The new rows."""
    title: str | None = None
    """The heading of the report."""
    booked: str | None = None
    """A column that says which applicants became loans."""
    booked_values: OneOrMore[Cell] = ()
    """Its values that mean booked. Not needed for 1, true, yes, approved, booked or funded."""
    evidence: Measuring = Measuring()


class Watching(Observing):
    """What `obligor monitor` runs."""

    period: Literal["month", "quarter"] = "month"
    """The length of a period."""
    segment: OneOrMore[str] = ()
    """Columns whose groups are also watched one by one."""
    population: Literal["auto", "applicants", "booked"] = "auto"
    """Whether the rows are all applicants or booked loans only. Auto: as their scores show."""
    cutoff: int | None = None
    """The cut-off in use, if it is not the card's."""
    reference: Literal["auto", "card", "first"] = "auto"
    """Compare with the card's baseline, or the data's first periods. Auto: the card's, if any."""
    triggers: Triggers = Triggers()


class Recent(Observing):
    """The rows of a span of time."""

    since: Date | None = None
    """Use only loans made on or after this day."""
    until: Date | None = None
    """Use only loans made on or before this day."""

    @model_validator(mode="after")
    def _span_is_usable(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"since = {self.since} is after until = {self.until}")
        return self


class Recalibrating(Recent):
    """What `obligor recalibrate` runs."""

    method: Literal["offset", "slope"] = "offset"
    """Move every score alike, or stretch the points too."""
    keep: Literal["odds", "approvals"] = "odds"
    """Leave the cut-off and tiers at their odds, or move them so that the same people pass."""


class Contrasting(Recent):
    """What `obligor compare` runs."""

    approval_rate: float | None = Field(None, gt=0, lt=1)
    """The rate at which the swap set is drawn. By default the old cut-off's, or else 0.8."""


APPROVAL_RATE_WITHOUT_A_POLICY = 0.8
