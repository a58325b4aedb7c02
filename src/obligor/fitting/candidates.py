"""Decide which columns are candidates, and bin them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from obligor.binning.age import ELDERLY, AgeRule
from obligor.binning.binned import Binned, Job
from obligor.binning.category_tally import CategoryTally
from obligor.binning.features import Tally, bin_feature, tally_features
from obligor.card.derived import evaluate
from obligor.card.parts import Derived
from obligor.data import vocabulary
from obligor.data.loans import Loans, Totals, require_both_classes
from obligor.data.names import WEIGHT, name_key
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, quoted
from obligor.fitting.leaks import late_dates, leak_verdict, ratio_leaks
from obligor.fitting.prepare import Prepared
from obligor.fitting.screening import A_DATE, Verdict, verdict_by_name, verdict_by_values
from obligor.study.formula import Expression, columns_in
from obligor.study.settings import ROLES, Recipe

_ROLE_WORDS = {"target": "outcome", "date": "decision date"}


@dataclass(frozen=True)
class Candidates:
    """The training rows, each column's bins, and the columns that are held out."""

    rows: Rows
    totals: Totals
    tallies: dict[str, Tally]
    bins: dict[str, Binned]
    """Held-out columns are here too where they can be binned, to show their strength."""
    held_out: dict[str, Verdict]
    chosen: frozenset[str]
    """The columns that the modeller named, which nothing holds out."""
    warnings: dict[str, str]
    """Why a chosen column would have been held out."""

    def ranked(self) -> list[str]:
        """The candidates, strongest first. Names break ties, so column order does not matter."""
        names = (name for name in self.bins if name not in self.held_out)
        return sorted(names, key=lambda name: (-self.bins[name].iv, name_key(name)))


def find_candidates(prepared: Prepared[Any], train: Loans) -> Candidates:
    """Screen and bin every column on the training loans, in one pass over them."""
    recipe: Recipe = prepared.recipe
    rows = _without_equal_weights(train.rows)
    totals = rows.fold(Totals.of)
    require_both_classes(totals, f"{train.name}: the set of training rows")
    chosen = frozenset((*(recipe.features or ()), *recipe.selection.keep, *recipe.selection.allow))
    held_out = dict(_unusable(prepared, chosen))
    dates = [n for n, type_ in train.types.items() if type_.kind == "date" and n != recipe.date]
    late = late_dates(rows, sorted(dates, key=name_key), recipe.date)
    held_out |= {name: late[name] for name in late if held_out[name].step == "date"}

    names = [name for name in prepared.columns if name not in held_out]
    jobs = [Job.of(name, recipe, totals) for name in names]
    tallies = tally_features(rows, jobs, train.types)
    # The modeller's limits are for candidates; they must not refuse a column that is held out.
    plain = Recipe(target=recipe.target, special=recipe.special)
    unsafe: dict[str, Verdict] = dict(late)
    sources = {each.name: _sources(each, recipe.date) for each in prepared.derived}
    formulas = {each.name: each.expression for each in prepared.derived}
    bins = {}
    for job in jobs:
        name, tally = job.name, tallies[job.name]
        verdict = (
            verdict_by_name(name)
            or verdict_by_values(name, tally, rows, plain_rows=recipe.count is None)
            or _inherited(sources.get(name, []), unsafe)
        )
        wanted = verdict is None or name in chosen
        if wanted or not (isinstance(tally, CategoryTally) and tally.overflowed):
            if not wanted and name not in recipe.bins:
                job = Job.of(name, plain, totals)
            elif not tally.all_counts[:-1].any():
                job = replace(job, settings=job.settings.model_copy(update={"min_bins": 1}))
            age = wanted and _age(name, sources.get(name, []), formulas.get(name))
            bins[name] = bin_feature(job, tally, rows, train.types[name], age)
            verdict = verdict or leak_verdict(bins[name], tally, list(late))
        if verdict:
            unsafe[name] = verdict
    suspects = [name for name in bins if name not in unsafe and name not in chosen]
    unsafe |= ratio_leaks(rows, bins, tallies, suspects)
    for name, used in sources.items():
        if name in bins and (verdict := _inherited(used, unsafe)):
            unsafe.setdefault(name, verdict)
    held_out |= {name: unsafe[name] for name in names if name in unsafe and name not in chosen}
    warnings = {name: unsafe[name].reason for name in names if name in unsafe and name in chosen}
    return Candidates(rows, totals, tallies, bins, held_out, chosen, warnings)


def _unusable(prepared: Prepared[Any], chosen: frozenset[str]) -> Iterator[tuple[str, Verdict]]:
    """The columns that the settings or their type rule out, before any row is counted."""
    recipe, types = prepared.recipe, prepared.loans.types
    roles = {getattr(recipe, role): _ROLE_WORDS.get(role, role) for role in ROLES}
    for name in prepared.columns:
        if name in roles:
            yield name, Verdict("role", f"The {roles[name]} column.")
        elif name in recipe.selection.drop:
            yield name, Verdict("drop list", "Listed in selection.drop.")
        elif recipe.features is not None and name not in chosen:
            yield name, Verdict("features", "Not listed in features.")
        elif name not in types or types[name].kind == "date":
            verdict = Verdict("type", "It holds no single numbers or categories.")
            if name in types:
                verdict = A_DATE if name in chosen else verdict_by_name(name) or A_DATE
            if name in chosen:
                raise ObligorError(f"{quoted(name)} cannot be a feature. {verdict.reason}")
            yield name, verdict


def _sources(feature: Derived, decision_date: str | None) -> list[str]:
    """The columns that a derived feature could inherit a fault from."""
    return [
        name
        for name, is_date in columns_in(feature.expression)
        if name != decision_date
        and not (is_date and not decision_date and vocabulary.is_decision_date(name))
    ]


def _inherited(sources: list[str], unsafe: dict[str, Verdict]) -> Verdict | None:
    for source in sources:
        if verdict := unsafe.get(source) or verdict_by_name(source):
            return Verdict(verdict.step, f"Derived from {quoted(source)}. {verdict.reason}")
    return None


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
