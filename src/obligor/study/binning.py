"""How bins are chosen: the `[binning]` and `[bins.NAME]` sections."""

from itertools import pairwise
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from obligor.study.values import Cell, OneOrMore, Settings


def _as_ascending(values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted({value + 0.0 for value in values}))


Codes: TypeAlias = Annotated[OneOrMore[float], Field(max_length=30), AfterValidator(_as_ascending)]
Shape: TypeAlias = Literal["auto", "ascending", "descending", "peak", "valley", "none"]
Destination: TypeAlias = float | Literal["missing", "riskiest", "safest"]
PointsByBin: TypeAlias = dict[Annotated[str, BeforeValidator(str)], int]


class Binning(Settings):
    """How bins are chosen."""

    method: Literal["optimal", "quantile"] = "optimal"
    """The best partition by IV, or `max_bins` bins of equal size."""
    shape: Shape = "auto"
    """How the bad rate moves as the value rises. Auto prefers ascending or descending."""
    max_bins: int = Field(8, ge=2, le=50)
    """Most bins, not counting blanks, special codes and `other`."""
    min_bins: int = Field(1, ge=1)
    """Fewest bins."""
    min_share: float = Field(0.01, ge=0, le=0.5)
    """Least share of all training loans in a bin."""
    min_rows: int = Field(30, ge=1)
    """Fewest loans in a bin."""
    min_bads: int = Field(0, ge=0)
    """Fewest bads in a bin."""
    max_p: float | None = Field(None, gt=0, le=1)
    """Neighbouring bins must differ in bad rate at this two-sided p-value."""
    bin_cost: float = Field(1.3, ge=0)
    """IV that each extra bin must add, in units of what noise adds. 0 takes the best IV."""
    candidates: int = Field(64, ge=2, le=200)
    """About how many candidate cuts are searched."""
    min_category_rows: int = Field(20, ge=1)
    """Fewest loans for a category to be named. Rarer ones go to `other`."""
    min_category_share: float = Field(0.001, ge=0, le=0.5)
    """Least share of loans for a category to be named."""
    age_rule: bool = True
    """Give every applicant of 62 or more at least the best points of any younger age."""
    neutral_blanks: bool = False
    """Give blanks neutral points, whatever their bad rate."""
    stable: bool = False
    """Neighbouring bins must keep their order in every period of `date`, within noise."""
    period: Literal["auto", "month", "quarter", "year"] = "auto"
    """The length of those periods. Auto: the shortest that gives at most 8."""
    stable_p: float = Field(0.05, gt=0, le=0.5)
    """The chance that noise alone is taken for a reversal of two bins, in any of the periods."""

    @model_validator(mode="after")
    def _bins_in_order(self) -> Self:
        if self.min_bins > self.max_bins and "max_bins" in self.model_fields_set:
            raise ValueError(f"min_bins = {self.min_bins} is above max_bins = {self.max_bins}")
        return self


class FeatureBinning(Binning):
    """One feature's bins. What it leaves unset comes from the general binning settings."""

    cuts: Annotated[OneOrMore[float], Field(max_length=200)] | None = None
    """Manual cuts, kept exactly."""
    groups: Annotated[tuple[OneOrMore[Cell], ...], Field(max_length=200)] | None = None
    """Manual groups of categories, kept exactly."""
    special: Codes | None = None
    """This feature's special codes, in place of the general list."""
    join: dict[Annotated[str, BeforeValidator(str)], Destination | str] = {}
    """Where blanks (`missing`) or a code go: to a value's bin, `missing`, `riskiest`, `safest`."""
    points: PointsByBin | None = None
    """Points to pin in a joint fit, by a bin's label, a value in it, `missing` or `other`."""
    min_points: int | PointsByBin | None = None
    """The least points of every bin in a joint fit, or of the bins that are named."""
    max_points: int | PointsByBin | None = None
    """The most points, likewise."""

    @property
    def is_bounded(self) -> bool:
        return any(
            each not in (None, {}) for each in (self.points, self.min_points, self.max_points)
        )

    @model_validator(mode="after")
    def _manual_bins_are_whole(self) -> Self:
        if self.cuts is not None and self.groups is not None:
            raise ValueError("give cuts for numbers or groups for categories, not both")
        if any(low >= high for low, high in pairwise(self.cuts or ())):
            raise ValueError(f"cuts must rise, with no repeats (got {list(self.cuts or ())})")
        if self.groups is not None and not (self.groups and all(self.groups)):
            raise ValueError("each group needs at least one category")
        return self
