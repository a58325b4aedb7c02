"""Whether the tiers hold: order, calibration and concentration."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from obligor.card.model import Card
from obligor.card.policy import Policy
from obligor.card.uplift import is_uplifted
from obligor.metrics.calibration import reliability_table
from obligor.metrics.counts import RiskCounts
from obligor.policy.book import ScoreBook

_COLUMNS = {
    "tier": pl.String,
    "from": pl.Int64,
    "to": pl.Int64,
    "decision": pl.String,
    "loans": pl.Int64,
    "bads": pl.Int64,
    **dict.fromkeys(("share", "bad_rate", "low", "high", "pd", "jeffreys_p"), pl.Float64),
    **dict.fromkeys(("limit", "break_even_rate", "rate"), pl.Float64),
}


def tier_table(card: Card, book: ScoreBook, confidence: float) -> pl.DataFrame:
    """A row per tier, riskiest first, with knocked-out loans in the tier of their score.

    `low` and `high` are Jeffreys' interval of the bad rate. `in_order` says that the bad rate is
    under that of the nearest riskier tier with loans. Rates are those at the tier's mean PD.
    """
    policy, sums = card.policy, book.scaled()
    assert policy is not None
    tier_of = np.searchsorted(policy.tier_bounds, sums["score"], "right")
    rows = []
    for index, (tier, end) in enumerate(
        zip(policy.tiers, [*policy.tier_bounds, None], strict=False)
    ):
        own = sums.filter(tier_of == index).sum().row(0, named=True)
        top = None if end is None else end - 1
        row = {"tier": tier.name, "from": tier.low, "to": top, "limit": tier.limit}
        row |= {"decision": _decisions(policy, tier.low, top), "loans": round(own["loans"])}
        row |= {"bads": round(own["bads"]), "share": own["weight"] / sums["weight"].sum()}
        rows.append(row | (_risk(policy, own, confidence) if own["loans"] else {}))
    table = pl.DataFrame(rows, _COLUMNS).fill_nan(None)
    rate, pd = pl.col("bad_rate"), pl.col("pd")
    return table.with_columns(
        in_order=(rate.round(12) < rate.round(12).forward_fill().shift()).fill_null(True),
        calibration=pl.when(pd < pl.col("low"))
        .then(pl.lit("PD too low"))
        .when(pd > pl.col("high"))
        .then(pl.lit("raised for rejects" if is_uplifted(card) else "PD too high"))
        .when(pd.is_not_null())
        .then(pl.lit("as predicted")),
    )


def _decisions(policy: Policy, low: int | None, top: int | None) -> str:
    first, last = -math.inf if low is None else low, math.inf if top is None else top
    reached = {
        "decline": first < policy.cutoff,
        "review": max(first, policy.cutoff) <= min(last, policy.approve_from - 1),
        "approve": last >= policy.approve_from,
    }
    return " or ".join(decision for decision, is_reached in reached.items() if is_reached)


def _risk(policy: Policy, own: dict[str, float], confidence: float) -> dict[str, object]:
    pd, goods = own["expected_bads"] / own["weight"], own["weight"] - own["bad_weight"]
    figures = (
        np.nan_to_num(pd, nan=0.5),
        max(goods, 0),
        own["bad_weight"],
        own["good_squares"],
        own["bad_squares"],
    )
    one_level = RiskCounts(*(np.array([each], dtype=np.float64) for each in figures))
    found = reliability_table(one_level, 2, confidence).row(0, named=True)
    row = {key: found[key] for key in ("bad_rate", "low", "high")}
    if math.isnan(pd):
        return row
    row |= {"pd": pd, "jeffreys_p": found["jeffreys_p"]}
    if policy.pricing:
        lgd = policy.pricing.lgd
        if isinstance(lgd, str):
            lgd = own["loss_if_bad"] / own["exposure"] if own["exposure"] else math.nan
        row |= {
            "break_even_rate": policy.pricing.break_even_rate(pd, lgd),
            "rate": policy.pricing.rate(pd, lgd),
        }
    return row


def concentration(shares: Sequence[float]) -> tuple[float, float]:
    """CV = √(K Σ(Rᵢ − 1/K)²), and the index 1 + ln((CV² + 1)/K) / ln K, after the ECB.

    The index is 0 for equal tiers, and 1 where one tier holds everyone.

    >>> [round(each, 6) for each in concentration([0.5, 0.3, 0.1, 0.1])]
    [0.663325, 0.263034]
    """
    tiers = len(shares)
    variation = math.sqrt(tiers * sum((share - 1 / tiers) ** 2 for share in shares))
    return variation, 1 + math.log((variation**2 + 1) / tiers) / math.log(
        tiers
    ) if tiers > 1 else 1.0
