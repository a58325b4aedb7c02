"""One column under a study's settings: its bins, and the evidence for judging them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.binning.binned import Binned, Job
from obligor.binning.candidates import merge_cells
from obligor.binning.categories import least_loans_to_name
from obligor.binning.category_tally import CategoryTally
from obligor.binning.features import Tally, with_common_categories
from obligor.binning.number_tally import NumberTally
from obligor.binning.numbers import MISSING, searched_cuts
from obligor.binning.woe import THIN_BIN, bad_rates
from obligor.card.rules import InCategories, InRange, IsCode, IsMissing, Rule, bin_labels
from obligor.card.table import BIN_COLUMNS, DETAIL_COLUMNS, bin_rows
from obligor.data.text import cell_text
from obligor.editing.sample import Sample
from obligor.errors import ObligorError, quoted
from obligor.fitting.memo import Same
from obligor.metrics.calibration import bad_rate_estimate
from obligor.metrics.counts import RiskCounts
from obligor.metrics.stability import Shift, shift_between
from obligor.report.charts.bins import bin_chart
from obligor.study.binning import Binning
from obligor.study.settings import ROLES, Study

OWN = "own"
JOIN_WORDS = (MISSING, "riskiest", "safest")
_FINE_CELLS = Binning().candidates
_SIZES = {"count": pl.Int64, "bads": pl.Int64, "share": pl.Float64, "bad_rate": pl.Float64}


@dataclass(frozen=True, repr=False)
class Column:
    """A column as a candidate, whether or not it is one. Every table holds aggregates only."""

    sample: Sample
    study: Study
    job: Job
    binned: Binned

    @classmethod
    def of(cls, sample: Sample, study: Study, name: str) -> "Column":
        if not has_bins(sample, name):
            raise ObligorError(f"{quoted(name)} cannot be a feature, so it has no bins.")
        job = sample.job(study, name)
        return cls(sample, study, job, sample.columns.bins(job, sample.tally(job)))

    def __repr__(self) -> str:
        return f"<Column {quoted(self.name)}: {len(self.binned.woe)} bins, IV {self.binned.iv:.3f}>"

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def kind(self) -> str:
        return self.sample.columns.types[self.name].kind

    @property
    def is_locked(self) -> bool:
        """Whether the study gives its cuts or groups, so that the optimiser leaves them alone."""
        return self.job.settings.cuts is not None or self.job.settings.groups is not None

    @cached_property
    def cuts(self) -> tuple[float, ...]:
        return cuts_of(self.binned.rules)

    @cached_property
    def groups(self) -> tuple[tuple[str, ...], ...]:
        return groups_of(self.binned.rules)

    @property
    def ordinary_bins(self) -> int:
        """How many bins are intervals or groups. They come first."""
        return len(self.cuts) + 1 if self.kind == "number" else len(self.groups)

    @cached_property
    def apart(self) -> dict[str, int]:
        """The bin of each special code, and of blanks, which are called `missing`."""
        tests = [(test, rule.bin) for rule in self.binned.rules for test in rule.when]
        codes = {cell_text(test.value): at for test, at in tests if isinstance(test, IsCode)}
        return codes | {MISSING: next(at for test, at in tests if isinstance(test, IsMissing))}

    @property
    def joins(self) -> dict[str, float | str]:
        """The study's `join`, with each source spelt as in `apart`."""
        return {
            MISSING if source.lower() == MISSING else cell_text(float(source)): place
            for source, place in self.job.settings.join.items()
        }

    @property
    def placements(self) -> dict[str, int | str]:
        """Where the codes and blanks were put: `OWN`, one of `JOIN_WORDS`, or a bin's position."""
        found: dict[str, int | str] = dict.fromkeys(self.apart, OWN)
        for source, place in self.joins.items():
            if place != source:
                found[source] = str(place) if place in JOIN_WORDS else self.apart[source]
        return found

    @cached_property
    def tally(self) -> Tally:
        """At full detail, whatever the cuts."""
        sample, job = self.sample, self.job
        tally = sample.tally(replace(job, settings=job.settings.model_copy(update={"cuts": None})))
        if isinstance(tally, NumberTally):
            return tally
        rows, type_ = sample.columns.rows, sample.columns.types[self.name]
        return sample.memo.recall(
            ("common", Same(tally), job.key),
            lambda: with_common_categories(job, tally, rows, type_),
        )

    @property
    def least_loans(self) -> int:
        """No detail finer than the bins is shown for fewer loans than this."""
        return max(THIN_BIN, self.job.settings.min_category_rows)

    @cached_property
    def fine(self) -> tuple[Floats, Floats]:
        """A few dozen cuts along a number, and the counts between them."""
        tally = self.tally
        assert isinstance(tally, NumberTally)
        cuts = searched_cuts(self.job, tally, _FINE_CELLS)
        below = merge_cells(tally.lows, tally.counts, cuts)[:, :2].sum(axis=1).cumsum()
        kept, passed = [], 0.0
        for cut, loans in zip(cuts.tolist(), below.tolist(), strict=False):
            if min(loans - passed, below[-1] - loans) >= self.least_loans:
                kept.append(cut)
                passed = loans
        return np.array(kept), merge_cells(tally.lows, tally.counts, np.array(kept))

    @cached_property
    def named(self) -> dict[str, Floats]:
        """The counts of each category that enough loans share to be named, safest first."""
        assert isinstance(self.tally, CategoryTally)
        least = least_loans_to_name(self.job.settings, self.job.totals.loans)
        common = [(n, c) for n, c in self.tally.categories.items() if c[:2].sum() >= least]
        return dict(sorted(common, key=lambda each: bad_rates(each[1][None])[0]))

    def table(self) -> pl.DataFrame:
        """A row per bin: counts, WOE, the bad rate's Jeffreys interval, and the holdout's rate."""
        binned, confidence = self.binned, self.study.evidence.confidence
        rows = list(bin_rows(self.name, binned.rules, binned.evidence()))
        table = pl.DataFrame(rows, BIN_COLUMNS | DETAIL_COLUMNS)
        counts = self.sample.by_period(binned).sum(axis=0)
        ends = [_interval(own, confidence) for own in counts]
        intervals = pl.DataFrame(
            ends, dict.fromkeys(("bad_rate_low", "bad_rate_high"), pl.Float64), orient="row"
        )
        holdout = _sizes(self.sample.in_holdout(binned)).select(pl.all().name.prefix("holdout_"))
        return table.hstack(intervals).hstack(holdout)

    def distribution(self) -> pl.DataFrame:
        """Training loans in a few dozen stretches of a number, or in each named category."""
        weight = self.job.totals.weight
        if self.kind == "number":
            cuts, counts = self.fine
            ends = pl.DataFrame({"low": [-np.inf, *cuts], "high": [*cuts, np.inf]})
            return ends.hstack(_sizes(counts, weight))
        bin_of = {name: index for index, group in enumerate(self.groups) for name in group}
        places = [(name, bin_of.get(name, len(self.groups))) for name in self.named]
        names = pl.DataFrame(places, {"category": pl.String, "bin": pl.Int64}, orient="row")
        counts = np.array([*self.named.values()]).reshape(-1, len(self.tally.blank))
        return names.hstack(_sizes(counts, weight)).sort("bin", maintain_order=True)

    def by_period(self) -> pl.DataFrame:
        """Training loans and bad rate for each period and bin that has enough loans."""
        labels = bin_labels(self.binned.rules)
        schema: dict[str, Any] = {"period": pl.String, "bin": pl.String, **_SIZES}
        parts = [
            _sizes(counts).with_columns(period=pl.lit(period), bin=pl.Series(labels))
            for period, counts in zip(
                self.sample.periods, self.sample.by_period(self.binned), strict=False
            )
        ]
        table = pl.concat([pl.DataFrame(schema=schema), *(each.select(*schema) for each in parts)])
        return table.filter(pl.col("count") >= self.least_loans)

    def plot(self) -> Any:
        """A Plotly figure of loans and bad rate by bin."""
        return bin_chart(self.table()).figure()

    @cached_property
    def shift(self) -> Shift | None:
        """PSI over the bins, from the earlier half of train to the later.

        With under two periods it is from train to the holdout, and without a holdout None.
        """
        counts = self.sample.by_period(self.binned)
        if len(counts) > 1:
            loans = counts[..., :2].sum(axis=(1, 2)).cumsum()
            half = 1 + int(np.abs(loans[:-1] - loans[-1] / 2).argmin())
            before, after = counts[:half].sum(axis=0), counts[half:].sum(axis=0)
        else:
            before, after = counts[0], self.sample.in_holdout(self.binned)
        if not after.any():
            return None
        n, m = (each[:, -2:].sum() ** 2 / each[:, 2:4].sum() for each in (before, after))
        expected, actual = (each[:, -2:].sum(axis=1) for each in (before, after))
        return shift_between(expected, actual, (n, m), self.study.evidence.confidence)

    @property
    def is_unstable(self) -> bool:
        """Whether its PSI is worth a look, and more than noise."""
        shift, limit = self.shift, self.study.evidence.psi_investigate
        return shift is not None and shift.psi >= max(limit, shift.noise)


