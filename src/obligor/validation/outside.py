"""Models from elsewhere, as columns of scored loans."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from obligor.card.inputs import Binding, bind_inputs
from obligor.card.model import Card
from obligor.card.scoring import code_batch, score_cells
from obligor.data.column_type import as_floats
from obligor.data.names import INTERNAL
from obligor.data.table import Table, cell_place
from obligor.engine import Batch, look_up
from obligor.errors import ObligorError, quoted
from obligor.study.evidence import Outside
from obligor.study.reading import Reading
from obligor.validation.scored import Kind, Model, bin_column, unused_name

_ADVICE = {
    "pd": "is not a probability from 0 to 1. Divide a percentage by 100, or give the column as a "
    "score (higher is safer) or a risk (higher is worse)",
    "score": "is not a finite score",
    "risk": "is not a finite risk",
}
_CARRIED = INTERNAL + "carried_"


def card_columns(
    card: Card, name: str, batch: Batch, bindings: dict[str, Binding] | None = None
) -> Batch:
    """A card's results for a batch, and each loan's bin in each characteristic."""
    cells, invalid = code_batch(card.compiled, batch, bindings)
    bins = [
        pl.Series(bin_column(name, index), look_up(term.coder.bins.astype(np.uint16), own))
        for index, (term, own) in enumerate(zip(card.compiled.terms, cells, strict=True))
    ]
    return score_cells(card.compiled, cells, invalid).with_columns(bins)


@dataclass(frozen=True)
class Outsiders:
    """Columns and cards of a table that are models."""

    table: Table
    """With each card's results carried in it, since a card reads the cells in its own way."""
    models: tuple[Model, ...]
    sources: dict[str, str]
    """The column of the data behind each model that is one."""
    cards: dict[str, Card]

    def columns(self, batch: Batch) -> list[pl.Series]:
        """The models' columns, from typed rows of the table."""
        found = [
            column.alias(column.name.removeprefix(_CARRIED))
            for column in batch.iter_columns()
            if column.name.startswith(_CARRIED)
        ]
        for model in (each for each in self.models if each.name in self.sources):
            source = self.sources[model.name]
            values = as_floats(batch[source])
            faulty = (values < 0) | (values > 1) if model.kind == "pd" else np.isinf(values)
            if faulty.any():
                index = int(faulty.argmax())
                place = cell_place(self.table.name, batch, source, index)
                raise ObligorError(
                    f"{place}: {quoted(batch[source][index])} {_ADVICE[model.kind]}."
                )
            found.append(pl.Series(model.column, values, nan_to_null=True))
        return found


def find_outsiders(
    table: Table,
    reading: Reading,
    named: Outside,
    cards: Iterable[tuple[str, Card]],
    taken: Iterable[str] = (),
    judged: bool = False,
) -> Outsiders:
    """The cards, then the PDs, scores and risks, each under a name that is not `taken`."""
    models: list[Model] = []
    sources, by_name = {}, {}

    def add(wanted: str, kind: Kind) -> Model:
        name = unused_name(wanted, [*taken, *(each.name for each in models)])
        models.append(Model(name, f"{kind}_{name}", kind, judged))
        return models[-1]

    for wanted, card in cards:
        model = add(wanted, "pd" if card.scale else "score")
        model = models[-1] = replace(model, score_column=f"score_{model.name}")
        by_name[model.name] = card
        table = _carrying(table, reading, card, model)
    lists: Mapping[Kind, tuple[str, ...]] = {
        "pd": named.pd,
        "score": named.score,
        "risk": named.risk,
    }
    for kind, columns in lists.items():
        for column in dict.fromkeys(table.names.find(each, kind) for each in columns):
            sources[add(column, kind).name] = column
    return Outsiders(table, tuple(models), sources, by_name)


def _carrying(table: Table, reading: Reading, card: Card, model: Model) -> Table:
    bindings, notes = bind_inputs(card.compiled.inputs, table, reading)

    def carry(batch: Batch) -> Batch:
        results = card_columns(card, model.name, batch, bindings)
        own = [results["score"].alias(f"score_{model.name}")]
        own += [results["pd"].alias(model.column)] if card.scale else []
        own += results.select(pl.selectors.starts_with(INTERNAL)).get_columns()
        return batch.with_columns(column.alias(_CARRIED + column.name) for column in own)

    return replace(table, rows=table.rows.map(carry), notes=(*table.notes, *notes))
