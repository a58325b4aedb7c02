"""Instalment loans with a known true PD."""

from datetime import date
from typing import Any

import numpy as np
import polars as pl

HORIZON_MONTHS = 24
NO_BUREAU_FILE = -999

# Each category's share of applicants, and what it adds to the log-odds of going bad.
_HOMES = {
    "Rent": (0.44, 0.22),
    "Mortgage": (0.38, -0.2),
    "Own": (0.12, -0.3),
    "Family": (0.06, 0.1),
}
_PURPOSES = {
    "Debt consolidation": (0.42, 0.05),
    "Car": (0.2, -0.3),
    "Home improvement": (0.16, -0.2),
    "Medical": (0.08, 0.15),
    "Holiday": (0.07, 0.2),
    "Small business": (0.069, 0.7),
    "Boat": (0.0005, 0.0),
    "Wedding": (0.0005, 0.0),
}
_CHANNELS = {"Branch": (0.35, -0.2), "Online": (0.45, 0.0), "Broker": (0.2, 0.3)}
_REGIONS = dict.fromkeys(("North", "South", "East", "West"), (0.25, 0.0))
_GRADE_PDS = [0.03, 0.06, 0.11, 0.2]


def loans(
    rows: int = 30_000, *, seed: int = 0, start: date = date(2018, 1, 1), months: int = 48
) -> pl.DataFrame:
    """Loans funded evenly over `months` months from `start`, each followed to its outcome.

    `bad` is 1 if the loan was charged off within 24 months, which `true_pd` is the chance of.
    Beside honest predictors there are columns that a card must not use: `age` and `sex`, the
    lender's `grade` and `interest_rate`, and two that are known only after lending,
    `recoveries` and the innocently named `account_adjustment`.
    """
    rng = np.random.default_rng(seed)
    columns, log_odds = applications(rng, rows)
    true_pd = 1 / (1 + np.exp(-log_odds))
    bad = rng.random(rows) < true_pd
    first_month = np.datetime64(start, "M") + np.sort(rng.integers(0, months, rows))
    day = rng.integers(0, 28, rows)
    # Charge-offs start at the fourth month, peak within the first year and then tail off.
    life = 4 + np.floor((HORIZON_MONTHS - 3) * rng.beta(1.6, 2.2, rows)).astype(int)
    seen_risk = 1 / (1 + np.exp(-log_odds - rng.normal(0, 0.5, rows)))
    grade = np.searchsorted(_GRADE_PDS, seen_risk)
    amount = columns["amount"]
    table = {
        "funded_on": first_month.astype("datetime64[D]") + day,
        **columns,
        "grade": pl.Series(list("ABCDE")).gather(grade),
        "interest_rate": (0.06 + 0.03 * grade + rng.integers(0, 200, rows) / 10_000).round(4),
        "recoveries": (bad * (rng.random(rows) < 0.6) * amount * rng.random(rows) / 5).round(2),
        "account_adjustment": (bad * (rng.random(rows) < 0.7) * amount * -rng.random(rows)).round(),
        "charged_off_on": np.where(
            bad, (first_month + life).astype("datetime64[D]") + day, np.datetime64("NaT")
        ),
        "bad": bad.astype(np.int64),
        "true_pd": true_pd,
    }
    return numbered(table)


def numbered(columns: dict[str, Any]) -> pl.DataFrame:
    """The columns after a `loan_id`, with null for NaN and no negative zero."""
    table = pl.DataFrame(columns).with_row_index("loan_id", offset=1)
    return table.with_columns(
        pl.col("loan_id").cast(pl.String).str.zfill(8), pl.selectors.float().fill_nan(None) + 0.0
    )


def applications(
    rng: np.random.Generator, rows: int, mean_standing: np.ndarray | float = 0.0
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """What the application shows, and the true log-odds that follow from it alone."""
    standing = rng.normal(mean_standing, size=rows)  # a hidden trait that correlates the predictors

    def related(strength: float) -> np.ndarray:
        return np.asarray(strength * standing + np.sqrt(1 - strength**2) * rng.normal(size=rows))

    def category(options: dict[str, tuple[float, float]]) -> tuple[np.ndarray, np.ndarray]:
        shares, effects = np.array(list(options.values())).T
        chosen = rng.choice(len(options), rows, p=shares)
        return np.array(list(options))[chosen], effects[chosen]

    income = (48_000 * np.exp(0.5 * related(0.35))).round(-2)
    amount = np.clip(income**0.5 * 42 * np.exp(0.55 * rng.normal(size=rows)), 1000, 50_000).round(
        -2
    )
    term = rng.choice([36, 48, 60], rows, p=[0.55, 0.2, 0.25])
    bureau = np.clip(690 + 52 * related(0.75), 420, 850).round()
    no_file = rng.random(rows) < 0.04
    utilisation = (1 / (1 + np.exp(0.2 + 1.2 * related(0.55)))).round(3)
    inquiries = rng.poisson(np.exp(-0.1 - 0.45 * standing))
    employed = np.floor(np.exp(3.6 + 0.9 * related(0.2))).clip(0, 480)
    undeclared = rng.random(rows) < 0.07
    since_late = rng.integers(1, 85, rows)
    was_late = rng.random(rows) < 1 / (1 + np.exp(1 + 0.8 * standing))
    home, purpose, channel, region = map(category, (_HOMES, _PURPOSES, _CHANNELS, _REGIONS))
    log_odds = (
        -2.95
        + np.where(no_file, 0.6, (690 - bureau) / 105)
        + 1.0 * (utilisation - 0.45)
        + 0.16 * np.minimum(inquiries, 6)
        + 0.4 * np.log(amount / income / 0.2)
        - 0.2 * np.log(income / 48_000)
        + 0.018 * (term - 36)
        + np.where(undeclared, 0.4, -0.16 * (np.log1p(employed) - 3.6))
        + was_late * 0.7 * np.exp(-since_late / 30)
        + home[1]
        + purpose[1]
        + channel[1]
    )
    columns = {
        "amount": amount,
        "term": term,
        "income": income,
        "bureau_score": np.where(no_file, NO_BUREAU_FILE, bureau).astype(np.int64),
        "utilisation": utilisation,
        "inquiries": inquiries,
        "months_employed": np.where(undeclared, np.nan, employed),
        "months_since_late": np.where(was_late, since_late, np.nan),
        "dependants": rng.poisson(0.9, rows),
        "home": home[0],
        "purpose": purpose[0],
        "channel": channel[0],
        "region": region[0],
        "age": np.clip(np.exp(3.68 + 0.28 * related(0.25)), 18, 90).astype(np.int64),
        "sex": rng.choice(["F", "M"], rows),
    }
    return columns, log_odds
