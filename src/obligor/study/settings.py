"""Every setting, with its default. The study file and the Python keywords share them."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from obligor.study.behaviour import Behaviour
from obligor.study.changes import Change
from obligor.study.evidence import Comparing, Measuring, Outside
from obligor.study.fairness import FairnessSettings
from obligor.study.formula import parse_formula
from obligor.study.history import from_history
from obligor.study.joint import Joint, check_method, with_implied
from obligor.study.label import Label
from obligor.study.panel import PanelSettings
from obligor.study.policy import PolicySettings, ReasonSettings
from obligor.study.rejects import RejectSettings
from obligor.study.stages import Calibrating, Horizon, Imbalance, Stages
from obligor.study.values import Cell, OneOrMore, Settings


def _as_ascending(values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted({value + 0.0 for value in values}))


def _valid_formula(text: str) -> str:
    parse_formula(text)
    return text


Codes: TypeAlias = Annotated[OneOrMore[float], Field(max_length=30), AfterValidator(_as_ascending)]
Kind: TypeAlias = Literal["number", "text", "date", "boolean"]
Shape: TypeAlias = Literal["auto", "ascending", "descending", "peak", "valley", "none"]
Destination: TypeAlias = float | Literal["missing", "riskiest", "safest"]
PointsByBin: TypeAlias = dict[Annotated[str, BeforeValidator(str)], int]

ROLES = ("target", "id", "date", "weight", "count", "borrower")
"""The settings that name a column which is never a feature."""


class Reading(Settings):
    """How to read the data, where the file itself does not settle it."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark, which decides what 1,234 means."""
    day_first: bool | None = None
    """Whether 03/04/2020 is the 3rd of April."""
    century_from: int = Field(1940, ge=1800, le=2100)
    """The first of the hundred years in which two-digit years fall."""
    missing: OneOrMore[str] = ()
    """More spellings of a blank, beside NA, N/A, NaN and null."""
    types: dict[str, Kind] = {}
    """Columns whose type you state: number, text, date or boolean."""
    case_sensitive: OneOrMore[str] = ()
    """Text columns in which letter case matters."""
    separator: str | None = Field(None, pattern=r"^[\t -!#-~]$")
    """The character between fields."""
    encoding: str | None = None
    """The text encoding, if it is not UTF-8, UTF-16 or cp1252."""
    header_line: int | None = Field(None, ge=1)
    """The line that holds the column names, counted from 1."""
    sheet: str | None = None
    """The worksheet of an Excel file."""
    batch_rows: int = Field(1_048_576, ge=1)
    """Rows handled at a time. It changes no result."""
    stream: bool | None = None
    """Whether to read files a batch at a time. By default, those too large to hold are."""
    spark: str | None = Field(None, min_length=1)
    """A Spark master to do the work, such as `local[4]`, `yarn` or `sc://host`."""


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


class Selection(Settings):
    """Which candidates reach the card."""

    keep: OneOrMore[str] = ()
    """Columns that go on the card whatever the limits below say."""
    allow: OneOrMore[str] = ()
    """Columns that are candidates although they would be held out for safety."""
    drop: OneOrMore[str] = ()
    """Columns that never go on the card."""
    max_blank_share: float = Field(0.99, ge=0, le=1)
    """Largest share of blanks."""
    min_distinct: int = Field(2, ge=1, le=1000)
    """Fewest distinct values. A blank counts as one."""
    max_categories: int | None = Field(None, ge=1, le=10_000)
    """Most distinct values of a text column."""
    min_iv: float = Field(0.005, ge=0)
    """IV floor."""
    noise_rate: float = Field(0.05, gt=0, le=1)
    """Expected share of noise among the columns whose IV passes. 1 turns the test off."""
    max_iv: float | None = Field(None, gt=0)
    """IV ceiling."""
    min_cramers_v: float = Field(0.0, ge=0, le=1)
    """Least Cramér's V between the bins and the outcome."""
    max_correlation: float = Field(0.85, gt=0, le=1)
    """Of two columns whose WOE correlates more than this, the lower IV goes."""
    redundancy: Literal["vif", "clusters"] = "vif"
    """Remove what is left of overlap by iterative VIF, or by variable clustering."""
    max_vif: float = Field(10.0, gt=1)
    """Largest variance inflation factor."""
    max_eigenvalue: float = Field(0.8, gt=0)
    """A cluster is split while its second eigenvalue is above this."""
    max_p: float = Field(0.157, gt=0, le=1)
    """Largest p-value of a coefficient. 0.157 is Akaike's criterion; 1 turns the test off."""
    min_events: float = Field(5.0, gt=0)
    """Fewest bads, or goods if those are rarer, for each term of the regression on WOE."""
    min_coefficient: float = Field(0.0, ge=0)
    """Smallest coefficient. A negative one is a wrong sign, and never allowed."""
    max_coefficient: float | None = Field(None, gt=0)
    """Largest coefficient."""
    max_features: int | None = Field(None, ge=1)
    """Most characteristics on the card."""


class Scaling(Settings):
    """How log-odds become points."""

    method: Literal["pdo", "linear"] = "pdo"
    """Fix the points to double the odds, or stretch the possible scores over `range`."""
    score: float = Field(600, ge=-100_000, le=100_000)
    """The score at the reference odds."""
    odds: float = Field(50, gt=0)
    """The reference odds, goods to one bad."""
    pdo: float = Field(20, ge=0.1, le=10_000)
    """Points to double the odds."""
    range: tuple[int, int] | None = None
    """Lowest and highest score, such as [300, 850]."""
    base: Literal["row", "spread"] = "row"
    """Show the base points as a row, or spread them over the characteristics."""
    no_evidence: Literal["lowest", "neutral", "error"] = "lowest"
    """What a bin that no training row fell in gets when an applicant falls in it."""

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if self.range is not None and self.range[0] >= self.range[1]:
            raise ValueError(f"range must run from low to high (got {list(self.range)})")
        if self.method == "linear" and self.range is None:
            raise ValueError('method = "linear" needs a range, such as range = [300, 850]')
        return self


