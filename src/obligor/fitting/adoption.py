"""Measure a card from elsewhere on loans with outcomes. Its rules and points stay as they are."""

import math
from dataclasses import dataclass

import numpy as np

from obligor.arrays import Floats
from obligor.binning.woe import bad_rates, weights_of_evidence
from obligor.card.inputs import bind_inputs
from obligor.card.model import Card
from obligor.card.parts import Characteristic, Evidence, Outcome
from obligor.card.scale import Scale
from obligor.card.scoring import scores_of, table_coder
from obligor.data.loans import Outcomes, Totals, label_loans, require_both_classes
from obligor.data.table import Source, open_table
from obligor.data.typed import type_table
from obligor.engine import Batch
from obligor.errors import ObligorError
from obligor.fitting.baseline import with_baseline
from obligor.fitting.calibrators import platt
from obligor.fitting.input_profile import input_profiles
from obligor.metrics.counts import RiskCounts
from obligor.study.reading import Kind
from obligor.study.scaling import Scaling
from obligor.study.settings import Labelling

_SCALE_PLACES = 6


@dataclass(frozen=True)
class _Counts:
    totals: Totals
    bins: list[Floats]
    by_exact_score: RiskCounts

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(
            self.totals + other.totals,
            [a + b for a, b in zip(self.bins, other.bins, strict=True)],
            self.by_exact_score + other.by_exact_score,
        )


def adopt(card: Card, data: Source, labelling: Labelling) -> Card:
    """The card with counts per bin, a monitoring baseline and, if it has none, a fitted scale."""
    table = open_table(data, labelling.read)
    roles = {
        role: table.names.find(name, role)
        for role in ("target", "weight", "count")
        if (name := getattr(labelling, role))
    }
    kinds: dict[str, Kind] = {name: "number" for role, name in roles.items() if role != "target"}
    typed = type_table(table.only(*roles.values()), labelling.read, kinds=kinds)
    loans = label_loans(typed, labelling.model_copy(update=roles))
    code, _ = table_coder(card.compiled, table, labelling.read)

    def summarise(batch: Batch) -> _Counts:
        cells, outcomes = code(batch).cells, Outcomes.of(batch)
        exact = scores_of(card.compiled, cells)[1]
        bins = [
            outcomes.counts(term.coder.bins[own], len(term.characteristic.bins))
            for term, own in zip(card.compiled.terms, cells, strict=True)
        ]
        return _Counts(Totals.of(batch), bins, RiskCounts.of(exact, outcomes))

    counts = loans.rows.fold(summarise)
    require_both_classes(totals := counts.totals, table.name)
    changes = {
        "characteristics": [
            _with_evidence(each, own, totals)
            for each, own in zip(card.characteristics, counts.bins, strict=True)
        ],
        "outcome": Outcome(column=roles["target"], bad=loans.coding.bad, good=loans.coding.good),
        "scale": card.scale or _fitted_scale(counts.by_exact_score, table.name),
    }
    bindings, _ = bind_inputs(card.compiled.inputs, table, labelling.read)
    inputs = input_profiles(card, loans.rows, bindings)
    return with_baseline(card.model_copy(update=changes), loans.rows, code, inputs)


def _with_evidence(
    characteristic: Characteristic, counts: Floats, totals: Totals
) -> Characteristic:
    shares = (counts[:, -2:].sum(axis=1) / totals.weight).clip(max=1)
    figures = np.column_stack(
        [counts[:, :2], shares, bad_rates(counts), *weights_of_evidence(counts, totals)]
    )
    bins = []
    for bin_, (goods, bads, share, rate, woe, iv) in zip(
        characteristic.bins, figures.round(12).tolist(), strict=True
    ):
        size = round(goods + bads)
        rate = rate if size else None
        found = Evidence(count=size, bads=round(bads), share=share, bad_rate=rate, woe=woe, iv=iv)
        bins.append(bin_.model_copy(update={"evidence": found}))
    return characteristic.model_copy(update={"bins": bins})


def _fitted_scale(by_score: RiskCounts, where: str) -> Scale:
    """The logistic regression of the outcome on the score, stated as a score, odds and PDO."""
    scores = by_score.risk
    rough = Scale(score=float(scores.mean()), odds=1, pdo=max(float(np.ptp(scores)) / 8, 1e-6))
    columns = (by_score.goods, by_score.bads, by_score.good_squares, by_score.bad_squares)
    try:
        line = platt(RiskCounts(rough.pd(scores)[::-1], *(each[::-1] for each in columns)))
    except ObligorError:
        raise ObligorError(
            f"No scale fits {where}: higher scores must be safer, with some goods and bads at "
            "like scores. Check which outcome is bad, or give the scale (--score, --odds, --pdo)."
        ) from None
    factor, odds = rough.factor / line.slope, Scaling().odds
    score = rough.score + factor * (math.log(odds) - line.intercept)
    return Scale(
        score=round(score, _SCALE_PLACES), odds=odds, pdo=round(factor * math.log(2), _SCALE_PLACES)
    )
