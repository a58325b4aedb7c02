"""From a study to the loans that its card is fitted on. Building and editing both start here."""

from dataclasses import dataclass, replace

from obligor.card.file import load
from obligor.card.model import Card
from obligor.data.loans import Loans
from obligor.data.names import BAD, STAGE
from obligor.data.stages import Staged, assign_stages
from obligor.data.table import Source, Table
from obligor.fitting.prepare import Prepared, prepare
from obligor.monitoring.succession import started_from
from obligor.portfolio.outcomes import with_outcomes
from obligor.study.settings import Study
from obligor.validation.evidence import judged_stage
from obligor.validation.outside import Outsiders, find_outsiders
from obligor.validation.predictions import OWN_MODELS, unsampled
from obligor.validation.scored import Model, Scored
from obligor.workflows.evidence_files import named_cards
from obligor.workflows.rejects import opened_rejects


@dataclass(frozen=True)
class Staging:
    """Typed and labelled loans in their stages, with the models that they are compared on."""

    prepared: Prepared[Study]
    staged: Staged
    outsiders: Outsiders
    train: Loans
    calibrate: Loans | None
    rejects: Table | None
    parent: Card | None
    """The card that the study starts from."""

    @classmethod
    def of(cls, study: Study, data: Source) -> "Staging":
        parent = load(study.start_from) if study.start_from else None
        study = started_from(study, parent) if parent else study
        cards = named_cards(study.compare.card)
        data, rejects = opened_rejects(study, data)
        study, table = with_outcomes(study, data)
        outsiders = find_outsiders(table, study.read, study.compare, cards, OWN_MODELS)
        numbers = outsiders.sources.values()
        prepared = prepare(outsiders.table, study, needs_date=True, numbers=numbers)
        study = prepared.recipe
        recurring = bool(study.behaviour)
        staged = assign_stages(prepared.loans, study, study.horizon, recurring=recurring)
        train, calibrate = (staged.loans.where(STAGE, each) for each in ("train", "calibrate"))
        has_stage = study.calibration.needs_outcomes or calibrate.rows.fold(len)
        own = calibrate if has_stage else None
        return cls(prepared, staged, outsiders, train, own, rejects, parent)

    def under(self, study: Study) -> "Staging":
        """The same loans, for a study that reads and stages them alike."""
        return replace(self, prepared=replace(self.prepared, recipe=study))

    @property
    def population(self) -> Loans:
        """The staged loans, with sampled goods weighted back to their true share."""
        return unsampled(self.staged.loans, self.prepared.recipe.calibration.sampling_ratio)

    @property
    def whole_population(self) -> Loans:
        """Likewise, with the loans that are in no stage."""
        return unsampled(self.prepared.loans, self.prepared.recipe.calibration.sampling_ratio)


def stage_for_verdicts(loans: Loans) -> str:
    """The stage of these loans that verdicts rest on."""
    return judged_stage(Scored(loans.rows, (Model(BAD, BAD),)))
