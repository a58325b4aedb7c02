"""Every fair-lending table, for a card and its applicants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.derived import needed_by
from obligor.card.model import Card
from obligor.card.rules import InCategories
from obligor.data import vocabulary
from obligor.data.column_type import ColumnType
from obligor.data.names import Names, name_key
from obligor.engine import Rows, one_blas_thread
from obligor.errors import ObligorError, quoted
from obligor.fairness.age_rule import age_rule_table
from obligor.fairness.approvals import typed_table
from obligor.fairness.dropping import drop_table
from obligor.fairness.groups import Attribute, UngroupedError, find_attribute, protected_columns
from obligor.fairness.impact import PASSED, approval_table, curve_table
from obligor.fairness.performance import performance_tables
from obligor.fairness.proxies import proxy_tables
from obligor.fairness.sample import Cutoffs, Sample, with_groups
from obligor.study.evidence import Measuring
from obligor.study.fairness import FairnessSettings
from obligor.validation.results import Build

_USED = {"column": pl.String, "attribute": pl.String, "used_by": pl.String}


@dataclass(frozen=True, repr=False)
class FairLending:
    """The fair-lending diagnostics of a card."""

    card: Card
    tables: dict[str, pl.DataFrame]
    """Every table of the report, under the name that its CSV file has."""
    settings: FairnessSettings
    confidence: float
    source: str | None = None
    """The name of the data, if there is any."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Rows that are not among the applicants, by reason."""
    unobserved: Mapping[str, int] = field(default_factory=dict)
    """Applicants who count for approval but have no usable outcome, by reason."""
    notes: tuple[str, ...] = ()
    """How the data was read."""
    folder: Path | None = None

    @classmethod
    def of_build(cls, build: Build) -> "FairLending":
        """A build's own diagnostics. They have no tables where nothing is protected."""
        tables = {n: own for n, own in build.tables.items() if n.startswith(("fair_", "age_rule"))}
        settings, level = build.study.fairness, build.study.evidence.confidence
        return cls(build.with_policy, tables, settings, level, build.source)

    def rows(self, table: str, **equal: object) -> list[dict[str, Any]]:
        """The rows of a table that have these values. An absent table has none."""
        found = self.tables.get(table)
        return [] if found is None else (found.filter(**equal) if equal else found).to_dicts()

    def __repr__(self) -> str:
        return f"<Fair lending of {self.card!r}: tables {', '.join(self.tables)}>"


def as_spelt(settings: FairnessSettings, names: Names) -> FairnessSettings:
    """The settings with each column named as the data names it."""
    changes: dict[str, object] = {
        key: {names.find(name, f"fairness.{key}"): each for name, each in own.items()}
        for key, own in (("reference", settings.reference), ("cuts", settings.cuts))
    }
    if settings.protected:
        found = (names.find(name, "fairness.protected") for name in settings.protected)
        changes["protected"] = tuple(dict.fromkeys(found))
    if settings.age:
        changes["age"] = names.find(settings.age, "fairness.age")
    return settings.model_copy(update=changes)


def columns_to_compare(settings: FairnessSettings, rows: Rows, columns: Sequence[str]) -> list[str]:
    """Those that are listed, or else those that look protected or have settings of their own."""
    if settings.protected is not None:
        if stray := [
            n for n in (*settings.reference, *settings.cuts) if n not in settings.protected
        ]:
            raise ObligorError(
                f"{quoted(stray[0])} has a reference or cuts, so list it in fairness.protected."
            )
        return list(settings.protected)
    wanted = {*protected_columns(rows, columns), *settings.reference, *settings.cuts, settings.age}
    return sorted((name for name in columns if name in wanted), key=name_key)


def rule_tables(card: Card, settings: FairnessSettings) -> dict[str, pl.DataFrame]:
    """What needs no applicants: `fair_scored`, the protected inputs of the card, and `age_rule`."""
    users = [(each.name, each.rules) for each in card.characteristics]
    users += [("a knock-out", each.rules) for each in card.policy.knockouts] if card.policy else []
    names = Names([*card.compiled.inputs, *(each.name for each in card.derived)], "The card")
    stated, rows = {names.get(name) for name in settings.protected or ()}, {}
    age = settings.age and names.get(settings.age)
    for user, rules in users:
        tests = [test for rule in rules for test in rule.when]
        derived, inputs = needed_by((test.input for test in tests), card.derived)
        for name in (*inputs, *(each.name for each in derived if each.name in stated)):
            own = (t for t in tests if isinstance(t, InCategories) and t.input == name)
            values = frozenset(value.lower() for test in own for value in test.values)
            kind = "age" if name == age else vocabulary.protected_attribute(name, values)
            if kind or name in stated:
                rows[name, user] = (name, kind or "listed as protected", user)
    tables = {
        "fair_scored": pl.DataFrame(list(rows.values()), _USED, orient="row"),
        "age_rule": age_rule_table(card, settings.age),
    }
    return {name: table for name, table in tables.items() if len(table)}


def review_tables(
    card: Card,
    sample: Sample,
    types: Mapping[str, ColumnType],
    settings: FairnessSettings,
    evidence: Measuring,
    date: str | None = None,
    about: Mapping[str, object] | None = None,
) -> dict[str, pl.DataFrame]:
    """`types` are of the protected columns. `about` goes in `fair_attributes`."""
    found = []
    for name, type_ in types.items():
        try:
            found.append(find_attribute(name, type_, sample.applicants, settings, date))
        except UngroupedError:
            if name in (*(settings.protected or ()), *settings.reference, *settings.cuts):
                raise
    tables = rule_tables(card, settings)
    cutoffs = Cutoffs.of(card, sample, settings) if found else None
    if cutoffs and (compared := [each for each in found if len(each.named) > 1]):
        grouped = sample.map(partial(with_groups, compared))
        # The products here are small, and threads would spend longer waiting for each other.
        with one_blas_thread():
            tables |= _group_tables(card, grouped, compared, cutoffs, settings, evidence)
    summary = [
        {
            "attribute": each.column,
            "applicants": sum(each.applicants) + each.not_shown,
            "named_groups": len(each.named),
            "not_shown": each.not_shown,
            "cutoff": cutoffs and cutoffs.cutoff,
            "cutoff_from": cutoffs and cutoffs.source,
            **(about or {}),
        }
        for each in found
    ]
    tables = {"fair_attributes": typed_table(summary)} | tables
    return {name: table for name, table in tables.items() if len(table)}


def _group_tables(
    card: Card,
    sample: Sample,
    attributes: list[Attribute],
    cutoffs: Cutoffs,
    settings: FairnessSettings,
    evidence: Measuring,
) -> dict[str, pl.DataFrame]:
    level = evidence.confidence
    approvals = approval_table(sample, attributes, cutoffs, settings.min_ratio, level)
    best = approvals.filter(decision=PASSED, reference=True)["group"]
    references = [each.groups.index(group) for each, group in zip(attributes, best, strict=True)]
    tables = {
        "fair_approvals": approvals,
        "fair_curve": curve_table(sample, attributes, references),
        **proxy_tables(card, sample, attributes, references, settings.proxy_level, level),
        "fair_drops": drop_table(card, sample, attributes, references, cutoffs.cutoff),
    }
    if sample.measured:
        least = settings.min_group
        tables |= performance_tables(card, sample.measured, attributes, least, evidence)
    return tables
