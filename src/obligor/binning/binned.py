"""One feature's finished bins, and the steps that numbers and categories share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from obligor.arrays import Floats
from obligor.binning.age import AgeRule
from obligor.binning.optimiser import best_partition, can_split
from obligor.binning.woe import bad_rates, cramers_v, weights_of_evidence
from obligor.card.parts import PLACES, Evidence, Flag
from obligor.card.rules import Rule
from obligor.data.loans import Totals
from obligor.errors import ObligorError, quoted
from obligor.metrics.counts import RiskCounts
from obligor.study.binning import FeatureBinning, Shape
from obligor.study.settings import Recipe

_SHAPES = {(): "flat", (1,): "ascending", (-1,): "descending", (1, -1): "peak", (-1, 1): "valley"}
_SIZE_LIMITS = ("min_share", "min_rows", "min_bads", "max_p")


@dataclass(frozen=True)
class Job:
    """One feature to bin, with all that its bins depend on besides its own counts."""

    name: str
    settings: FeatureBinning
    totals: Totals
    unseen_is_neutral: bool
    own_settings: frozenset[str]
    """The settings given for this feature in particular."""

    @classmethod
    def of(cls, name: str, recipe: Recipe, totals: Totals) -> "Job":
        own = frozenset(recipe.bins[name].model_fields_set if name in recipe.bins else ())
        neutral = recipe.scale.no_evidence == "neutral"
        return cls(name, recipe.binning_of(name), totals, neutral, own)

    @property
    def period(self) -> str | None:
        """The length of the periods in which the order of its bins must hold."""
        return self.settings.period if self.settings.stable else None

    @property
    def tally_key(self) -> Hashable:
        """Jobs that agree in this have the same tally of the same rows."""
        return self.name, self.settings.special, self.settings.cuts, self.period

    @property
    def key(self) -> Hashable:
        """Jobs that agree in this have the same bins of the same rows."""
        return self.name, repr(vars(self.settings)), self.unseen_is_neutral, self.own_settings

    def with_settings(self, **changes: Any) -> "Job":
        return replace(
            self, settings=FeatureBinning.model_construct(**vars(self.settings) | changes)
        )

    def refusal(self, reason: str) -> ObligorError:
        return ObligorError(f"The bins of {quoted(self.name)}: {reason}")


@dataclass(frozen=True)
class Binned:
    """Rules, and the training counts and WOE of the bins that they lead to."""

    name: str
    rules: tuple[Rule, ...]
    counts: Floats
    woe: Floats
    """As the model uses it: with `other` capped at neutral, and empty bins filled in."""
    bin_iv: Floats
    totals: Totals
    shape: str
    freedom: float
    """Degrees of freedom that noise had to raise the IV: the bins and the search for them."""
    notes: tuple[str, ...]
    age: AgeRule | None = None
    """The rule that its points must meet, if it is the applicant's age."""

    @cached_property
    def iv(self) -> float:
        return round(float(self.bin_iv.sum()), PLACES)

    @cached_property
    def gini(self) -> float:
        return round(RiskCounts.of_groups(-self.woe, *self.counts[:, -2:].T).gini, PLACES)

    @property
    def cramers_v(self) -> float:
        return round(cramers_v(self.counts, self.totals), PLACES)

    @property
    def filled(self) -> np.ndarray:
        return np.asarray(self.counts[:, :2].any(axis=1))

    @property
    def separates(self) -> bool:
        """Whether any two training loans get different WOE."""
        return bool(np.ptp(self.woe[self.filled]) > 0)

    def flags(self) -> list[Flag | None]:
        other = {rule.bin for rule in self.rules if not rule.when}
        return [
            "other" if index in other else None if filled else "no_evidence"
            for index, filled in enumerate(self.filled)
        ]

    def evidence(self) -> list[Evidence]:
        shares = (self.counts[:, -2:].sum(axis=1) / self.totals.weight).round(12)
        columns = (self.counts[:, :2], shares, bad_rates(self.counts), self.woe, self.bin_iv)
        return [
            Evidence(
                count=round(goods + bads),
                bads=round(bads),
                share=min(share, 1.0),
                bad_rate=rate if goods + bads else None,
                woe=woe,
                iv=iv,
            )
            for (goods, bads), share, rate, woe, iv in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]


def finish(
    job: Job, rules: Sequence[Rule], counts: Floats, shape: str, freedom: float, notes: list[str]
) -> Binned:
    """Give each bin its WOE, under the rules for `other` and for bins without evidence."""
    woe, iv = (each.round(12) + 0.0 for each in weights_of_evidence(counts, job.totals))
    for rule in rules:
        if not rule.when and woe[rule.bin] > 0:
            # An unknown category must never be a way to gain points.
            woe[rule.bin] = iv[rule.bin] = 0.0
    filled = counts[:, :2].any(axis=1)
    woe[~filled] = 0.0 if job.unseen_is_neutral else min(0.0, woe[filled].min())
    if job.settings.neutral_blanks:
        woe[blank_bins(rules)] = iv[blank_bins(rules)] = 0.0
    return Binned(job.name, tuple(rules), counts, woe, iv, job.totals, shape, freedom, (*notes,))


def blank_bins(rules: Sequence[Rule]) -> list[int]:
    """The bin of blanks, unless they have joined an interval or a group, or are in a grid."""
    alone = {rule.bin for rule in rules if rule.kind == "missing" and len(rule.when) == 1}
    return sorted(alone - {rule.bin for rule in rules if rule.kind in ("interval", "categories")})


def shape_of(counts: Floats) -> str:
    """How the bad rate moves across ordered bins."""
    rates = bad_rates(counts[counts[:, :2].any(axis=1)]).tolist()
    moves = [1 if after > before else -1 for before, after in pairwise(rates) if after != before]
    return _SHAPES.get(tuple(move for move, _ in groupby(moves)), "irregular")


def optimal_starts(job: Job, counts: Floats, shape: Shape, notes: list[str]) -> list[int]:
    """The first cell of each bin. Limits that allow no split are refused or noted, not hidden."""
    settings = job.settings
    found = best_partition(counts, job.totals, settings, shape) if len(counts) > 1 else None
    if found and (len(found.starts) > 1 or can_split(counts, job.totals, settings, shape)):
        return found.starts
    if len(counts) < 2 and settings.min_bins == 1:
        return [0]
    limits = {key: value for key in _SIZE_LIMITS if (value := getattr(settings, key))}
    if settings.stable:
        limits["stable"] = "true"
    if shape == settings.shape != "auto":
        limits["shape"] = f'"{shape}"'
    conflict = (
        f"no split into {max(settings.min_bins, 2)} or more bins meets "
        f"{', '.join(f'{key} = {value}' for key, value in limits.items())} together, with "
        f"{counts[:, :2].sum():,.0f} loans and {counts[:, 1].sum():,.0f} bads to bin"
    )
    if settings.min_bins > 1:
        raise job.refusal(f"min_bins = {settings.min_bins} cannot hold: {conflict}. Relax a limit.")
    impossible = settings.min_bads * 2 > job.totals.bads
    if impossible or job.own_settings.intersection(limits) - {"stable"}:
        raise job.refusal(f"{conflict}. Relax a limit.")
    notes.append(f"One bin only: {conflict}.")
    return [0]


def extreme_bin(counts: Floats, which: str) -> int:
    """The `riskiest` or `safest` of some bins."""
    rates = bad_rates(counts)
    return int(np.nan_to_num(rates if which == "riskiest" else -rates, nan=-2).argmax())
