"""How often intervals hold the truth, and tests reject a true model, on the simulated lender.

The population is a large book of simulated applicants. Its true figures need no outcomes, since
each applicant counts as `true_pd` of a bad. Each sample draws applicants and their outcomes anew.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

import obligor
from benchmarks.timing import show
from obligor.data.loans import Outcomes
from obligor.data.names import BAD, STAGE
from obligor.engine import MemoryRows
from obligor.metrics import calibration
from obligor.metrics.counts import RiskCounts
from obligor.metrics.discrimination import Sweep
from obligor.study.evidence import Measuring
from obligor.validation.comparison import comparison_tables
from obligor.validation.performance import calibration_metrics, ranking_metrics
from obligor.validation.scored import ALL, Model, Scored

SETTINGS = Measuring(capacities=(0.1,))
LEVEL = 1 - SETTINGS.confidence


def scored_loans(bad: np.ndarray, first: np.ndarray, second: np.ndarray, **more: Any) -> Scored:
    """Two columns of PDs as scored loans."""
    table = pl.DataFrame({BAD: bad.astype(bool), "first": first, "second": second, **more})
    rows = MemoryRows.of(table.with_columns(pl.lit(ALL, pl.Categorical).alias(STAGE)))
    return Scored(rows, (Model("first", "first"), Model("second", "second")))


def _estimates(counts: RiskCounts) -> dict[str, Any]:
    found = ranking_metrics(counts, SETTINGS.confidence) | calibration_metrics(counts, SETTINGS)
    found["bad_rate"] = calibration.bad_rate_estimate(counts, SETTINGS.confidence)
    return {name: each for name, each in found.items() if each.low is not None and name != "gini"}


@dataclass(frozen=True)
class Population:
    """True PDs, a noisier rival's, and the true value of every figure."""

    pd: np.ndarray
    rival: np.ndarray
    truth: dict[str, float]
    leads: dict[str, float]

    @classmethod
    def of(cls, size: int) -> "Population":
        pd = obligor.simulate.loans(size)["true_pd"].to_numpy()
        rival = special.expit(special.logit(pd) + np.random.default_rng(1).normal(0, 0.5, size))
        ours, theirs = (RiskCounts.of_groups(risk, 1 - pd, pd) for risk in (pd, rival))
        caught = [Sweep(each).caught_among(0.1 * size) / each.total_bads for each in (ours, theirs)]
        leads = {
            "gini": ours.gini - theirs.gini,
            "capture": caught[0] - caught[1],
            "brier": -float(np.mean((pd - rival) ** 2)),
        }
        return cls(pd, rival, {name: each.value for name, each in _estimates(ours).items()}, leads)

    def draw(self, rng: np.random.Generator, loans: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = rng.integers(0, len(self.pd), loans)
        return chosen, rng.random(loans) < self.pd[chosen]


def one_model(
    population: Population, rng: np.random.Generator, loans: int, goods_kept: float = 1.0
) -> Iterator[tuple[str, float]]:
    """Whether each interval holds the truth, and whether each test rejects it, in one sample."""
    chosen, bad = population.draw(rng, loans)
    kept = bad | (rng.random(loans) < goods_kept)
    pd, bad = population.pd[chosen[kept]], bad[kept]
    weight = None if goods_kept == 1 else np.where(bad, 1, 1 / goods_kept)
    counts = RiskCounts.of(pd, Outcomes(bad, None, weight))
    for name, (_, low, high) in _estimates(counts).items():
        yield f"covers {name}", low <= population.truth[name] <= high
    bands = calibration.reliability_table(counts, SETTINGS.bands, SETTINGS.confidence)
    yield (
        "covers a band's bad rate",
        bands.select(pl.col("mean_pd").is_between("low", "high").mean()).item(),
    )
    tests = calibration.overall_tests(counts) | {
        "hosmer_lemeshow": calibration.hosmer_lemeshow_test(bands, fitted=False),
        "spiegelhalter": calibration.spiegelhalter_test(counts, SETTINGS.bands),
    }
    for name, tested in tests.items():
        yield f"rejects by {name}", tested.p < LEVEL
    if weight is None:
        later = population.pd[population.draw(rng, loans)[0]]
        noise = obligor.metrics.psi_noise(loans, loans, SETTINGS.bands)
        yield "rejects by PSI's noise level", obligor.metrics.psi(pd, later) > noise


def two_models(
    population: Population, rng: np.random.Generator, loans: int, unit: str
) -> Iterator[tuple[str, float]]:
    """Whether each difference's interval holds the truth. Borrowers each have two like loans."""
    chosen, bad = population.draw(rng, loans // 2 if unit == "borrowers" else loans)
    columns = {}
    if unit == "borrowers":
        chosen, bad, columns = chosen.repeat(2), bad.repeat(2), {"borrower": np.arange(loans) // 2}
    if unit == "months":
        columns = {"date": np.datetime64("2020-01-01") + rng.integers(0, 731, loans)}
    scored = scored_loans(bad, population.pd[chosen], population.rival[chosen], **columns)
    for row in comparison_tables(scored, ALL, SETTINGS)["differences"].iter_rows(named=True):
        assert row["resampled"] == unit
        if (truth := population.leads.get(row["metric"])) is not None:
            yield f"covers the lead in {row['metric']}", row["low"] <= truth <= row["high"]


def rates(
    trial: Callable[..., Iterator[tuple[str, float]]],
    population: Population,
    samples: int,
    *more: Any,
) -> dict[str, float]:
    """The share of seeded samples in which each thing happens."""
    rng, found = np.random.default_rng(0), defaultdict(list)
    for _ in range(samples):
        for name, happened in trial(population, rng, *more):
            found[name].append(happened)
    return {name: float(np.mean(each)) for name, each in found.items()}


def _show(columns: dict[str, dict[str, float]]) -> None:
    names = next(iter(columns.values()))
    cells = [[f"{own[n]:.1%}" if n in own else "" for own in columns.values()] for n in names]
    show(["", *columns], ([name, *row] for name, row in zip(names, cells, strict=True)))


def run() -> None:
    """Coverage of 95% intervals, and how often 5% tests reject a true model."""
    population = Population.of(1_000_000)
    cases = {
        "1,000 loans": (1000, 1.0),
        "10,000 loans": (10_000, 1.0),
        "10,000, one good in four kept": (10_000, 0.25),
    }
    print("2,000 samples each.")
    _show({name: rates(one_model, population, 2000, *case) for name, case in cases.items()})
    print("\n500 samples of 5,000 loans each, by what is resampled.")
    units = ("loans", "borrowers", "months")
    _show({unit: rates(two_models, population, 500, 5000, unit) for unit in units})
