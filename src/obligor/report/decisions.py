"""What the model report's policy section and calculator need."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from obligor.card.model import Card
from obligor.policy.cutoffs import at_cutoff
from obligor.report.charts import policy as charts
from obligor.report.charts.explanations import baseline_waterfall
from obligor.report.findings import most_serious_first
from obligor.report.formats import percent, whole
from obligor.report.policy_findings import cutoff_heading, cutoff_sentence, policy_findings
from obligor.validation.results import Build

_MOST_SLIDER_STEPS = 1000
_PRINTED_APPROVAL_RATES = np.arange(0.95, 0.2, -0.1)
SLIDER_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "approval_rate": ("Approval rate", percent),
    "bad_rate": ("Bad rate of approved", lambda value: percent(value, 2)),
    "bads_caught": ("Bads caught", percent),
    "expected_loss": ("Expected loss", whole),
    "profit": ("Expected profit", whole),
}


def policy_values(build: Build) -> dict[str, Any]:
    """The policy, measured on the judged stage."""
    policy = build.with_policy.policy
    assert policy is not None
    cutoffs, tiers = (build.tables[name].filter(stage=build.stage) for name in ("cutoffs", "tiers"))
    chosen = at_cutoff(cutoffs, policy.cutoff)

    def with_chosen(rows: pl.DataFrame) -> list[dict[str, Any]]:
        return (
            pl.concat([chosen, rows], how="vertical_relaxed")
            .unique("cutoff", keep="first")
            .sort("cutoff")
            .to_dicts()
        )

    near = [
        int(np.abs(cutoffs["approval_rate"].to_numpy() - rate).argmin())
        for rate in _PRINTED_APPROVAL_RATES
        if len(cutoffs)
    ]
    steps = with_chosen(cutoffs.gather_every(len(cutoffs) // _MOST_SLIDER_STEPS + 1))
    positions = [row["cutoff"] for row in steps]
    drawn = (charts.approval_chart, charts.bad_rate_chart, charts.money_chart)
    return {
        "rules": policy,
        "heading": cutoff_heading(build),
        "sentence": cutoff_sentence(build),
        "findings": most_serious_first(policy_findings(build)),
        "printed": with_chosen(cutoffs[near]),
        "slider": {
            "start": positions.index(policy.cutoff)
            if policy.cutoff in positions
            else len(steps) - 1,
            "cutoffs": positions,
            "figures": {
                key: [write(row[key]) for row in steps]
                for key, (_, write) in SLIDER_FIGURES.items()
            },
        },
        "labels": {key: label for key, (label, _) in SLIDER_FIGURES.items()},
        "charts": [draw(cutoffs, policy.cutoff) for draw in drawn],
        "tiers": [
            row | {"rate_range": (row["bad_rate"], row["low"], row["high"])}
            for row in tiers.to_dicts()
        ],
        "tier_chart": charts.tier_chart(tiers),
        "summary": next(iter(build.rows("policy", stage=build.stage)), None),
    }


def calculator_values(card: Card) -> dict[str, Any]:
    """The card as its calculator reads it. Reasons come ranked, so that the page only picks."""
    assert card.scale is not None
    assert card.baseline is not None
    ranks, knots = card.compiled.reasons, card.compiled.knots
    terms = []
    for term, by_cell in zip(card.compiled.terms, ranks.by_cell, strict=False):
        each, rank_of = (
            term.characteristic,
            dict(zip(term.coder.bins.tolist(), by_cell.tolist(), strict=True)),
        )
        terms.append(
            {
                "name": each.name,
                "labels": each.labels,
                "usual": int(np.argmax(each.shares or [0])),
                "points": [b.points for b in each.bins],
                "exact": [b.exact for b in each.bins],
                "baseline": ranks.baselines[each.name],
                "ranks": [rank_of.get(index, ranks.none) for index in range(len(each.bins))],
            }
        )
    loans = np.add(card.baseline.goods, card.baseline.bads)
    start = card.base.points + sum(ranks.baselines.values())
    return {
        "terms": terms,
        "chart": baseline_waterfall(
            card.reasons.method, start, dict.fromkeys(ranks.baselines, 0.0)
        ),
        "card": {
            "base": [card.base.points, card.base.exact],
            "terms": [
                {k: term[k] for k in ("points", "exact", "baseline", "ranks")} for term in terms
            ],
            "scale": {
                "offset": card.scale.offset,
                "factor": card.scale.factor,
                "range": card.scale.range,
            },
            "knots": None if knots is None else knots.tolist(),
            "policy": card.policy
            and card.policy.model_dump(include={"cutoff", "approve_from", "tiers"}),
            "reasons": ranks.texts,
            "scores": card.baseline.scores,
            "sharesUpTo": (loans.cumsum() / loans.sum()).round(6).tolist(),
        },
    }
