"""The fair-lending tables of a build."""

from dataclasses import replace

import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import code_rows
from obligor.data.loans import Totals
from obligor.data.names import STAGE, Names
from obligor.engine import Batch, Rows
from obligor.fairness.review import as_spelt, columns_to_compare, review_tables
from obligor.fairness.sample import BORROWER, Sample
from obligor.rejects.declined import read_declined
from obligor.study.reading import Kind
from obligor.study.settings import ROLES
from obligor.validation.applicants import coded_columns, narrowed
from obligor.workflows.staging import Staging, stage_for_verdicts


def fair_tables(
    staging: Staging, card: Card, reject_share: float | None
) -> dict[str, pl.DataFrame]:
    """Approval is judged on every applicant, and outcomes on the stage that verdicts rest on."""
    study, loans = staging.prepared.recipe, staging.population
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
    stage = stage_for_verdicts(coded)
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
