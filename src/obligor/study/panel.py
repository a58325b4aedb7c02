"""Settings for a payment history, and for the review of a loan book."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from obligor.study.label import Label
from obligor.study.values import OneOrMore, Settings

Code: TypeAlias = Annotated[str, BeforeValidator(str)]
Days: TypeAlias = Annotated[int, Field(ge=0, le=30_000)]
Exit: TypeAlias = Literal["closed", "written_off", "transferred", "open"]
Period: TypeAlias = Literal["month", "quarter"]

PANEL_BATCH_ROWS = 2**24
"""Loan-months are a few bytes each, so a batch holds more of them than it would of loans."""


class PanelSettings(Settings):
    """The `[panel]` section: one row per loan and month, and what to do about its faults."""

    data: Path | None = None
    """The payment history, relative to the study file."""
    loans: Path | None = None
    """A table with one row per loan, joined by id."""
    id: str
    """The column that names each loan."""
    loan_id: str | None = None
    """The id column of the loan table, if it has another name."""
    month: str
    """A date, a number such as 202403, or a whole number that rises by one each month."""
    dpd: str | None = None
    """Days past due."""
    months_late: str | None = None
    """Months delinquent, in place of `dpd`. Each counts as 30 days."""
    status: str | None = None
    """A status code, in place of `dpd`. `codes` gives each one's meaning."""
    codes: dict[Code, Days | Literal["closed", "written_off", "unknown"]] = {}
    """Codes in the delinquency column, each with its days past due or its meaning."""
    exit: str | None = None
    """A code in the month that a loan ends."""
    exits: dict[Code, Exit] = {}
    """The meaning of each exit code. Plain words such as prepaid and charged off need none."""

    balance: str | None = None
    """What is owed at the end of the month."""
    payment: str | None = None
    """What was paid in the month."""
    due: str | None = None
    """The instalment or minimum payment of the month."""
    limit: str | None = None
    """The credit limit in the month."""
    income: str | None = None
    """Interest and fees earned in the month."""
    write_off: str | None = None
    """The amount written off in the month, or a flag."""
    recovery: str | None = None
    """The amount recovered in the month."""

    originated: str | None = None
    """When the loan was made. This and the next columns may be in either table."""
    mob: str | None = None
    """Months on book, a column of the panel, in place of `originated`."""
    term: Annotated[int, Field(ge=1)] | str | None = None
    """The term in months: a column, or one number for the whole product."""
    amount: str | None = None
    """The amount lent. Without it, the first balance above zero."""
    rate: str | None = None
    """The interest rate."""
    tier: str | None = None
    """The risk tier or grade."""
    score: str | None = None
    """The score at origination."""
    weight: str | None = None
    """A sampling weight. Only its ratios matter."""
    count: str | None = None
    """How many loans each id stands for."""
    segments: OneOrMore[str] = ()
    """Columns, such as channel, to split vintages by and to search for a cause."""
    min_segment_loans: int = Field(20, ge=1)
    """Fewest loans for a segment to be named. Rarer ones are pooled."""

    first_due_mob: int = Field(1, ge=0, le=24)
    """The month on book in which the first instalment falls due."""
    repeats: Literal["refuse", "worst"] = "refuse"
    """Two rows for one loan and month: refuse them, or keep the more delinquent."""
    gaps: Literal["absent", "carry", "refuse"] = "absent"
    """A month without a status inside a history: unknown, the same as before, or refused."""
    vanished: Literal["censor", "closed", "refuse"] = "censor"
    """A loan that stops with no known exit: unknown from then on, repaid, or refused."""

    @property
    def files(self) -> dict[str, Path]:
        """The settings that name a file."""
        return {key: path for key in ("data", "loans") if (path := getattr(self, key))}

    @property
    def shows_write_offs(self) -> bool:
        return bool(self.write_off or self.exit or "written_off" in self.codes.values())

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        if sum(each is not None for each in (self.dpd, self.months_late, self.status)) != 1:
            raise ValueError(
                "name exactly one of dpd (--dpd), months_late (--months-late) and status (--status)"
            )
        if self.originated and self.mob:
            raise ValueError("give originated or mob, not both")
        if self.exits and not self.exit:
            raise ValueError("exits needs exit (--exit), the column that holds those codes")
        return self


class VintageSettings(Settings):
    """Which vintage curves are drawn."""

    period: Period = "month"
    """The length of a cohort."""
    levels: Annotated[OneOrMore[Annotated[Days, Field(ge=1)]], Field(min_length=1)] = (30, 60, 90)
    """Days past due, each of which gets an `ever` and an `at` curve."""


class DiagnosisSettings(Settings):
    """How vintages are judged."""

    days: Days = Field(30, ge=1)
    """The delinquency whose first occurrence is studied."""
    false_alarm_rate: float = Field(0.05, gt=0, lt=1)
    """The most that a calm book may be flagged, over all the patterns tried."""
    min_ratio: float = Field(1.1, ge=1)
    """The smallest change worth naming, as a multiple of the usual rate."""
    burst_mob: int = Field(4, ge=1)
    """The last month on book of an early burst."""
    early_mob: int = Field(3, ge=1)
    """The age at which a cohort is compared with earlier ones."""
    percentile: float = Field(90, gt=0, lt=100)
    """A cohort above this percentile of earlier ones gets a warning."""
    min_earlier: int = Field(5, ge=1)
    """Fewest earlier cohorts for that comparison."""
    lifetime_mob: int | None = Field(None, ge=2)
    """The age taken as a lifetime. Without it, the oldest that a third of cohorts have reached."""
    confidence: float = Field(0.9, gt=0, lt=1)
    """The coverage of a projection's interval."""


class LabelChoice(Settings):
    """The labels that are compared."""

    names: OneOrMore[str] | None = None
    """Without it, the usual labels that fit the product."""
    indeterminate_from: int | None = Field(None, ge=1)
    """Days past due from which a loan that is not bad is not good either."""
    eventual_days: Days = Field(90, ge=1)
    """A loan is an eventual bad if it ever reaches this, or is written off."""

    @model_validator(mode="after")
    def _names_are_labels(self) -> Self:
        for name in self.names or ():
            Label.parts(name)
        return self


USUAL_LABELS = (
    "fpd1",
    "fpd30",
    "dpd30_within_mob3",
    "dpd30_within_mob6",
    "dpd60_within_mob6",
    "dpd90_at_mob6",
    "dpd60_within_mob12",
    "dpd90_within_mob12",
)
