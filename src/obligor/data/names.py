"""Find a column by name, however it is cased or padded."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from obligor.errors import ObligorError, quoted, suggestion

T = TypeVar("T")

# Columns that Obligor adds to a batch. The prefix keeps them apart from the user's.
INTERNAL = "__obligor_"
ROW = INTERNAL + "row"
LINE = INTERNAL + "line"
PART = INTERNAL + "part"
RAGGED = INTERNAL + "ragged"
BAD = INTERNAL + "bad"
UNSETTLED = INTERNAL + "unsettled"
UNOBSERVED = INTERNAL + "unobserved"
WEIGHT = INTERNAL + "weight"
COUNT = INTERNAL + "count"
STAGE = INTERNAL + "stage"


def own_columns(schema: Mapping[str, T]) -> dict[str, T]:
    """A schema without the columns that Obligor added."""
    return {name: dtype for name, dtype in schema.items() if not name.startswith(INTERNAL)}


def tidy_name(name: object) -> str:
    """A name without padding or line breaks."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def name_key(name: str) -> str:
    """What two spellings of one name share.

    >>> name_key(" Annual  Inc") == name_key("annual_inc")
    True
    """
    return re.sub(r"[ _-]+", "_", tidy_name(name).casefold())


def column_names(cells: Sequence[object], where: str) -> list[str]:
    """Tidy names from a header. Blank ones are numbered, and repeats refused."""
    first: dict[str, int] = {}
    names = []
    for position, cell in enumerate(cells, start=1):
        name = tidy_name("" if cell is None else cell) or f"unnamed_{position}"
        if first.setdefault(name.casefold(), position) != position:
            raise ObligorError(
                f"{where}: the column name {quoted(name)} is repeated, in columns "
                f"{first[name.casefold()]} and {position}. Rename or remove one."
            )
        if name.startswith(INTERNAL) or (name.startswith("^") and name.endswith("$")):
            raise ObligorError(f"{where}: the column name {quoted(name)} is reserved. Rename it.")
        names.append(name)
    return names


class Names:
    """A set of names to look others up in."""

    def __init__(self, names: Iterable[str], where: str) -> None:
        self._names = dict.fromkeys(names)
        self.where = where

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._names:
            found[name_key(name)].append(name)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def get(self, name: str) -> str | None:
        """The one name that `name` spells, if there is one."""
        if name in self._names:
            return name
        alike = self._by_key.get(name_key(name), [])
        if len(alike) > 1:
            alike = [each for each in alike if each.casefold() == tidy_name(name).casefold()]
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str, role: str) -> str:
        """As `get`, but a refusal says which setting asked for the name."""
        if (found := self.get(name)) is None:
            advice = suggestion(name, self._names)
            raise ObligorError(f"{self.where} has no column {quoted(name)} ({role}). {advice}")
        return found
