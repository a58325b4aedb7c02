"""Settings of reject inference."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from obligor.study.policy import Share
from obligor.study.values import OneOrMore, Settings

Method: TypeAlias = Literal["fuzzy", "parcelling", "reweighting"]
Uplift: TypeAlias = Annotated[float, Field(ge=0.01, le=100)]


class RejectSettings(Settings):
    """Declined applicants, and what is assumed of their outcomes."""

    data: Path | None = None
    """The file of declined applicants, relative to the study file."""
    method: Method = "fuzzy"
    """Each reject as part good and part bad, by its PD or its band's rate; or heavier accepts."""
    uplift: Uplift = 1.0
    """How many times worse a reject is than a like accept: in odds (fuzzy) or in bad rate."""
    uplifts: Annotated[OneOrMore[Uplift], Field(max_length=12)] = (1.0, 1.5, 2.0, 3.0)
    """The uplifts that the sensitivity table tries."""
    share: Share | None = None
    """The share of all applicants who were declined. By default, the two files' sizes give it."""
    bands: int = Field(10, ge=2, le=100)
    """Score bands of about equal numbers of applicants, for parcelling and reweighting."""
    min_accepts: int = Field(20, ge=1)
    """Fewest train loans for a band to speak for its rejects."""
    apply: bool = True
    """Put the inference in the card's points. Otherwise it is only reported."""
    date: str | None = None
    """The rejects' decision date. By default, the study's date column if the file has it."""
    weight: str | None = None
    """The rejects' sampling weight. By default, the study's weight column if the file has it."""
    count: str | None = None
    """How many rejects each row stands for. By default, the study's count column likewise."""
    sheet: str | None = None
    """The worksheet, in an Excel file."""

    @model_validator(mode="after")
    def _reweighting_assumes_nothing(self) -> Self:
        if self.method == "reweighting" and self.uplift != 1:
            raise ValueError(
                f'"reweighting" takes rejects to be like accepts, so it has no uplift (got '
                f'{self.uplift:g}). Use "fuzzy" or "parcelling"'
            )
        return self
