"""Lifetime loss of young cohorts, a backtest of it, and how much early delinquency foretells."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Mask
from obligor.data.table import Source
from obligor.portfolio.cohorts import CohortGrid, reached
from obligor.portfolio.diagnosis import effective_scale, first_delinquencies, split_settings
from obligor.portfolio.flows import write_offs
from obligor.portfolio.panel import (
    AMOUNT,
    LOANS,
    MASS,
    NEVER,
    Fate,
    Histories,
    Panel,
    result,
    share,
)
from obligor.portfolio.reading import read_panel
from obligor.study.panel import DiagnosisSettings

DEFAULT_DAYS = 90
"""Where no amounts are written off, a loan this late counts as lost."""
_FEWEST_COHORTS = 3
_FEWEST_FOR_CORRELATION = 5
_FEWEST_CASES = 12
_MONTHS_TO_WRITE_OFF = 6
# However alike past cohorts were, the next may differ from them by about this much.
_LEAST_SPREAD = 0.05
# What a cohort says about another falls by these factors for each month between them.
_NEIGHBOUR_WEIGHTS = (0.85, 0.6)


@dataclass(frozen=True)
class Projection:
    """The result of `project_losses`."""

    by_amount: bool
    """Whether loss is written off over amount lent, or else the share of loans ever at 90+."""
    lifetime_mob: int
    cohorts: pl.DataFrame
    """Each cohort's loss `to_date`, and `projected` at the lifetime MOB from `low` to `high`."""
    backtest: pl.DataFrame
    """Mature cohorts as projected at younger ages, beside their `actual` loss."""
    as_known_then: bool
    """Whether the backtest used only earlier months, or else every other cohort's full history."""
    early: pl.DataFrame
    """Each mature cohort's early delinquency and its lifetime loss."""
    r_squared: float | None
    """How much of the variance of cohorts' lifetime loss their early delinquency explains."""
    early_share: float | None
    """The share of lifetime loss that came from loans already delinquent at the early MOB."""


@dataclass(frozen=True)
class Experience:
    """Arrays of cohort × MOB, in effective loans."""

    loss: Floats
    """The loss rate that arose in that month."""
    size: Floats
    events: Floats
    exposure: Floats
    severity: float
    """A rate r on n loans has variance r × severity / n."""

    def project(self, seen: Mask, confidence: float) -> Floats:
        """Loss to date, projected, low and high for each cohort, from the cells `seen`.

        Projected = loss to date + θ × the book's loss in each remaining month. θ is the cohort's
        risk relative to the book. The interval is a gamma's, with the variance of chance, of θ
        and of the book's own curve.
        """
        from scipy.special import gammaincinv

        seen = seen & (self.size > 0)
        theta, theta_variance = self._relative_risk(seen)
        size = self.size * seen
        base = (size * theta[:, None]).sum(axis=0)
        curve = share((self.loss * size).sum(axis=0), base)
        to_date = (self.loss * seen).sum(axis=1)
        usual = np.where(seen, 0, curve).sum(axis=1)
        curve_variance = np.where(seen, 0, share(curve * self.severity, base)).sum(axis=1)
        remaining = theta * usual
        variance = (
            share(remaining * self.severity, self.size[:, 0])
            + theta**2 * curve_variance
            + usual**2 * theta_variance
            + remaining**2 * self._unexplained(seen, theta[:, None] * curve)
        )
        scale = np.nan_to_num(share(variance, remaining))
        shape = np.maximum(np.nan_to_num(share(remaining, scale)), 1e-9)
        tails = (0.5 - confidence / 2, 0.5 + confidence / 2)
        ends = [gammaincinv(shape, tail) * scale + 0 * remaining for tail in tails]
        low, high = np.minimum(ends[0], remaining), np.maximum(ends[1], remaining)
        # A gamma is never zero, but a small cohort may well lose nothing more.
        low = low * (np.exp(-remaining * self.size[:, 0] / self.severity) < tails[0])
        return np.stack([to_date, to_date + remaining, to_date + low, to_date + high])

    def _relative_risk(self, seen: Mask) -> tuple[Floats, Floats]:
        """θ and its variance: how often a cohort falls late, times how often that ends in loss."""
        events, exposure = self.events * seen, self.exposure * seen
        expected = exposure @ np.nan_to_num(share(events.sum(axis=0), exposure.sum(axis=0)))
        late, late_variance = _credible(events.sum(axis=1), expected)
        losses, at_risk = self.loss * self.size * seen, self.size * seen * late[:, None]
        expected = at_risk @ np.nan_to_num(share(losses.sum(axis=0), at_risk.sum(axis=0)))
        lost, lost_variance = _credible(
            losses.sum(axis=1) / self.severity, expected / self.severity
        )
        return late * lost, late_variance * lost**2 + lost_variance * late**2

    def _unexplained(self, seen: Mask, fitted: Floats) -> float:
        """The squared relative error of cohorts' losses so far, beyond what chance gives."""
        actual, due = ((np.nan_to_num(each) * seen).sum(axis=1) for each in (self.loss, fitted))
        size = self.size[:, 0]
        excess = (size * (actual - due) ** 2 - due * self.severity).sum()
        return max(float(excess / max((size * due**2).sum(), 1e-300)), _LEAST_SPREAD**2)


