"""Weight of evidence, information value and Cramér's V, from counts."""

import numpy as np

from obligor.arrays import Floats
from obligor.data.loans import Totals

THIN_BIN = 30
"""A bin with fewer loans than this is shrunk toward the overall rate, as a one-class bin is."""


def class_shares(counts: Floats, totals: Totals) -> tuple[Floats, Floats]:
    """Each bin's share of all goods, and of all bads."""
    return counts[:, -2] / totals.good_weight, counts[:, -1] / totals.bad_weight


def weights_of_evidence(counts: Floats, totals: Totals) -> tuple[Floats, Floats]:
    """Each bin's WOE = ln(share of goods / share of bads), and its part of the IV.

    A thin or one-class bin first gains one loan of the rarer class and as many of the other as
    the overall rate gives. That keeps its WOE finite and on the side that its loans show.
    """
    good_loans, bad_loans = counts[:, 0], counts[:, 1]
    goods, bads = class_shares(counts, totals)
    thin = (np.minimum(good_loans, bad_loans) == 0) | (good_loans + bad_loans < THIN_BIN)
    prior = thin / min(totals.effective_goods, totals.effective_bads)
    woe = np.log((goods + prior) / (bads + prior))
    return woe, (goods - bads) * woe


def bad_rates(counts: Floats) -> Floats:
    """Weighted bad rates, NaN where empty. Rounded, so that equal rates compare equal."""
    with np.errstate(invalid="ignore"):
        return (counts[:, -1] / (counts[:, -2] + counts[:, -1])).round(12)


def cramers_v(counts: Floats, totals: Totals) -> float:
    """√(χ²/n) of the table of bins by outcome."""
    weight = counts[:, -2:].sum(axis=1)
    filled, rate = weight > 0, totals.bad_rate
    spread = ((counts[filled, -1] - rate * weight[filled]) ** 2 / weight[filled]).sum()
    return float(np.sqrt(spread / (totals.weight * rate * (1 - rate))))
