"""A card as tables from cells to points.

Whole and exact points travel in one integer, the whole ones in its high bits and the rest, in
billionths of a point, in its low bits. One addition per characteristic then gives both scores,
and the sum is exact: it is the same for one applicant as for a batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from obligor.arrays import Ints
from obligor.card.coding import Coder
from obligor.card.parts import PLACES, Characteristic, Points
from obligor.card.reasons import ReasonRanks
from obligor.card.scale import clipped
from obligor.data.column_type import ColumnType

if TYPE_CHECKING:
    from obligor.card.model import Card

_BUNDLE_CELLS = 2**14  # a table that stays in the processor's cache
_LOW_BITS = 42
_HALF_POINT = 1 << _LOW_BITS - 1
_PARTS_PER_POINT = 10**PLACES
_SPARE_PER_POINT = (1 << _LOW_BITS) - _PARTS_PER_POINT
MAX_TOTAL_POINTS = 2_000_000
MAX_CHARACTERISTICS = 4_000
DERIVED_TYPE = ColumnType(kind="number")


def _packed(points: Points) -> int:
    return (points.points << _LOW_BITS) + round((points.exact - points.points) * 10.0**PLACES)


def flag_text(name: str, flag: str) -> str:
    """One flag, as it appears in the `flags` column."""
    return f"{name}: {flag}"


@dataclass(frozen=True)
class Term:
    """One characteristic's part in the sum."""

    characteristic: Characteristic
    coder: Coder
    packed: Ints
    """Points by cell."""
    flags: dict[int, str]
    """The flag of each cell that has one."""
    refused: frozenset[int]

    @classmethod
    def of(cls, characteristic: Characteristic, types: dict[str, ColumnType]) -> "Term":
        name, bins = characteristic.name, characteristic.bins
        try:
            coder = Coder(characteristic.rules, types)
        except ValueError as error:
            raise ValueError(f"characteristic {name!r}: {error}") from None
        by_cell = [bins[index] for index in coder.bins.tolist()]
        flags = {
            cell: flag_text(name, each.flag or "no_evidence")
            for cell, each in enumerate(by_cell)
            if each.flag or each.refuse
        }
        packed = np.array([_packed(each) for each in bins], dtype=np.int64)[coder.bins]
        refused = frozenset(cell for cell in flags if by_cell[cell].refuse)
        return cls(characteristic, coder, packed, flags, refused)

    def refusal(self, cell: int) -> str:
        """Why an applicant in this cell is not scored."""
        label = self.characteristic.labels[self.coder.bins[cell]]
        return (
            f"no training loan fell in the bin {label!r} of {self.characteristic.name!r}, and "
            'this card refuses such rows (scale.no_evidence = "error")'
        )


def _check_cutoff(card: "Card", cutoff: int) -> None:
    best = card.base.points + sum(max(b.points for b in each.bins) for each in card.characteristics)
    if card.scale and card.scale.range:
        best = min(best, card.scale.range[1])
    if cutoff > best:
        raise ValueError(f"the cut-off {cutoff} is above the card's highest score, {best}")


class Compiled:
    """What scoring needs of a card."""

    def __init__(self, card: "Card") -> None:
        reach = sum(max(abs(b.points) for b in each.bins) for each in card.characteristics)
        if reach + abs(card.base.points) > MAX_TOTAL_POINTS:
            raise ValueError(f"scores may reach at most {MAX_TOTAL_POINTS:,} points")
        if len(card.characteristics) > MAX_CHARACTERISTICS:
            raise ValueError(f"a card may have at most {MAX_CHARACTERISTICS:,} characteristics")
        self.inputs: dict[str, ColumnType] = {each.name: each for each in card.inputs}
        self.derived = card.derived
        self.scale = card.scale
        isotonic = card.calibration if card.calibration and card.calibration.scores else None
        self.knots = np.array([isotonic.scores, isotonic.pds]) if isotonic else None
        self.base = _packed(card.base)
        types = self.inputs | {each.name: DERIVED_TYPE for each in card.derived}
        self.terms = [Term.of(each, types) for each in card.characteristics]
        self.policy = card.policy
        self.knockouts = (
            [Coder(each.rules, types) for each in card.policy.knockouts] if card.policy else []
        )
        self.coders = [term.coder for term in self.terms] + self.knockouts
        pricing = card.policy.pricing if card.policy else None
        self.lgd = pricing.lgd if pricing else 0.0
        """The LGD of pricing: a number, or the name of an input."""
        if pricing and card.scale is None:
            raise ValueError("pricing needs a PD, so the card needs a scale")
        if isinstance(self.lgd, str) and getattr(types.get(self.lgd), "kind", None) != "number":
            raise ValueError(f"pricing needs {self.lgd!r} to be a number input")
        if card.policy:
            _check_cutoff(card, card.policy.cutoff)
        self.reasons = ReasonRanks(card, self.coders)

    def pd(self, exact: Any) -> Any:
        """The PD at unclipped exact scores. The card must have a scale."""
        assert self.scale is not None
        return self.scale.pd(exact) if self.knots is None else np.interp(exact, *self.knots)

    @cached_property
    def bundles(self) -> list[tuple[list[int], Ints]]:
        """Runs of terms, with the points of each combination of their cells: one look-up a run."""
        found: list[tuple[list[int], Ints]] = []
        for index, term in enumerate(self.terms):
            if found and len(found[-1][1]) * len(term.packed) <= _BUNDLE_CELLS:
                run, packed = found.pop()
                found.append(([*run, index], np.add.outer(packed, term.packed).ravel()))
            else:
                found.append(([index], term.packed))
        return found

    def results(self, total: Any) -> tuple[Any, Any, Any]:
        """Score, exact score and PD from packed totals: one integer, or an array of them."""
        whole = (total + _HALF_POINT) >> _LOW_BITS
        exact = (total - whole * _SPARE_PER_POINT) / _PARTS_PER_POINT
        if self.scale is None:
            return whole, exact, None
        pd = self.pd(exact)
        if self.scale.range:
            whole, exact = clipped(whole, *self.scale.range), clipped(exact, *self.scale.range)
        return whole, exact, pd
