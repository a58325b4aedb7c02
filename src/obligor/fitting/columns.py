"""Tally and bin single columns of the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from obligor.binning.age import ELDERLY, AgeRule
from obligor.binning.binned import Binned, Job
from obligor.binning.features import Tally, bin_feature, tally_features
from obligor.card.derived import evaluate
from obligor.card.parts import Derived
from obligor.data import vocabulary
from obligor.data.column_type import ColumnType
from obligor.data.loans import Loans, Totals, require_both_classes
from obligor.data.names import WEIGHT
from obligor.engine import Batch, Rows
from obligor.fitting.borrowers import clustered
from obligor.fitting.memo import Memo, Same
from obligor.study.formula import Expression, columns_in
from obligor.study.settings import Recipe


@dataclass(frozen=True)
class Columns:
    """The training rows, with all that one column's bins depend on besides its settings."""

    rows: Rows
    totals: Totals
    types: Mapping[str, ColumnType]
    sources: dict[str, list[str]]
    """The columns that each derived feature could inherit a fault from."""
    formulas: dict[str, Expression]
    memo: Memo
    date: str | None

    @classmethod
    def of(cls, train: Loans, derived: Sequence[Derived], recipe: Recipe, memo: Memo) -> "Columns":
        rows = memo.recall(("rows", Same(train.rows)), lambda: _without_equal_weights(train.rows))
        totals = memo.recall(("totals", Same(rows)), lambda: rows.fold(Totals.of))
        require_both_classes(totals, f"{train.name}: the set of training rows")
        key = ("clustered", Same(rows), recipe.borrower)
        totals = memo.recall(key, partial(clustered, totals, rows, recipe.borrower))
        sources = {each.name: _sources(each, recipe.date) for each in derived}
        formulas = {each.name: each.expression for each in derived}
        return cls(rows, totals, train.types, sources, formulas, memo, recipe.date)

    def tallies(self, jobs: Sequence[Job]) -> dict[str, Tally]:
        """Each job's tally, in at most one pass over the rows."""
        by_name = {job.name: job for job in jobs}
        return self.memo.recall_each(
            {job.name: ("tally", Same(self.rows), job.tally_key) for job in jobs},
            lambda names: tally_features(
                self.rows, [by_name[n] for n in names], self.types, self.date
            ),
        )

    def bins(self, job: Job, tally: Tally, is_candidate: bool = True) -> Binned:
        """One column's bins. Only a candidate must meet the age rule."""
        name = job.name

        def compute() -> Binned:
            own = job
            if not tally.all_counts[:-1].any():
                own = replace(job, settings=job.settings.model_copy(update={"min_bins": 1}))
            age = is_candidate and _age(name, self.sources.get(name, []), self.formulas.get(name))
            return bin_feature(own, tally, self.rows, self.types[name], age)

        return self.memo.recall(("bins", Same(tally), job.key, is_candidate), compute)


def _sources(feature: Derived, decision_date: str | None) -> list[str]:
    """The columns that a derived feature could inherit a fault from."""
    return [
        name
        for name, is_date in columns_in(feature.expression)
        if name != decision_date
        and not (is_date and not decision_date and vocabulary.is_decision_date(name))
    ]


def _age(name: str, sources: list[str], formula: Expression | None) -> AgeRule | bool:
    """Whether a feature is the applicant's age; for a formula of age alone, which way it runs."""
    if formula is None or len(set(sources)) != 1 or not vocabulary.is_applicant_age(sources[0]):
        return vocabulary.is_applicant_age(name)
    if vocabulary.counts_from_birth(sources[0]) or len(set(columns_in(formula))) > 1:
        return True
    young, old = evaluate(formula, {sources[0]: [ELDERLY / 3, ELDERLY + 1]})
    return AgeRule(in_years=False, rises_with_age=bool(old >= young))


def _without_equal_weights(rows: Rows) -> Rows:
    """Equal weights say nothing, and without them the card is exactly the unweighted one."""

    def ends(batch: Batch) -> tuple[object, ...]:
        return (batch[WEIGHT].min(), batch[WEIGHT].max()) if WEIGHT in batch and len(batch) else ()

    return rows.map(lambda batch: batch.drop(WEIGHT)) if len(set(rows.fold(ends))) == 1 else rows
