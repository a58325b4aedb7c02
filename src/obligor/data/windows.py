"""The dates of each stage: checked where a study names them, and chosen where it does not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.horizon import months_later
from obligor.errors import ObligorError, quoted
from obligor.study.stages import Stages, Window

# An automatic stage further than this from its share would starve a stage.
_TOLERATED_SHARES = (0.25, 3.0)
# The history is long enough for gaps if they leave this share of the loans.
_LEAST_KEPT = 1 / 3
_MOST_STARTS = 1000


@dataclass(frozen=True)
class Timeline:
    """The days of each stage, and what they cannot give."""

    windows: dict[str, Window] = field(default_factory=dict)
    """Empty where the loans are not split by date."""
    no_test_reason: str | None = None
    overlaps: tuple[str, ...] = ()
    """A sentence for each stage that starts before the last one's outcomes are settled."""


class Calendar:
    """Loans per decision day."""

    def __init__(self, loans: Mapping[date, float], column: str) -> None:
        self.column = column
        self.days = pl.Series(sorted(loans), dtype=pl.Date)
        self.first, self.last = min(loans), max(loans)
        self._up_to = np.concatenate([[0], np.cumsum([loans[day] for day in self.days])])
        self.total = float(self._up_to[-1])

    def settled_before(self, starts: pl.Series, horizon: int) -> Floats:
        """How many loans have their outcome before each start."""
        ends = months_later(self.days, horizon).to_numpy()
        return np.asarray(self._up_to[ends.searchsorted(starts.to_numpy())], dtype=np.float64)

    def span(self, first: date, last: date) -> Window | None:
        """The first and last day with a loan in a window."""
        inside = self.days.filter(self.days.is_between(first, last))
        return (inside[0], inside[-1]) if len(inside) else None

    def last_settled(self, start: date, horizon: int) -> date:
        """The last day whose loans have their outcome before `start`."""
        last: date = self.days.filter(months_later(self.days, horizon) < start)[-1]
        return last

    def __str__(self) -> str:
        return f"{quoted(self.column)} runs from {self.first} to {self.last}"


def plan_windows(
    calendar: Calendar, settings: Stages, calibrate_share: float, horizon: int | None
) -> Timeline:
    """The windows that the study names, or the latest loans as test, after a gap if possible."""
    if settings.windows:
        return _named(calendar, settings, horizon)
    fixed = settings.test_from
    if fixed and not calendar.first < fixed <= calendar.last:
        raise ObligorError(f"stages.test_from = {fixed} leaves a stage empty: {calendar}.")
    if not fixed and not settings.test_share:
        return Timeline(no_test_reason="stages.test_share is 0")
    gaps = [horizon, 0] if horizon and not settings.allow_overlap else [0]
    for gap in gaps:
        # Failing a period of its own, the calibrate stage is drawn from the train period.
        for share in (calibrate_share, 0.0) if calibrate_share and not gap else (calibrate_share,):
            if windows := _chosen(calendar, settings.test_share, share, gap, fixed):
                why = "The history is too short to leave a gap." if len(gaps) > 1 else _ALLOWED
                overlaps = _overlaps(calendar, windows, horizon)
                return Timeline(windows, None, tuple(f"{each} {why}" for each in overlaps))
    reason = f"no date from {calendar.first} to {calendar.last} splits off a later period"
    return Timeline(no_test_reason=reason)


_ALLOWED = "The study allows this overlap."


def _named(calendar: Calendar, settings: Stages, horizon: int | None) -> Timeline:
    windows = settings.windows
    for stage, (first, last) in windows.items():
        if calendar.span(first, last) is None:
            raise ObligorError(
                f"stages.{stage} = [{first}, {last}] holds no loans. Among loans with a settled "
                f"outcome, {calendar}."
            )
    overlaps = _overlaps(calendar, windows, horizon)
    if overlaps and horizon and not settings.allow_overlap:
        raise ObligorError(
            f"{overlaps[0]} {_working_windows(calendar, windows, horizon)} To accept the overlap, "
            "set stages.allow_overlap = true."
        )
    no_test = None if "test" in windows else "the study names no test window"
    return Timeline(windows, no_test, tuple(f"{each} {_ALLOWED}" for each in overlaps))