def _credible(observed: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Each cohort's observed over expected, and its variance, by Bühlmann's credibility.

    A cohort leans on its near neighbours, they on a wider circle, and that on the whole book. So
    the newest cohorts, which show next to nothing, follow recent ones and not the average.
    """

    def worth(prior: Floats) -> float:
        """How many expected events a prior is worth: one over its squared relative error."""
        due = expected * prior
        excess = ((observed - due) ** 2 - due).sum() / max((due**2).sum(), 1e-300)
        return 1 / max(float(excess), _LEAST_SPREAD**2)

    apart = np.abs(np.subtract.outer(*[np.arange(len(observed))] * 2))
    prior = np.ones(len(observed))
    for weight in _NEIGHBOUR_WEIGHTS:
        near, own = weight**apart * (apart > 0), worth(prior)
        evidence = near @ expected + own
        prior = (near @ observed + own * prior) / evidence
    held = 1 / (1 / worth(prior) + 1 / evidence)
    ratio = (observed + held * prior) / (expected + held)
    return ratio, ratio / (expected + held)


def project_losses(panel: Source, **settings: Any) -> Projection | None:
    """Each cohort's lifetime loss, or None if too few cohorts are old enough to have lost any.

    The keywords are those of a study's `[diagnosis]` section, and of `read_panel`.
    """
    chosen, rest = split_settings(settings)
    book = read_panel(panel, **rest)
    by_amount = "amount" in book.columns and bool(
        book.fold(lambda each: float(np.sum(0 if (lost := write_offs(each)) is None else lost)))
    )
    lost, lost_squared, lost_early, lent, mass, loans, running, gone = book.fold(
        lambda each: _losses(each, book, by_amount, chosen)
    )
    # Aalen-Johansen: loans in sight stand in for those of their cohort that have vanished.
    in_sight = np.cumprod(1 - np.nan_to_num(share(gone, running)), axis=1)
    seen = reached(book) & (loans > 0.5) & (in_sight > 1e-9)
    oldest = np.sort(seen.sum(axis=1)[seen[:, 0]] - 1)[::-1]
    if len(oldest) < _FEWEST_COHORTS:
        return None
    lifetime = int(oldest[max(len(oldest) // 3, _FEWEST_COHORTS) - 1])
    lifetime = min(lifetime, (book.longest_term or NEVER) + _MONTHS_TO_WRITE_OFF)
    lifetime = min(chosen.lifetime_mob or lifetime, int(oldest[0]))
    ages = slice(lifetime + 1)
    if not lost[:, ages].any():
        return None
    scale = effective_scale(book)
    severity = lost_squared[:, ages].sum() / lost[:, ages].sum() * mass.sum() / lent.sum()
    events, exposure = first_delinquencies(book, chosen.days)[:, 0, :, ages]
    rates = np.nan_to_num(share(lost, lent * in_sight * seen))[:, ages]
    size = (mass * in_sight * seen)[:, ages] * scale
    experience = Experience(rates, size, events, exposure, severity)
    seen = seen[:, ages]
    cohorts = np.flatnonzero(seen[:, 0])
    values = experience.project(seen, chosen.confidence)
    columns = {
        "cohort": book.calendar.names(book.calendar.start + cohorts),
        "mob": seen.sum(axis=1)[cohorts] - 1,
        "loans": loans[cohorts, 0],
        "lent": lent[cohorts, 0],
        **dict(zip(("to_date", "projected", "low", "high"), values[:, cohorts], strict=True)),
    }
    mature = np.flatnonzero(seen[:, -1])
    backtest, as_known_then = _backtest(experience, seen, values[0], book, chosen)
    early = _early(book, mature, values[0, mature], chosen)
    return Projection(
        by_amount,
        lifetime,
        result(columns, ("loans",)),
        backtest,
        as_known_then,
        early,
        _r_squared(early) if lifetime > chosen.early_mob else None,
        float(lost_early[mature, ages].sum() / total)
        if (total := lost[mature, ages].sum())
        else None,
    )


def _losses(each: Histories, panel: Panel, by_amount: bool, settings: DiagnosisSettings) -> Floats:
    """By cohort × MOB: loss, its square, its early part, what was lent, mass and loans.

    Then what was lent on the loans that ran into that month, and on those that vanished in it.
    """
    grid, size = CohortGrid(each, panel), panel.calendar.size
    mob, lost = each.first_reached(NEVER if by_amount else DEFAULT_DAYS), np.ones(len(each))
    if by_amount and len(each) and (monthly := write_offs(each)) is not None:
        lost = np.add.reduceat(monthly, each.starts) * each.batch["amount"].is_not_null().to_numpy()
    kept = each.aged & (mob < size)
    cell = ((each.origin.astype(np.intp) - panel.calendar.start) * size + mob)[kept]
    early = each.first_reached(settings.days) <= settings.early_mob
    sums = [
        np.bincount(cell, each.weighed(values, each.mass)[kept], size**2).reshape(size, size)
        for values in (lost, lost**2, lost * early)
    ]
    layer, everyone = AMOUNT if by_amount else MASS, grid.everyone[:, 0]
    censored = each.ended(Fate.CENSORED) & (mob == NEVER)
    last = np.minimum(mob, each.end_mob + censored)
    running = everyone[layer] - grid.since(last + 1)[layer, 0]
    gone = grid.at(last[censored], np.flatnonzero(censored))[layer, 0]
    return np.stack([*sums, everyone[layer], everyone[MASS], everyone[LOANS], running, gone])


def _backtest(
    experience: Experience, seen: Mask, actual: Floats, panel: Panel, settings: DiagnosisSettings
) -> tuple[pl.DataFrame, bool]:
    lifetime = seen.shape[1] - 1
    cohort, mob = np.indices(seen.shape)
    mature = np.flatnonzero(seen[:, -1])
    ages = sorted({age for age in (settings.early_mob, 6, 12) if age < lifetime})
    cases = [(each, age) for age in ages for each in mature.tolist()]
    # At the time, enough earlier cohorts must already have lived a whole lifetime.
    fair = [(c, age) for c, age in cases if (mature + lifetime <= c + age).sum() >= _FEWEST_COHORTS]
    as_known_then = len(fair) >= _FEWEST_CASES
    rows = []
    for each, age in fair if as_known_then else cases if len(mature) > 1 else []:
        known = cohort + mob <= each + age if as_known_then else (cohort != each) | (mob <= age)
        _, *values = experience.project(seen & known, settings.confidence)[:, each]
        rows.append((panel.calendar.name(panel.calendar.start + each), age, *values, actual[each]))
    schema = {"cohort": pl.String, "mob": pl.Int64}
    numbers = dict.fromkeys(("projected", "low", "high", "actual"), pl.Float64)
    table = pl.DataFrame(rows, schema | numbers, orient="row").drop_nans()
    inside = pl.col("actual").is_between(pl.col("low") - 1e-12, pl.col("high") + 1e-12)
    return table.with_columns(covered=inside), as_known_then


def _early(
    panel: Panel, mature: np.ndarray, loss: Floats, settings: DiagnosisSettings
) -> pl.DataFrame:
    mob = min(settings.early_mob, panel.calendar.size - 1)
    counts = panel.fold(lambda each: CohortGrid(each, panel).ever(settings.days))[:, :, 0, :, mob]
    bad, known = counts[:, :, mature]
    columns = {
        "cohort": panel.calendar.names(panel.calendar.start + mature),
        "loans": known[LOANS],
        "early_rate": share(bad[MASS], known[MASS]),
        "lifetime_loss": loss,
    }
    return result(columns, ("loans",))


def _r_squared(early: pl.DataFrame) -> float | None:
    """The squared correlation over cohorts, each weighted by its loans."""
    early = early.drop_nulls()
    if len(early) < _FEWEST_FOR_CORRELATION:
        return None
    pairs = early.select("early_rate", "lifetime_loss").to_numpy().T
    (xx, xy), (_, yy) = np.cov(pairs, aweights=early["loans"].to_numpy())
    return float(xy**2 / (xx * yy)) if min(xx, yy) > 1e-20 else None
