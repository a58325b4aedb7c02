"""A column in the narrow cells that its bins are made from."""

from dataclasses import dataclass, replace

import numpy as np

from obligor.arrays import Floats
from obligor.binning.binned import Binned, Job
from obligor.binning.categories import bin_categories, least_loans_to_name
from obligor.binning.category_tally import CategoryTally
from obligor.binning.features import Tally
from obligor.binning.numbers import bin_numbers, searched_cuts
from obligor.binning.woe import bad_rates
from obligor.study.binning import Shape

_SHAPES: dict[str, Shape] = {
    "descending": "descending",
    "peak": "peak",
    "valley": "valley",
    "irregular": "none",
}


@dataclass(frozen=True)
class Column:
    """A candidate's cells. The ordered ones come first, then codes or `other`, then blanks."""

    job: Job
    plain: Binned
    """Its bins when it is binned alone."""
    cells: Binned
    ordered: int
    """How many cells are intervals, or categories by rising risk."""
    fixed: bool
    """The cells are the bins."""

    @classmethod
    def of(cls, job: Job, tally: Tally, plain: Binned, recut: bool) -> "Column":
        settings = job.settings
        manual = settings.cuts is not None or settings.groups is not None or settings.join
        fixed = bool(manual) or settings.method != "optimal"
        cells = _narrow(job, tally) if recut and not fixed else None
        cells = replace(cells, notes=plain.notes, age=plain.age) if cells else plain
        ordered = sum(rule.kind in ("interval", "categories") for rule in cells.rules)
        return cls(job, plain, cells, ordered, fixed or cells is plain)

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def is_number(self) -> bool:
        return self.cells.rules[-1].kind == "interval"

    @property
    def shape(self) -> Shape:
        """How the bad rate may move across the ordered cells."""
        if self.is_number and self.job.settings.shape != "auto":
            return self.job.settings.shape
        return _SHAPES.get(self.plain.shape, "ascending")

    @property
    def shares(self) -> Floats:
        return np.asarray(self.cells.counts[:, -2:].sum(axis=1) / self.cells.totals.weight)

    @property
    def plain_woe(self) -> Floats:
        """The WOE of the plain bin that each cell lies in."""
        if self.cells is self.plain:
            return self.plain.woe
        # Both list their cells in one order, so running counts of loans line them up.
        bins, cells = (each.counts[:, :2].sum(axis=1) for each in (self.plain, self.cells))
        at = bins.cumsum().searchsorted(cells.cumsum() - cells / 2).clip(max=len(bins) - 1)
        return np.asarray(self.plain.woe[at] * (cells > 0))


def can_be_narrow(job: Job, tally: Tally) -> bool:
    """Among very many categories, any cells would be groups that the outcome chose."""
    if not isinstance(tally, CategoryTally):
        return True
    return not tally.overflowed and len(_named(job, tally)) <= job.settings.candidates


def _named(job: Job, tally: CategoryTally) -> dict[str, Floats]:
    least = least_loans_to_name(job.settings, job.totals.loans)
    return {name: each for name, each in tally.categories.items() if each[:2].sum() >= least}


def _narrow(job: Job, tally: Tally) -> Binned | None:
    if not isinstance(tally, CategoryTally):
        cuts = searched_cuts(job, tally, job.settings.candidates)
        return bin_numbers(job.with_settings(cuts=tuple(cuts.tolist())), tally)
    if not can_be_narrow(job, tally) or not (named := _named(job, tally)):
        return None
    names, order = list(named), np.argsort(bad_rates(np.vstack([*named.values()])), kind="stable")
    return bin_categories(job.with_settings(groups=tuple((names[at],) for at in order)), tally)
