"""A new card with the same bins, whose points state the odds that recent loans show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.inputs import bind_inputs
from obligor.card.model import Card
from obligor.card.parts import PLACES, Points
from obligor.card.policy import Policy, Reasons
from obligor.card.scale import Calibration
from obligor.card.scoring import scores_of
from obligor.data.table import Source
from obligor.engine import Rows
from obligor.errors import ObligorError, counted
from obligor.fitting import calibrators
from obligor.fitting.baseline import with_baseline
from obligor.fitting.input_profile import input_profiles
from obligor.fitting.points import rounded_points
from obligor.metrics.calibration import mean_pd
from obligor.metrics.counts import RiskCounts
from obligor.metrics.rounding import counts_by_pd
from obligor.monitoring.faults import fault_signals
from obligor.monitoring.maturity import months_of, with_mature_outcomes
from obligor.monitoring.periods import Span
from obligor.monitoring.population import baseline_population
from obligor.monitoring.reference import Lending, Reference, holds_only_booked
from obligor.monitoring.signals import Judge
from obligor.monitoring.source import NewRows, is_other_outcome, open_rows
from obligor.monitoring.tally import ALL, cutoff_in_use
from obligor.policy.baselines import choose_reasons
from obligor.policy.book import score_book
from obligor.study.monitoring import Recalibrating, Triggers, Watching
from obligor.study.policy import PolicySettings, ReasonSettings


@dataclass(frozen=True, repr=False)
class Recalibration:
    """The new card, and what changed."""

    card: Card
    intercept: float
    """New log-odds of being good = intercept + slope × the old ones."""
    slope: float
    table: pl.DataFrame
    """For the old card and the new: loans, bads, bad rate, mean PD, cut-off and approval rate."""
    notes: tuple[str, ...]
    file: Path | None = None

    def __repr__(self) -> str:
        return f"<Recalibration: intercept {self.intercept:+.3f}, slope {self.slope:.3f}>"


def recalibrated(card: Card, data: Source, settings: Recalibrating) -> Recalibration:
    """Mature loans set the points. Every row, with or without an outcome, makes the baseline."""
    if card.scale is None:
        raise ObligorError(
            "This card has no scale, so there is no PD to recalibrate. Give it one with "
            "obligor import --data."
        )
    if not settings.target:
        raise ObligorError("Name the outcome column with target (--target).")
    new = open_rows([card], data, settings)
    months = months_of(card, new)
    new = with_mature_outcomes(card, new, months)
    # Isotonic knots give way to the new line, which is fitted to the points themselves.
    counts = _by_pd(card.model_copy(update={"calibration": None}), new, new.observed)
    _require_enough(counts, new)
    line = calibrators.platt(counts) if settings.method == "slope" else calibrators.offset(counts)
    child = _with_points(card, line)
    if card.policy:
        policy = _moved(card, card.policy, line) if settings.keep == "approvals" else card.policy
        child = _changed(child, policy=policy)
    child = _with_references(child, card, new)
    notes = [*_faults(card, months, bool(settings.date)), *new.notes]
    if card.outcome and is_other_outcome(card, used := new.settings):
        meaning = {"horizon": used.horizon, "label": used.label}
        child = _changed(child, outcome=card.outcome.model_copy(update=meaning))
        notes.append("The new card predicts this horizon or label, which is not the old card's.")
    if card.compiled.knots is not None:
        notes.append("The old card's isotonic calibration is gone: the points now give the PD.")
    if card.policy and card.policy.pricing:
        notes.append("Rates are priced from the PD, so they change with it.")
    table = pl.DataFrame([_summary(n, c, new) for n, c in (("old", card), ("new", child))])
    return Recalibration(child, line.intercept, line.slope, table, tuple(notes))


def _faults(card: Card, months: Sequence[Span], dated: bool) -> Iterator[str]:
    """The data faults that monitoring would find in these rows."""
    lending = Lending.of(card, Watching(), months)
    reference = Reference.of(lending, ALL, months, {m.last: lending.cutoff_of(m) for m in months})
    signals = fault_signals(reference, months, Judge(Triggers(), ALL, 0))
    found = [each for each in signals if each.state == "investigate"]
    for name in dict.fromkeys(each.subject for each in found):
        own = [each for each in found if each.subject == name]
        when = " to ".join(dict.fromkeys((own[0].period, own[-1].period)))
        yield (
            f"Data fault in {name}{f', {when}' * dated}. {own[-1].evidence} The new PD is right "
            "only for rows with as much of that fault. Mend it, or choose other loans with "
            "--since and --until."
        )


def _by_pd(card: Card, new: NewRows[Any], rows: Rows) -> RiskCounts:
    code = new.applicants().coder(card)
    return counts_by_pd(rows, lambda batch: scores_of(card.compiled, code(batch).cells)[2])


def _require_enough(counts: RiskCounts, new: NewRows[Any]) -> None:
    goods, bads = (counts.effective_goods, counts.effective_bads)
    if min(goods, bads) < (least := Triggers().min_bads) - 1e-6:
        raise ObligorError(
            f"{new.table.name} has {counted(goods, 'mature good')} and {counted(bads, 'bad')} to "
            f"recalibrate on. Give at least {least} of each. {' '.join(new.notes)}".strip()
        )


def _changed(card: Card, **changes: Any) -> Card:
    try:
        return card.model_copy(update=changes)
    except ObligorError as error:
        raise ObligorError(
            f'The new card cannot be made: {error} Try keep = "approvals" (--keep approvals).'
        ) from None


def _rescored(card: Card, line: Calibration, score: float) -> float:
    scale = card.scale
    assert scale is not None
    return scale.offset + scale.factor * line.intercept + line.slope * (score - scale.offset)


def _with_points(card: Card, line: Calibration) -> Card:
    """The card without its policy. A base that was spread over the characteristics stays so."""
    base = _rescored(card, line, card.base.exact)
    spread = 0.0 if card.base.exact else base / len(card.characteristics)
    characteristics = [
        each.model_copy(
            update={
                "bins": [
                    bin_.model_copy(update=rounded_points(spread + line.slope * bin_.exact))
                    for bin_ in each.bins
                ]
            }
        )
        if spread or line.slope != 1
        else each
        for each in card.characteristics
    ]
    # The record runs from the fitted coefficients to these points, through every earlier line.
    old = card.calibration or Calibration(method="offset")
    slope = round(line.slope * old.slope, PLACES)
    intercept = round(line.intercept + line.slope * old.intercept, PLACES)
    method: Any = "offset" if slope == 1 else "platt"
    return _changed(
        card,
        characteristics=characteristics,
        base=Points(**rounded_points(0.0 if spread else base)),
        calibration=Calibration(method=method, intercept=intercept, slope=slope),
        policy=None,
        reasons=Reasons(texts=card.reasons.texts),
        parent=card.as_parent("recalibrated"),
    )


def _moved(card: Card, policy: Policy, line: Calibration) -> Policy:
    """The policy with its bounds where the same applicants now score."""
    # Whole scores move by the rounded base, and not by the exact one.
    base = _rescored(card, line, card.base.exact)
    rounding = (round(base) - base) - line.slope * (card.base.points - card.base.exact)

    def moved(score: int) -> int:
        return math.ceil(_rescored(card, line, score - 0.5) + rounding * bool(card.base.exact))

    tiers, last = list(policy.tiers[:1]), -math.inf
    for tier, low in zip(policy.tiers[1:], policy.tier_bounds, strict=True):
        last = max(moved(low), last + 1)
        tiers.append(tier.model_copy(update={"low": last}))
    bounds = {"cutoff": moved(policy.cutoff), "approve_from": moved(policy.approve_from)}
    how = "moved with the scores when the card was recalibrated"
    return policy.model_copy(update={**bounds, "tiers": tiers, "chosen_by": how})


def _with_references(child: Card, parent: Card, new: NewRows[Any]) -> Card:
    """What reasons and monitoring compare with, counted on the new rows."""
    everyone = new.applicants()
    if parent.reasons.baselines:
        wording = ReasonSettings(method=parent.reasons.method, texts=parent.reasons.texts)
        book = score_book(child, everyone, PolicySettings())
        child = _changed(child, reasons=choose_reasons(child, everyone, book, wording)[0])
    bindings, _ = bind_inputs(child.compiled.inputs, new.table, new.settings.read)
    inputs = input_profiles(child, new.rows, bindings)
    before = baseline_population(with_baseline(parent, new.rows, everyone.coder(parent), {}))
    booked_only = holds_only_booked(parent, before, cutoff_in_use(parent))
    return with_baseline(child, new.rows, everyone.coder(child), inputs, booked_only=booked_only)


def _summary(name: str, card: Card, new: NewRows[Any]) -> dict[str, Any]:
    counts, cutoff = _by_pd(card, new, new.observed), cutoff_in_use(card)
    scored = with_baseline(card, new.rows, new.applicants().coder(card), {})
    assert scored.baseline is not None
    bads, loans = sum(scored.baseline.bads), sum(scored.baseline.goods) + sum(scored.baseline.bads)
    return {
        "card": name,
        "loans": round(loans),
        "bads": round(bads),
        "bad_rate": counts.bad_rate,
        "mean_pd": mean_pd(counts),
        "mean_score": baseline_population(scored).mean,
        "cutoff": cutoff,
        "approval_rate": baseline_population(scored).passing(cutoff) if card.policy else None,
    }
