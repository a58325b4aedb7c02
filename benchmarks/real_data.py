"""The real loan files, in the folder that OBLIGOR_DATA names. They are not part of the project."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

import obligor

FOLDER = Path(os.environ["OBLIGOR_DATA"]) if os.environ.get("OBLIGOR_DATA") else None
_OFF_POLICY = "Does not meet the credit policy. Status:"


@dataclass(frozen=True)
class Book:
    """A file with an outcome, and the columns on which tools are compared."""

    file: str
    target: str
    bad: list[Any]
    good: list[Any] = field(default_factory=list)
    special: list[float] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    only: list[str] | None = None

    @property
    def path(self) -> Path:
        assert FOLDER is not None, "set OBLIGOR_DATA to the folder of real loan files"
        return FOLDER / self.file

    @property
    def outcome(self) -> dict[str, Any]:
        return {"target": self.target, "bad": self.bad, "good": self.good}

    def load(self) -> pl.DataFrame:
        """The candidates, and the outcome as a column `bad` of 0 and 1."""
        table = obligor.read(self.path)
        features = table.select(self.only) if self.only else table.drop(self.target, *self.without)
        return features.with_columns(bad=table[self.target].is_in(self.bad).cast(pl.Int8))


BOOKS = {
    "German": Book("german_credit.csv", "class", [2]),
    "HMEQ": Book("hmeq.csv", "BAD", [1]),
    "HELOC": Book("heloc.csv.gz", "RiskPerformance", ["Bad"], special=[-7, -8, -9]),
    "Give Me": Book(
        "give_me_some_credit.csv.zip",
        "SeriousDlqin2yrs",
        [1],
        special=[96, 98],
        without=["unnamed_1"],
    ),
    "Lending Club": Book(
        "lending_club_2007_2011.csv.gz",
        "loan_status",
        ["Charged Off", _OFF_POLICY + "Charged Off"],
        ["Fully Paid", _OFF_POLICY + "Fully Paid"],
        only=[
            "loan_amnt",
            "term",
            "emp_length",
            "home_ownership",
            "annual_inc",
            "verification_status",
            "purpose",
            "dti",
            "delinq_2yrs",
            "fico_range_low",
            "inq_last_6mths",
            "mths_since_last_delinq",
            "mths_since_last_record",
            "open_acc",
            "pub_rec",
            "revol_bal",
            "revol_util",
            "total_acc",
            "pub_rec_bankruptcies",
        ],
    ),
    "Auto": Book(
        "auto_accepts.csv",
        "bad_ind",
        [1],
        without=["application_id", "account_number", "weight", "vehicle_make"],
    ),
}
