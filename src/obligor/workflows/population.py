"""The steps of a build that look beyond its loans: reject inference and fair lending."""

from dataclasses import dataclass, field, replace

import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import code_rows
from obligor.data.loans import Loans, Totals
from obligor.data.names import BAD, STAGE, Names
from obligor.engine import Batch, Rows
from obligor.fairness.review import as_spelt, columns_to_compare, review_tables
from obligor.fairness.sample import BORROWER, Sample
from obligor.rejects.analysis import Accepts, analyse_rejects
from obligor.rejects.declined import read_declined
from obligor.study.settings import ROLES, Kind
from obligor.validation.applicants import coded_columns, narrowed
from obligor.validation.evidence import judged_stage
from obligor.validation.predictions import ACCEPTS_ONLY, WITH_REJECTS, unsampled
from obligor.validation.scored import Model, Scored
from obligor.workflows.staging import Staging


@dataclass(frozen=True)
class AfterInference:
    """The card that a build goes on with, and the one that it is compared with."""

    card: Card
    rivals: dict[str, Card] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    share: float | None = None
    """The rejects' share of all applicants."""


def _loans(staging: Staging) -> Loans:
    return unsampled(staging.staged.loans, staging.prepared.recipe.calibration.sampling_ratio)


def _judged_stage(loans: Loans) -> str:
    return judged_stage(Scored(loans.rows, (Model(BAD, BAD),)))


def after_inference(staging: Staging, card: Card) -> AfterInference:
    """Rejects join the train loans only, so no inferred outcome reaches any evidence."""
    study = staging.prepared.recipe
    if study.rejects is None or staging.rejects is None:
        return AfterInference(card)
    loans, window = _loans(staging), staging.staged.timeline.windows.get("train")
    every = unsampled(staging.prepared.loans, study.calibration.sampling_ratio).rows

    def of_the_period(batch: Batch) -> Batch:
        return (
            batch.filter(batch[study.date].is_between(*window)) if study.date and window else batch
        )

    stage = _judged_stage(loans)
    train, observed = (loans.where(STAGE, each).rows for each in ("train", stage))
    accepts = Accepts(train, every.map(of_the_period), every, stage, observed, window)
    found = analyse_rejects(card, accepts, staging.rejects, study, study.rejects)
    used, rival = (found.card, card) if study.rejects.apply else (card, found.card)
    moved = found.card.characteristics != card.characteristics or found.card.base != card.base
    rivals = {ACCEPTS_ONLY if study.rejects.apply else WITH_REJECTS: rival} if moved else {}
    return AfterInference(used, rivals, found.tables, found.tables["rejects"]["share"].item())


def fair_tables(
    staging: Staging, card: Card, reject_share: float | None
) -> dict[str, pl.DataFrame]:
    """Approval is judged on every applicant, and outcomes on the stage that verdicts rest on."""
    study, loans = staging.prepared.recipe, _loans(staging)
    roles = {getattr(study, role) for role in ROLES}
    free = [name for name in loans.rows.columns() if name in loans.types and name not in roles]
    settings = as_spelt(study.fairness, Names(free, loans.name))
    if study.behaviour and not study.policy.apply and settings.protected is None:
        free = []  # A card that approves nobody has no approval rates, unless they are asked for.
    types = {name: loans.types[name] for name in columns_to_compare(settings, loans.rows, free)}
    kinds: dict[str, Kind | None] = {name: type_.kind for name, type_ in types.items()}
    if study.date and "date" in kinds.values():
        kinds[study.date] = "date"

    def code(batch: Batch) -> Batch:
        columns = coded_columns(card, code_rows(card.compiled, batch))
        columns += [batch[study.borrower].alias(BORROWER)] if study.borrower else []
        return narrowed(batch, columns, STAGE, *kinds)

    if not types:
        return review_tables(card, Sample([]), types, settings, study.evidence)
    coded = replace(loans, rows=loans.rows.map(code).keep())
    rejects = _rejects(staging, card, kinds, coded.rows, reject_share)
    stage = _judged_stage(coded)
    train, measured = (coded.where(STAGE, each).rows for each in ("train", stage))
    sample = Sample([coded.rows, *rejects], train, measured)
    about = {"with_rejects": bool(rejects), "outcomes_from": stage}
    return review_tables(card, sample, types, settings, study.evidence, study.date, about)


def _rejects(
    staging: Staging, card: Card, kinds: dict[str, Kind | None], loans: Rows, share: float | None
) -> list[Rows]:
    """The rejects, if they record every protected column and all that the policy tests."""
    study, table = staging.prepared.recipe, staging.rejects
    if table is None or study.rejects is None or share is None:
        return []
    if not all(table.names.get(name) for name in (*kinds, *card.compiled.inputs)):
        return []
    spelt = {table.names.find(name, "fairness.protected"): name for name in kinds}
    wanted = {own: kinds[name] for own, name in spelt.items()}
    declined = read_declined(card, table, study, study.rejects, columns=wanted)
    rows = declined.applicants.rows
    filled = rows.fold(lambda batch: tuple(n for n in spelt if batch[n].is_not_null().any()))
    if spelt.keys() - set(filled):
        return []
    return [declined.beside(loans.fold(Totals.of), share).map(lambda batch: batch.rename(spelt))]
