"""Whether the Gini has fallen from its peak, and whether it fell at once or bit by bit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from obligor.arrays import Floats
from obligor.monitoring.cohorts import Cohort
from obligor.monitoring.signals import Judge, Signal, State

_WINDOWS = (1, 2, 3, 6)
"""How many of the latest cohorts are taken together, so that small ones can add up to evidence."""
# A stretch is the peak by what it shows at the least, so a short lucky one loses to a long one.
_PEAK_ERRORS = 3.0
_RECOVERY_ERRORS = 1.5
_CLEARLY_BETTER_FIT = 3.0
_GRADUAL_FROM = 3
_LONGEST_LOOK_BACK = 36
# A cut-off was raised if this share of an earlier cohort scored under all but a few overrides.
_CUT, _OVERRIDES = 0.1, 0.01
SUDDEN, GRADUAL, UNCLEAR = "sudden", "gradual", "unclear"
_CAUSES = {
    SUDDEN: "The fall is sudden, which points to a change in data, policy or channel",
    GRADUAL: "The fall is gradual, which points to a card that is ageing",
    UNCLEAR: "It is too early to tell a sudden fall from a gradual one",
}


class Level(NamedTuple):
    """Over some cohorts, the Gini less the Gini that was expected of their scores."""

    gap: float
    variance: float
    shared: float
    """The variance of the expected Gini, which cohorts with like scores have in common."""
    start: int
    stop: int

    def at_least(self, errors: float) -> float:
        return self.gap - errors * math.sqrt(self.variance)


class Fall(NamedTuple):
    size: float
    z: float
    peak: Level | None
    """None for the baseline."""
    recent: Level

    @property
    def tests(self) -> int:
        """How many such falls were looked at. A peak could have been in any earlier cohort."""
        return 2 * len(_WINDOWS) * (self.recent.start if self.peak else 1)


@dataclass(frozen=True)
class History:
    """Cohorts that can be ranked. Without a baseline, a gap is the Gini itself."""

    cohorts: Sequence[Cohort]
    gaps: Floats
    variances: Floats
    shared: Floats
    weights: Floats
    has_baseline: bool

    @classmethod
    def of(cls, cohorts: Sequence[Cohort]) -> "History":
        known = all(each.expected for each in cohorts)
        expected, shared = np.array([(known and e.expected) or (0.0, 0.0) for e in cohorts]).T
        ginis, bads, goods = np.array(
            [(c.counts.gini, c.counts.effective_bads, c.counts.effective_goods) for c in cohorts]
        ).T
        # A lucky cohort also understates its own variance, so that is at least the usual one.
        usual = expected if known else ginis.cumsum() / np.arange(1, len(ginis) + 1)
        least = np.maximum(1 - usual**2, 0.01) / 4 * (1 / bads + 1 / goods)
        variances, gaps = np.maximum([each.variance for each in cohorts], least), ginis - expected
        return cls(cohorts, gaps, variances, shared, bads, known)

    def level(self, start: int, stop: int) -> Level:
        at = slice(start, stop)
        share = self.weights[at] / self.weights[at].sum()
        gap, shared = float(share @ self.gaps[at]), float(share @ self.shared[at])
        return Level(gap, float(share**2 @ self.variances[at]), shared, start, stop)

    def peaks(self) -> list[Level | None]:
        """For each cohort, the surest high stretch before it."""
        found: list[Level | None] = [None]
        for stop in range(1, len(self.gaps)):
            starts = range(max(stop - _LONGEST_LOOK_BACK, 0), stop)
            levels = [*filter(None, found[-1:]), *(self.level(start, stop) for start in starts)]
            found.append(max(levels, key=lambda e: e.at_least(_PEAK_ERRORS)))
        return found

    def falls(self, latest: int, peaks: Sequence[Level | None]) -> Iterator[Fall]:
        """Each window that ends at `latest`, against the baseline and the peak before it."""
        ends = [
            self.level(latest - back, latest + 1) for back in range(min(latest + 1, _WINDOWS[-1]))
        ]
        for length in (each for each in _WINDOWS if each <= latest + 1):
            recent = ends[length - 1]
            # A window cannot speak for its latest cohorts if they have clearly recovered.
            surely = max(each.at_least(_RECOVERY_ERRORS) for each in ends[:length])
            options: list[tuple[Level | None, float, float]] = []
            if self.has_baseline:
                options.append((None, 0.0, recent.shared))
            if peak := peaks[recent.start]:
                options.append((peak, peak.gap, peak.variance + abs(peak.shared - recent.shared)))
            for level, top, variance in options:
                # Being the highest, a peak has had about one standard error of luck.
                size = (level.at_least(1) if level else top) - max(recent.gap, surely)
                z = (top - recent.gap) / math.sqrt(variance + recent.variance)
                yield Fall(size, z, level, recent)

    def shape(self, latest: int, from_baseline: bool) -> tuple[str, int]:
        """Whether a step or a slope fits better, and the first cohort that is lower."""
        start = max(latest + 1 - _LONGEST_LOOK_BACK, 0)
        gaps, precision = self.gaps[start : latest + 1], 1 / self.variances[start : latest + 1]
        if from_baseline:
            gaps, precision = np.append(0, gaps), np.append(1 / self.shared[latest], precision)
        begin, end = np.array(list(combinations(range(len(gaps)), 2))).T
        path = ((np.arange(len(gaps)) - begin[:, None]) / (end - begin)[:, None]).clip(0, 1)
        path -= (path @ precision / precision.sum())[:, None]
        explained = ((path * precision) @ gaps).clip(max=0) ** 2 / (path**2 @ precision)
        step = explained[end - begin == 1].max()
        slope = explained[end - begin >= _GRADUAL_FROM].max(initial=0)
        shape = SUDDEN if step > slope else GRADUAL
        best = int((explained == (step if step > slope else slope)).argmax())
        began = start + int(begin[best]) + 1 - from_baseline
        return shape if abs(step - slope) >= _CLEARLY_BETTER_FIT else UNCLEAR, began


def ranking_signals(cohorts: Sequence[Cohort], judge: Judge) -> Iterator[tuple[Signal, str | None]]:
    """Each cohort's check, and the shape of its fall if there is one."""
    for alike in under_one_cutoff(cohorts):
        yield from _signals(alike, judge)


