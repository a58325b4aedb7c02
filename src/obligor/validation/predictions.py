"""Score staged loans with a built card, and with everything that it is compared with."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.card.scoring import code_batch, scores_of
from obligor.data.loans import Loans, Totals
from obligor.data.names import BAD, COUNT, ROW, STAGE, WEIGHT
from obligor.data.stages import Staged
from obligor.engine import Batch
from obligor.fitting.challengers import fit_challenger
from obligor.fitting.fit import Fitted
from obligor.fitting.prepare import Prepared
from obligor.study.settings import Labelling, Study
from obligor.validation.outside import Outsiders, card_columns
from obligor.validation.scored import BORROWER, CARD, CONSTANT, DATE, ID, RAW, Model, Scored

TREATMENT_NAMES = {
    "none": "no balancing",
    "weights": "class weights",
    "smote": "SMOTE",
    "woe": "plain WOE",
}
ACCEPTS_ONLY, WITH_REJECTS = "accepts only", "with rejects"
OWN_MODELS = (
    CARD,
    RAW,
    ACCEPTS_ONLY,
    WITH_REJECTS,
    "logistic",
    "boosting",
    *TREATMENT_NAMES.values(),
)
"""The names that outside models may not take."""


def known_columns(batch: Batch, settings: Labelling, id_column: str | None) -> list[pl.Series]:
    """What scored loans keep of the data, besides the models."""
    named = {ID: id_column or ROW, DATE: settings.date, BORROWER: settings.borrower}
    known = [batch[column].alias(name) for name, column in named.items() if column]
    return known + [batch[name] for name in (ROW, STAGE, BAD, WEIGHT, COUNT) if name in batch]


def with_constant(scored: Scored, pd: float) -> Scored:
    """The baseline that every comparison has: the same PD for every loan."""
    model = Model(CONSTANT, f"pd_{CONSTANT}")
    same = pl.lit(float(f"{pd:.12g}")).alias(model.column)
    rows = scored.rows.map(lambda batch: batch.with_columns(same))
    return replace(scored, rows=rows, models=(*scored.models, model))


def unsampled(loans: Loans, ratio: float | None) -> Loans:
    """Goods weighted back to their share of the population, which the card's PD speaks of."""

    def reweigh(batch: Batch) -> Batch:
        weight = np.where(batch[BAD].to_numpy(), 1.0, 1 / (ratio or 1))
        own = batch[WEIGHT].to_numpy() if WEIGHT in batch else 1.0
        return batch.with_columns(pl.Series(WEIGHT, weight * own))

    return replace(loans, rows=loans.rows.map(reweigh)) if ratio else loans


def predict(
    prepared: Prepared[Study],
    staged: Staged,
    fitted: Fitted,
    outsiders: Outsiders,
    others: Mapping[str, Card],
) -> Scored:
    """Each loan's id, stage, outcome and results, in the order of the file."""
    study, card = prepared.recipe, fitted.card
    rivals: dict[str, Callable[[Batch], Floats]] = {}
    if card.calibration:
        rivals[RAW] = partial(_pd, fitted.raw)
    rivals |= {TREATMENT_NAMES[name]: partial(_pd, other) for name, other in fitted.others.items()}
    for kind in study.compare.challengers:
        rivals[kind] = fit_challenger(kind, prepared, fitted.candidates, study.evidence.seed)

    # The sampling is known, so a rival that is left to believe in it would lose unfairly.
    if ratio := study.calibration.sampling_ratio:
        rivals |= {n: partial(_unsampled_pd, pd, ratio) for n, pd in rivals.items() if n != RAW}
    # These have the card's own calibration.
    rivals |= {name: partial(_pd, other) for name, other in others.items()}

    def score(batch: Batch) -> Batch:
        return pl.DataFrame(
            [
                *known_columns(batch, study, staged.id),
                *card_columns(card, CARD, batch).get_columns(),
                *(pl.Series(f"pd_{name}", pd(batch), pl.Float64) for name, pd in rivals.items()),
                *outsiders.columns(batch),
            ]
        )

    rows = unsampled(staged.loans, study.calibration.sampling_ratio).rows.map(score)
    fitted_on = (
        "train" if not card.calibration else None if study.calibration.is_stated else "calibrate"
    )
    models = (
        Model(CARD, "pd", judged=True, fitted_on=fitted_on, score_column="score"),
        *(Model(name, f"pd_{name}", fitted_on="train") for name in rivals),
        *outsiders.models,
    )
    scored = Scored(rows.group(ROW, ordered=True), models, staged.id is not None, {CARD: card})
    return with_constant(scored, scored.by(STAGE, [], Totals.of)["train"].bad_rate)


def _unsampled_pd(in_sample: Callable[[Batch], Floats], ratio: float, batch: Batch) -> Floats:
    pd = in_sample(batch)
    return ratio * pd / (ratio * pd + 1 - pd)


def _pd(card: Card, batch: Batch) -> Floats:
    return scores_of(card.compiled, code_batch(card.compiled, batch)[0])[2]
