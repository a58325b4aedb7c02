"""Risk tiers: where their bounds fall."""

import math
from string import ascii_uppercase

import numpy as np

from obligor.card.model import Card
from obligor.card.policy import Tier
from obligor.data.names import Names
from obligor.errors import ObligorError, listed, quoted, suggestion
from obligor.policy.book import ScoreBook
from obligor.study.policy import (
    DEFAULT_BAD_PERCENTILES,
    DEFAULT_TIER_NAMES,
    RISK_TIER_NAMES,
    PolicySettings,
)


def bad_percentile_bounds(book: ScoreBook, percentiles: tuple[float, ...]) -> list[int]:
    """For each percentile, the score under which the share of the bads is nearest to it."""
    sums = book.sums.group_by("score").sum().sort("score")
    bads = sums["bad_weight"].to_numpy()
    below = 100 * (bads.cumsum() - bads) / bads.sum()
    gaps = np.abs(below - np.array(percentiles)[:, None]).round(9)
    return sums["score"].gather(gaps.argmin(axis=1)).to_list()


def master_scale_bounds(card: Card, pds: tuple[float, ...]) -> list[int]:
    """For each PD, riskiest first, the lowest whole score whose PD is at most that."""
    if card.scale is None:
        raise ObligorError("policy.tiers.pds needs a PD, so the card needs a scale.")
    scale, knots = card.scale, card.compiled.knots
    if knots is None:
        exact = (scale.offset + scale.factor * math.log((1 - pd) / pd) for pd in reversed(pds))
        return [math.ceil(round(score, 9)) for score in exact]
    scores = np.arange(math.floor(knots[0, 0]), math.ceil(knots[0, -1]) + 1)
    riskier = np.interp(scores, *knots)[:, None] > np.array(pds[::-1])
    return [int(scores[0] + count) for count in riskier.sum(axis=0)]


def usual_percentiles(settings: PolicySettings) -> tuple[float, ...] | None:
    """The percentiles of the five usual tiers, or None if the study has another kind of tiers."""
    own = settings.tiers
    percentiles = own.bad_percentiles or DEFAULT_BAD_PERCENTILES
    usual = not (own.pds or own.scores) and len(percentiles) == len(DEFAULT_BAD_PERCENTILES)
    return percentiles if usual else None


def choose_tiers(
    card: Card, book: ScoreBook, settings: PolicySettings, cutoff: int | None
) -> tuple[list[Tier], list[str]]:
    """The tiers, and notes. With a `cutoff`, the default tiers are also the decisions."""
    own = settings.tiers
    if own.pds:
        bounds = master_scale_bounds(card, own.pds)
    else:
        percentiles = own.bad_percentiles or DEFAULT_BAD_PERCENTILES
        bounds = list(own.scores) or bad_percentile_bounds(book, percentiles)
    usual = RISK_TIER_NAMES
    if cutoff is not None:
        usual, bounds = DEFAULT_TIER_NAMES, [max(bound, cutoff) for bound in bounds]
    names = own.names or (usual if usual_percentiles(settings) else _letters(len(bounds) + 1))
    limits = _limits(settings.limits, names)
    # Where few scores occur, two bounds can meet. The tier between them could hold nobody.
    lows: list[int | None] = [None, *bounds]
    empty = [
        name for name, low, high in zip(names, lows, [*bounds, None], strict=True) if low == high
    ]
    tiers = [
        Tier(name=name, low=low, limit=limits.get(name))
        for name, low in zip(names, lows, strict=True)
        if name not in empty
    ]
    return tiers, [f"No whole score falls in {the_tiers(empty)}."] if empty else []


def the_tiers(names: list[str]) -> str:
    return f"the tier{'s' * (len(names) > 1)} {listed(names)}"


def _letters(count: int) -> tuple[str, ...]:
    """Riskiest first, so the safest is A, or 1 on a long scale."""
    names = ascii_uppercase if count <= len(ascii_uppercase) else map(str, range(1, count + 1))
    return tuple(names)[:count][::-1]


def _limits(limits: dict[str, float], names: tuple[str, ...]) -> dict[str, float]:
    found = {}
    for name, limit in limits.items():
        if (tier := Names(names, "").get(name)) is None:
            raise ObligorError(
                f"policy.limits: no tier is called {quoted(name)}. {suggestion(name, names)}"
            )
        found[tier] = limit
    return found
