"""How often monitoring raises a false alarm, and how soon it catches a real change."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from scipy import optimize, special

import obligor
from benchmarks.timing import show
from obligor.arrays import Floats
from obligor.simulate.lender import NO_BUREAU_FILE
from obligor.study.monitoring import Triggers

HISTORIES, MONTHS, CHANGE_AT = 200, 24, 12
VOLUMES = (500, 20_000)
DEVELOPMENT_LOANS, SMALL_SAMPLE, SMALL_HISTORIES = (10_000, 30_000), 3000, 60
APPROVAL_RATE, BAD_RATE = 0.8, 0.05
PSI, BAD_RATE_FACTOR, GINI_DROP = 0.30, 1.4, 0.15
QUIET = "Undisturbed"
RULES = {"PSI 0.30": "psi", "Bad rate ×1.4": "calibration", "Gini 15 points lower": "gini"}
FEATURES = ["amount", "term", "income", "bureau_score", "utilisation", "inquiries"]
FEATURES += ["months_employed", "months_since_late", "home", "purpose", "channel"]
_DAYS = pl.date_range(date(2024, 1, 1), date(2025, 12, 1), "1mo", eager=True)


def solved(gap: Callable[[float], float], low: float, high: float) -> float:
    return float(optimize.brentq(gap, low, high, xtol=1e-3))


def universe(size: int) -> tuple[pl.DataFrame, Floats]:
    """Applicants to draw from, and log-odds at which about 5% of the approved go bad."""
    table = obligor.simulate.loans(size, seed=2**31)
    log_odds = special.logit(table["true_pd"].to_numpy())
    approved = log_odds[log_odds < np.quantile(log_odds, APPROVAL_RATE)]
    shift = solved(lambda by: special.expit(approved + by).mean() - BAD_RATE, -2, 2)
    return table.select(FEATURES).cast({pl.String: pl.Categorical}), log_odds + shift


@dataclass(frozen=True)
class Lender:
    """One history's lender, with a card and cut-off of its own.

    With an even seed its file holds all applicants, and with an odd one booked loans only. Either
    way, only booked loans have outcomes.
    """

    applicants: pl.DataFrame
    log_odds: Floats
    seed: int
    development_loans: int

    @cached_property
    def card(self) -> obligor.Card:
        rng = np.random.default_rng([self.seed, 0])
        rows = rng.integers(0, len(self.log_odds), self.development_loans)
        bad = rng.random(len(rows)) < special.expit(self.log_odds[rows])
        loans = self.applicants[rows].with_columns(bad=bad)
        card = obligor.fit(loans, "bad", bins={"bureau_score": {"special": NO_BUREAU_FILE}})
        return obligor.policy.choose(card, loans, approval_rate=APPROVAL_RATE)

    @cached_property
    def scored(self) -> pl.DataFrame:
        booked = pl.col("decision") != "decline"
        scored = self.card.score(self.applicants).select("score", booked=booked)
        scored = scored.with_columns(log_odds=self.log_odds).with_row_index()
        return scored.filter("booked") if self.seed % 2 else scored

    @property
    def true_miss(self) -> float:
        """How far the card's mean PD on booked loans is from the truth, before any change."""
        booked = self.scored.filter("booked")
        predicted = self.card.score(self.applicants)["pd"].gather(booked["index"]).to_numpy()
        return abs(
            float(special.expit(booked["log_odds"].to_numpy()).mean() / predicted.mean()) - 1
        )

    def future(self, change: str) -> tuple[Floats | None, Floats]:
        """How likely each applicant is to be drawn after a change, and each one's PD."""
        score, booked, log_odds = (self.scored[n].to_numpy() for n in self.scored.columns[1:])
        pd, rule = special.expit(log_odds), RULES.get(change)
        if rule == "psi":
            return _tilted(score), pd
        if rule == "gini":
            return None, _blunted(score, booked, pd)
        return None, np.minimum(pd * BAD_RATE_FACTOR, 1) if rule else pd

    def history(self, volume: int, change: str) -> pl.DataFrame:
        """`volume` is booked loans a month, before any change."""
        rng = np.random.default_rng([self.seed, volume, [QUIET, *RULES].index(change)])
        booked = self.scored["booked"].to_numpy()
        per_month, parts = round(volume / booked.mean()), []
        for months, then in ((CHANGE_AT, QUIET), (MONTHS - CHANGE_AT, change)):
            chances, pd = self.future(then)
            size = per_month * months
            times = rng.multinomial(
                size, np.full(len(pd), 1 / len(pd)) if chances is None else chances
            )
            rows = rng.permutation(np.arange(len(pd)).repeat(times))
            bad = np.where(booked[rows], rng.random(size) < pd[rows], np.nan)
            parts.append(pl.DataFrame({"row": rows, "bad": bad}).fill_nan(None))
        drawn = pl.concat(parts)
        table = self.applicants.select(each.name for each in self.card.inputs)
        day = _DAYS.gather(np.arange(MONTHS).repeat(per_month))
        rows = self.scored["index"].gather(drawn["row"])
        return table[rows].with_columns(bad=drawn["bad"].cast(pl.Int8), day=day)

    def alarms(self, volume: int, change: str) -> list[tuple[int, str]]:
        """The month and rule of each recalibrate or rebuild alert, as monthly runs raise them."""
        found = obligor.monitor(self.card, self.history(volume, change), date="day", target="bad")
        grave = found.alerts.filter(pl.col("action").is_in(["recalibrate", "rebuild"]))
        months = _DAYS.dt.strftime("%Y-%m").to_list()
        return [(months.index(period), rule) for period, rule in grave["period", "rule"].rows()]


