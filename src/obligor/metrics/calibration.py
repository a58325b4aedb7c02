"""Whether PDs are true probabilities: scores, slope and tests, from counts per PD."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from obligor.arrays import Floats, Ints
from obligor.metrics.bands import band_starts
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import Interval, two_sided_p

# A PD of exactly 0 or 1 is moved this far in, as scikit-learn's log loss moves it.
_EDGE = float(np.finfo(np.float64).eps)
_MOST_STEPS = 60
_RUNAWAY = 200.0
_POSITIVE = (0.0, math.inf)


class Tested(NamedTuple):
    """A test of the hypothesis that the PDs are true. A small p rejects it."""

    statistic: float
    p: float
    freedom: int | None = None


class Line(NamedTuple):
    """Log-odds of going bad = intercept + slope × the model's log-odds."""

    intercept: Interval
    slope: Interval


def log_odds(pd: Floats) -> Floats:
    return np.asarray(special.logit(pd.clip(_EDGE, 1 - _EDGE)))


def mean_pd(counts: RiskCounts) -> float:
    return float(counts.loans @ counts.risk) / counts.total


def _mean(counts: RiskCounts, of_good: Floats, of_bad: Floats, confidence: float) -> Interval:
    mean = float(counts.goods @ of_good + counts.bads @ of_bad) / counts.total
    variance = counts.variance(of_good - mean, of_bad - mean) / counts.total**2
    return Interval.normal(mean, variance, confidence, _POSITIVE)


def brier_estimate(counts: RiskCounts, confidence: float) -> Interval:
    """The mean of (outcome − PD)²."""
    return _mean(counts, counts.risk**2, (1 - counts.risk) ** 2, confidence)


def log_loss_estimate(counts: RiskCounts, confidence: float) -> Interval:
    """The mean of −ln(the probability given to what happened)."""
    pd = counts.risk.clip(_EDGE, 1 - _EDGE)
    return _mean(counts, -np.log1p(-pd), -np.log(pd), confidence)


def bad_rate_estimate(counts: RiskCounts, confidence: float) -> Interval:
    """The bad rate, with Jeffreys' interval."""
    flat = replace(counts, risk=np.full(len(counts.risk), counts.bad_rate))
    row = _bands(flat, np.zeros(1, dtype=np.intp), confidence).row(0, named=True)
    return Interval(row["bad_rate"], row["low"], row["high"])


def fit_line(counts: RiskCounts, confidence: float, free_slope: bool = True) -> Line | None:
    """The logistic regression of outcomes on the model's log-odds, with sandwich errors.

    Without `free_slope`, the slope is held at 1. None where the likelihood has no maximum.
    """
    if not counts.has_both_classes or (free_slope and len(counts.risk) < 2):
        return None
    x = log_odds(counts.risk)
    terms = np.stack([np.ones_like(x), x][: 1 + free_slope])
    # Starting from the overall rate, and moving no level far at once, keeps Newton's method safe.
    centre = special.logit(counts.bad_rate) - special.logit(
        np.clip(mean_pd(counts), 1e-9, 1 - 1e-9)
    )
    shift, best = np.array([centre, 0.0][: len(terms)]), -math.inf
    step = np.zeros_like(shift)
    for _ in range(_MOST_STEPS):
        odds = x + (shift + step) @ terms
        value = float(counts.bads @ odds - counts.loans @ np.logaddexp(0, odds))
        if value < best - 1e-12 * abs(best):
            step = step / 2
            continue
        shift, best, pd = shift + step, value, special.expit(odds)
        information = (terms * (counts.loans * pd * (1 - pd))) @ terms.T
        if np.abs(shift).max() > _RUNAWAY or not np.linalg.cond(information) < 1e14:
            return None
        inverse = np.linalg.inv(information)
        step = inverse @ (terms @ (counts.bads - counts.loans * pd))
        if np.abs(step).max() < 1e-6:
            found = [
                Interval.normal(value, counts.variance(-own * pd, own * (1 - pd)), confidence)
                for value, own in zip(
                    (shift + step + [0, 1][: len(terms)]).tolist(), inverse @ terms, strict=True
                )
            ]
            return Line(found[0], found[1] if free_slope else Interval(1.0))
        step = step / max(1, np.abs(step).max() / 5)
    return None


def jeffreys(loans: float, bads: float, pd: float) -> float:
    """p = BetaCDF(PD; D + ½, N − D + ½). A small p says that the PD is too low.

    >>> round(jeffreys(1000, 30, 0.02), 7)
    0.0162385
    """
    return float(special.betainc(bads + 0.5, loans - bads + 0.5, pd))


