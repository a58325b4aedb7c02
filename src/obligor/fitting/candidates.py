"""Decide which columns are candidates, and bin them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from obligor.binning.binned import Binned, Job
from obligor.binning.category_tally import CategoryTally
from obligor.binning.features import Tally
from obligor.data.loans import Loans, Totals
from obligor.data.names import Names, name_key
from obligor.engine import Rows
from obligor.errors import ObligorError, quoted
from obligor.fitting.columns import Columns
from obligor.fitting.leaks import late_dates, leak_verdict, ratio_leaks
from obligor.fitting.memo import FORGETFUL, Memo, Same
from obligor.fitting.prepare import Prepared
from obligor.fitting.screening import A_DATE, PROTECTED, Verdict, verdict_by_name, verdict_by_values
from obligor.study.settings import ROLES, Recipe, Study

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
    memo: Memo = FORGETFUL

    def ranked(self) -> list[str]:
        """The candidates, strongest first. Names break ties, so column order does not matter."""
        names = (name for name in self.bins if name not in self.held_out)
        return sorted(names, key=lambda name: (-self.bins[name].iv, name_key(name)))


def find_candidates(prepared: Prepared[Any], train: Loans, memo: Memo = FORGETFUL) -> Candidates:
    """Screen and bin every column on the training loans, in one pass over them."""
    recipe: Recipe = prepared.recipe
    columns = Columns.of(train, prepared.derived, recipe, memo)
    rows, totals = columns.rows, columns.totals
    chosen = frozenset((*(recipe.features or ()), *recipe.selection.keep, *recipe.selection.allow))
    held_out = dict(_unusable(prepared, chosen))
    dates = [n for n, type_ in train.types.items() if type_.kind == "date" and n != recipe.date]
    late = late_dates(rows, sorted(dates, key=name_key), recipe.date)
    held_out |= {name: late[name] for name in late if held_out[name].step == "date"}

    names = [name for name in prepared.columns if name not in held_out]
    jobs = [Job.of(name, recipe, totals) for name in names]
    tallies = columns.tallies(jobs)
    # The modeller's limits are for candidates; they must not refuse a column that is held out.
    plain = Recipe(target=recipe.target, special=recipe.special)
    unsafe = late | _stated_protected(prepared)
    bins = {}
    for job in jobs:
        name, tally = job.name, tallies[job.name]
        verdict = memo.recall(
            ("screening", Same(tally)), partial(_screened, name, tally, rows, recipe)
        )
        verdict = verdict or unsafe.get(name) or _inherited(columns.sources.get(name, []), unsafe)
        wanted = verdict is None or name in chosen
        if wanted or not (isinstance(tally, CategoryTally) and tally.overflowed):
            if not wanted and name not in recipe.bins:
                job = Job.of(name, plain, totals)
            bins[name] = columns.bins(job, tally, wanted)
            verdict = verdict or memo.recall(
                ("leak", Same(bins[name])), partial(leak_verdict, bins[name], tally, list(late))
            )
        if verdict:
            unsafe[name] = verdict
    suspects = [name for name in bins if name not in unsafe and name not in chosen]
    unsafe |= ratio_leaks(rows, bins, tallies, suspects)
    for name, used in columns.sources.items():
        if name in bins and (verdict := _inherited(used, unsafe)):
            unsafe.setdefault(name, verdict)
    held_out |= {name: unsafe[name] for name in names if name in unsafe and name not in chosen}
    warnings = {name: unsafe[name].reason for name in names if name in unsafe and name in chosen}
    return Candidates(rows, totals, tallies, bins, held_out, chosen, warnings, memo)


def _screened(name: str, tally: Tally, rows: Rows, recipe: Recipe) -> Verdict | None:
    plain_rows = recipe.count is None
    return verdict_by_name(name) or verdict_by_values(name, tally, rows, plain_rows)


def _stated_protected(prepared: Prepared[Any]) -> dict[str, Verdict]:
    """What a study calls protected is held out like what looks so."""
    if not isinstance(study := prepared.recipe, Study):
        return {}
    names = Names(prepared.columns, prepared.loans.name)
    stated = [(name, "protected") for name in study.fairness.protected or ()]
    stated += [(study.fairness.age, "age")] if study.fairness.age else []
    return {
        names.find(name, f"fairness.{key}"): Verdict(
            PROTECTED, f"A protected attribute: named in fairness.{key}."
        )
        for name, key in stated
    }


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


def _inherited(sources: list[str], unsafe: dict[str, Verdict]) -> Verdict | None:
    for source in sources:
        if verdict := unsafe.get(source) or verdict_by_name(source):
            return Verdict(verdict.step, f"Derived from {quoted(source)}. {verdict.reason}")
    return None
