"""Monthly payment histories of the simulated lender's loans, with planted trouble on request."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from obligor.simulate.lender import HORIZON_MONTHS, loans

# By instalments in arrears: the monthly chance of missing another, and of clearing them all.
# A loan that does neither pays one instalment. Missing a seventh is a write-off.
_ROLL = np.array([0.0, 0.45, 0.6, 0.7, 0.8, 0.85, 0.85])
_CURE = np.array([0.0, 0.45, 0.25, 0.15, 0.08, 0.04, 0.03])
_WRITTEN_OFF = len(_ROLL)
_PREPAYMENT = 0.012
_MISSES_PER_DEFAULT = 0.28  # makes write-offs as likely as the lender's own true_pd, on average
_BURST_MOB = 4
_OUTCOME_COLUMNS = ("bad", "true_pd", "recoveries", "account_adjustment", "charged_off_on")
_EXITS = pl.Series([None, "repaid", "prepaid", "written_off"])


@dataclass(frozen=True)
class Book:
    """A loan table and its payment history."""

    loans: pl.DataFrame
    """The application, and `true_pd`: the chance of a write-off within 24 months."""
    panel: pl.DataFrame
    """One row per loan and month end, from the month of funding."""

    @property
    def columns(self) -> dict[str, object]:
        """The `[panel]` settings that describe the two tables."""
        same = ("month", "dpd", "balance", "payment", "due", "write_off", "recovery", "exit")
        return {name: name for name in (*same, "term", "amount")} | {
            "id": "loan_id",
            "income": "interest",
            "originated": "funded_on",
            "rate": "interest_rate",
            "tier": "grade",
            "score": "bureau_score",
            "segments": ["channel", "region", "purpose"],
        }


@dataclass(frozen=True)
class _Risk:
    """Each loan's chance of missing a payment while it is up to date."""

    level: np.ndarray
    cohort: np.ndarray
    downturn_from: float = np.inf
    downturn: float = 1.0

    def of_missing(self, mob: int, loan: np.ndarray | slice = slice(None)) -> np.ndarray:
        seasoning = 0.55 + 0.6 * mob / 6 * np.exp(1 - mob / 6)
        economy = np.where(self.cohort[loan] + mob >= self.downturn_from, self.downturn, 1.0)
        return np.asarray(np.minimum(self.level[loan] * seasoning * economy, 0.9))

    def of_reaching(self, arrears: int, by_mob: int) -> np.ndarray:
        """The exact chance of falling that many instalments behind, by following every path."""
        chance = np.zeros((arrears + 1, len(self.level)))
        chance[0] = 1
        roll, cure = _ROLL[1:arrears, None], _CURE[1:arrears, None]
        for mob in range(1, by_mob + 1):
            missed, late = chance[0] * self.of_missing(mob), chance[1:arrears].copy()
            chance[0] = (chance[0] - missed) * (1 - _PREPAYMENT) + (late * cure).sum(axis=0)
            chance[1:arrears] *= 1 - roll - cure
            chance[1] += missed
            chance[2:] += late * roll
        return np.asarray(chance[arrears])


def book(
    loans_per_month: int = 1000,
    *,
    months: int = 36,
    seed: int = 0,
    start: date = date(2021, 1, 1),
    downturn_from: int | None = None,
    policy_change_from: int | None = None,
    shift: float = 1.4,
    loosening_from: int | None = None,
    loosening: float = 0.05,
    fraud_in: int | None = None,
    fraud: float = 2.0,
) -> Book:
    """Amortising loans funded in each of `months` months, and followed to the last of them.

    Loans fall behind, cure, prepay, and are written off seven instalments behind. Each switch
    is a month, counted from 0:

    - `downturn_from`: every loan is `shift` times as likely to miss a payment from then on.
    - `policy_change_from`: so is every loan funded from then on.
    - `loosening_from`: each cohort from then on is `loosening` worse than the last, all of it
      in the Online channel.
    - `fraud_in`: Broker loans that stop paying for good make that cohort `fraud` times as likely
      to be 30 days late by its fourth month.
    """
    table = loans(loans_per_month * months, seed=seed, start=start, months=months)
    rng = np.random.default_rng([seed, 1])
    first_month = np.datetime64(start, "M")
    cohort = (table["funded_on"].to_numpy().astype("datetime64[M]") - first_month).astype(int)
    level = -np.log1p(-table["true_pd"].to_numpy()) * _MISSES_PER_DEFAULT
    online, broker = ((table["channel"] == name).to_numpy() for name in ("Online", "Broker"))
    if loosening_from is not None:
        worse = (1 + loosening) ** np.maximum(cohort - loosening_from + 1, 0) - 1
        level = level * (1 + online * worse * level.sum() / level[online].sum())
    if policy_change_from is not None:
        level = level * np.where(cohort >= policy_change_from, shift, 1)
    risk = _Risk(level, cohort, np.inf if downturn_from is None else downturn_from, shift)
    fraud_chance = np.zeros(len(table))
    if (exposed := broker & (cohort == fraud_in)).any():
        early = risk.of_reaching(2, _BURST_MOB)
        extra = (fraud - 1) * early[cohort == fraud_in].sum()
        fraud_chance[exposed] = np.clip(extra / (1 - early[exposed]).sum(), 0, 1)
    is_fraud = rng.random(len(table)) < fraud_chance
    stops_at = np.where(is_fraud, rng.integers(1, _BURST_MOB, len(table)), 0)
    true_pd = fraud_chance + (1 - fraud_chance) * risk.of_reaching(_WRITTEN_OFF, HORIZON_MONTHS)
    rows = pl.concat(_histories(table, risk, stops_at, months, rng)).sort("loan", "month")
    month_ends = (first_month + np.arange(1, months + 1)).astype("datetime64[D]") - 1
    panel = rows.select(
        table["loan_id"].gather(rows["loan"]),
        pl.Series("month", month_ends).gather(rows["month"]),
        pl.exclude("loan", "month", "exit"),
        exit=_EXITS.gather(rows["exit"]),
    )
    return Book(table.drop(_OUTCOME_COLUMNS, strict=False).with_columns(true_pd=true_pd), panel)


