"""From a source and a recipe to typed, labelled loans with their derived features."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import polars as pl

from obligor.card.compiled import DERIVED_TYPE
from obligor.card.derived import evaluate
from obligor.card.parts import Derived
from obligor.data import vocabulary
from obligor.data.column_type import as_floats
from obligor.data.dictionary import is_text
from obligor.data.loans import Loans, label_loans
from obligor.data.names import Names, tidy_name
from obligor.data.table import Source, Table, open_table
from obligor.data.typed import TypedTable, type_table
from obligor.engine import Batch
from obligor.errors import ObligorError, listed, quoted
from obligor.fitting.screening import verdict_by_name
from obligor.study.formula import Column, columns_in, parse_formula, renamed
from obligor.study.reading import Kind
from obligor.study.settings import ROLES, Recipe

R = TypeVar("R", bound=Recipe)


@dataclass(frozen=True)
class Prepared(Generic[R]):
    """Loans, and the recipe with every name spelt as the data spells it."""

    loans: Loans
    recipe: R
    derived: tuple[Derived, ...]
    columns: tuple[str, ...]
    """Every column of the data, typed or not, then the derived features."""


def prepare(
    source: Source, recipe: R, needs_date: bool = False, numbers: Iterable[str] = ()
) -> Prepared[R]:
    """Read, type and label the rows. The columns in `numbers` must hold numbers."""
    table = open_table(source, recipe.read)
    derived = _derived_features(recipe, table)
    columns = (*table.schema, *(feature.name for feature in derived))
    recipe = _with_data_names(recipe, table.names, Names(columns, table.name))
    kinds = _required_kinds(recipe, derived, table, numbers)
    asked_for = {*kinds, *(recipe.features or ()), *recipe.selection.keep, *recipe.selection.allow}

    def needed(name: str) -> bool:
        """A fault in a column that cannot reach the card need not stop the build."""
        open_ = recipe.features is None and name not in (*recipe.selection.drop, recipe.id)
        safe = not verdict_by_name(name) and not vocabulary.is_id(name)
        return name in asked_for or (open_ and safe)

    typed = type_table(table, recipe.read, needed, kinds)
    if recipe.target not in typed.types:
        raise ObligorError(f"{table.name}, column {quoted(recipe.target)} cannot be an outcome.")
    if derived:
        types = typed.types | {feature.name: DERIVED_TYPE for feature in derived}
        rows = typed.rows.map(lambda batch: with_derived(batch, derived))
        typed = TypedTable(typed.name, rows, types, typed.notes)
    return Prepared(label_loans(typed, recipe, needs_date), recipe, derived, columns)


def with_derived(batch: Batch, features: Iterable[Derived]) -> Batch:
    """The batch with a column for each derived feature."""
    for feature in features:
        inputs = {name: as_floats(batch[name]) for name, _ in columns_in(feature.expression)}
        batch = batch.with_columns(pl.Series(feature.name, evaluate(feature.expression, inputs)))
    return batch


def _derived_features(recipe: Recipe, table: Table) -> tuple[Derived, ...]:
    features: list[Derived] = []
    for name, formula in recipe.derived.items():
        names = Names([*table.schema, *(each.name for each in features)], table.name)
        if names.get(name) or not tidy_name(name):
            raise ObligorError(f"derived.{name}: that name is taken or blank. Choose another.")
        parsed = parse_formula(formula)
        found = {}
        for each, as_date in columns_in(parsed):
            column = names.find(each, f"derived.{name}")
            coded = column in table.schema and not as_date
            found[each] = Column(column=column, codes=_codes(recipe, column, names) * coded)
        features.append(
            Derived(name=tidy_name(name), expression=renamed(parsed, found.__getitem__))
        )
    return tuple(features)


def _codes(recipe: Recipe, column: str, names: Names) -> tuple[float, ...]:
    spelt = next((key for key in recipe.bins if names.get(key) == column), column)
    return recipe.binning_of(spelt).special or ()


def _with_data_names(recipe: R, columns: Names, features: Names) -> R:
    def find_all(names: Iterable[str], setting: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(features.find(name, setting) for name in names))

    roles = {role: columns.find(name, role) for role in ROLES if (name := getattr(recipe, role))}
    if len(set(roles.values())) < len(roles):
        raise ObligorError(
            f"{', '.join(roles)} must be different columns: {listed(roles.values())}."
        )
    lists = {
        key: find_all(getattr(recipe.selection, key), f"selection.{key}")
        for key in ("keep", "allow", "drop")
    }
    changes: dict[str, Any] = {
        **roles,
        "selection": recipe.selection.model_copy(update=lists),
        "bins": {features.find(name, "bins"): own for name, own in recipe.bins.items()},
    }
    if len(changes["bins"]) < len(recipe.bins):
        raise ObligorError(f"bins names one column twice, among {listed(recipe.bins)}.")
    if event := recipe.outcome.event_date:
        event = columns.find(event, "outcome.event_date")
        changes["outcome"] = recipe.outcome.model_copy(update={"event_date": event})
    if recipe.features is not None:
        changes["features"] = find_all(recipe.features, "features")
    asked_for = (*changes.get("features", ()), *lists["keep"], *lists["allow"])
    for role, name in roles.items():
        if name in asked_for:
            raise ObligorError(f"{quoted(name)} is the {role} column, so it cannot be a feature.")
    if both := set(lists["keep"]) & set(lists["drop"]):
        raise ObligorError(f"{listed(sorted(both))} cannot be in both selection.keep and drop.")
    return recipe.model_copy(update=changes)


def _required_kinds(
    recipe: Recipe, derived: Iterable[Derived], table: Table, numbers: Iterable[str]
) -> dict[str, Kind]:
    """The types that a column's use fixes."""
    wanted: list[tuple[str | None, Kind]] = [
        (recipe.date, "date"),
        (recipe.weight, "number"),
        (recipe.count, "number"),
        (recipe.outcome.event_date, "date"),
    ]
    for name in numbers:
        if name == recipe.target:
            raise ObligorError(f"{quoted(name)} is the outcome, so it cannot be a model.")
        wanted.append((name, "number"))
    for feature in derived:
        for name, as_date in columns_in(feature.expression):
            if name in (recipe.target, recipe.outcome.event_date):
                raise ObligorError(f"derived.{feature.name} uses the outcome, {quoted(name)}.")
            if as_date and name not in table.schema:
                raise ObligorError(f"derived.{feature.name}: {quoted(name)} is not a date column.")
            wanted.append((name, "date" if as_date else "number"))
    wanted += [(name, "text") for name, own in recipe.bins.items() if own.groups is not None]
    wanted += [(name, "number") for name, own in recipe.bins.items() if own.cuts is not None]
    if is_text(table.schema[recipe.target]):
        wanted.append((recipe.target, "text"))
    kinds: dict[str, Kind] = {}
    for column, kind in wanted:
        if column in table.schema and kinds.setdefault(column, kind) != kind:
            raise ObligorError(
                f"{quoted(column)} is used both as {kinds[column]} and as {kind}. For the time "
                "between dates, use months_between or days_between."
            )
    return kinds
