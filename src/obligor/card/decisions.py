"""Apply a card's policy to whole scores."""

from bisect import bisect_right

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.card.policy import DECISIONS, Policy


def decide_batch(
    policy: Policy, score: Ints, pd: Floats, knocked_out: Mask, lgd: Floats | float
) -> list[pl.Series]:
    """`tier` and `decision`, then `limit` and `rate` where set. A decline has neither of those."""
    decision = (score >= policy.cutoff).view(np.uint8) + (score >= policy.approve_from)
    decision *= ~knocked_out
    tier = np.zeros(len(score), dtype=np.min_scalar_type(len(policy.tiers)))
    for low in policy.tier_bounds:
        tier += score >= low
    columns = [pl.Series("decision", DECISIONS).gather(decision)]
    if policy.tiers:
        columns.insert(0, pl.Series("tier", [each.name for each in policy.tiers]).gather(tier))
    terms = {}
    if policy.has_limits:
        terms["limit"] = np.array([each.limit for each in policy.tiers], dtype=np.float64)[tier]
    if policy.pricing:
        terms["rate"] = policy.pricing.rate(pd, lgd)
    return columns + [
        pl.Series(name, np.where(decision > 0, values, np.nan), nan_to_null=True)
        for name, values in terms.items()
    ]


def decide_one(
    policy: Policy, score: int, pd: float | None, knocked_out: bool, lgd: float
) -> tuple[str | None, str, float | None, float | None]:
    """One applicant's tier, decision, limit and rate."""
    decision = 0 if knocked_out else (score >= policy.cutoff) + (score >= policy.approve_from)
    name = limit = rate = None
    if policy.tiers:
        tier = policy.tiers[bisect_right(policy.tier_bounds, score)]
        name, limit = tier.name, tier.limit if decision else None
    if policy.pricing and decision and lgd == lgd:
        rate = policy.pricing.rate(pd, lgd)
    return name, DECISIONS[decision], limit, rate
