"""Settings of the review of a loan book, and of the cards that it uses."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from obligor.study.behaviour import Behaviour
from obligor.study.label import Label
from obligor.study.panel import (
    Days,
    DiagnosisSettings,
    LabelChoice,
    PanelSettings,
    VintageSettings,
)
from obligor.study.reading import Reading
from obligor.study.values import OneOrMore, Settings


class CollectionSettings(Settings):
    """The collections list: its month, and where each action starts."""

    as_of: str | int | None = None
    """The month of the list. Without it, the panel's last."""
    contact_pd: float = Field(0.02, ge=0, le=1)
    """The PD from which an account is contacted."""
    restructure_pd: float = Field(0.2, ge=0, le=1)
    """The PD from which it is offered new terms."""
    legal_pd: float = Field(0.5, ge=0, le=1)
    """The PD from which it is referred for legal action."""
    restructure_days: Days = 1
    """Days past due that restructuring needs too."""
    legal_days: Days = 60
    """Days past due that legal action needs too, so that a forecast alone never starts it."""
    reasons: int = Field(3, ge=0, le=10)
    """Reasons given for each account."""

    @model_validator(mode="before")
    @classmethod
    def _month_as_text(cls, values: object) -> object:
        if isinstance(values, dict) and not isinstance(values.get("as_of"), int | None):
            return values | {"as_of": str(values["as_of"])}
        return values

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        if not self.contact_pd <= self.restructure_pd <= self.legal_pd:
            raise ValueError(
                f"contact_pd, restructure_pd and legal_pd must rise (got {self.contact_pd}, "
                f"{self.restructure_pd} and {self.legal_pd})"
            )
        return self


class PortfolioStudy(Settings):
    """What `obligor portfolio` runs."""

    title: str | None = None
    """The heading of the report."""
    card: OneOrMore[Path] = ()
    """Saved cards: an application card, a behavioural card, or one of each."""
    card_label: Label | None = None
    """The label that an application card predicts, if it was not built from one."""
    panel: PanelSettings
    read: Reading = Reading()
    labels: LabelChoice = LabelChoice()
    vintages: VintageSettings = VintageSettings()
    diagnosis: DiagnosisSettings = DiagnosisSettings()
    behaviour: Behaviour | None = None
    """With this section, even an empty one, a behavioural card is built, unless `card` has one."""
    collections: CollectionSettings = CollectionSettings()
