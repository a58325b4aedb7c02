"""Tally and bin any number of features in one pass over the rows."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from obligor.binning.age import AgeRule
from obligor.binning.binned import Binned, Job
from obligor.binning.categories import bin_categories, grouped_keys, least_loans_to_name
from obligor.binning.category_tally import (
    MAX_SPELLINGS,
    CategoryTally,
    tally_categories,
    tally_common_categories,
)
from obligor.binning.number_tally import NumberTally, tally_numbers
from obligor.binning.numbers import bin_numbers
from obligor.binning.periods import Periods
from obligor.data.column_type import ColumnType, as_floats
from obligor.data.loans import Outcomes
from obligor.engine import Batch, ByKey, Rows, parallel
from obligor.errors import ObligorError

Tally: TypeAlias = NumberTally | CategoryTally


def tally_features(
    rows: Rows, jobs: Sequence[Job], types: Mapping[str, ColumnType], date: str | None = None
) -> dict[str, Tally]:
    """Each feature's tally over all the rows, and by period of `date` where its job asks."""
    lengths = sorted({job.period for job in jobs if job.period})
    if lengths and date is None:
        raise ObligorError("binning.stable needs a date column. Set date (--date).")
    periods = {length: Periods.of(rows, date, length) for length in lengths if date}

    def summarise(batch: Batch) -> ByKey[str, Tally]:
        by_length: dict[str | None, Outcomes] = {None: Outcomes.of(batch)}
        by_length |= {length: each.outcomes(batch) for length, each in periods.items()}

        def tally(job: Job) -> Tally:
            column, settings, outcomes = batch[job.name], job.settings, by_length[job.period]
            if types[job.name].kind == "number":
                codes = settings.special or ()
                return tally_numbers(as_floats(column), outcomes, codes, settings.cuts)
            return tally_categories(column, outcomes, types[job.name])

        names = [job.name for job in jobs]
        return ByKey(zip(names, parallel(tally, jobs, len(batch)), strict=True))

    return rows.fold(summarise)


def bin_feature(
    job: Job, tally: Tally, rows: Rows, type_: ColumnType, age: AgeRule | bool
) -> Binned:
    """One feature's bins. The rows are read again only for text with very many values.

    `age` is the rule that the feature must meet, or True to work that out from its values.
    """
    age_rule = job.settings.age_rule and age
    if isinstance(tally, NumberTally):
        rule = AgeRule.of(job.name, tally) if age_rule is True else age_rule or None
        return bin_numbers(job, tally, rule)
    if age_rule:
        raise job.refusal(
            "it looks like the applicant's age, and the age-62 rule needs that as a number. "
            f"Give the age in years, or set age_rule = false in [bins.{job.name}]."
        )
    return bin_categories(job, with_common_categories(job, tally, rows, type_))


def with_common_categories(
    job: Job, tally: CategoryTally, rows: Rows, type_: ColumnType
) -> CategoryTally:
    """The tally itself, or if it overflowed, one that names the categories that can be binned."""
    if not tally.overflowed:
        return tally
    if job.period:
        raise job.refusal("it has too many categories to be counted by period. Set stable = false.")
    loans = job.totals.loans
    least = max(least_loans_to_name(job.settings, loans), 2 * loans / MAX_SPELLINGS)
    groups = grouped_keys(job.settings, type_.case_sensitive)
    wanted = frozenset(key for group in groups for key in group)
    return tally_common_categories(rows, job.name, type_, least, wanted)
