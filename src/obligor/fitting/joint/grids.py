"""Two columns crossed into a grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.binning.binned import Binned, finish
from obligor.binning.merging import merged_rules, summed
from obligor.card.rules import Rule
from obligor.engine import Batch
from obligor.fitting.joint.cells import Column
from obligor.fitting.joint.prior import curve_basis

_LEVELS = 14
_RANK = 6
# Blanks and codes that are rarer than this get no row or column of their own.
_LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Side:
    """A column in a few levels. The last holds whatever stays outside the grid."""

    column: Column
    into: Ints
    """Each cell's level."""
    ordered: int
    size: int

    @classmethod
    def of(cls, column: Column) -> "Side":
        shares, ordered = column.shares, column.ordered
        # Capping the common values, and flooring the rare, leaves levels for the tails.
        mass = np.minimum(shares[:ordered], 1 / _LEVELS) + 0.25 / max(ordered, 1)
        place = ((mass.cumsum() - mass / 2) / (mass.sum() or 1) * _LEVELS).round(9).astype(int)
        place = place if ordered > _LEVELS else np.arange(ordered)
        into = np.full(len(shares), -1)
        into[:ordered] = np.unique(place, return_inverse=True)[1]
        levels = int(into.max()) + 1
        for rule in column.cells.rules:
            neutral = rule.kind == "missing" and column.job.settings.neutral_blanks
            common = rule.when and round(shares[rule.bin], 9) >= _LEAST_SHARE
            if into[rule.bin] < 0 and common and not neutral:
                into[rule.bin] = into.max() + 1
        size = int(into.max()) + 2
        return cls(column, into % size, levels, size)

    @cached_property
    def basis(self) -> Floats:
        shares = np.bincount(self.into, self.column.shares, self.size)[:-1].astype(np.float64)
        basis = curve_basis(shares, self.ordered * self.column.is_number, _RANK)
        apart = slice(min(self.ordered - 1, _RANK) if self.column.is_number else 0, None)
        basis[:, apart] *= 0.5
        return np.vstack([basis, np.zeros(basis.shape[1])])

    def levels(self, batch: Batch) -> Ints:
        return self.into.take(batch[self.column.name].to_numpy())

    def mergers(self, groups: list[list[int]]) -> list[tuple[int, int]]:
        """Which groups of levels may become one: neighbouring intervals, or two of a kind."""
        inside = [at for at, group in enumerate(groups) if group[0] < self.ordered]
        apart = combinations(range(len(inside), len(groups)), 2)
        return [*(pairwise(inside) if self.column.is_number else combinations(inside, 2)), *apart]


@dataclass(frozen=True)
class Pair:
    """Its cells are every level of one side with every level of the other."""

    name: str
    first: Side
    second: Side

    @property
    def size(self) -> int:
        return self.first.size * self.second.size

    def cells(self, batch: Batch) -> Ints:
        return self.first.levels(batch) * self.second.size + self.second.levels(batch)

    def basis(self, weights: Floats) -> Floats:
        """Products of the sides' curves, less what either side could do alone."""
        rows, columns = np.divmod(np.arange(self.size), self.second.size)
        inside = (rows < self.first.size - 1) & (columns < self.second.size - 1)
        margins = np.hstack([np.eye(self.first.size)[rows], np.eye(self.second.size)[columns]])
        margins *= inside[:, None]
        products, weighted = np.kron(self.first.basis, self.second.basis), margins.T * weights
        alone = np.linalg.solve(weighted @ margins + np.eye(len(weighted)), weighted @ products)
        return np.asarray(products - margins @ alone)

    def cut(self, target: Floats, weights: Floats, cost: float, most: int) -> tuple[Ints, Floats]:
        """Merge rows and columns, the cheapest first, down to a grid that earns its cells."""
        sides, shape = (self.first, self.second), (self.first.size, self.second.size)
        tables = np.stack([weights * target, weights]).reshape(2, *shape)[:, :-1, :-1]
        groups = [[[level] for level in range(side.size - 1)] for side in sides]
        while True:
            crowded = [axis for axis in (0, 1) if len(groups[axis]) > most]
            options = [
                (_loss_per_cell(tables, axis, a, b), axis, a, b)
                for axis in crowded or (0, 1)
                for a, b in sides[axis].mergers(groups[axis])
                if len(groups[axis]) > 2
            ]
            if not options or (min(options)[0] > cost and not crowded):
                break
            _, axis, a, b = min(options)
            groups[axis][a] += groups[axis].pop(b)
            along = np.moveaxis(tables, axis + 1, 0).copy()
            along[a] += along[b]
            tables = np.moveaxis(np.delete(along, b, axis=0), 0, axis + 1)
        into = np.full(shape, len(groups[0]) * len(groups[1]))
        for at, (row, column) in enumerate((r, c) for r in groups[0] for c in groups[1]):
            into[np.ix_(row, column)] = at
        return into.ravel(), target

    def binned(self, into: Ints, counts: Floats) -> Binned:
        """The grid's bins row by row, then one for everything outside it, if anything is."""
        grid, outside = into.reshape(self.first.size, -1), int(into.max())
        width = int(grid[0, :-1].max()) + 1
        rows = _rules(self.first, np.append(grid[:-1, 0] // width, -1))
        columns = _rules(self.second, np.append(grid[0, :-1], -1))
        rules = [Rule(when=r.when, bin=outside) for r in (*rows, *columns) if r.when and not r.bin]
        rules += [
            Rule(when=row.when + column.when, bin=(row.bin - 1) * width + column.bin - 1)
            for row in rows
            for column in columns
            if row.bin and column.bin
        ]
        if not (self.first.column.is_number and self.second.column.is_number):
            rules.append(Rule(when=(), bin=outside))
        job = replace(self.first.column.job, name=self.name)
        bins = 1 + max(rule.bin for rule in rules)
        return finish(job, rules, summed(counts, into)[:bins], "grid", bins - 1, [])


def _rules(side: Side, group_of_level: Ints) -> list[Rule]:
    """Each leads to its group counted from 1, or to 0 outside the grid."""
    into, rules = group_of_level[side.into] + 1, side.column.cells.rules
    if not side.column.is_number:
        rules = tuple(sorted(rules, key=lambda rule: (rule.kind != "missing", into[rule.bin])))
    return merged_rules(rules, into)


def _loss_per_cell(tables: Floats, axis: int, a: int, b: int) -> float:
    sums, masses = np.moveaxis(tables, axis + 1, 1)[:, [a, b]]
    loss = np.diff(sums / masses, axis=0) ** 2 / (1 / masses).sum(axis=0)
    return round(float(loss.mean()), 13)