def _tilted(score: Floats) -> Floats:
    """Chances that lean toward low scores, until the PSI over deciles is as wanted."""
    levels, level, counts = np.unique(score, return_inverse=True, return_counts=True)
    band = np.searchsorted(np.quantile(score, np.arange(1, 10) / 10), levels, "right")

    def lean(by: float) -> Floats:
        return np.asarray(np.exp(-by * (levels - score.mean()) / score.std()))

    def gap(by: float) -> float:
        before, after = np.bincount(band, counts), np.bincount(band, counts * lean(by))
        return obligor.metrics.psi_of_counts(before, after) - PSI

    chances = lean(solved(gap, 0, 2))[level]
    return np.asarray(chances / chances.sum())


def _blunted(score: Floats, booked: np.ndarray, pd: Floats) -> Floats:
    """PDs drawn toward their mean, which lowers the booked loans' Gini and not their bad rate."""
    level = (score - score.min())[booked]
    bads, goods = np.bincount(level, pd[booked]), np.bincount(level, 1 - pd[booked])
    gini = 2 * goods @ (bads.cumsum() - bads / 2) / (goods.sum() * bads.sum()) - 1
    mean = pd[booked].mean()
    return np.asarray(mean + (pd - mean) * (1 - GINI_DROP / gini))


def experiment(
    seeds: Sequence[int],
    volumes: tuple[int, ...],
    changes: Sequence[str] = (QUIET, *RULES),
    samples: Sequence[int] = DEVELOPMENT_LOANS,
    size: int = 200_000,
) -> pl.DataFrame:
    """A row per history, volume and change: any alarm, and the months to the right one."""
    applicants, log_odds = universe(size)
    rows = []
    for seed in seeds:
        lender = Lender(applicants, log_odds, seed, samples[seed // 2 % len(samples)])
        facts = (lender.development_loans, lender.true_miss > Triggers().miss)
        for volume in volumes:
            for change in changes:
                alarms = lender.alarms(volume, change)
                after = [
                    m - CHANGE_AT + 1
                    for m, rule in alarms
                    if rule == RULES.get(change) and m >= CHANGE_AT
                ]
                rows.append((volume, change, *facts, bool(alarms), min(after, default=None)))
        print(f"Seed {seed}", end="\r", file=sys.stderr)
    schema = ["volume", "change", "development", "truly_off", "alarmed", "months"]
    return pl.DataFrame(rows, schema, schema_overrides={"months": pl.Int64}, orient="row")


def _false_alarms(results: pl.DataFrame) -> Iterator[list[str]]:
    for own in results.filter(change=QUIET).partition_by("volume"):
        samples = " or ".join(f"{size:,}" for size in own["development"].unique().sort())
        alarmed, off = own["alarmed"].sum(), own.filter("alarmed")["truly_off"].sum()
        share = f"{alarmed} of {len(own)} ({alarmed / len(own):.1%})"
        yield [f"{own['volume'][0]:,}", samples, share, str(off)]


def _delays(results: pl.DataFrame) -> Iterator[list[str]]:
    for own in results.filter(pl.col("change") != QUIET).partition_by("volume", "change"):
        months = own["months"].fill_null(MONTHS).to_numpy()
        within = [f"{(months <= limit).mean():.1%}" for limit in (1, 2, 3, 6, 12)]
        median = f"{np.median(months):g}" if np.median(months) <= CHANGE_AT else "over 12"
        yield [f"{own['volume'][0]:,}", own["change"][0], *within, median]


def run() -> None:
    """False alarms and delays in 200 simulated histories of 24 months."""
    results = experiment(range(HISTORIES), VOLUMES)
    small = experiment(range(SMALL_HISTORIES), VOLUMES, [QUIET], [SMALL_SAMPLE])
    headings = ["Loans a month", "Card built on", "With an alarm", "Of those, truly over 20% off"]
    show(headings, [*_false_alarms(results), *_false_alarms(small)])
    limits = ["Caught in 1 month", "2", "3", "6", "12"]
    show(["Loans a month", "Change", *limits, "Median months"], _delays(results))
