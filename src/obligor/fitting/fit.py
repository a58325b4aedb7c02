"""Fit bins, or a whole card, to a table."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from obligor.binning.result import Bins
from obligor.card.model import Card
from obligor.data.loans import Loans
from obligor.data.table import Source
from obligor.fitting import leaks
from obligor.fitting.assemble import assemble
from obligor.fitting.candidates import Candidates, find_candidates
from obligor.fitting.prepare import Prepared, prepare
from obligor.fitting.screening import AFTER_LENDING, Verdict
from obligor.fitting.selection import select
from obligor.metrics.counts import RiskCounts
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

    It takes the keywords of `fit_bins`, and `selection={...}` and `scale={...}`.
    `card.selection()` says what became of every column.
    """
    prepared = prepare(data, Recipe.checked(given({"target": target, **settings})))
    card = fit_card(prepared, prepared.loans)
    if card.outcome and prepared.loans.left_out:
        outcome = card.outcome.model_copy(update={"left_out": prepared.loans.left_out})
        return card.model_copy(update={"outcome": outcome})
    return card


def fit_card(prepared: Prepared[Any], train: Loans) -> Card:
    """The card of the training loans."""
    return screened_card(prepared, find_candidates(prepared, train))[0]


def screened_card(prepared: Prepared[Any], candidates: Candidates) -> tuple[Card, Candidates]:
    """The card, and the candidates less any that turn out to leak only together with others."""
    too_strong = leaks.IMPLAUSIBLE_CARD_GINI
    while True:
        selected = select(candidates, prepared.loans.types, prepared.recipe.selection)
        card = assemble(prepared, candidates, selected)
        if not (found := _strongest_if_implausible(card, candidates, too_strong)):
            return card, candidates
        too_strong = leaks.PLAUSIBLE_CARD_GINI
        candidates = replace(candidates, held_out=candidates.held_out | found)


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
    strongest = max(
        (each.name for each in card.characteristics), key=lambda n: candidates.bins[n].gini
    )
    if gini < limit or strongest in candidates.chosen or not leaks.enough(candidates.totals):
        return {}
    reason = f"Looks like a leak: it was the strongest column of a card with a Gini of {gini:.2f}."
    return {strongest: Verdict(AFTER_LENDING, reason)}