class Labelling(Settings):
    """Everything that turns rows into loans with outcomes."""

    target: str = Field(min_length=1)
    """The outcome column. A `label` or `[behaviour]` takes its place."""
    bad: OneOrMore[Cell] = ()
    """Outcome values that mean bad. Not needed where 1 or true is bad and is the minority."""
    good: OneOrMore[Cell] = ()
    """Outcome values that mean good. Needed where there are more than two."""
    id: str | None = None
    """The column that names each loan."""
    date: str | None = None
    """The date of the lending decision."""
    weight: str | None = None
    """A sampling weight. Only its ratios matter."""
    count: str | None = None
    """How many loans each row stands for."""
    borrower: str | None = None
    """The column that names each borrower, who then stays in one stage and is resampled whole."""
    outcome: Horizon = Horizon()
    label: Label | None = None
    """The payment history then gives the outcome, as with `label = "dpd90_within_mob12"`."""
    behaviour: Behaviour | None = None
    """With this section, even an empty one, the rows are the account-months of the history."""
    panel: PanelSettings | None = None
    read: Reading = Reading()

    @model_validator(mode="before")
    @classmethod
    def _target_from_the_history(cls, values: Any) -> Any:
        return from_history(values, "data" in cls.model_fields)

    @property
    def horizon(self) -> int | None:
        """The months that an outcome takes to settle, if that is known."""
        if self.label and self.panel:
            return self.label.horizon(self.panel.first_due_mob)
        return self.behaviour.outcome.horizon if self.behaviour else self.outcome.horizon

    @property
    def meaning(self) -> str | None:
        """What bad means, where a payment history says so."""
        definition = self.behaviour.outcome if self.behaviour else self.label
        return definition.meaning if definition else None


class Recipe(Labelling):
    """Everything that turns rows into a card."""

    features: OneOrMore[str] | None = None
    """The candidates. Without it, every column that is not held out for safety."""
    special: Codes = ()
    """Codes, such as -999, that get a bin each in every numeric column."""
    method: Literal["woe", "joint"] = "woe"
    """Logistic regression on weights of evidence, or every bin's points fitted together."""
    interactions: int = Field(0, ge=0, le=10)
    """Most two-way characteristics. They are part of a joint fit, so they imply that method."""
    derived: dict[str, Annotated[str, AfterValidator(_valid_formula)]] = {}
    """New features, each a formula over the columns."""
    binning: Binning = Binning()
    bins: dict[str, FeatureBinning] = {}
    selection: Selection = Selection()
    scale: Scaling = Scaling()
    imbalance: Imbalance = Imbalance()
    calibration: Calibrating = Calibrating()
    joint: Joint = Joint()

    @model_validator(mode="before")
    @classmethod
    def _joint_settings_that_follow(cls, values: Any) -> Any:
        return with_implied(values)

    @model_validator(mode="after")
    def _method_suits_the_rest(self) -> Self:
        check_method(self)
        return self

    def binning_of(self, feature: str) -> FeatureBinning:
        """A feature's own settings over the general ones."""
        own = self.bins.get(feature)
        given = {key: getattr(own, key) for key in own.model_fields_set} if own else {}
        return FeatureBinning.model_construct(
            **{**dict(self.binning), "special": self.special, **given}
        )


class Study(Recipe):
    """A recipe with its data and stages: what `obligor build` runs."""

    data: Path | None = None
    """The loan file, relative to the study file."""
    title: str | None = None
    """The heading of the report."""
    start_from: Path | None = None
    """An earlier card or run folder. Its bins are kept, and WOE and points are fitted again."""
    stages: Stages = Stages()
    evidence: Measuring = Measuring()
    compare: Comparing = Comparing()
    policy: PolicySettings = PolicySettings()
    reasons: ReasonSettings = ReasonSettings()
    rejects: RejectSettings | None = None
    fairness: FairnessSettings = FairnessSettings()
    changes: tuple[Change, ...] = ()
    """The oldest comes first."""


class Audit(Labelling, Outside):
    """Models from anywhere with their data: what `obligor validate` runs."""

    data: Path | None = None
    """The file of outcomes."""
    title: str | None = None
    """The heading of the report."""
    segment: str | None = None
    """A column whose groups are also measured one by one."""
    evidence: Measuring = Measuring()


class Keywords(TypedDict, total=False):
    """The keywords of `fit` and `fit_bins`. A section of the study is a dictionary here."""

    bad: Cell | Iterable[Cell]
    good: Cell | Iterable[Cell]
    id: str | None
    date: str | None
    weight: str | None
    count: str | None
    features: Iterable[str] | None
    special: Iterable[float]
    method: str
    interactions: int
    joint: Mapping[str, Any]
    derived: Mapping[str, str]
    read: Mapping[str, Any]
    binning: Mapping[str, Any]
    bins: Mapping[str, Mapping[str, Any]]
    selection: Mapping[str, Any]
    scale: Mapping[str, Any]
    borrower: str | None
    outcome: Mapping[str, Any]
    imbalance: Mapping[str, Any]
    calibration: Mapping[str, Any]


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords or options that were set. None means "use the default"."""
    return {key: value for key, value in values.items() if value is not None}
