"""Read ages from numbers in any usual unit, and from the labels of age bands."""

import math
import re

YOUNGEST, OLDEST = 14, 120
DAYS_A_YEAR = 365.25
_UNITS = (1.0, 1 / 12, 1 / DAYS_A_YEAR)


def years_per_unit(typical: float) -> float | None:
    """What turns a column into years, given a typical value. Some count back from today.

    >>> years_per_unit(41), years_per_unit(-480) * 12, years_per_unit(1975)
    (1.0, -1.0, None)
    """
    fitting = (unit for unit in _UNITS if YOUNGEST <= abs(typical) * unit <= OLDEST)
    return next((math.copysign(unit, typical) for unit in fitting), None)


def band_of(label: str) -> tuple[float, float] | None:
    """The ages `[low, high)` that a label names, in whole years.

    >>> band_of("25-34"), band_of("<25"), band_of("65+"), band_of("over 61"), band_of("senior")
    ((25, 35), (-inf, 25), (65, inf), (62, inf), None)
    """
    text = label.strip().lower()
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    if not 1 <= len(numbers) <= 2 or max(numbers) < YOUNGEST:
        return None
    if len(numbers) == 2:
        open_high = text.endswith(")") or "under" in text or "<" in text
        return numbers[0] + text.startswith("("), numbers[1] + (not open_high)
    age = numbers[0]
    for pattern, band in (
        (r"\+|>=|≥|plus|(and|or) (over|above|older|more|up)", (age, math.inf)),
        (r"<=|≤|up to|(and|or) (under|below|younger|less)", (-math.inf, age + 1)),
        (r">|over|above|older|more than", (age + 1, math.inf)),
        (r"<|under|below|younger|less than", (-math.inf, age)),
        (r"^\d+s$", (age, age + 10)),
        (r"^\d+$", (age, age + 1)),
    ):
        if re.search(pattern, text):
            return band
    return None
