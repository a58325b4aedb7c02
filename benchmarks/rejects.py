"""When reject inference helps, on a simulated lender who knows how its rejects would have done."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

import obligor
from benchmarks import real_data
from obligor.fitting.calibrators import offset
from obligor.metrics.counts import RiskCounts

APPLICANTS, SEEDS, DECLINED = 20_000, 20, 0.35
KEPT = ["amount", "term", "income", "bureau_score", "months_employed", "home"]
ALL = [*KEPT, "utilisation", "inquiries", "months_since_late", "purpose", "channel"]
BINS = {"bureau_score": {"special": [-999]}}
METHODS = {
    "Fuzzy, uplift 1": ("fuzzy", 1),
    "Fuzzy, uplift 1.5": ("fuzzy", 1.5),
    "Fuzzy, uplift 2.5": ("fuzzy", 2.5),
    "Parcelling, uplift 1": ("parcelling", 1),
    "Parcelling, uplift 1.5": ("parcelling", 1.5),
    "Parcelling, uplift 2.5": ("parcelling", 2.5),
    "Reweighting": ("reweighting", 1),
}

Worry = Callable[[pl.DataFrame, np.random.Generator], np.ndarray]


def at_random(table: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(table))


def bureau_with_overrides(table: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return -table["bureau_score"].clip(600).to_numpy() + rng.normal(0, 60, len(table))


def bureau_cutoff(table: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return -table["bureau_score"].to_numpy().astype(float)


def true_risk(table: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return special.logit(table["true_pd"].to_numpy()) + rng.normal(0, 0.3, len(table))


def true_risk_with_trials(table: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """One applicant in five is approved whatever the risk."""
    return np.where(rng.random(len(table)) < 0.2, 0, table["true_pd"].to_numpy())


def compounded(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Above a PD of 8%, log-odds rise 2.5 times as fast: no card of points can follow that."""
    log_odds = special.logit(table["true_pd"].to_numpy())
    true = special.expit(log_odds + 1.5 * np.maximum(log_odds - special.logit(0.08), 0))
    bad = np.random.default_rng([seed, 1]).random(len(table)) < true
    return table.with_columns(true_pd=true, bad=bad)


class Lender(NamedTuple):
    worry: Worry
    recorded: list[str] = ALL
    compounding: bool = False

    def applicants(self, size: int, seed: int) -> pl.DataFrame:
        table = obligor.simulate.loans(size, seed=seed)
        return compounded(table, seed) if self.compounding else table


LENDERS = {
    "Declined at random": Lender(at_random),
    "Declined on the bureau score, with many overrides": Lender(bureau_with_overrides),
    "Declined under a hard cut-off on the bureau score": Lender(bureau_cutoff),
    "Declined on the true risk, five of whose causes were not recorded": Lender(true_risk, KEPT),
    "Risks compound, and a fifth are approved at random": Lender(
        true_risk_with_trials, compounding=True
    ),
}


def declines(table: pl.DataFrame, worry: Worry, seed: int) -> np.ndarray:
    """The applicants who worry the lender most."""
    found = worry(table, np.random.default_rng([seed, 2]))
    return found > np.quantile(found, 1 - DECLINED)


def truth(card: obligor.Card, later: pl.DataFrame, declined: np.ndarray) -> dict[str, float]:
    """A card on new applicants, judged by their true PDs so that no luck of outcomes enters."""
    pd, true = card.score(later)["pd"].to_numpy(), later["true_pd"].to_numpy()
    rejects = RiskCounts.of_groups(pd[declined], 1 - true[declined], true[declined])
    return {
        "gini": RiskCounts.of_groups(pd, 1 - true, true).gini,
        "log_loss": -float(np.mean(true * np.log(pd) + (1 - true) * np.log1p(-pd))),
        "rejects_pd": float(pd[declined].mean()),
        "accepts_pd": float(pd[~declined].mean()),
        "rejects_true": float(true[declined].mean()),
        "accepts_true": float(true[~declined].mean()),
        "uplift": float(np.exp(-offset(rejects).intercept)),
    }


def _cards(accepts: pl.DataFrame, rejects: pl.DataFrame, recipe: dict) -> dict[str, obligor.Card]:
    cards = {"Accepts only": obligor.fit(accepts, "bad", **recipe)}
    for name, (method, uplift) in METHODS.items():
        section = {"method": method, "uplift": uplift, "uplifts": []}
        cards[name] = obligor.infer_rejects(accepts, rejects, "bad", rejects=section, **recipe).card
    return cards