def _histories(
    table: pl.DataFrame, risk: _Risk, stops_at: np.ndarray, months: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """The rows of each month on book in turn."""
    amount, term = table["amount"].to_numpy(), table["term"].to_numpy()
    rate = table["interest_rate"].to_numpy() / 12
    instalment = amount * rate / (1 - (1 + rate) ** -term)
    days_to_month_end = np.clip(30 - table["funded_on"].dt.day().to_numpy().astype(int), 1, 29)

    def owed(loan: np.ndarray, paid: np.ndarray) -> np.ndarray:
        left = 1 - (1 + rate[loan]) ** (np.minimum(paid, term[loan]) - term[loan])
        return np.asarray(instalment[loan] * left / rate[loan])

    def rows(loan: np.ndarray, mob: int, **given: np.ndarray) -> pl.DataFrame:
        none = np.zeros(len(loan))
        money = ("balance", "due", "payment", "interest", "write_off", "recovery")
        return pl.DataFrame(
            {"loan": loan, "month": risk.cohort[loan] + mob}
            | {name: given.get(name, none).astype(np.int64) for name in ("dpd", "exit")}
            | {name: given.get(name, none).round(2) + 0.0 for name in money}
        )

    loan, arrears = np.arange(len(table)), np.zeros(len(table), dtype=int)
    yield rows(loan, 0, balance=amount)
    for mob in range(1, months):
        seen = risk.cohort[loan] + mob < months
        loan, before = loan[seen], arrears[seen]
        draw, stop = rng.random(len(loan)), stops_at[loan]
        roll = np.where(before == 0, risk.of_missing(mob, loan), _ROLL[before])
        roll = np.where(stop > 0, mob >= stop, roll)
        arrears = np.where(draw < roll, before + 1, np.where(draw > 1 - _CURE[before], 0, before))
        clean = (before == 0) & (arrears == 0) & (stop == 0)
        prepaid = clean & (rng.random(len(loan)) < _PREPAYMENT)
        repaid, lost = mob - arrears >= term[loan], arrears == _WRITTEN_OFF
        was_paid, paid = mob - 1 - before, np.minimum(mob - arrears, term[loan])
        opening, closing = owed(loan, was_paid), owed(loan, paid)
        payment = (paid - was_paid) * instalment[loan]
        exit_ = np.select([repaid, prepaid, lost], [1, 2, 3], 0)
        late = (arrears > 0) & ~repaid
        yield rows(
            loan,
            mob,
            dpd=late * (30 * (arrears - 1) + days_to_month_end[loan]),
            balance=closing * (exit_ == 0),
            due=instalment[loan] * (mob <= term[loan]),
            payment=payment + closing * prepaid,
            interest=payment - (opening - closing),
            write_off=closing * lost,
            exit=exit_,
        )
        sold = lost & (stop == 0) & (risk.cohort[loan] + mob + 1 < months)
        recovery = closing[sold] * rng.uniform(0.05, 0.25, sold.sum())
        yield rows(loan[sold], mob + 1, recovery=recovery, exit=exit_[sold])
        loan, arrears = loan[exit_ == 0], arrears[exit_ == 0]