def cuts_of(rules: tuple[Rule, ...]) -> tuple[float, ...]:
    tests = (test for rule in rules for test in rule.when)
    return tuple(test.low for test in tests if isinstance(test, InRange) and test.low is not None)


def groups_of(rules: tuple[Rule, ...]) -> tuple[tuple[str, ...], ...]:
    tests = (test for rule in rules for test in rule.when)
    return tuple(test.values for test in tests if isinstance(test, InCategories))


def has_bins(sample: Sample, name: str) -> bool:
    """Dates, and columns with a role such as the outcome's, have none."""
    type_, study = sample.columns.types.get(name), sample.prepared.recipe
    roles = [getattr(study, role) for role in ROLES]
    return type_ is not None and type_.kind != "date" and name not in roles


def _sizes(counts: Floats, weight: float | None = None) -> pl.DataFrame:
    mass = counts[:, -2:].sum(axis=1)
    columns = (
        counts[:, :2].sum(axis=1).round(),
        counts[:, 1].round(),
        mass / (weight or mass.sum() or 1),
        bad_rates(counts),
    )
    return pl.DataFrame(dict(zip(_SIZES, columns, strict=True)), nan_to_null=True).cast(_SIZES)  # type: ignore[arg-type]


def _interval(counts: Floats, confidence: float) -> tuple[float | None, float | None]:
    if not counts.any():
        return None, None
    _, _, good_squares, bad_squares, goods, bads = counts[:, None]
    one_level = RiskCounts(bad_rates(counts[None]), goods, bads, good_squares, bad_squares)
    return bad_rate_estimate(one_level, confidence)[1:]
