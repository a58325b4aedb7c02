"""Profile a loan file, and propose a study for it."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from obligor.binning.number_tally import NumberTally
from obligor.binning.sentinels import likely_codes
from obligor.data import outcome, vocabulary
from obligor.data.column_type import ColumnType
from obligor.data.loans import Totals
from obligor.data.table import Table, open_table
from obligor.data.typed import TypedTable, type_table
from obligor.errors import ObligorError, listed
from obligor.fitting.candidates import Candidates, find_candidates
from obligor.fitting.filters import blank_share
from obligor.fitting.fit import screened_card
from obligor.fitting.leaks import late_dates
from obligor.fitting.prepare import prepare
from obligor.fitting.screening import verdict_by_name
from obligor.study.formula import Column, Operation, formula_text
from obligor.study.reading import Reading
from obligor.study.settings import Study


@dataclass(frozen=True)
class Proposal:
    """A study for the modeller to confirm, with the evidence for each choice."""

    study: Study
    outcome_values: Counter[str]
    coding_is_known: bool
    """If not, the study's `bad` is only a stand-in, and the modeller has to choose."""
    types: dict[str, ColumnType]
    candidates: Candidates
    codes: dict[str, list[float]]

    @property
    def totals(self) -> Totals:
        return self.candidates.totals

    @property
    def features(self) -> list[str]:
        """The candidates that have any values, strongest first."""
        return [n for n in self.candidates.ranked() if blank_share(self.candidates.tallies[n]) < 1]


def propose(data: Path, settings: dict[str, Any]) -> Proposal:
    """Fill in what `settings` leave open."""
    reading = Reading.checked(settings.get("read", {}), where="read")
    table = open_table(data, reading)
    typed = type_table(table, reading, needed=lambda _: False)
    target = table.names.find(settings.get("target") or _guess_target(table), "target")
    values = typed.rows.fold(lambda batch: outcome.count_values(batch[target], None))
    coding, known = _guess_coding(target, values, settings)
    dates = [name for name, type_ in typed.types.items() if type_.kind == "date"]
    likely = [name for name in dates if vocabulary.is_decision_date(name)]
    date = settings.get("date") or (likely[0] if likely else None)
    date = date and table.names.find(date, "date")
    guesses = {"target": target, "date": date, "derived": _months_since(typed, dates, date)}
    study = Study.checked({**settings, **guesses, **coding, "data": data.resolve()})

    prepared = prepare(table, study)
    candidates = find_candidates(prepared, prepared.loans)
    # With no card, nothing leaks jointly, and the profile still stands.
    with suppress(ObligorError):
        candidates = screened_card(prepared, candidates)[1]
    least = study.binning.min_category_rows
    codes = {
        name: found
        for name in candidates.ranked()
        if isinstance(tally := candidates.tallies[name], NumberTally)
        and (found := likely_codes(tally, least))
    }
    return Proposal(prepared.recipe, values, known, prepared.loans.types, candidates, codes)


def _guess_target(table: Table) -> str:
    named = [name for name in table.schema if vocabulary.is_outcome(name)]
    if len(named) != 1:
        raise ObligorError(
            f"Name the outcome column with target (--target): {table.name} has "
            f"{listed(named or table.schema, 15)}."
        )
    return named[0]


def _guess_coding(
    target: str, values: Counter[str], settings: dict[str, Any]
) -> tuple[dict[str, Any], bool]:
    """The outcome values, and whether they were given or are plain from their words."""
    if settings.get("bad") or settings.get("good") or len(values) < 2:
        return {}, True
    coding = {
        meaning: [value for value in sorted(values) if vocabulary.outcome_meaning(value) == meaning]
        for meaning in ("bad", "good")
    }
    if coding["bad"] and coding["good"]:
        return coding, True
    commonest, *others = (value for value, _ in values.most_common())
    keys = [outcome.outcome_key(value) for value in (commonest, *others)]
    if sorted(keys) == ["0", "1"] and vocabulary.outcome_meaning(target) == "good":
        return {"bad": (commonest, *others)[keys.index("0")]}, True
    if keys == ["0", "1"]:
        return {}, True
    return {"bad": others, "good": commonest}, False


def _months_since(typed: TypedTable, dates: list[str], decision: str | None) -> dict[str, str]:
    """A derived feature for each date that comes before the decision."""
    if decision not in dates:
        return {}
    earlier = [name for name in dates if name != decision and not verdict_by_name(name)]
    late = late_dates(typed.rows, earlier, decision)
    return {
        f"months_since_{name}": formula_text(
            Operation(
                operator="months_between", operands=(Column(column=name), Column(column=decision))
            )
        )
        for name in earlier
        if name not in late and f"months_since_{name}" not in typed.types
    }
