"""Fit bins, or a whole card, to a table."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from obligor.arrays import Floats
from obligor.binning.result import Bins
from obligor.card.model import Card
from obligor.card.scale import Calibration
from obligor.card.scoring import code_batch, scores_of
from obligor.data.loans import Loans
from obligor.data.table import Source
from obligor.engine import Batch
from obligor.errors import ObligorError
from obligor.fitting import leaks
from obligor.fitting.assemble import assemble
from obligor.fitting.candidates import Candidates, find_candidates
from obligor.fitting.imbalance import treated
from obligor.fitting.memo import FORGETFUL, Memo
from obligor.fitting.points import Additive
from obligor.fitting.prepare import Prepared, prepare
from obligor.fitting.screening import AFTER_LENDING, Verdict
from obligor.fitting.selection import NothingLeftError, select
from obligor.metrics.counts import RiskCounts
from obligor.metrics.rounding import counts_by_pd
from obligor.study.settings import Keywords, Recipe, given


def fit_bins(data: Source, target: str, **settings: Unpack[Keywords]) -> Bins:
    """Bin every candidate column against the outcome in `target`, using every row given.

    The keywords are those of a study file: `bad`, `good`, `weight`, `count`, `features`,
    `special`, and its sections as dictionaries, such as `binning={"max_bins": 5}` or
    `bins={"income": {"cuts": [20000, 50000]}}`.
    """
    prepared = prepare(data, Recipe.checked(given({"target": target, **settings})))
    found = find_candidates(prepared, prepared.loans)
    held_out = {name: verdict.reason for name, verdict in found.held_out.items()}
    return Bins({name: found.bins[name] for name in found.ranked()}, held_out)


def fit(data: Source, target: str, **settings: Unpack[Keywords]) -> Card:
    """Bin, select, regress and scale, using every row given.

    It takes the keywords of `fit_bins`, and `selection={...}`, `scale={...}`,
    `imbalance={"method": "weights"}` and `calibration={"sampling_ratio": 0.1}` or `"bad_rate"`.
    `method="joint"` fits every bin's points together, and `interactions=3` adds up to three
    two-way characteristics to that. `card.selection()` says what became of every column.
    """
    prepared = prepare(data, Recipe.checked(given({"target": target, **settings})))
    card = fit_card(prepared, prepared.loans).card
    if card.outcome and prepared.loans.left_out:
        outcome = card.outcome.model_copy(update={"left_out": prepared.loans.left_out})
        return card.model_copy(update={"outcome": outcome})
    return card


@dataclass(frozen=True)
class Fitted:
    """The card, with what it takes to compare it with its alternatives."""

    card: Card
    raw: Card
    """The card before calibration."""
    candidates: Candidates
    others: dict[str, Card]
    """The uncalibrated card under each other treatment of imbalance, or the plain WOE card."""


def fit_card(
    prepared: Prepared[Any], train: Loans, calibrate: Loans | None = None, memo: Memo = FORGETFUL
) -> Fitted:
    """The card of the training loans, calibrated as the recipe says."""
    recipe: Recipe = prepared.recipe
    candidates, models, cards = _screened(prepared, find_candidates(prepared, train, memo))
    card = raw = cards.pop(chosen := next(iter(models)))
    if calibration := _calibration(raw, recipe, train, calibrate):
        card = assemble(prepared, candidates, models[chosen], calibration)
    return Fitted(card, raw, candidates, cards)


def _calibration(
    raw: Card, recipe: Recipe, train: Loans, calibrate: Loans | None
) -> Calibration | None:
    settings = recipe.calibration
    if settings.method == "none" or not (
        calibrate or settings.is_stated or settings.needs_outcomes
    ):
        return None
    from obligor.fitting import calibrators  # SciPy is slow to load

    if settings.sampling_ratio:
        return calibrators.sampling_offset(settings.sampling_ratio)
    if calibrate is None and settings.needs_outcomes:
        raise ObligorError(
            f'calibration.method = "{settings.method}" needs loans that the card has not seen, and '
            "fit uses every row. Use build, or give calibration a sampling_ratio or bad_rate."
        )

    def raw_pd(batch: Batch) -> Floats:
        return scores_of(raw.compiled, code_batch(raw.compiled, batch)[0])[2]

    counts = counts_by_pd((calibrate or train).rows, raw_pd)
    if not counts.total:
        raise ObligorError("No loan fell in the calibrate stage. Raise stages.calibrate_share.")
    # Platt calibration would stretch points that are pinned.
    pinned = settings.method == "auto" and any(own.is_bounded for own in recipe.bins.values())
    if settings.bad_rate or settings.method == "offset" or pinned:
        return calibrators.offset(counts, settings.bad_rate)
    if settings.method == "isotonic" and raw.scale:
        return calibrators.isotonic(counts, raw.scale)
    return calibrators.platt(counts)


def screened_card(prepared: Prepared[Any], candidates: Candidates) -> tuple[Card, Candidates]:
    """The card, and the candidates less any that turn out to leak only together with others."""
    candidates, _, cards = _screened(prepared, candidates)
    return next(iter(cards.values())), candidates


def _screened(
    prepared: Prepared[Any], candidates: Candidates
) -> tuple[Candidates, dict[str, Additive], dict[str, Card]]:
    too_strong = leaks.IMPLAUSIBLE_CARD_GINI
    while True:
        models = _models(prepared, candidates)
        cards = {name: assemble(prepared, candidates, model) for name, model in models.items()}
        found = (_strongest_if_implausible(each, candidates, too_strong) for each in cards.values())
        if not (leak := next(filter(None, found), None)):
            return candidates, models, cards
        too_strong = leaks.PLAUSIBLE_CARD_GINI
        candidates = replace(candidates, held_out=candidates.held_out | leak)


def _models(prepared: Prepared[Any], candidates: Candidates) -> dict[str, Additive]:
    """The model that the recipe asks for, then those that it is compared with."""
    recipe: Recipe = prepared.recipe
    types, imbalance = prepared.loans.types, recipe.imbalance
    if recipe.method == "woe":
        selected = select(candidates, types, recipe.selection)
        return {
            each: Additive.of(candidates, treated(selected, each, imbalance))
            for each in dict.fromkeys((imbalance.method, *imbalance.compare))
        }
    from obligor.fitting.joint.model import fit_joint  # SciPy's optimisers are slow to load

    try:
        plain = select(candidates, types, recipe.selection)
    except NothingLeftError:
        # Two columns may say together what neither does alone.
        joint = fit_joint(recipe, types, candidates, None) if recipe.interactions else None
        if joint is None or all(each.name in candidates.bins for each in joint.bins):
            raise
        return {"joint": joint}
    joint = fit_joint(recipe, types, candidates, plain)
    return {"joint": joint, "woe": Additive.of(candidates, plain)}


def _training_gini(card: Card) -> float:
    assert card.baseline is not None
    scores, goods, bads = map(
        np.array, (card.baseline.scores, card.baseline.goods, card.baseline.bads)
    )
    return RiskCounts.of_groups(-scores, goods, bads).gini


def _strongest_if_implausible(
    card: Card, candidates: Candidates, limit: float
) -> dict[str, Verdict]:
    gini = _training_gini(card)
    scored = (name for each in card.characteristics for name in each.inputs)
    strongest = max(scored, key=lambda name: candidates.bins[name].gini)
    if gini < limit or strongest in candidates.chosen or not leaks.enough(candidates.totals):
        return {}
    reason = f"Looks like a leak: it was the strongest column of a card with a Gini of {gini:.2f}."
    return {strongest: Verdict(AFTER_LENDING, reason)}
