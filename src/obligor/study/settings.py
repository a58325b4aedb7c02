"""A study, put together from its sections. The study file and the Python keywords share it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import AfterValidator, Field, model_validator

from obligor.study.behaviour import Behaviour
from obligor.study.binning import Binning, Codes, FeatureBinning
from obligor.study.changes import Change
from obligor.study.evidence import Comparing, Measuring, Outside
from obligor.study.fairness import FairnessSettings
from obligor.study.formula import parse_formula
from obligor.study.history import from_history
from obligor.study.joint import Joint, check_method, with_implied
from obligor.study.label import Label
from obligor.study.panel import PanelSettings
from obligor.study.policy import PolicySettings, ReasonSettings
from obligor.study.reading import Reading
from obligor.study.rejects import RejectSettings
from obligor.study.scaling import Scaling
from obligor.study.selection import Selection
from obligor.study.stages import Calibrating, Horizon, Imbalance, Stages
from obligor.study.values import Cell, OneOrMore, Settings


def _valid_formula(text: str) -> str:
    parse_formula(text)
    return text


ROLES = ("target", "id", "date", "weight", "count", "borrower")
"""The settings that name a column which is never a feature."""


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
        if (own := self.bins.get(feature)) is None:
            return self._general_binning
        given = {key: getattr(own, key) for key in own.model_fields_set}
        return FeatureBinning.model_construct(**dict(self._general_binning) | given)

    @cached_property
    def _general_binning(self) -> FeatureBinning:
        values: dict[str, Any] = dict(self.binning, special=self.special)
        return FeatureBinning.model_construct(**values)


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
