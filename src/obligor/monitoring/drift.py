"""Before outcomes arrive: how scores, characteristics and decisions move."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.card.model import Card
from obligor.fitting.baseline import bin_slices, reason_texts
from obligor.metrics.stability import Shift, shift_between
from obligor.monitoring.faults import differs
from obligor.monitoring.periods import Span
from obligor.monitoring.population import Population, baseline_population, score_edges
from obligor.monitoring.reference import APPLICANTS, Pair, Reference
from obligor.monitoring.signals import Judge, Signal, State
from obligor.monitoring.tally import ALL
from obligor.validation.stability import SCORE

_BANDS_WITHOUT_TIERS = 5
_NAMED_CAUSES = 3
_CAUSE = 0.05
"""A characteristic is named as a cause from this share of the score's move."""
_BUILT_ON_BOOKED = (
    " Scores were lower from the first period, as they are if the card was built on booked loans "
    "only. If it was, give --reference first; if its loans stand for all applicants, give "
    "--reference card."
)


@dataclass
class Found:
    """Rows of tables by name, the checks, and notes."""

    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    signals: list[Signal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tiers:
    """The card's tiers, or for a card without any, fifths of the reference."""

    names: list[str]
    """Riskiest first."""
    bounds: Floats

    @classmethod
    def of(cls, card: Card, loans: Population) -> "Tiers":
        if card.policy and card.policy.tiers:
            names = [tier.name for tier in card.policy.tiers]
            return cls(names, np.array(card.policy.tier_bounds, dtype=np.float64))
        bounds = score_edges(
            baseline_population(card) if card.baseline else loans, _BANDS_WITHOUT_TIERS
        )
        return cls(band_names(bounds), bounds)

    def of_scores(self, scores: Ints) -> Ints:
        return self.bounds.searchsorted(scores, "right")


def band_names(edges: Floats) -> list[str]:
    return [f"[{low:.0f}, {high:.0f})" for low, high in pairwise([-np.inf, *edges, np.inf])]


@dataclass(frozen=True)
class _Moved:
    """One subject's shift in one period."""

    subject: str
    labels: Sequence[str]
    shift: Shift
    points: float

    @property
    def largest(self) -> str:
        at = int(self.shift.parts.round(9).argmax())
        before, after = self.shift.expected[at], self.shift.actual[at]
        return f"The bin {self.labels[at]} went from {before:.1%} to {after:.1%} of loans"


@dataclass
class Drift:
    """Follows one segment through its periods."""

    reference: Reference
    judge: Judge
    tiers: Tiers
    bands: int
    found: Found
    faults: Sequence[Signal]
    runs: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """For each population, how many periods running have had a PSI that calls for a rebuild."""

    def __post_init__(self) -> None:
        self.card = self.reference.lending.card
        self.slices = list(bin_slices(self.card).values())
        self.labels = [each.labels for each in self.card.characteristics]
        self.points = [np.array([b.points for b in c.bins]) for c in self.card.characteristics]

    def follow(self, span: Span) -> None:
        where = {"segment": self.judge.segment, **span.names}
        for index, pair in enumerate(self.reference.pairs(span)):
            score, *others = moved = list(self._moves(pair))
            broken = [
                each.subject
                for each in self.faults
                if span.first <= each.period <= span.last and each.state == "investigate"
            ]
            self._judge_score(span, pair, score, others, list(dict.fromkeys(broken)))
            for each in others if index == 0 else ():
                self._judge_characteristic(span, each, broken)
            self._record(where | {"population": pair.population}, pair, moved)
            if pair.population == APPLICANTS:
                self._decisions(span, pair)

    def _moves(self, pair: Pair) -> Iterator[_Moved]:
        expected, actual = pair.expected, pair.actual
        sizes, edges = (expected.size, actual.size), score_edges(expected, self.bands)
        before, after = (p.in_bands(edges) for p in (expected, actual))
        shift = shift_between(before, after, sizes, 1 - self.judge.alpha())
        yield _Moved(SCORE, band_names(edges), shift, actual.mean - expected.mean)
        if expected.bins is None or actual.bins is None:
            return
        confidence = 1 - self.judge.alpha(len(self.slices))
        for index, (each, at) in enumerate(
            zip(self.card.characteristics, self.slices, strict=True)
        ):
            shift = shift_between(expected.bins[at], actual.bins[at], sizes, confidence)
            points = float((shift.actual - shift.expected) @ self.points[index])
            yield _Moved(each.name, self.labels[index], shift, points)

    def _state(self, span: Span, shift: Shift) -> State:
        if span.is_short:
            return "too few"
        if shift.psi < self.judge.triggers.psi_investigate:
            return "ok"
        return "investigate" if shift.psi > shift.noise else "within noise"

    def _is_grave(self, span: Span, shift: Shift) -> bool:
        large = shift.psi >= self.judge.triggers.psi_rebuild
        return large and self._state(span, shift) == "investigate"

    def _signal(self, span: Span, rule: str, subject: str, **found: Any) -> None:
        where = {**span.names, "segment": self.judge.segment}
        self.found.signals.append(Signal(**where, rule=rule, subject=subject, **found))

    def _judge_score(
        self, span: Span, pair: Pair, score: _Moved, others: list[_Moved], broken: list[str]
    ) -> None:
        triggers, shift, state = self.judge.triggers, score.shift, self._state(span, score.shift)
        grave = self._is_grave(span, shift)
        if grave and pair.at_first:
            since = next(self._moves(pair._replace(expected=pair.at_first)))
            grave = self._is_grave(span, since.shift)
        run = self.runs[pair.population] = (self.runs[pair.population] + 1) * grave
        words = {}
        if state == "investigate":
            state = self.judge.action("rebuild") if run >= triggers.psi_periods else state
            running = f", and at least {triggers.psi_rebuild:g} for {run} periods running"
            movers = sorted(others, key=lambda each: round(-each.points * score.points, 9))
            movers = [e for e in movers if e.points * score.points > _CAUSE * score.points**2]
            named = [f"{e.subject} ({e.points:+.1f})" for e in movers[:_NAMED_CAUSES]]
            cause = f"The mean score moved {score.points:+.1f} points"
            cause += f", mostly through {', '.join(named)}." if named else "."
            if pair.at_first and not grave:
                cause += _BUILT_ON_BOOKED
            words = {
                "evidence": f"PSI is {shift.psi:.2f} on {pair.actual.total:,.0f} loans"
                f"{running * (run > 1)}. Chance alone stays under {shift.noise:.2g}.",
                "cause": f"A data fault in {', '.join(broken)}. " * bool(broken) + cause,
            }
        subject = f"score of {'applicants' if pair.population == APPLICANTS else 'booked loans'}"
        self._signal(span, "psi", subject, value=shift.psi, state=state, **words)

    def _judge_characteristic(self, span: Span, moved: _Moved, broken: list[str]) -> None:
        shift, state, words = moved.shift, self._state(span, moved.shift), {}
        if state == "investigate":
            words = {
                "evidence": f"CSI is {shift.psi:.2f}, which moves the mean score by "
                f"{moved.points:+.1f} points. Chance alone stays under {shift.noise:.2g}.",
                "cause": "A data fault. " * (moved.subject in broken) + f"{moved.largest}.",
            }
        self._signal(span, "csi", moved.subject, value=shift.psi, state=state, **words)

    def _record(self, where: dict[str, str], pair: Pair, moved: list[_Moved]) -> None:
        rows, expected, actual = self.found.rows, pair.expected, pair.actual
        for each in moved:
            shift = each.shift
            figures = {"psi": shift.psi, "noise": shift.noise, "points_shift": each.points}
            sizes = {"loans": round(actual.total), "reference_loans": round(expected.total)}
            rows["stability"].append(where | {"subject": each.subject} | sizes | figures)
            bins = zip(each.labels, shift.expected, shift.actual, shift.parts, strict=True)
            rows["stability_bins"] += [
                where
                | {"subject": each.subject, "bin": label}
                | _shares(was, now, actual.total)
                | {"psi": part}
                for label, was, now, part in (bins if self.judge.segment == ALL else ())
                if was + now
            ]
        means = {"mean_score": actual.mean, "reference_mean_score": expected.mean}
        rows["scores"].append(where | {"loans": round(actual.total), "cutoff": pair.cutoff} | means)
        was, now = (p.in_bands(self.tiers.bounds) for p in (expected, actual))
        rows["tier_mix"] += [
            where | {"tier": name} | _shares(a / expected.total, b / actual.total, actual.total)
            for name, a, b in zip(self.tiers.names, was, now, strict=True)
        ]

    def _decisions(self, span: Span, pair: Pair) -> None:
        lending, expected, actual = self.reference.lending, pair.expected, pair.actual
        if lending.stated is None and not lending.has_booked:
            return
        where = {"segment": self.judge.segment, **span.names}
        booked = lending.booked(span)
        row = {"applicants": round(actual.total), "booked": round(booked.total) if booked else 0}
        if lending.stated is None:
            self.found.rows["approvals"].append(where | row)
            return
        was, now = expected.passing(lending.stated), actual.passing(lending.stated)
        self.found.rows["approvals"].append(
            where | row | {"approval_rate": now, "reference_rate": was}
        )
        state: State = "too few" if span.is_short else "ok"
        words = {}
        if state == "ok" and abs(now - was) >= self.judge.triggers.approval_change:
            sure = differs(was, now, (expected.size, actual.size), self.judge.z(2))
            state = "watch" if sure else "within noise"
            words = {
                "evidence": f"{now:.1%} of {actual.total:,.0f} applicants pass the cut-off of "
                f"{lending.stated}, against {was:.1%} before.",
                "cause": f"The mean score moved {actual.mean - expected.mean:+.1f} points.",
            }
        self._signal(span, "approval_rate", "approval rate", value=now, state=state, **words)
        self._reasons(where, pair)

    def _reasons(self, where: dict[str, str], pair: Pair) -> None:
        """Each decline counts once, under its first reason."""
        now, was, policy = pair.actual.reasons, pair.expected.reasons, self.card.policy
        if now is None or not now.any():
            return
        same_cutoff = policy is not None and policy.cutoff == self.reference.lending.stated
        known = was is not None and was.any() and (same_cutoff or not self.reference.has_applicants)
        shares = was / was.sum() if known and was is not None else [None] * len(now)
        self.found.rows["reason_mix"] += [
            where | {"reason": text} | _shares(before, count / now.sum(), now.sum())
            for text, count, before in zip(reason_texts(self.card), now, shares, strict=True)
            if count or before
        ]


def _shares(before: float | None, after: float, loans: float) -> dict[str, Any]:
    return {"loans": round(after * loans), "share": after, "reference_share": before}
