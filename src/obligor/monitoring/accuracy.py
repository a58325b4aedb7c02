"""Whether bad rates are where the card said that they would be."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from obligor.card.uplift import accepted_ratio
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import CONFIDENCE
from obligor.monitoring.cohorts import Cohort, calibration_figures
from obligor.monitoring.signals import ACTIONS, Judge, Signal, State
from obligor.monitoring.tally import summed

HOPEFUL, CAUTIOUS = "too hopeful", "too cautious"
_LONGEST_RUN = 12
_RANKING = {
    "ok": "The ranking holds",
    "within noise": "The Gini is lower too, but not yet beyond chance",
    "too few": "There are too few bads or goods to judge the ranking",
}


def accuracy_signals(
    cohorts: Sequence[Cohort],
    figures: Sequence[dict[str, Any]],
    ranking: Sequence[Signal],
    drift: Sequence[Signal],
    judge: Judge,
) -> Iterator[Signal]:
    """A run of cohorts that each miss on the same side is tested as one."""
    triggers, side = judge.triggers, 0
    run: list[Cohort] = []
    # An uplift for rejects leaves a range of right ratios, by how many of them are now lent to.
    right = {1: 1.0, -1: accepted_ratio(cohorts[0].card) if cohorts else 1.0}
    for cohort, own, gini in zip(cohorts, figures, ranking, strict=True):
        ratio = own["ratio"]
        missed = (ratio > 1 + triggers.miss) - (ratio < right[-1] * (1 - triggers.miss))
        run, side = [*run[1 - _LONGEST_RUN :], cohort] if missed == side else [cohort], missed
        state: State = "too few" if cohort.span.is_short else "within noise" if side else "ok"
        words = {}
        if state == "within noise":
            counts = summed(each.span.everyone for each in run).counts("pd")
            # No card is exact even when new, so chance is counted from half way to the limit.
            factor = right[side] * (1 + side * triggers.miss / 2)
            allowed = replace(counts, risk=(counts.risk * factor).clip(0, 1))
            p = calibration_figures(allowed, CONFIDENCE)["jeffreys_p"]
            if (p if side > 0 else 1 - p) < judge.alpha(2):
                holds = gini.state not in ACTIONS
                act = judge.action("recalibrate" if holds else "rebuild")
                state = act if len(run) >= triggers.miss_cohorts else "watch"
                moved = any(run[0].span.first <= each.period <= cohort.span.last for each in drift)
                cause = _cause(side, gini.state, moved, from_the_start=run[0] is cohorts[0])
                words = {"evidence": _evidence(run, counts), "cause": cause}
        where = {**cohort.span.names, "segment": judge.segment, **words}
        yield Signal(**where, rule="calibration", subject="bad rate", value=ratio, state=state)


def _evidence(run: Sequence[Cohort], counts: RiskCounts) -> str:
    figures = calibration_figures(counts, CONFIDENCE)
    p = min(figures["jeffreys_p"], 1 - figures["jeffreys_p"])
    first, last = run[0].span.first, run[-1].span.last
    when = f"In {first}" if first == last else f"From {first} to {last}"
    running = f", in {len(run)} cohorts running" * (len(run) > 1)
    return (
        f"{when}, {figures['bad_rate']:.2%} of {figures['loans']:,} loans went bad against "
        f"{figures['mean_pd']:.2%} predicted: {figures['ratio']:.2f} times as many{running} "
        f"(Jeffreys p {'< 0.0001' if p < 1e-4 else f'= {p:.4f}'})."
    )


def _cause(side: int, gini: State, population_moved: bool, from_the_start: bool) -> str:
    advice = f"{HOPEFUL}: tighten" if side > 0 else f"{CAUTIOUS}: there is room to loosen"
    ranking = _RANKING.get(gini, "The ranking has weakened too")
    if population_moved:
        why = "The loans or their data have changed as well, perhaps in ways the card cannot see."
    elif side > 0:
        why = "Loans that look the same do worse, as in a downturn or with weaker collections."
    else:
        why = "Loans that look the same do better, or were not yet mature when they were counted."
    always = " It has been so from the first cohort, so the card may never have fitted these loans."
    return f"The card is {advice}. {ranking}. {why}{always * from_the_start}"