def _settles(day: date, horizon: int) -> date:
    settled: date = months_later(pl.Series([day]), horizon)[0]
    return settled


def _overlaps(calendar: Calendar, windows: dict[str, Window], horizon: int | None) -> list[str]:
    spans = [(stage, span) for stage, each in windows.items() if (span := calendar.span(*each))]
    return [
        f"The {later} stage starts on {first}, but the {horizon}-month outcomes of the {earlier} "
        f"loans are not settled until {_settles(last, horizon)}."
        for (earlier, (_, last)), (later, (first, _)) in pairwise(spans)
        if horizon and first <= _settles(last, horizon)
    ]


def _working_windows(calendar: Calendar, windows: dict[str, Window], horizon: int) -> str:
    """The named windows moved later, or failing that any windows that keep the gaps."""
    moved: dict[str, Window] | None = {}
    earliest = calendar.first
    for stage, (first, last) in windows.items():
        start = max(first, earliest)
        span = calendar.span(start, last) or calendar.span(start, start + (last - first))
        if span is None or moved is None:
            moved = None
            break
        moved[stage] = (start, max(last, span[1]))
        earliest = _settles(span[1], horizon) + timedelta(days=1)
    if moved is None:
        found = _chosen(calendar, 0.25, 0.25 * (len(windows) == 3), horizon, None, lenient=True)
        moved = dict(zip(windows, found.values(), strict=True)) if found else None
    if moved is None:
        return f"No dates keep the gaps, since {calendar}: drop a stage, or shorten the horizon."
    listed = ", ".join(f"{stage} = [{first}, {last}]" for stage, (first, last) in moved.items())
    return f"These dates would work: {listed}."


def _chosen(
    calendar: Calendar,
    test_share: float,
    calibrate_share: float,
    gap: int,
    test_from: date | None,
    lenient: bool = False,
) -> dict[str, Window] | None:
    """The starts, on the 1st of a month if possible, whose stages come nearest to their shares."""
    least, most = (0, np.inf) if lenient else _TOLERATED_SHARES
    for days in (calendar.days.dt.month_start().unique().sort(), calendar.days):
        starts = days.gather_every(len(days) // _MOST_STARTS + 1)
        tests = pl.Series([test_from]) if test_from else starts
        # Test starts run down the rows, and calibrate starts along the columns.
        test = calendar.total - calendar.settled_before(tests, 0)[:, None]
        train = calendar.settled_before(tests, gap)[:, None]
        wanted = [] if test_from else [(test, test_share)]
        kept = train + test
        if calibrate_share:
            calibrate = train - calendar.settled_before(starts, 0)
            train = calendar.settled_before(starts, gap)[None, :]
            kept = train + calibrate + test
            wanted.append((calibrate, calibrate_share))
        usable = (
            (train > 0) & (test > 0) & (kept > (0 if lenient else _LEAST_KEPT) * calendar.total)
        )
        miss = np.zeros(usable.shape)
        for loans, share in wanted:
            ratio = loans / np.maximum(kept, 1) / share
            usable &= (loans > 0) & (ratio >= least) & (ratio <= most)
            miss += np.abs(ratio - 1) * share
        if not usable.any():
            continue
        row, column = divmod(int(np.where(usable, miss, np.inf).argmin()), usable.shape[1])
        firsts = {"train": calendar.first, "calibrate": starts[column], "test": tests[row]}
        if not calibrate_share:
            del firsts["calibrate"]
        lasts = [calendar.last_settled(start, gap) for start in list(firsts.values())[1:]]
        ends = zip(firsts.values(), [*lasts, calendar.last], strict=True)
        return dict(zip(firsts, ends, strict=True))
    return None
