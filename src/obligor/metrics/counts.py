"""Goods and bads at each level of risk: the summary that every ranking statistic is read from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obligor.arrays import Floats, Mask
from obligor.data.loans import Outcomes
from obligor.engine import parallel, row_chunks


@dataclass(frozen=True)
class RiskCounts:
    """Weighted counts at each distinct risk, from safest to riskiest."""

    risk: Floats
    goods: Floats
    bads: Floats
    good_squares: Floats
    """Sums of squared weights, which give standard errors. Without weights, the counts again."""
    bad_squares: Floats

    @classmethod
    def of(cls, risk: Floats, outcomes: Outcomes) -> "RiskCounts":
        """The summary of one batch."""
        if outcomes.mass is None:
            return cls._unweighted(risk, outcomes.bad)
        mass, bad = outcomes.mass, outcomes.bad
        squares = mass if outcomes.weight is None else mass * outcomes.weight
        if not (kept := mass > 0).all():
            risk, mass, bad, squares = risk[kept], mass[kept], bad[kept], squares[kept]
        return cls._merged(risk, [mass * ~bad, mass * bad, squares * ~bad, squares * bad])

    @classmethod
    def of_groups(cls, risk: Floats, goods: Floats, bads: Floats) -> "RiskCounts":
        """From groups that are already counted, in any order."""
        return cls._merged(risk, [goods, bads, goods, bads])

    @classmethod
    def _unweighted(cls, risk: Floats, bad: Mask) -> "RiskCounts":
        # Two plain sorts are several times faster than one that carries the outcome along.
        ordered = np.sort(risk)
        starts = _run_starts(ordered)
        levels = ordered[starts]
        bad_levels = levels.searchsorted(np.sort(risk[bad]))
        bads = np.bincount(bad_levels, minlength=len(levels)).astype(np.float64)
        goods = np.diff(starts, append=len(ordered)) - bads
        return cls(levels, goods, bads, goods, bads)

    @classmethod
    def _merged(cls, risk: Floats, columns: list[Floats], in_runs: bool = False) -> "RiskCounts":
        order = np.argsort(risk, stable=in_runs)  # the stable sort merges runs in one sweep
        ordered = np.asarray(risk, dtype=np.float64)[order]
        starts = _run_starts(ordered)
        if len(starts) == len(ordered):
            return cls(ordered, *(each[order] for each in columns))
        return cls(ordered[starts], *(np.add.reduceat(each[order], starts) for each in columns))

    def __add__(self, other: "RiskCounts") -> "RiskCounts":
        mine, theirs = (
            (each.risk, each.goods, each.bads, each.good_squares, each.bad_squares)
            for each in (self, other)
        )
        risk, *columns = map(np.concatenate, zip(mine, theirs, strict=True))
        return self._merged(risk, columns, in_runs=True)

    @cached_property
    def total_goods(self) -> float:
        return float(self.goods.sum())

    @cached_property
    def total_bads(self) -> float:
        return float(self.bads.sum())

    @cached_property
    def loans(self) -> Floats:
        return self.goods + self.bads

    @property
    def total(self) -> float:
        return self.total_goods + self.total_bads

    @property
    def bad_rate(self) -> float:
        return self.total_bads / self.total

    @cached_property
    def effective_goods(self) -> float:
        """Kish's effective size: how many equally weighted goods would say as much."""
        return self.total_goods**2 / float(self.good_squares.sum() or 1)

    @cached_property
    def effective_bads(self) -> float:
        return self.total_bads**2 / float(self.bad_squares.sum() or 1)

    def scaled(self, factor: float) -> "RiskCounts":
        """With every weight multiplied, which changes no statistic."""
        squares = (self.good_squares * factor**2, self.bad_squares * factor**2)
        return RiskCounts(self.risk, self.goods * factor, self.bads * factor, *squares)

    def variance(self, of_good: Floats, of_bad: Floats) -> float:
        """Of a statistic that one more good, or bad, at each level would move by so much."""
        return float(self.good_squares @ of_good**2 + self.bad_squares @ of_bad**2)

    @cached_property
    def clustering(self) -> float:
        """How many times the bad rate's variance exceeds that of independent loans."""
        return 1.0

    @property
    def has_both_classes(self) -> bool:
        return self.total_goods > 0 and self.total_bads > 0

    @cached_property
    def goods_up_to(self) -> Floats:
        """The share of goods at or below each risk."""
        return np.asarray(self.goods.cumsum() / self.total_goods)

    @cached_property
    def bads_up_to(self) -> Floats:
        return np.asarray(self.bads.cumsum() / self.total_bads)

    @cached_property
    def auc(self) -> float:
        """The chance that a bad is ranked riskier than a good, with ties counting half."""
        ties = float(self.bads @ self.goods) / self.total_goods
        return (float(self.bads @ self.goods_up_to) - ties / 2) / self.total_bads

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @cached_property
    def _gaps(self) -> Floats:
        return np.abs(self.goods_up_to - self.bads_up_to)

    @property
    def ks_level(self) -> int:
        """The last level on the safe side of the KS cut-off."""
        return int((self._gaps >= self.ks - 1e-12).argmax())

    @cached_property
    def ks(self) -> float:
        """The largest gap between the distributions of goods and bads."""
        return float(self._gaps.max())


def area_and_gap(risk: Floats, outcomes: Outcomes) -> tuple[float, float]:
    """AUC and KS alone. Both need the goods only at the risks of bads, which is far less work."""
    bad, mass = outcomes.bad_rows, outcomes.mass
    only_bads = Outcomes(outcomes.bad[bad], None if mass is None else mass[bad], None)
    bads = RiskCounts.of(risk[bad], only_bads)

    def goods_at_bads(rows: slice) -> tuple[np.ndarray, np.ndarray, float]:
        """The goods among these rows: below each bad's risk, up to it, and in all."""
        good = np.flatnonzero(~outcomes.bad[rows])
        goods = risk[rows].take(good)
        if mass is not None:
            weight = np.zeros(len(goods) + 1)
            mass[rows].take(good.take(goods.argsort())).cumsum(out=weight[1:])
        goods.sort()
        first = goods.searchsorted(bads.risk)
        last = first.copy()
        tied = goods.take(first, mode="clip") == bads.risk if len(goods) else slice(0)
        last[tied] = goods.searchsorted(bads.risk[tied], "right")
        if mass is None:
            return first, last, len(goods)
        return weight[first], weight[last], weight[-1]

    # Weights need a slow sort, which two cores can share.
    halves = row_chunks(len(risk), len(risk) if mass is None else len(risk) // 2 + 1)
    *sides, totals = zip(*parallel(goods_at_bads, halves, len(risk)), strict=True)
    below, up_to = (sum(each) / sum(totals) for each in sides)
    steps = bads.bads / bads.total_bads
    gap = max((below - (bads.bads_up_to - steps)).max(), (bads.bads_up_to - up_to).max())
    return float((steps * (below + up_to)).sum()) / 2, float(gap)


def _run_starts(ordered: Floats) -> np.ndarray:
    new = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=new[1:])
    return np.flatnonzero(new)
