"""How files are read: the `[read]` section."""

import re
from typing import Literal, TypeAlias

from pydantic import Field, field_validator

from obligor.errors import quoted
from obligor.study.values import OneOrMore, Settings

Kind: TypeAlias = Literal["number", "text", "date", "boolean"]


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
    separator: str | None = None
    """The character between fields, or `tab`."""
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

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        # A tab is hard to type in a shell.
        character = "\t" if given in ("tab", r"\t") else given
        if character is not None and not re.fullmatch(r"[\t -!#-~]", character):
            raise ValueError(
                "should be tab, or one ASCII character other than a double quote "
                f"(got {quoted(given)})"
            )
        return character
