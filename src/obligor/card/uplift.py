"""How far reject inference puts a card's PDs above the bad rate of accepted loans, on purpose."""

import numpy as np

from obligor.card.model import Card


def is_uplifted(card: Card) -> bool:
    return card.rejects is not None and card.rejects.uplift > 1


def accepted_ratio(card: Card) -> float:
    """Actual over predicted bads that accepted loans are meant to show. Without an uplift, 1."""
    if not (is_uplifted(card) and card.baseline and card.scale):
        return 1.0
    loans = np.add(card.baseline.goods, card.baseline.bads)
    predicted = loans @ card.scale.pd(np.array(card.baseline.scores, dtype=np.float64))
    return min(sum(card.baseline.bads) / float(predicted), 1.0)
