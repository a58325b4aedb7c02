"""From a file of outcomes and outside models to scored loans."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from obligor.card.model import Card
from obligor.data.loans import Loans, Totals
from obligor.data.names import COUNT, STAGE
from obligor.data.stages import find_id, refuse_blanks
from obligor.data.table import Table
from obligor.data.text import categories, category_key
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError, counted, quoted
from obligor.fitting.prepare import prepare
from obligor.study.binning import Binning
from obligor.study.settings import ROLES, Audit, Labelling, Recipe
from obligor.validation.outside import find_outsiders
from obligor.validation.predictions import known_columns, with_constant
from obligor.validation.scored import ALL, SEGMENT, Model, Scored

_MOST_SEGMENTS = 30
_BLANK_SEGMENT, _OTHER_SEGMENT = "(blank)", "(other)"


def audited(
    table: Table, audit: Audit, cards: Iterable[tuple[str, Card]]
) -> tuple[Audit, Loans, Scored]:
    """The settings with names as the data spells them, and the loans that every model scores."""
    outsiders = find_outsiders(table, audit.read, audit, cards, judged=True)
    if not outsiders.models:
        raise ObligorError(
            "Name a model: a column of PDs (--pd), a column of scores where higher is safer "
            "(--score) or riskier (--risk), or a card (--card)."
        )
    segment = audit.segment and table.names.find(audit.segment, "segment")
    labelling = {name: getattr(audit, name) for name in Labelling.model_fields}
    prepared = prepare(
        outsiders.table,
        Recipe.checked({**labelling, "features": ()}),
        needs_date=True,
        numbers=outsiders.sources.values(),
    )
    recipe, loans = prepared.recipe, prepared.loans
    if segment and segment not in loans.types:
        raise ObligorError(f"{table.name}, column {quoted(segment)} cannot be a segment.")
    id_column = recipe.id or find_id(loans)
    for role, column in (("id", id_column), ("borrower", recipe.borrower)):
        refuse_blanks(loans.rows, column, role)
    names = _segment_names(loans.rows, segment) if segment else {}

    def score(batch: Batch) -> Batch:
        columns = [*known_columns(batch, recipe, id_column), *outsiders.columns(batch)]
        columns += [_segments(batch[segment], names)] if segment else []
        return pl.DataFrame(columns).with_columns(pl.lit(ALL, pl.Categorical).alias(STAGE))

    loans = replace(loans, rows=loans.rows.map(score))
    for model in outsiders.models:
        loans = _scored_by(loans, model)
    totals = loans.rows.fold(Totals.of)
    if not totals.goods or not totals.bads:
        raise ObligorError(
            f"{table.name}: the loans that every model scores are {counted(totals.goods, 'good')} "
            f"and {counted(totals.bads, 'bad')}. Validation needs both."
        )
    scored = Scored(loans.rows, outsiders.models, id_column is not None, outsiders.cards)
    spelt = {name: getattr(recipe, name) for name in (*ROLES, "outcome")} | {"segment": segment}
    return audit.model_copy(update=spelt), loans, with_constant(scored, totals.bad_rate)


def _scored_by(loans: Loans, model: Model) -> Loans:
    reason = f"not scored by {quoted(model.name)}"
    scored = loans.keeping(lambda batch: batch[model.column].is_not_null(), reason)
    if not scored.rows.fold(len):
        raise ObligorError(f"{loans.name}: {quoted(model.name)} scores none of the loans left.")
    return scored


def _segment_names(rows: Rows, column: str) -> dict[str, str]:
    """The commonest spelling of each group that is large enough to name."""

    def count(batch: Batch) -> Counter[str]:
        found, loans = categories(batch[column]), Counter[str]()
        sizes = batch[COUNT].to_numpy() if COUNT in batch else None
        for value, size in zip(
            found.values, np.bincount(found.codes, sizes, len(found.values)), strict=True
        ):
            loans[value or _BLANK_SEGMENT] += int(size)
        return loans

    groups, names = Counter[str](), dict[str, str]()
    for spelling, loans in sorted(rows.fold(count).items(), key=lambda item: (-item[1], item[0])):
        groups[category_key(spelling)] += loans
        names.setdefault(category_key(spelling), spelling)
    least = Binning().min_category_rows
    return {key: names[key] for key, loans in groups.most_common(_MOST_SEGMENTS) if loans >= least}


def _segments(column: pl.Series, names: dict[str, str]) -> pl.Series:
    found = categories(column)
    shown = [
        names.get(category_key(each or _BLANK_SEGMENT), _OTHER_SEGMENT) for each in found.values
    ]
    return pl.Series(SEGMENT, shown, pl.Categorical).gather(found.codes)
