"""Months as periods, and periods that are too small pooled with those that follow."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from obligor.monitoring.tally import Key, Tally, summed


def period_name(month: int, length: str) -> str:
    """Text that sorts by time.

    >>> period_name(652, "month"), period_name(652, "quarter")
    ('2024-05', '2024-Q2')
    """
    year, index = 1970 + month // 12, month % 12
    return f"{year:04}-{index + 1:02}" if length == "month" else f"{year:04}-Q{index // 3 + 1}"


def missing_periods(periods: Sequence[str]) -> list[str]:
    """Those between the first and the last that are not there.

    >>> missing_periods(["2023-Q3", "2024-Q2"])
    ['2023-Q4', '2024-Q1']
    """
    first, last = periods[0], periods[-1]
    months = range(12 * (int(first[:4]) - 1970), 12 * (int(last[:4]) - 1969))
    names = {period_name(month, "quarter" if "Q" in first else "month") for month in months}
    return sorted(name for name in names - set(periods) if first < name < last)


@dataclass(frozen=True)
class Span:
    """One period of one segment, or several that are pooled."""

    first: str
    last: str
    everyone: Tally
    booked: Tally | None
    is_short: bool = False
    """It is still too small to judge, and waits for the next period."""

    def __add__(self, later: "Span") -> "Span":
        booked = [each for each in (self.booked, later.booked) if each]
        everyone = self.everyone + later.everyone
        return Span(self.first, later.last, everyone, summed(booked) if booked else None)

    @property
    def names(self) -> dict[str, Any]:
        """A table's columns for it. A pool goes by its last period, when it could be judged."""
        return {"period": self.last, "pooled_from": self.first}


def spans_by_segment(tallies: Mapping[Key, Tally], length: str) -> dict[str, list[Span]]:
    """Each segment's periods, in order. The tallies must be in order too."""
    found: dict[str, dict[str, Span]] = defaultdict(dict)
    for key, tally in tallies.items():
        name, own = period_name(key.month, length), found[key.segment]
        span = Span(name, name, tally, tally if key.booked else None)
        own[name] = own[name] + span if name in own else span
    return {segment: list(own.values()) for segment, own in found.items()}


def pooled(spans: Iterable[Span], is_enough: Callable[[Span], bool]) -> list[Span]:
    """Pools fill from the start, so that a new period never changes what was said of the past."""
    pools: list[Span] = []
    open_: Span | None = None
    for span in spans:
        open_ = open_ + span if open_ else span
        if is_enough(open_):
            pools.append(open_)
            open_ = None
    if open_:
        pools.append(Span(open_.first, open_.last, open_.everyone, open_.booked, is_short=True))
    return pools
