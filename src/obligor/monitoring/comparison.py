"""An old card against a new one, on the same rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.binning.woe import weights_of_evidence
from obligor.card.model import Card
from obligor.card.scoring import scores_of
from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, COUNT, ROW, STAGE, WEIGHT
from obligor.data.table import Source
from obligor.engine import Batch, ByKey
from obligor.fitting.baseline import with_baseline
from obligor.fitting.masses import masses, outcome_classes, ranked
from obligor.metrics.calibration import mean_pd
from obligor.monitoring.changes import bin_changes, characteristic_changes
from obligor.monitoring.drift import Tiers
from obligor.monitoring.maturity import months_of, with_mature_outcomes
from obligor.monitoring.population import baseline_population
from obligor.monitoring.source import WHEN, NewRows, is_other_outcome, open_rows
from obligor.monitoring.tally import cutoff_in_use
from obligor.policy.swaps import Side, Swaps, swap_sets
from obligor.study.monitoring import APPROVAL_RATE_WITHOUT_A_POLICY, Contrasting
from obligor.validation.comparison import comparison_tables
from obligor.validation.scored import ALL, DATE, ID, Model, Scored, labelled

OLD, NEW = "old", "new"
SAME_RATE, OWN_CUTOFFS = "same approval rate", "own cut-offs"


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison:
    """What changes if the new card takes the old one's place."""

    old: Card
    new: Card
    settings: Contrasting
    source: str
    """The name of the data."""
    tables: dict[str, pl.DataFrame]
    """Every table of the report, under the name that its CSV file has."""
    notes: tuple[str, ...]
    folder: Path | None = None

    @property
    def is_child(self) -> bool:
        """Whether the new card records the old one as its parent."""
        parent = self.new.parent
        return parent is not None and parent == self.old.as_parent(parent.change)

    def __repr__(self) -> str:
        return f"<Comparison on {self.source}: tables {', '.join(self.tables)}>"


def compared(old: Card, new: Card, data: Source, settings: Contrasting) -> Comparison:
    """Outcomes are optional. Without them there are no metrics, and the swap set has PDs only."""
    cards = {OLD: old, NEW: new}
    rows = open_rows([old, new], data, settings)
    rows = with_mature_outcomes(old, rows, months_of(old, rows) if rows.coding else ())
    notes, totals = list(rows.notes), rows.observed.fold(Totals.of)
    judged = bool(totals.goods and totals.bads)
    if settings.target and not judged:
        notes.append("The rows hold no mature goods and bads, so the cards are not measured.")
    notes += [
        f"The {name} card predicts another horizon or label than this one, so its mean PD and "
        "Brier score are no fair test of it."
        for name, card in cards.items()
        if judged and card.scale and is_other_outcome(card, rows.settings)
    ]
    ivs = {n: _ivs(card, rows, totals) for n, card in cards.items()} if judged else {}
    tables = {
        "characteristics": characteristic_changes(old, new, ivs.get(OLD), ivs.get(NEW)),
        "bins": bin_changes(old, new),
        **_movement(cards, rows),
        **_swaps(old, new, rows),
    }
    if judged:
        tables |= _metrics(cards, rows, totals)
    return Comparison(
        old=old,
        new=new,
        settings=rows.settings,
        source=rows.table.name,
        tables=tables,
        notes=tuple(notes),
    )


def _ivs(card: Card, rows: NewRows[Any], totals: Totals) -> dict[str, float]:
    code, terms = rows.applicants().coder(card), card.compiled.terms

    def summarise(batch: Batch) -> ByKey[str, Floats]:
        each, pairs = Outcomes.of(batch), zip(terms, code(batch).cells, strict=True)
        return ByKey(
            (t.characteristic.name, each.counts(t.coder.bins[cells], len(t.characteristic.bins)))
            for t, cells in pairs
        )

    counts = rows.observed.fold(summarise)
    return {n: round(float(weights_of_evidence(c, totals)[1].sum()), 9) for n, c in counts.items()}


