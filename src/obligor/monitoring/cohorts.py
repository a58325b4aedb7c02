"""As outcomes mature: which cohorts can be judged, and their figures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from obligor.card.baseline import Baseline
from obligor.card.model import Card
from obligor.fitting.baseline import bin_slices
from obligor.fitting.masses import BAD_LOAN, GOOD_LOAN
from obligor.metrics import discrimination
from obligor.metrics.bands import band_edges, in_bands
from obligor.metrics.calibration import reliability_table
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import z_of
from obligor.monitoring.periods import Span
from obligor.monitoring.tally import EXPECTED, LOANS, WEIGHT, Tally

_MIX_BANDS = 20
_LEAST_IN_A_CLASS = 5
_CALIBRATION = ("expected_bads", "mean_pd", "bad_rate", "low", "high", "jeffreys_p")


def bads_or_expected(tally: Tally) -> float:
    """What says that a cohort is large enough. The expected bads keep luck out of the pooling."""
    sums = tally.observed.sum(axis=0)
    if sums[EXPECTED]:
        return float(sums[EXPECTED] * sums[LOANS] / sums[WEIGHT])
    return float(tally.by_score[:, BAD_LOAN, LOANS].sum())


def baseline_counts(baseline: Baseline, low: float = -np.inf, high: float = np.inf) -> RiskCounts:
    """The baseline's goods and bads with scores from `low` to `high`."""
    scores, goods, bads = (
        np.array(e)[::-1] for e in (baseline.scores, baseline.goods, baseline.bads)
    )
    kept = (scores >= low) & (scores <= high) & (goods + bads > 0)
    goods, bads = goods[kept], bads[kept]
    squares = (goods * baseline.squares[0], bads * baseline.squares[1])
    return RiskCounts(-scores[kept].astype(np.float64), goods, bads, *squares)


def flattery(baseline: Baseline) -> float:
    """The share of the baseline's Gini that new loans would not repeat.

    Each fitted point adds 1/goods + 1/bads to the squared distance between the two classes,
    which is d² = 2 Φ⁻¹(AUC)² for normal scores. New loans keep the rest of it.
    """
    counts = baseline_counts(baseline)
    if not baseline.fitted or not is_rankable(counts) or not 0 < counts.gini < 1:
        return 0.0
    noise = baseline.fitted * (1 / counts.effective_goods + 1 / counts.effective_bads)
    return min(noise / (2 * z_of(counts.gini) ** 2), 1.0)


def is_rankable(counts: RiskCounts) -> bool:
    enough = min(counts.effective_goods, counts.effective_bads) >= _LEAST_IN_A_CLASS
    return counts.has_both_classes and enough


def like_for_like(baseline: Baseline, cohort: RiskCounts) -> RiskCounts:
    """The baseline truncated at a cohort's lowest score, then weighted to its mix of scores.

    A cut-off, overrides or a narrower population then lower both Ginis alike.
    """
    own = baseline_counts(baseline, -cohort.risk[-1], -cohort.risk[0])
    if not own.total:
        return own
    edges = band_edges(own.risk, own.loans, _MIX_BANDS)
    was, now = (in_bands(each.risk, each.loans, edges) for each in (own, cohort))
    weight = (now / np.maximum(was, 1e-12))[edges.searchsorted(own.risk, "right")]
    squares = (own.good_squares * weight**2, own.bad_squares * weight**2)
    return RiskCounts(own.risk, own.goods * weight, own.bads * weight, *squares)


def calibration_figures(counts: RiskCounts, confidence: float) -> dict[str, Any]:
    """Predicted against actual, with Jeffreys' interval and test."""
    mean = float(counts.loans @ counts.risk) / counts.total
    sums = (counts.goods, counts.bads, counts.good_squares, counts.bad_squares)
    flat = RiskCounts(np.array([mean]), *(each.sum(keepdims=True) for each in sums))
    row = reliability_table(flat, 1, confidence).row(0, named=True)
    figures = {name: row[name] for name in _CALIBRATION}
    if not mean:
        figures |= dict.fromkeys(("expected_bads", "mean_pd", "jeffreys_p"))
    ratio = counts.bad_rate / mean if mean else None
    return {
        "loans": round(counts.total),
        "bads": round(counts.total_bads),
        **figures,
        "ratio": ratio,
    }


@dataclass(frozen=True)
class Cohort:
    """A mature period, or a pool of them."""

    span: Span
    card: Card
    baseline: Baseline | None
    kept: float
    """The share of the baseline's Gini that is not flattery."""

    @cached_property
    def counts(self) -> RiskCounts:
        return self.span.everyone.counts()

    @cached_property
    def predicted(self) -> RiskCounts:
        return self.span.everyone.counts("pd")

    @cached_property
    def is_rankable(self) -> bool:
        return is_rankable(self.counts)

    @cached_property
    def variance(self) -> float:
        """Of the Gini."""
        return 4 * discrimination.delong_variance(self.counts)

    @cached_property
    def expected(self) -> tuple[float, float] | None:
        """The Gini that a healthy card shows on such loans, and its variance."""
        like = like_for_like(self.baseline, self.counts) if self.baseline else None
        if like is None or not is_rankable(like):
            return None
        return self.kept * like.gini, 4 * discrimination.delong_variance(like)

    @cached_property
    def power(self) -> dict[str, float]:
        """The Gini of each characteristic's points alone."""
        bins, card = self.span.everyone.bins, self.card
        return {
            name: RiskCounts.of_groups(
                -np.array([b.exact for b in each.bins]), bins[GOOD_LOAN, at], bins[BAD_LOAN, at]
            ).gini
            for each, (name, at) in zip(card.characteristics, bin_slices(card).items(), strict=True)
        }

    def figures(self, confidence: float) -> dict[str, Any]:
        found = calibration_figures(self.predicted, confidence)
        if not self.is_rankable:
            return found
        auc = discrimination.auc_estimate(self.counts, confidence)
        ks = discrimination.ks_estimate(self.counts, confidence)
        for name, own in (("auc", auc), ("gini", discrimination.as_gini(auc)), ("ks", ks)):
            found |= dict(zip((name, f"{name}_low", f"{name}_high"), own, strict=True))
        return found | {"expected_gini": self.expected and self.expected[0]}
