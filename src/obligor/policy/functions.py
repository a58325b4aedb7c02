"""A policy for any card, from a file or table with outcomes.

The outcome, weight and count are those that the card was fitted with. The keywords `target`, `bad`,
`good`, `weight`, `count`, `date`, `outcome` and `read` change that, as in `obligor.fit`.
"""

import logging
from collections.abc import Mapping, Sequence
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

_LOG = logging.getLogger("obligor")
_ON_THE_DATA = ("target", "bad", "good", "weight", "count", "date", "outcome", "read")
_MONEY = ("ead", "lgd", "income")


def _open(card: Card, data: Source, settings: dict[str, Any]) -> tuple[Opened, PolicySettings]:
    on_the_data = {key: settings.pop(key) for key in _ON_THE_DATA if key in settings}
    policy = PolicySettings.checked(settings)
    money = [each for each in (policy.ead, policy.lgd, policy.income) if isinstance(each, str)]
    tested = [each.column for each in policy.knockouts if each.column not in card.compiled.inputs]
    return open_applicants(card, data, on_the_data, [*money, *tested]), policy


def _refuse_unknown(settings: Mapping[str, Any], known: Sequence[str]) -> None:
    if unused := settings.keys() - known:
        key = min(unused)
        raise ObligorError(f"Unknown keyword {quoted(key)}. {suggestion(key, known)}")


def _book(card: Card, data: Source, settings: dict[str, Any]) -> ScoreBook:
    _refuse_unknown(settings, [*_ON_THE_DATA, *_MONEY])
    if card.policy and card.policy.pricing:
        settings = {"lgd": card.policy.pricing.lgd, **settings}
    opened, policy = _open(card, data, settings)
    return score_book(card, opened.observed, policy)


def choose(
    card: CardSource,
    data: Source,
    *,
    reasons: Mapping[str, Any] | None = None,
    special: Sequence[float] = (),
    **settings: Any,
) -> Card:
    """The card with a policy and reasons chosen on these development loans.

    The keywords are those of a study's `[policy]`, such as `approval_rate=0.8`, and `reasons`
    takes those of `[reasons]`. `special` lists codes that a knock-out must not take for numbers.
    The new policy replaces the whole of the card's old one.
    """
    card = as_card(card)
    wording = ReasonSettings.checked({"texts": card.reasons.texts, **(reasons or {})}, "reasons")
    opened, policy = _open(card, data, settings)
    columns = Columns(opened.types, codes_of=lambda _: special)
    chosen = choose_policy(card, opened.observed, columns, policy, wording)
    for note in (*chosen.notes, *_lost_parts(card, policy)):
        _LOG.warning(note)
    return chosen.card


def _lost_parts(card: Card, new: PolicySettings) -> list[str]:
    if (old := card.policy) is None:
        return []
    parts = {"knockouts": old.knockouts, "limits": old.has_limits, "pricing": old.pricing}
    return [
        f"The card had {part}, and its new policy has none. To keep them, give {part} again."
        for part, had in parts.items()
        if had and not getattr(new, part)
    ]


def cutoff_table(card: CardSource, data: Source, **settings: Any) -> pl.DataFrame:
    """What each cut-off would do: approvals, bad rate, bads caught, expected loss and profit.

    `ead`, `lgd` and `income` are numbers or column names. A card that prices brings its own LGD.
    """
    return cutoffs.cutoff_table(_book(as_card(card), data, settings))


def tier_table(
    card: CardSource, data: Source, *, confidence: float = CONFIDENCE, **settings: Any
) -> pl.DataFrame:
    """Each of the card's tiers, with its share, bad rate, mean PD and calibration test."""
    card = as_card(card)
    if card.policy is None or not card.policy.tiers:
        raise ObligorError("This card has no tiers. Give it some with obligor.policy.choose.")
    return tier_checks.tier_table(card, _book(card, data, settings), confidence)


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
    _refuse_unknown(settings, _ON_THE_DATA)
    sides = swaps.Side(as_card(old), old_cutoff), swaps.Side(as_card(new), new_cutoff)
    known = sides[1].card if sides[1].card.outcome else sides[0].card
    return swaps.swap_sets(*sides, open_applicants(known, data, settings).everyone, approval_rate)
