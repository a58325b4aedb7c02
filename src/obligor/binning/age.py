"""The age-62 rule: every age from 62 up gets at least the best points of any younger age.

After US Regulation B, 12 CFR 1002.6(b)(2).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from obligor.binning.number_tally import NumberTally
from obligor.card.rules import InRange, Rule
from obligor.data import vocabulary
from obligor.study.binning import Shape

if TYPE_CHECKING:
    from obligor.binning.binned import Binned

ELDERLY = 62
# The middle of any book of adults lies in this range, if the column is in years.
_USUAL_AGES = (16, 100)


@dataclass(frozen=True)
class AgeRule:
    """How a column measures age."""

    in_years: bool
    rises_with_age: bool

    @classmethod
    def of(cls, name: str, tally: NumberTally) -> "AgeRule":
        """From the column's name and middle value: years, months, days before now or birth year."""
        # Manual cuts leave only the extreme values to judge by.
        values = sorted(tally.extremes) or [float(ELDERLY)]
        middle = values[len(values) // 2]
        if tally.digits and len(tally.lows):
            middle = tally.median
        birth_year = vocabulary.counts_from_birth(name) and 1900 < middle < 2100
        birth_date = 19_000_000 < middle < 21_000_000
        rises = middle >= 0 and not birth_year and not birth_date
        return cls(_USUAL_AGES[0] <= middle <= _USUAL_AGES[1] + 20 * (not tally.digits), rises)

    @property
    def safe_shape(self) -> Shape:
        return "descending" if self.rises_with_age else "ascending"

    def order(self, rules: Sequence[Rule]) -> list[tuple[int, int]]:
        """Pairs of bins, of which the first must get at least the points of the second.

        In another unit than years, points must not fall with age anywhere.
        """
        intervals = [
            (test.ends, rule.bin)
            for rule in rules
            for test in rule.when
            if isinstance(test, InRange)
        ]
        if not self.in_years:
            steps = pairwise(at for _, at in intervals)
            return [(b, a) if self.rises_with_age else (a, b) for a, b in steps]
        younger = [at for (low, _), at in intervals if low < ELDERLY]
        older = [at for (_, high), at in intervals if high > ELDERLY]
        return [(old, young) for old in older for young in younger if old != young]

    def holds(self, binned: "Binned") -> bool:
        return all(binned.woe[a] >= binned.woe[b] for a, b in self.order(binned.rules))
