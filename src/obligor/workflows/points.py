"""The steps from staged loans to a card's points, which building and editing share."""

from dataclasses import dataclass, field, replace

import polars as pl

from obligor.card.model import Card
from obligor.data.names import STAGE
from obligor.engine import Batch
from obligor.fitting.fit import Fitted, fit_card
from obligor.fitting.memo import FORGETFUL, Memo
from obligor.rejects.analysis import Accepts, analyse_rejects
from obligor.validation.predictions import ACCEPTS_ONLY, WITH_REJECTS
from obligor.workflows.progress import Progress, silent
from obligor.workflows.staging import Staging, stage_for_verdicts


@dataclass(frozen=True)
class AfterInference:
    """The card that a build goes on with, and the one that it is compared with."""

    card: Card
    rivals: dict[str, Card] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    share: float | None = None
    """The rejects' share of all applicants."""


def fit_points(
    staging: Staging, memo: Memo = FORGETFUL, progress: Progress = silent
) -> tuple[Fitted, AfterInference]:
    """Every step that moves a point belongs here, so that the editor shows the card of a build."""
    progress("Binning, selecting and fitting")
    fitted = fit_card(staging.prepared, staging.train, staging.calibrate, memo)
    if staging.prepared.recipe.rejects:
        progress("Inferring the rejects' outcomes")
    inferred = _after_inference(staging, fitted.card)
    return replace(fitted, card=inferred.card), inferred


def _after_inference(staging: Staging, card: Card) -> AfterInference:
    """Rejects join the train loans only, so no inferred outcome reaches any evidence."""
    study = staging.prepared.recipe
    if study.rejects is None or staging.rejects is None:
        return AfterInference(card)
    loans, window = staging.population, staging.staged.timeline.windows.get("train")
    every = staging.whole_population.rows

    def of_the_period(batch: Batch) -> Batch:
        return (
            batch.filter(batch[study.date].is_between(*window)) if study.date and window else batch
        )

    stage = stage_for_verdicts(loans)
    train, observed = (loans.where(STAGE, each).rows for each in ("train", stage))
    accepts = Accepts(train, every.map(of_the_period), every, stage, observed, window)
    found = analyse_rejects(card, accepts, staging.rejects, study, study.rejects)
    used, rival = (found.card, card) if study.rejects.apply else (card, found.card)
    moved = found.card.characteristics != card.characteristics or found.card.base != card.base
    rivals = {ACCEPTS_ONLY if study.rejects.apply else WITH_REJECTS: rival} if moved else {}
    return AfterInference(used, rivals, found.tables, found.tables["rejects"]["share"].item())
