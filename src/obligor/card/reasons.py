"""Rank the reasons that an applicant lost points.

A reason is a knock-out, or a characteristic whose whole points fall short of its baseline. All
possible reasons are put in order once, so an applicant's are simply the lowest ranks that apply.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from obligor.arrays import Ints
from obligor.card.coding import Coder
from obligor.card.parts import Characteristic
from obligor.engine import parallel, row_chunks

if TYPE_CHECKING:
    from obligor.card.model import Card

MAX_REASONS = 20
BASELINE_PLACES = 4


def rounded_baseline(points: float) -> float:
    """A short decimal, so that every export ranks shortfalls alike."""
    return round(points, BASELINE_PLACES) + 0.0


def baselines(card: "Card") -> dict[str, float]:
    """The points that each characteristic is compared with.

    Without stored ones, they are the average points over the training loans, or over the bins of
    a card without counts. If those would not pass the cut-off, all move toward their best points
    until they do, since every decline needs a reason.
    """
    if card.reasons.baselines:
        return card.reasons.baselines
    average = np.array([_average_points(each) for each in card.characteristics])
    best = np.array([max(b.points for b in each.bins) for each in card.characteristics])
    lacking = card.policy.cutoff - card.base.points - average.sum() if card.policy else 0
    if lacking > 0 and (room := (best - average).sum()):
        average += (best - average) * min(1, lacking / room)
    names = (each.name for each in card.characteristics)
    return dict(zip(names, map(rounded_baseline, average.tolist()), strict=True))


def _average_points(characteristic: Characteristic) -> float:
    points = [each.points for each in characteristic.bins]
    return float(np.average(points, weights=characteristic.shares))


def explains_every_decline(card: "Card", found: dict[str, float]) -> bool:
    """A score under the sum of the baselines must fall short of one of them."""
    total = card.base.points + math.fsum(found.values())
    return card.policy is None or total > card.policy.cutoff - 0.5


class ReasonRanks:
    """Each cell's rank among all reasons. The rank `none` means that it gives no reason."""

    def __init__(self, card: "Card", coders: Sequence[Coder]) -> None:
        """`coders` are those of the characteristics, then of the knock-outs."""
        self.baselines = baselines(card)
        names = [each.name for each in card.characteristics]
        if unknown := (card.reasons.texts.keys() | self.baselines.keys()) - set(names):
            raise ValueError(f"reasons name {min(unknown)!r}, which is not a characteristic")
        if len(self.baselines) < len(names) or not explains_every_decline(card, self.baselines):
            raise ValueError("the reasons' baselines must cover the card and reach its cut-off")
        knockouts = card.policy.knockouts if card.policy else ()
        self.wordings = [card.reasons.texts.get(name, name) for name in names]
        given = self.wordings + [each.reason for each in knockouts]
        if len(set(given)) < len(given):
            raise ValueError(f"the reason {max(given, key=given.count)!r} is used twice")

        self.shortfalls = [
            [rounded_baseline(self.baselines[each.name] - b.points) for b in each.bins]
            for each in card.characteristics
        ]
        # Knock-outs come first, then larger shortfalls, then the card's own order.
        order = sorted(
            {(-gap, i) for i, gaps in enumerate(self.shortfalls) for gap in gaps if gap > 0}
        )
        rank = {key: len(knockouts) + index for index, key in enumerate(order)}
        self.texts = [each.reason for each in knockouts] + [self.wordings[i] for _, i in order]
        self.none = len(self.texts)
        by_bin = [
            [rank.get((-gap, i), self.none) for gap in gaps]
            for i, gaps in enumerate(self.shortfalls)
        ]
        by_bin += [[self.none, index] for index in range(len(knockouts))]
        kind = np.min_scalar_type(self.none)
        self.by_cell: list[Ints] = [
            np.array(ranks, dtype=kind)[coder.bins]
            for ranks, coder in zip(by_bin, coders, strict=True)
        ]

    def lowest(self, cells: Sequence[Ints], count: int) -> Ints:
        """The `count` lowest ranks of each row, one array per place."""
        size = len(cells[0])
        lowest: Ints = np.full((count, size), self.none, dtype=self.by_cell[0].dtype)

        def insert_all(rows: slice) -> None:
            for ranks, own in zip(self.by_cell, cells, strict=True):
                carried = ranks.take(own[rows], mode="wrap")
                for place in lowest[:, rows]:
                    carried, place[:] = np.maximum(place, carried), np.minimum(place, carried)

        parallel(insert_all, row_chunks(size), size, light=True)
        return lowest

    def of_one(self, cells: Sequence[int], count: int) -> tuple[str, ...]:
        """One applicant's reasons."""
        ranks = sorted(map(np.ndarray.item, self.by_cell, cells))
        return tuple(self.texts[rank] for rank in ranks[:count] if rank < self.none)
