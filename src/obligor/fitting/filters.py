"""Selection on each candidate alone: blanks, distinct values, IV and Cramér's V."""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc, chdtri

from obligor.binning.binned import Binned
from obligor.binning.category_tally import CategoryTally
from obligor.binning.features import Tally
from obligor.binning.number_tally import NumberTally
from obligor.data.loans import Totals
from obligor.fitting.screening import Verdict
from obligor.metrics.counts import RiskCounts
from obligor.study.selection import Selection

_LEAST_FOR_A_TREND = 15


def blank_share(tally: Tally) -> float:
    """The weighted share of loans with no value."""
    return round(float(tally.blank[-2:].sum() / tally.all_counts[:, -2:].sum()), 9)


def profile_verdict(tally: Tally, limits: Selection) -> Verdict | None:
    """Too many blanks, or too few or too many distinct values."""
    blanks, distinct = blank_share(tally), tally.distinct
    if blanks == 1:
        return Verdict("blanks", "Every value is blank.")
    if blanks > limits.max_blank_share:
        return Verdict("blanks", f"{blanks:.1%} blank, above {limits.max_blank_share:.1%}.")
    if distinct is not None and (values := distinct + (blanks > 0)) < limits.min_distinct:
        few = "One value only." if values == 1 else f"{values} values, under {limits.min_distinct}."
        return Verdict("distinct values", few)
    most = limits.max_categories
    if most and isinstance(tally, CategoryTally) and (distinct is None or distinct > most):
        return Verdict("distinct values", f"More than {most:,} categories.")
    return None


def noise_levels(
    bins: Mapping[str, Binned], tallies: Mapping[str, Tally], rate: float
) -> dict[str, float]:
    """The IV that each candidate needs to stand out from noise.

    The IV of noise is about chi-squared, with as many degrees of freedom as the binning had. A
    number may instead pass by its trend, which searches no cuts and so shows with fewer bads; its
    two tests share their level. That is Benjamini and Hochberg's, so many useless columns raise it
    and many useful ones do not.
    """
    if not bins:
        return {}
    totals = next(iter(bins.values())).totals
    freedom = np.array([max(each.freedom, 1) for each in bins.values()])
    iv = np.array([each.iv for each in bins.values()])
    trend = np.array([_trend(tallies[name], totals) for name in bins])
    tests = 1 + (trend > 0) * (rate < 1)
    p = np.sort(tests * np.minimum(chdtrc(freedom, iv / totals.noise_iv), chdtrc(1, trend)))
    levels = rate * np.arange(1, len(p) + 1) / len(p)
    level = levels[p <= levels].max(initial=levels[0]) / tests
    # Both statistics grow with the square of the effect, so the trend's limit is an IV too.
    by_trend = np.divide(iv * chdtri(1, level), trend, np.full(len(iv), np.inf), where=trend > 0)
    needed = np.minimum(chdtri(freedom, level) * totals.noise_iv, by_trend)
    return dict(zip(bins, needed.round(9).tolist(), strict=True))


def _trend(tally: Tally, totals: Totals) -> float:
    """Mann and Whitney's z², over the unbinned numbers. It is 0 where there is no order to test."""
    if not isinstance(tally, NumberTally) or len(tally.lows) < 3:
        return 0.0
    goods, bads = tally.counts[:, -2:].T
    n_goods = totals.effective_goods * goods.sum() / totals.good_weight
    n_bads = totals.effective_bads * bads.sum() / totals.bad_weight
    untied = 1 - (((goods + bads) / (goods + bads).sum()) ** 3).sum()
    # Where nearly all values tie, a few loans decide, and z is far from normal.
    if untied * min(n_goods, n_bads) < _LEAST_FOR_A_TREND:
        return 0.0
    gini = RiskCounts.of_groups(tally.lows, goods, bads).gini
    return round(float(3 * gini**2 / (untied * (1 / n_goods + 1 / n_bads))), 9)


def is_weak(binned: Binned, verdict: Verdict, limits: Selection) -> bool:
    """Whether a candidate left only because it says too little alone."""
    return verdict.step == "IV" and (limits.max_iv is None or binned.iv <= limits.max_iv)


def strength_verdict(binned: Binned, noise: float, limits: Selection) -> Verdict | None:
    """Too weak, no better than noise, or too strong."""
    iv = binned.iv
    if not binned.separates:
        return Verdict("IV", "No split separates goods from bads.")
    if iv < noise:
        return Verdict("IV", f"IV {iv:.4f} is within what noise gives, up to {noise:.4f}.")
    if iv < limits.min_iv:
        return Verdict("IV", f"IV {iv:.4f} is under the floor of {limits.min_iv:g}.")
    if limits.max_iv is not None and iv > limits.max_iv:
        return Verdict("IV", f"IV {iv:.4f} is above the ceiling of {limits.max_iv:g}.")
    if limits.min_cramers_v and binned.cramers_v < limits.min_cramers_v:
        reason = f"Cramér's V {binned.cramers_v:.3f} is under {limits.min_cramers_v:g}."
        return Verdict("Cramér's V", reason)
    return None