def under_one_cutoff(cohorts: Sequence[Cohort]) -> list[list[Cohort]]:
    """With no baseline to truncate, a Gini from before a raised cut-off is no peak."""
    runs: list[list[Cohort]] = []
    for cohort in cohorts:
        if not runs or (cohort.baseline is None and _is_cut_higher(cohort, runs[-1])):
            runs.append([])
        runs[-1].append(cohort)
    return runs


def _is_cut_higher(cohort: Cohort, earlier: Sequence[Cohort]) -> bool:
    if cohort.span.is_short:
        return False
    own = cohort.counts
    worst = own.risk[own.loans.cumsum().searchsorted((1 - _OVERRIDES) * own.total)]
    return any(e.counts.loans[e.counts.risk > worst].sum() > _CUT * e.counts.total for e in earlier)


def _signals(cohorts: Sequence[Cohort], judge: Judge) -> Iterator[tuple[Signal, str | None]]:
    judged = [each for each in cohorts if each.is_rankable and not each.span.is_short]
    history = History.of(judged) if judged else None
    peaks, places = (
        history.peaks() if history else [],
        {c.span.last: i for i, c in enumerate(judged)},
    )
    least, stands = judge.triggers.gini_drop, False
    for cohort in cohorts:
        state: State = "too few"
        evidence, cause, shape = "", "", None
        if history and (latest := places.get(cohort.span.last)) is not None:
            large = [each for each in history.falls(latest, peaks) if each.size >= least]
            state = "within noise" if large else "ok"
            # Once proved, a fall stands for as long as it is large, so that no alert flickers.
            sure = [each for each in large if stands or each.z >= judge.z(each.tests)]
            if stands := bool(sure):
                fall = max(sure, key=lambda each: each.z)
                shape, began = history.shape(latest, history.has_baseline)
                state, evidence = judge.action("rebuild"), _evidence(history, fall)
                cause = _cause(history, fall, shape, began)
        value = cohort.counts.gini if cohort.is_rankable else None
        named = {
            **cohort.span.names,
            "segment": judge.segment,
            "evidence": evidence,
            "cause": cause,
        }
        yield Signal(**named, rule="gini", subject="Gini", value=value, state=state), shape


def _stretch(history: History, level: Level) -> str:
    first, last = history.cohorts[level.start].span.first, history.cohorts[level.stop - 1].span.last
    return first if first == last else f"{first} to {last}"


def _evidence(history: History, fall: Fall) -> str:
    at = slice(fall.recent.start, fall.recent.stop)
    recent = history.cohorts[at]
    gini = np.average([each.counts.gini for each in recent], weights=history.weights[at])
    size = (fall.peak.gap if fall.peak else 0) - fall.recent.gap
    peak = f"its peak of {_stretch(history, fall.peak)}" if fall.peak else "the card's baseline"
    bads = sum(each.counts.total_bads for each in recent)
    return (
        f"Gini is {gini:.2f} over {_stretch(history, fall.recent)}, on {bads:,.0f} bads. That is "
        f"{100 * size:.0f} points below {peak}{', for like scores' * history.has_baseline} "
        f"({fall.z:.1f} standard errors)."
    )


def _cause(history: History, fall: Fall, shape: str, began: int) -> str:
    if began == 0:
        return (
            "It has been lower from the first cohort on. These loans, or their definition of "
            "bad, may differ from those that the card was built on."
        )
    before, after = history.cohorts[:began], history.cohorts[fall.recent.start : fall.recent.stop]
    losses = {
        name: (np.mean([c.power[name] for c in before]), np.mean([c.power[name] for c in after]))
        for name in before[0].power
    }
    name = max(losses, key=lambda each: round(losses[each][0] - losses[each][1], 9))
    return (
        f"{_CAUSES[shape]}; it began about {history.cohorts[began].span.first}. {name} lost most: "
        f"alone, its Gini went from {losses[name][0]:.2f} to {losses[name][1]:.2f}."
    )
