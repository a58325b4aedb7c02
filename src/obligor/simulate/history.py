"""Applicants month after month, with trouble from some month on."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from obligor.simulate.lender import applications, numbered


@dataclass(frozen=True)
class Trouble:
    """What changes for those who apply from a month on."""

    from_month: int
    """The first month is 0."""
    weaker: float = 0.0
    """How many standard deviations applicants' standing falls, which their applications show."""
    odds: float = 1.0
    """What multiplies everyone's odds of going bad, though no application shows it."""
    ranking: float = 1.0
    """The share of the differences in log-odds between applicants that still holds."""
    over_months: int = 1
    """How long it takes to arrive in full."""


def applicants(
    per_month: int = 2000,
    months: int = 24,
    *,
    seed: int = 0,
    start: date = date(2024, 1, 1),
    trouble: Trouble | None = None,
) -> pl.DataFrame:
    """Applicants like those of `loans`, each with the outcome that a loan would have had."""
    rng, change = np.random.default_rng(seed), trouble or Trouble(months)
    rows, month = per_month * months, np.arange(months).repeat(per_month)
    arrived = ((month - change.from_month + 1) / change.over_months).clip(0, 1)
    columns, log_odds = applications(rng, rows, -change.weaker * arrived)
    # Risks are drawn toward that of the whole book, so that the bad rate hardly moves with them.
    centre = -np.log(1 / np.mean(1 / (1 + np.exp(-log_odds))) - 1)
    log_odds += arrived * (np.log(change.odds) + (change.ranking - 1) * (log_odds - centre))
    true_pd = 1 / (1 + np.exp(-log_odds))
    first_day = (np.datetime64(start, "M") + month).astype("datetime64[D]")
    table = {
        "applied_on": first_day + rng.integers(0, 28, rows),
        **columns,
        "bad": (rng.random(rows) < true_pd).astype(np.int64),
        "true_pd": true_pd,
    }
    return numbered(table)
