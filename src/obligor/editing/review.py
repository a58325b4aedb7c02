"""A fitted card's figures, and what a modeller should look at after an edit."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from obligor.binning.woe import THIN_BIN
from obligor.card.model import Card
from obligor.editing.column import Column
from obligor.editing.sample import Sample
from obligor.errors import counted
from obligor.fitting.memo import Same
from obligor.metrics.discrimination import as_gini, auc_estimate
from obligor.metrics.intervals import Interval
from obligor.report.formats import fixed
from obligor.study.settings import Study

# Train above the holdout by less than this is not worth a warning, however sure it is.
_OVERFIT_GINI = 0.02


@dataclass(frozen=True)
class Caution:
    """One thing to look at, and the column that it is about."""

    column: str | None
    text: str
    is_serious: bool = True


@dataclass(frozen=True)
class Review:
    """A card with its Gini. The holdout has been looked at while editing, so its Gini flatters."""

    card: Card
    train: Interval
    holdout: Interval | None

    @classmethod
    def of(cls, sample: Sample, study: Study) -> "Review":
        card = sample.card(study)

        def measure() -> Review:
            train, holdout = (
                as_gini(auc_estimate(counts, study.evidence.confidence))
                if counts.has_both_classes
                else None
                for counts in sample.risk_counts(card).values()
            )
            assert train is not None
            return cls(card, train, holdout)

        return sample.memo.recall(("review", Same(card)), measure)

    def characteristics(self) -> pl.DataFrame:
        """Each characteristic's coefficient, p-value, bins, and most points less fewest."""
        rows = [
            (
                each.name,
                each.coefficient and each.coefficient.value,
                each.coefficient and each.coefficient.p,
                len(each.bins),
                max(own.points for own in each.bins) - min(own.points for own in each.bins),
            )
            for each in self.card.characteristics
        ]
        numbers = {"coefficient": pl.Float64, "p": pl.Float64, "bins": pl.Int64, "spread": pl.Int64}
        return pl.DataFrame(rows, {"characteristic": pl.String, **numbers}, orient="row")


def gini_table(now: Review, saved: Review) -> pl.DataFrame:
    """A row for train, and one for the holdout if there is one."""
    stages = {"train": (now.train, saved.train), "holdout, looked at": (now.holdout, saved.holdout)}
    rows = [(stage, *own, old.value) for stage, (own, old) in stages.items() if own and old]
    numbers = dict.fromkeys(("gini", "low", "high", "saved"), pl.Float64)
    return pl.DataFrame(rows, {"stage": pl.String, **numbers}, orient="row")


def card_cautions(now: Review, saved: Review, study: Study) -> Iterator[Caution]:
    """Overfitting, columns that came or went unasked, and kept columns that add little."""
    if now.holdout and now.holdout.high is not None:
        gap = now.train.value - now.holdout.value
        if now.train.value > now.holdout.high and gap > _OVERFIT_GINI:
            text = f"The train Gini is {fixed(gap)} above the holdout's. The bins may fit noise."
            yield Caution(None, text)
    before, on_card = (
        {name for own in each.card.characteristics for name in own.inputs} for each in (saved, now)
    )
    slopes = {each.name: each.coefficient for each in now.card.characteristics}
    for fate in now.card.columns:
        name = fate.column
        if name in before and name not in on_card and name not in study.selection.drop:
            yield Caution(name, f"Left the card. {fate.reason}")
        elif name in on_card and name not in before and name not in study.selection.keep:
            yield Caution(name, "Came onto the card.", is_serious=False)
        elif fate.step == "sign" and (name in study.bins or name in study.selection.allow):
            yield Caution(name, f"Not on the card. {fate.reason}", is_serious=False)
        if name not in on_card:
            continue
        if (slope := slopes.get(name)) and slope.p > study.selection.max_p:
            yield Caution(name, f"Kept, though it adds little: p = {fixed(slope.p)}.")
        yield from (Caution(name, note) for note in fate.notes)


def bin_cautions(column: Column) -> Iterator[Caution]:
    """Thin manual bins, and shares that move over time."""
    name, limits, totals = column.name, column.job.settings, column.job.totals
    counts = column.binned.counts[: column.ordinary_bins]
    loans, shares = counts[:, :2].sum(axis=1), counts[:, -2:].sum(axis=1) / totals.weight
    least = max(limits.min_rows, THIN_BIN)
    thin = (loans > 0) & ((loans < least) | (shares.round(9) < limits.min_share))
    if column.is_locked and thin.any():
        text = (
            f"{counted(thin.sum(), 'bin')} with under {least} loans or "
            f"{limits.min_share * 100:g}% of them, where the bad rate is uncertain."
        )
        yield Caution(name, text)
    if column.shift and column.is_unstable:
        yield Caution(name, f"Its bins' shares are not stable: PSI {fixed(column.shift.psi)}.")
