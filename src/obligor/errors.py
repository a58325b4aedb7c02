"""The one kind of refusal, and the wording that messages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

IN_MEMORY = "the table"
"""What a sentence calls data that has no file name."""


class ObligorError(Exception):
    """Input that Obligor refuses. The message names the cause and what to do."""

    def __str__(self) -> str:
        """With a capital, where it opens with data that has no file name."""
        return re.sub(rf"^{IN_MEMORY}(?=[ ,:])", IN_MEMORY.capitalize(), super().__str__())


def quoted(value: object, longest: int = 60) -> str:
    """A user's value as it appears in a message: in quotes, on one line, cut if long."""
    text = str(value)
    return repr(text if len(text) <= longest else text[: longest - 1] + "…")


def listed(values: Iterable[object], most: int = 8) -> str:
    """Quoted values in a row.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    shown = [quoted(value) for value in values]
    rest = len(shown) - most
    return ", ".join(shown[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists the choices."""
    choices = list(choices)
    match = nearest(word, choices)
    return f"Did you mean {quoted(match)}?" if match else f"Choose from {listed(choices, 12)}."


def counted(number: float, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
