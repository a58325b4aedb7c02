"""The tables of a reject inference. A column that rests on the assumption says so in its name."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.card.scoring import scores_of
from obligor.card.table import BASE
from obligor.engine import Batch, Rows
from obligor.fitting.multipliers import cells_in
from obligor.metrics.calibration import mean_pd
from obligor.metrics.counts import RiskCounts
from obligor.metrics.rounding import counts_by_pd
from obligor.rejects.inference import Inferred, coded_loans
from obligor.validation.applicants import mass_of
from obligor.validation.predictions import ACCEPTS_ONLY


def inference_tables(inferred: Inferred, stage: str, observed: Rows) -> dict[str, pl.DataFrame]:
    """`observed` are the typed loans of `stage`, the only ones on which cards are measured."""
    rates, _ = inferred.population.assumed_rates(inferred.chosen)
    bands = inferred.population.bands.table()
    return {
        "reject_bands": bands.with_columns(pl.Series("assumed_bad_rate", rates, nan_to_null=True)),
        "reject_sensitivity": _sensitivity(inferred, stage, observed),
        "reject_points": _points(inferred),
    }


def _by_pd(cards: Sequence[Card], rows: Rows) -> dict[int, RiskCounts]:
    """Each card's counts per PD. The cards share their rules, and so the rows' cells."""

    def pd(card: Card, batch: Batch) -> Floats:
        return scores_of(card.compiled, cells_in(cards[0], batch))[2]

    return {at: counts_by_pd(rows, partial(pd, card)) for at, card in enumerate(cards)}


def _sensitivity(inferred: Inferred, stage: str, observed: Rows) -> pl.DataFrame:
    population, before = inferred.population, inferred.accepts_only
    cards = [before, *inferred.cards.values()]
    seen, accepts, rejects = (
        _by_pd(cards, rows)
        for rows in (coded_loans(before, observed), population.accepts, population.rejects)
    )
    rows: list[dict[str, Any]] = []
    for index, assumption in enumerate([None, *inferred.cards]):
        everyone = accepts[index] + rejects[index]
        rows.append(
            {
                "method": assumption.method if assumption else ACCEPTS_ONLY,
                "uplift": assumption and assumption.uplift,
                "chosen": assumption == inferred.chosen,
                "assumed_bad_rate": assumption and population.assumed_rates(assumption)[1],
                "rejects_mean_pd": mean_pd(rejects[index]),
                "applicants_mean_pd": mean_pd(everyone),
                "rejects_approved": _approved(rejects[index], everyone, accepts[index].total),
                "largest_move": int(np.abs(_bin_points(cards[index]) - _bin_points(before)).max()),
                "base_move": cards[index].base.points - before.base.points,
                "stage": stage,
                "observed_gini": seen[index].gini,
                "observed_mean_pd": mean_pd(seen[index]),
                "observed_bad_rate": seen[index].bad_rate,
            }
        )
    return pl.DataFrame(rows).fill_nan(None)


def _approved(rejects: RiskCounts, everyone: RiskCounts, approvals: float) -> float:
    """The share of rejects among the safest applicants, as many as were accepted. Ties share."""
    own = np.zeros(len(everyone.risk))
    own[everyone.risk.searchsorted(rejects.risk)] = rejects.loans
    taken = np.interp(approvals, np.append(0, everyone.loans.cumsum()), np.append(0, own.cumsum()))
    return float(taken) / rejects.total


def _bin_points(card: Card) -> Floats:
    return np.array([bin_.points for each in card.characteristics for bin_ in each.bins])


def _points(inferred: Inferred) -> pl.DataFrame:
    before, after = inferred.accepts_only, inferred.cards[inferred.chosen]
    terms = before.compiled.terms

    def weights(batch: Batch) -> Floats:
        mass = mass_of(batch)
        return np.concatenate(
            [
                np.bincount(term.coder.bins[own], mass, len(term.characteristic.bins))
                for term, own in zip(terms, cells_in(before, batch), strict=True)
            ]
        )

    def shares(rows: Rows) -> list[float]:
        found = rows.fold(weights)
        return [1.0, *(found * len(terms) / found.sum()).tolist()]

    sizes = [len(each.bins) for each in before.characteristics]
    names = [each.name for each in before.characteristics for _ in each.bins]
    columns = {
        "characteristic": [BASE, *names],
        "bin": ["all", *(label for each in before.characteristics for label in each.labels)],
        "share_of_accepts": shares(inferred.population.accepts),
        "share_of_rejects": shares(inferred.population.rejects),
        "multiplier": [None, *inferred.multipliers.repeat(sizes).tolist()],
        "points_accepts_only": [before.base.points, *_bin_points(before).tolist()],
        "points_inferred": [after.base.points, *_bin_points(after).tolist()],
    }
    return pl.DataFrame(columns)