def trial(lender: str, seed: int, size: int = APPLICANTS) -> dict[str, dict[str, float]]:
    """Every method, on one draw of a lender's applicants."""
    worry, features, _ = LENDERS[lender]
    now, later = (LENDERS[lender].applicants(size, 2 * seed + each) for each in (0, 1))
    declined, recipe = declines(now, worry, seed), {"features": features, "bins": BINS}
    accepts, rejects = now.filter(~declined), now.filter(declined).select(features)
    cards = _cards(accepts, rejects, recipe)
    cards["Every outcome known"] = obligor.fit(now, "bad", **recipe)
    again = declines(later, worry, seed + SEEDS)
    return {name: truth(card, later, again) for name, card in cards.items()}


def _simulated(lender: str) -> None:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(SEEDS):
        for name, found in trial(lender, seed).items():
            for key, value in found.items():
                figures[name][key].append(value)
    base = {key: np.array(values) for key, values in figures["Accepts only"].items()}
    print(
        f"\n{lender}. True bad rates: rejects {base['rejects_true'].mean():.1%}, accepts "
        f"{base['accepts_true'].mean():.1%}. True uplift {base['uplift'].mean():.2f}.\n"
    )
    print("| Card | Gini | Log loss × 1000 | Change | PD of rejects | PD of accepts |")
    print("|---|---|---|---|---|---|")
    for name, own in figures.items():
        gini, loss, rejects, accepts = (
            np.mean(own[key]) for key in ("gini", "log_loss", "rejects_pd", "accepts_pd")
        )
        change = 1000 * (own["log_loss"] - base["log_loss"])
        margin = 2 * change.std(ddof=1) / np.sqrt(SEEDS)
        moved = f"{change.mean():+z.1f} ± {margin:.1f}" if change.any() else "0"
        print(
            f"| {name} | {100 * gini:.1f} | {1000 * loss:.1f} | {moved} | {rejects:.1%} | "
            f"{accepts:.1%} |"
        )


def _auto_loans() -> None:
    folder = real_data.FOLDER
    if folder is None:
        return
    rejects = {"data": folder / "auto_rejects.csv", "uplift": 2}
    built = obligor.build(
        folder / "auto_accepts.csv", target="bad_ind", weight="weight", rejects=rejects
    )
    [summary], first = built.rows("rejects"), built.rows("reject_sensitivity")[0]
    print(
        f"\nAuto loans: {summary['rejects']:,} rejects, {summary['share']:.1%} of applicants. "
        f"Holdout bad rate {first['observed_bad_rate']:.1%}.\n"
    )
    print("| Method | Uplift | PD of rejects | Rejects swapped in | Holdout Gini | Holdout PD |")
    print("|---|---|---|---|---|---|")
    for row in built.rows("reject_sensitivity"):
        uplift = f"{row['uplift']:g}" if row["uplift"] else ""
        print(
            f"| {row['method']} | {uplift} | {row['rejects_mean_pd']:.1%} | "
            f"{row['rejects_approved']:.1%} | {100 * row['observed_gini']:.1f} | "
            f"{row['observed_mean_pd']:.1%} |"
        )


def _off_policy_loans() -> None:
    """Lending Club made some loans that its later policy would decline. They stand for rejects."""
    if real_data.FOLDER is None:
        return
    book = real_data.BOOKS["Lending Club"]
    declined = obligor.read(book.path)[book.target].str.starts_with("Does not meet")
    loans = book.load()
    accepts, rejects = loans.filter(~declined), loans.filter(declined)
    print(f"\nLending Club: {len(rejects):,} loans off policy, {rejects['bad'].mean():.1%} bad.\n")
    print(
        "| Card | PD of rejects | Gini on rejects | Log loss on rejects × 1000 |\n|---|---|---|---|"
    )
    for name, card in _cards(accepts, rejects.drop("bad"), {"features": book.only}).items():
        bad, pd = rejects["bad"], card.score(rejects)["pd"]
        gini, loss = obligor.metrics.gini(bad, pd), obligor.metrics.log_loss(bad, pd)
        print(f"| {name} | {pd.mean():.1%} | {100 * gini:.1f} | {1000 * loss:.1f} |")


def run() -> None:
    """Reject inference against the known truth"""
    for lender in LENDERS:
        _simulated(lender)
    _off_policy_loans()
    _auto_loans()
