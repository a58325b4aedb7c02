"""Hold out columns that must not reach a card unless the modeller asks for them."""

import re
from typing import NamedTuple

from obligor.binning.category_tally import CategoryTally
from obligor.binning.features import Tally
from obligor.data import vocabulary
from obligor.data.stages import count_distinct
from obligor.engine import Rows
from obligor.errors import quoted

AFTER_LENDING = "after lending"
PROTECTED = "protected"
# Text with more values than this, in which the average value occurs less than twice, is free text.
_MANY_TEXTS = 50
# A column named like an id is one if it has this many values per row. Fewer are a code.
_ID_VALUES_PER_ROW = 0.1
# Whole numbers that chance would repeat this often, and that never repeat, were issued in turn.
_EXPECTED_REPEATS = 12


class Verdict(NamedTuple):
    """Where a column leaves, and why."""

    step: str
    reason: str


A_DATE = Verdict("date", "A date does not carry over to new loans. Derive months_between instead.")


def verdict_by_name(name: str) -> Verdict | None:
    """What the name alone settles."""
    if word := vocabulary.after_lending_word(name):
        return Verdict(AFTER_LENDING, f"Known only after lending, by its name: {quoted(word)}.")
    if vocabulary.is_outcome(name):
        return Verdict("outcome", "Named like an outcome.")
    if vocabulary.is_weight(name):
        return Verdict("weight", "Named like a sampling weight. To use it as one, set weight.")
    if attribute := vocabulary.protected_attribute(name):
        return _protected(attribute)
    if vocabulary.is_period(name):
        return A_DATE
    if vocabulary.is_own_grade_or_price(name):
        reason = "The lender's own grade or price, which would make the card circular."
        return Verdict("own grade or price", reason)
    return None


def _protected(attribute: str) -> Verdict:
    return Verdict(PROTECTED, f"A protected attribute: {attribute}.")


def verdict_by_values(name: str, tally: Tally, rows: Rows, plain_rows: bool) -> Verdict | None:
    """Ids, free text, and protected attributes under another name.

    `plain_rows` says that each row is one loan, so that the tally also counts rows.
    """
    filled = tally.all_counts[:-1, :2].sum()
    distinct = tally.distinct
    many = distinct is None or distinct > max(_MANY_TEXTS, _ID_VALUES_PER_ROW * filled)
    if vocabulary.is_id(name) and (many or distinct == filled > 1):
        return Verdict("id", "An identifier: named like one, with few repeats.")
    if isinstance(tally, CategoryTally):
        values = frozenset(category.lower() for category in tally.categories)
        if attribute := vocabulary.protected_attribute(name, values):
            return _protected(attribute)
        if distinct is None or distinct > max(_MANY_TEXTS, filled / 2):
            shown = "over 10,000" if distinct is None else f"{distinct:,}"
            return Verdict("free text", f"Free text or an identifier: {shown} distinct values.")
    elif tally.whole and _are_dates([value for value in tally.extremes if value > 0]):
        return A_DATE
    elif plain_rows and tally.whole and not tally.repeats and tally.extremes:
        span = max(tally.extremes) - min(tally.extremes) + 1
        crowded = filled <= span <= filled**2 / (2 * _EXPECTED_REPEATS)
        if crowded and count_distinct(rows, name) == filled:
            return Verdict("id", "An identifier or row number: whole numbers that never repeat.")
    return None


def _are_dates(values: list[float]) -> bool:
    """Whether a column's extreme values all read as 201903 or 20190315."""
    date = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])?")
    return len(values) > 2 and all(date.fullmatch(f"{value:.0f}") for value in values)
