"""A study that starts from an earlier card's bins, and the card that comes of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from obligor.card.inputs import Binding
from obligor.card.model import Card
from obligor.card.parts import Characteristic, Input
from obligor.card.rules import InCategories, InRange, IsCode, IsMissing, Rule
from obligor.card.scoring import code_rows
from obligor.data.loans import Loans
from obligor.data.names import Names, name_key
from obligor.data.text import cell_text
from obligor.fitting.baseline import with_baseline
from obligor.monitoring.population import baseline_population
from obligor.monitoring.reference import holds_only_booked
from obligor.monitoring.tally import cutoff_in_use
from obligor.policy.choice import without_policy
from obligor.study.formula import Column, Expression, Operation, formula_text
from obligor.study.settings import Study

# The characteristics were chosen once already. Only one that now runs backwards has to go.
_KEEP_ALL = {"min_iv": 0, "noise_rate": 1, "max_p": 1, "max_correlation": 1, "max_blank_share": 1}
_METHOD = {"method", "interactions", "imbalance"}
_NEVER_NAMED = 10**12


def started_from(study: Study, card: Card) -> Study:
    """The study with the card's bins, features, scale and wording, wherever it sets none itself."""
    inputs = {each.name: each for each in card.inputs}
    bins: dict[str, dict[str, Any]] = {
        column.column: {"special": column.codes}
        for feature in card.derived
        for column in _columns(feature.expression)
        if column.codes
    }
    for each in (each for each in card.characteristics if len(each.inputs) == 1):
        bins[each.inputs[0]] = _settings_of(each, inputs.get(each.inputs[0]))
    scoring = without_policy(card)
    derived = {each.name: formula_text(each.expression) for each in scoring.derived}
    names = [each.name for each in card.characteristics if len(each.inputs) == 1]
    texts = {name: text for name, text in card.reasons.texts.items() if name in names}
    cased = [each.name for each in scoring.inputs if each.case_sensitive]
    blanks = [spelling for each in scoring.inputs for spelling in each.missing]
    changes: dict[str, Any] = {
        "bins": _under(study.bins, bins),
        "derived": _under(study.derived, derived),
        "reasons": study.reasons.model_copy(update={"texts": _under(study.reasons.texts, texts)}),
        "read": study.read.model_copy(
            update={
                "case_sensitive": list(dict.fromkeys([*study.read.case_sensitive, *cased])),
                "missing": list(dict.fromkeys([*study.read.missing, *blanks])),
            }
        ),
    }
    if study.features is None:
        changes["features"] = list(dict.fromkeys(n for c in card.characteristics for n in c.inputs))
        changes["selection"] = _KEEP_ALL | study.selection.model_dump(exclude_unset=True)
    if card.intercept and not any(each.coefficient for each in card.characteristics):
        pairs = sum(len(each.inputs) > 1 for each in card.characteristics)
        changes |= (
            {} if study.model_fields_set & _METHOD else {"method": "joint", "interactions": pairs}
        )
    if card.scale and "scale" not in study.model_fields_set:
        changes["scale"] = {**dict(card.scale), "base": "row" if card.base.exact else "spread"}
    return study.model_copy(update=changes)


def _under(own: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    taken = set(map(name_key, own))
    return {name: value for name, value in inherited.items() if name_key(name) not in taken} | own


def _columns(expression: Expression) -> Iterator[Column]:
    if isinstance(expression, Column):
        yield expression
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from _columns(operand)


def _settings_of(each: Characteristic, input_: Input | None) -> dict[str, Any]:
    """The `[bins.NAME]` section that gives these bins. A derived feature has no input."""
    rules = [rule for rule in each.rules if len(rule.when) == 1]
    blank = next((rule.bin for rule in rules if isinstance(rule.when[0], IsMissing)), None)
    if input_ is None or input_.kind == "number":
        return _number_settings(rules, blank)
    if input_.kind == "boolean":
        # Groups would make the column text, in which Y is no longer true.
        return {"bin_cost": 0, "min_share": 0, "min_rows": 1, "min_category_share": 0}
    groups: dict[int, list[str]] = {}
    for rule in rules:
        if isinstance(test := rule.when[0], InCategories):
            groups.setdefault(rule.bin, []).extend(test.values)
    if not groups:
        return {"min_category_rows": _NEVER_NAMED}
    join = {"missing": groups[blank][0]} if blank in groups else {}
    return {"groups": list(groups.values()), "join": join}


def _number_settings(rules: Sequence[Rule], blank: int | None) -> dict[str, Any]:
    ranges = [(test, rule.bin) for rule in rules if isinstance(test := rule.when[0], InRange)]
    codes = {test.value: rule.bin for rule in rules if isinstance(test := rule.when[0], IsCode)}
    cuts = sorted({end for test, _ in ranges for end in (test.low, test.high) if end is not None})
    # Blanks and codes join an interval by naming a value in it.
    places: dict[int | None, float | str] = {blank: "missing"}
    for test, bin_ in ranges:
        places[bin_] = test.low if test.low is not None else float(np.floor(test.high or 0) - 1)
    sources = {"missing": blank} | {cell_text(code): bin_ for code, bin_ in codes.items()}
    join = {name: places[b] for name, b in sources.items() if places.get(b, name) != name}
    return {"cuts": cuts, "special": list(codes), "join": join}


def as_child(card: Card, parent: Card, train: Loans) -> Card:
    """The card with its parent on record, and a mark if that had chosen its training loans."""
    changes: dict[str, Any] = {"parent": parent.as_parent("rebuilt")}
    scoring, names = without_policy(parent), Names(train.types, train.name)
    columns = {each.name: names.get(each.name) for each in scoring.inputs}
    bound = {name: Binding(own, train.types[own]) for name, own in columns.items() if own}
    kinds = [each.kind for each in scoring.inputs]
    if card.baseline and [each.type.kind for each in bound.values()] == kinds:
        scored = with_baseline(
            scoring, train.rows, lambda batch: code_rows(scoring.compiled, batch, bound), {}
        )
        booked_only = holds_only_booked(parent, baseline_population(scored), cutoff_in_use(parent))
        changes["baseline"] = card.baseline.model_copy(update={"booked_only": booked_only})
    return card.model_copy(update=changes)