def binomial(loans: float, bads: float, pd: float) -> float:
    """p = P(X ≥ D) for X ~ Bin(N, PD). A small p says that the PD is too low.

    >>> round(binomial(1000, 30, 0.02), 7)
    0.0206965
    """
    return float(special.betainc(bads, loans - bads + 1, pd)) if bads > 0 else 1.0


def _inflation(counts: RiskCounts, starts: Ints, pd: Floats) -> Floats:
    """How much weights and clustering multiply each band's binomial variance. Without them, 1.

    Goods and bads are taken apart, since a sample often keeps them at different rates.
    """
    goods, bads, good_squares, bad_squares = (
        np.add.reduceat(each, starts)
        for each in (counts.goods, counts.bads, counts.good_squares, counts.bad_squares)
    )
    either = (good_squares + bad_squares) / (goods + bads)

    def per_loan(squares: Floats, weight: Floats) -> Floats:
        overall = squares.sum() / weight.sum() if weight.any() else either
        return np.where(weight > 0, squares / np.where(weight > 0, weight, 1), overall)

    weighting = (1 - pd) * per_loan(bad_squares, bads) + pd * per_loan(good_squares, goods)
    return np.asarray(weighting * counts.clustering)


def _bands(counts: RiskCounts, starts: Ints, confidence: float) -> pl.DataFrame:
    loans, bads, expected = (
        np.add.reduceat(each, starts)
        for each in (counts.loans, counts.bads, counts.loans * counts.risk)
    )
    pd = (expected / loans).clip(0, 1)
    inflation = _inflation(counts, starts, pd)
    size, events = loans / inflation, bads / inflation
    shape, tail = (events + 0.5, size - events + 0.5), (1 - confidence) / 2
    tested = list(zip(size.tolist(), events.tolist(), pd.tolist(), strict=True))
    columns = {
        "band": np.arange(1, len(starts) + 1),
        "pd_from": counts.risk[starts],
        "pd_to": counts.risk[np.append(starts[1:], 0) - 1],
        "loans": loans,
        "effective_loans": size,
        "bads": bads,
        "expected_bads": expected,
        "mean_pd": pd,
        "bad_rate": bads / loans,
        "low": np.where(bads > 0, special.betaincinv(*shape, tail), 0),
        "high": np.where(bads < loans, special.betaincinv(*shape, 1 - tail), 1),
        "jeffreys_p": [jeffreys(*each) for each in tested],
        "binomial_p": [binomial(*each) for each in tested],
    }
    return pl.DataFrame(columns)


def reliability_table(counts: RiskCounts, bands: int, confidence: float) -> pl.DataFrame:
    """Mean PD against bad rate in bands of about equal size, with Jeffreys' interval and tests."""
    return _bands(counts, band_starts(counts, bands), confidence)


def expected_calibration_error(reliability: pl.DataFrame) -> float:
    """The mean over loans of their band's |bad rate − mean PD|."""
    gaps = (pl.col("bads") - pl.col("expected_bads")).abs()
    return float(reliability.select(gaps.sum() / pl.col("loans").sum()).item())


def hosmer_lemeshow_test(reliability: pl.DataFrame, fitted: bool) -> Tested | None:
    """Σ (O − E)² / (E(1 − E/n)), on G − 2 degrees of freedom for fitted rows and G for others."""
    freedom = len(reliability) - 2 * fitted
    if freedom < 1:
        return None
    size, rate, pd = reliability.select("effective_loans", "bad_rate", "mean_pd").to_numpy().T
    statistic = float((size * (rate - pd) ** 2 / np.maximum(pd * (1 - pd), _EDGE)).sum())
    return Tested(statistic, float(special.chdtrc(freedom, statistic)), freedom)


def spiegelhalter_test(counts: RiskCounts, bands: int) -> Tested | None:
    """z = Σ (y − p)(1 − 2p) / √Σ (1 − 2p)² p (1 − p), two-sided."""
    pd, starts = counts.risk, band_starts(counts, bands)
    lever = 1 - 2 * pd
    means = np.add.reduceat(counts.loans * pd, starts) / np.add.reduceat(counts.loans, starts)
    variances = np.add.reduceat(counts.loans * lever**2 * pd * (1 - pd), starts)
    if not (variance := float(variances @ _inflation(counts, starts, means))) > 0:
        return None
    z = float((counts.bads - counts.loans * pd) @ lever) / math.sqrt(variance)
    return Tested(z, two_sided_p(z))


def overall_tests(counts: RiskCounts) -> dict[str, Tested]:
    """The Jeffreys and binomial tests on all loans. The statistic is bads over expected bads."""
    row = _bands(counts, np.zeros(1, dtype=np.intp), 0.5).row(0, named=True)
    ratio = row["bads"] / max(row["expected_bads"], _EDGE)
    return {name: Tested(ratio, row[f"{name}_p"]) for name in ("jeffreys", "binomial")}