def _movement(cards: dict[str, Card], rows: NewRows[Any]) -> dict[str, pl.DataFrame]:
    """`cards`, `migration` between tiers, and `score_changes`."""
    codes = {name: rows.applicants().coder(card) for name, card in cards.items()}
    scored = {
        n: baseline_population(with_baseline(c, rows.rows, codes[n], {})) for n, c in cards.items()
    }
    tiers = {name: Tiers.of(card, scored[name]) for name, card in cards.items()}
    if cards[OLD].scale == cards[NEW].scale and not any(c.policy for c in cards.values()):
        tiers[NEW] = tiers[OLD]
    width = len(tiers[NEW].names)

    def summarise(batch: Batch) -> ByKey[tuple[str, int], Floats]:
        before, after = (scores_of(c.compiled, codes[n](batch).cells)[0] for n, c in cards.items())
        moves = tiers[OLD].of_scores(before) * width + tiers[NEW].of_scores(after)
        return _by(batch, "migration", moves) + _by(batch, "score_changes", after - before)

    found = sorted(rows.rows.fold(summarise).items())
    weight = sum(sums[1].sum() for (table, _), sums in found if table == "migration")
    tables: dict[str, list[dict[str, Any]]] = {"migration": [], "score_changes": []}
    for (table, key), (loans, mass) in found:
        figures = {"loans": round(loans.sum()), "share": mass.sum() / weight}
        if table == "migration":
            names = {
                "old_tier": tiers[OLD].names[key // width],
                "new_tier": tiers[NEW].names[key % width],
            }
            seen = {"observed": round(loans[:2].sum()), "bads": round(loans[1])}
            rate = mass[1] / mass[:2].sum() if mass[:2].any() else None
            places = {"old_place": key // width + 1, "new_place": key % width + 1}
            tables[table].append(names | places | figures | seen | {"bad_rate": rate})
        else:
            tables[table].append({"change": key} | figures)
    summary = [
        {
            "card": name,
            "characteristics": len(card.characteristics),
            "bins": sum(len(each.bins) for each in card.characteristics),
            "base": card.base.points,
            "mean_score": scored[name].mean,
            "cutoff": cutoff_in_use(card),
            "approval_rate": scored[name].passing(card.policy.cutoff) if card.policy else None,
        }
        for name, card in cards.items()
    ]
    return {
        "cards": pl.DataFrame(
            summary, schema_overrides={"cutoff": pl.Int64, "approval_rate": pl.Float64}
        ),
        "migration": pl.DataFrame(tables["migration"], schema_overrides={"bad_rate": pl.Float64}),
        "score_changes": pl.DataFrame(tables["score_changes"]),
    }


def _by(batch: Batch, table: str, key: Ints) -> ByKey[tuple[str, int], Floats]:
    """For each key, loans and weight in each class of outcome."""
    keys, group = ranked(key)
    cell = 3 * group + outcome_classes(batch)
    sums = np.stack(
        [np.bincount(cell, m, 3 * len(keys)).reshape(-1, 3) for m in masses(batch)[:2]], 1
    )
    return ByKey(((table, each), own) for each, own in zip(keys.tolist(), sums * 1.0, strict=True))


def _swaps(old: Card, new: Card, rows: NewRows[Contrasting]) -> dict[str, pl.DataFrame]:
    """At one approval rate, which compares rankings; and as each card would really decide."""
    rate = rows.settings.approval_rate or (None if old.policy else APPROVAL_RATE_WITHOUT_A_POLICY)
    found: dict[str, Swaps] = {}
    if old.policy and new.policy:
        sides = Side(old, old.policy.cutoff), Side(new, new.policy.cutoff)
        found[OWN_CUTOFFS] = swap_sets(*sides, rows.applicants())
    found[SAME_RATE] = swap_sets(Side(old), Side(new), rows.applicants(), rate)
    ends = ("old_cutoff", "new_cutoff", "old_approval_rate", "new_approval_rate")
    return {
        "swap_cutoffs": pl.DataFrame(
            [
                {"basis": basis} | {n: getattr(each, n) for n in ends}
                for basis, each in found.items()
            ]
        ),
        "swaps": pl.concat(labelled(each.sets, basis=basis) for basis, each in found.items()),
        "swap_profile": pl.concat(labelled(e.profile, basis=basis) for basis, e in found.items()),
    }


def _metrics(cards: dict[str, Card], rows: NewRows[Any], totals: Totals) -> dict[str, pl.DataFrame]:
    """`metrics` of each card, and the paired `differences` of the new less the old."""
    codes = {name: rows.applicants().coder(card) for name, card in cards.items()}
    models = tuple(Model(name, name, "pd" if cards[name].scale else "score") for name in (NEW, OLD))

    def score(batch: Batch) -> Batch:
        columns = [batch[name] for name in (BAD, WEIGHT, COUNT) if name in batch]
        columns += [batch[ROW].alias(ID), *([batch[WHEN].alias(DATE)] if WHEN in batch else [])]
        for name, card in cards.items():
            _, exact, pd = scores_of(card.compiled, codes[name](batch).cells)
            columns.append(pl.Series(name, pd if card.scale else exact))
        return pl.DataFrame(columns).with_columns(pl.lit(ALL, pl.Categorical).alias(STAGE))

    scored = Scored(rows.observed.map(score).keep(), models)
    scored = scored.rounded(rows.settings.evidence.exact_up_to)[0]
    found = comparison_tables(scored, ALL, rows.settings.evidence)
    counts = [scored.counts(model)[ALL] for model in models]
    means = [
        mean_pd(own) if cards[m.name].scale else None for m, own in zip(models, counts, strict=True)
    ]
    metrics = found["comparison"].with_columns(
        bad_rate=totals.bad_rate, mean_pd=pl.Series(means, dtype=pl.Float64)
    )
    return {
        "metrics": metrics.drop("stage").reverse(),
        "differences": found["differences"].drop("stage"),
    }
