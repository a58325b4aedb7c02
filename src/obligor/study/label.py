"""Definitions of bad from a payment history. They are values, so a card can store them."""

import re
from math import ceil
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from obligor.errors import quoted
from obligor.study.values import Settings

DAYS_IN_MONTH = 30
WRITE_OFF_DAYS = 30_000
"""No loan is this late, so only a write-off, which is bad at every level, reaches it."""
_WRITE_OFF = re.compile(r"writeoff_within_mob(\d{1,3})")
_NAME = re.compile(r"fpd(?P<first>\d{1,4})|dpd(?P<days>\d{1,4})_(?P<kind>within|at)_mob(\d{1,3})")


class Label(Settings):
    """A definition of bad. Its name stands for it wherever a label is expected.

    >>> Label.named("dpd90_at_mob6").meaning
    '90 or more days past due, or written off, at month 6 on book'
    """

    kind: Literal["fpd", "within", "at"]
    """First-payment default, a level reached at any time up to `mob`, or the state at `mob`."""
    days: int = Field(ge=1, le=WRITE_OFF_DAYS)
    """Days past due that make a loan bad."""
    mob: int | None = Field(None, ge=0)
    """The month on book. First-payment default has none."""
    indeterminate_from: int | None = Field(None, ge=1)
    """Days past due from which a loan that is not bad is not good either."""

    @staticmethod
    def parts(name: str) -> dict[str, Any]:
        """The fields that a name spells."""
        if match := _WRITE_OFF.fullmatch(name.strip().lower()):
            return {"kind": "within", "days": WRITE_OFF_DAYS, "mob": int(match[1])}
        match = _NAME.fullmatch(name.strip().lower())
        if match is None:
            raise ValueError(
                f"{quoted(name)} is not a label. Write fpdN, dpdN_within_mobK, dpdN_at_mobK or "
                "writeoff_within_mobK, such as fpd30 or dpd90_within_mob12"
            )
        if match["first"]:
            return {"kind": "fpd", "days": int(match["first"])}
        return {"kind": match["kind"], "days": int(match["days"]), "mob": int(match[4])}

    @staticmethod
    def is_name(name: object) -> bool:
        """Whether this is how a label, or a behavioural outcome, is spelt."""
        forms = (_NAME, _WRITE_OFF, r"dpd\d+_next_\d+m")
        return any(re.fullmatch(form, str(name)) for form in forms)

    @classmethod
    def named(cls, name: str, indeterminate_from: int | None = None) -> Self:
        return cls.checked({"name": name, "indeterminate_from": indeterminate_from})

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        values = {"name": values} if isinstance(values, str) else values
        if isinstance(values, dict) and "name" in values:
            rest = {key: value for key, value in values.items() if key != "name"}
            return cls.parts(str(values["name"])) | rest
        return values

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.kind == "fpd") != (self.mob is None):
            raise ValueError("within and at need a mob, and fpd takes none")
        if (self.indeterminate_from or 0) >= self.days:
            raise ValueError(
                f"indeterminate_from = {self.indeterminate_from} must be below the {self.days} "
                f"days of {self.name}"
            )
        return self

    @property
    def is_write_off(self) -> bool:
        return self.kind == "within" and self.days == WRITE_OFF_DAYS

    @property
    def name(self) -> str:
        if self.is_write_off:
            return f"writeoff_within_mob{self.mob}"
        if self.kind == "fpd":
            return f"fpd{self.days}"
        return f"dpd{self.days}_{self.kind}_mob{self.mob}"

    @property
    def meaning(self) -> str:
        if self.is_write_off:
            return f"written off by month {self.mob} on book"
        if self.kind == "fpd":
            return f"first instalment unpaid {self.days} day{'s' * (self.days > 1)} after it is due"
        when = "at" if self.kind == "at" else "by"
        return f"{self.days} or more days past due, or written off, {when} month {self.mob} on book"

    def horizon(self, first_due_mob: int) -> int:
        """The month on book by which every loan's label is known."""
        if self.mob is not None:
            return self.mob
        return first_due_mob + ceil((self.days - 1) / DAYS_IN_MONTH)
