"""Settings of the outcome's horizon, the stages, calibration and imbalance."""

from datetime import date as Date
from itertools import pairwise
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from obligor.study.values import OneOrMore, Settings

Window: TypeAlias = tuple[Date, Date]
Treatment: TypeAlias = Literal["none", "weights", "smote"]

DEFAULT_CALIBRATE_SHARE = 0.2


class Horizon(Settings):
    """How long each loan is watched for its outcome."""

    horizon: int | None = Field(None, ge=1, le=600)
    """Months after the decision date within which a loan must go bad to count as bad."""
    event_date: str | None = None
    """The column that says when a loan went bad. A later event than the horizon counts as good."""
    event_lag: int = Field(0, ge=0, le=120)
    """Months added to the event date, such as those from the last payment to the charge-off."""
    undated: Literal["error", "decision_date"] = "error"
    """Refuse a bad with no event date, or count from its decision date, as if it never paid."""
    as_of: Date | None = None
    """The date of the extract. Loans too young by then for the horizon are left out."""

    @model_validator(mode="after")
    def _parts_come_together(self) -> Self:
        if self.horizon is None and (self.event_date or self.as_of):
            raise ValueError("event_date and as_of need a horizon in months, such as horizon = 24")
        if self.event_date and self.as_of is None:
            raise ValueError(
                "event_date needs as_of, the date of the extract, such as as_of = 2024-06-30, so "
                "that loans too young for the horizon are left out"
            )
        if self.event_lag and not self.event_date:
            raise ValueError("event_lag needs event_date")
        return self


class Stages(Settings):
    """How rows are split into train, holdout, calibrate and test."""

    train: Window | None = None
    """First and last day of the train loans, such as [2018-01-01, 2018-12-31]."""
    calibrate: Window | None = None
    """First and last day of the loans that calibrate the card."""
    test: Window | None = None
    """First and last day of the test loans."""
    allow_overlap: bool = False
    """Let a stage start before the outcomes of the one before are settled. The report says so."""
    holdout: float = Field(0.3, ge=0, lt=1)
    """Share of the train period that is kept from training."""
    calibrate_share: float | None = Field(None, ge=0, lt=1)
    """Without windows, about what share of loans calibrate: 0.2 if the method needs any."""
    test_share: float = Field(0.2, ge=0, lt=1)
    """Without windows, about what share of loans, the latest, form the test stage."""
    test_from: Date | None = None
    """First day of the test stage, in place of `test_share`."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Another seed draws another holdout."""

    @property
    def windows(self) -> dict[str, Window]:
        """The windows that are named, earliest first."""
        named = {"train": self.train, "calibrate": self.calibrate, "test": self.test}
        return {stage: window for stage, window in named.items() if window}

    @model_validator(mode="after")
    def _windows_follow_each_other(self) -> Self:
        if self.windows and self.train is None:
            raise ValueError("name the train window too, such as train = [2018-01-01, 2018-12-31]")
        if self.windows and self.test_from:
            raise ValueError("give windows or test_from, not both")
        for stage, (first, last) in self.windows.items():
            if first > last:
                raise ValueError(f"{stage} must run from early to late (got {first} to {last})")
        for (earlier, (_, last)), (later, (first, _)) in pairwise(self.windows.items()):
            if first <= last:
                raise ValueError(f"{later} starts on {first}, but {earlier} runs until {last}")
        if (self.calibrate_share or 0) + self.test_share >= 1:
            raise ValueError("calibrate_share and test_share leave no loans to train on")
        return self


class Calibrating(Settings):
    """How the card's PD is made true."""

    method: Literal["auto", "none", "offset", "platt", "isotonic"] = "auto"
    """Auto: an offset if a ratio or rate is given, Platt with a calibrate stage, otherwise none."""
    sampling_ratio: float | None = Field(None, gt=0)
    """The share of goods that were kept over the share of bads, such as 0.1 for one good in ten."""
    bad_rate: float | None = Field(None, gt=0, lt=1)
    """The mean PD to aim for, such as a long-run bad rate."""

    @property
    def is_stated(self) -> bool:
        """Whether the offset follows from the settings, and needs no outcomes."""
        return self.sampling_ratio is not None or self.bad_rate is not None

    @property
    def needs_outcomes(self) -> bool:
        return self.method in ("offset", "platt", "isotonic") and not self.is_stated

    @model_validator(mode="after")
    def _one_offset(self) -> Self:
        if self.sampling_ratio is not None and self.bad_rate is not None:
            raise ValueError("give sampling_ratio or bad_rate, not both")
        if self.is_stated and self.method not in ("auto", "offset"):
            raise ValueError(f'sampling_ratio and bad_rate set an offset, not "{self.method}"')
        return self


class Imbalance(Settings):
    """How the regression treats the rarity of bads. The PD stays true under each."""

    method: Treatment = "none"
    """Nothing, balanced class weights, or SMOTE, which needs the `imbalance` extra."""
    compare: OneOrMore[Treatment] = ()
    """Other treatments to fit side by side, on the same bins and characteristics."""
    neighbours: int = Field(5, ge=1)
    """How many nearest loans SMOTE draws among."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Another seed gives SMOTE other synthetic loans."""
