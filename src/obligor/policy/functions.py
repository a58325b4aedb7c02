"""A policy for any card, from a file or table with outcomes.

The outcome is the one that the card was fitted to. The keywords `target`, `bad`, `good`,
`weight`, `count` and `read` change that, as in `obligor.fit`.
"""

import logging
from collections.abc import Mapping
from typing import Any

import polars as pl

from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.data.table import Source
from obligor.errors import ObligorError, quoted, suggestion
from obligor.metrics.intervals import CONFIDENCE
from obligor.policy import cutoffs, swaps, tier_checks
from obligor.policy.book import ScoreBook, score_book
from obligor.policy.choice import Columns, choose_policy
from obligor.policy.source import Opened, open_applicants
from obligor.study.policy import PolicySettings, ReasonSettings

_ON_THE_DATA = ("target", "bad", "good", "weight", "count", "read")


def _open(card: Card, data: Source, settings: dict[str, Any]) -> tuple[Opened, PolicySettings]:
    on_the_data = {key: settings.pop(key) for key in _ON_THE_DATA if key in settings}
    policy = PolicySettings.checked(settings)
    money = [each for each in (policy.ead, policy.lgd, policy.income) if isinstance(each, str)]
    tested = [each.column for each in policy.knockouts if each.column not in card.compiled.inputs]
    return open_applicants(card, data, on_the_data, [*money, *tested]), policy


def _book(card: Card, data: Source, settings: dict[str, Any]) -> ScoreBook:
    known = [*_ON_THE_DATA, "ead", "lgd", "income"]
    if unused := settings.keys() - known:
        key = min(unused)
        raise ObligorError(f"Unknown keyword {quoted(key)}. {suggestion(key, known)}")
    opened, policy = _open(card, data, settings)
    return score_book(card, opened.observed, policy)


def choose(
    card: CardSource, data: Source, *, reasons: Mapping[str, Any] | None = None, **settings: Any
) -> Card:
    """The card with a policy and reasons chosen on these development loans.

    The keywords are those of a study's `[policy]`, such as `approval_rate=0.8`, and `reasons`
    takes those of `[reasons]`.
    """
    card = as_card(card)
    wording = ReasonSettings.checked({"texts": card.reasons.texts, **(reasons or {})}, "reasons")
    opened, policy = _open(card, data, settings)
    chosen = choose_policy(card, opened.observed, Columns(opened.types), policy, wording)
    for note in chosen.notes:
        logging.getLogger("obligor").warning(note)
    return chosen.card


def cutoff_table(card: CardSource, data: Source, **settings: Any) -> pl.DataFrame:
    """What each cut-off would do: approvals, bad rate, bads caught, expected loss and profit.

    `ead`, `lgd` and `income` are numbers or column names.
    """
    return cutoffs.cutoff_table(_book(as_card(card), data, settings))


def tier_table(
    card: CardSource, data: Source, *, confidence: float = CONFIDENCE, **settings: Any
) -> pl.DataFrame:
    """Each of the card's tiers, with its share, bad rate, mean PD and calibration test."""
    card = as_card(card)
    if card.policy is None or not card.policy.tiers:
        raise ObligorError("This card has no tiers. Give it some with obligor.policy.choose.")
    return tier_checks.tier_table(card.policy, _book(card, data, settings), confidence)


def swap_sets(
    old: CardSource,
    new: CardSource,
    data: Source,
    *,
    old_cutoff: int | None = None,
    new_cutoff: int | None = None,
    approval_rate: float | None = None,
    **settings: Any,
) -> swaps.Swaps:
    """Who comes in and who goes out if `new` decides in place of `old`, at the same approval rate.

    That is the rate of the old card's cut-off, or `approval_rate`. To compare two cut-offs, give
    the same card twice. Rows without an outcome count as unobserved.
    """
    if approval_rate is not None and not 0 < approval_rate < 1:
        raise ObligorError(f"approval_rate must be between 0 and 1 (got {approval_rate}).")
    sides = swaps.Side(as_card(old), old_cutoff), swaps.Side(as_card(new), new_cutoff)
    known = sides[1].card if sides[1].card.outcome else sides[0].card
    return swaps.swap_sets(*sides, open_applicants(known, data, settings).everyone, approval_rate)
