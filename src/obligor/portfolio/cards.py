"""Cards applied to a panel: an application card to each loan, a behavioural one to each month."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from obligor.arrays import Mask
from obligor.card.model import Card
from obligor.card.scoring import score_table
from obligor.data.names import INTERNAL
from obligor.data.table import Source, open_table
from obligor.engine import Batch, left_join
from obligor.errors import ObligorError, counted
from obligor.portfolio.behaviour import define_behaviour, feature_rows
from obligor.portfolio.cells import Cells, read_ids
from obligor.portfolio.panel import SEGMENT, Histories, Panel
from obligor.portfolio.segments import BLANK, OTHER, Segmenter, segmenter
from obligor.study.behaviour import DPD, Behaviour
from obligor.study.reading import Reading

CARD_PD = "card_pd"
CARD_TIER, CARD_SCORE = "card tier", "card score"
_KEY = INTERNAL + "key"


def is_behavioural(card: Card) -> bool:
    return bool(card.outcome and card.outcome.behaviour)


@dataclass(frozen=True)
class Cards:
    """The cards of one review."""

    application: Card | None = None
    behavioural: Card | None = None

    @classmethod
    def of(cls, cards: Iterable[Card]) -> "Cards":
        found: dict[str, Card] = {}
        for card in cards:
            kind = "behavioural" if is_behavioural(card) else "application"
            if found.setdefault(kind, card) is not card:
                raise ObligorError(f"card (--card) names two {kind} cards. Give one of each kind.")
        return cls(**found)


def behaviour_of(card: Card, panel: Panel) -> Behaviour:
    """The card's stored definition, with only days past due and the features that it reads."""
    if not (card.outcome and card.outcome.behaviour):
        raise ObligorError(
            "This card was not built from a payment history's account-months, so it cannot score "
            "them. Build a behavioural card with [behaviour] (--behaviour)."
        )
    if card.scale is None:
        raise ObligorError("This behavioural card has no scale, so it gives no PD. Rebuild it.")
    stored, read = card.outcome.behaviour, {each.name for each in card.inputs}
    used = [each for each in stored.features or () if each.name in read and each != DPD]
    return define_behaviour(panel, stored.model_copy(update={"features": [DPD, *used]}))


def score_months(
    each: Histories, panel: Panel, card: Card, kept: Mask, reasons: int = 0
) -> pl.DataFrame:
    """The `kept` account-months with their features, `score`, `pd`, `flags` and reasons."""
    rows = feature_rows(each, behaviour_of(card, panel), panel, kept)
    scores: pl.DataFrame = card.score(rows, reasons=reasons)
    return rows.hstack(scores.select("score", "pd", "flags", pl.selectors.starts_with("reason_")))


def with_scores(panel: Panel, card: Card, loans: Source | None, reading: Reading) -> Panel:
    """The panel with each loan's PD, and with its tier, or else its band of score, as a segment."""
    if loans is None:
        raise ObligorError(
            "An application card scores what was known of each loan when it was made. Give that "
            "as a table with one row per loan, in panel.loans (--loans)."
        )
    table = open_table(loans, reading)
    id_ = table.names.find(panel.settings.loan_id or panel.settings.id, "panel.loan_id")

    def keyed(batch: Batch) -> Batch:
        key = read_ids(Cells(table.name, batch, id_)).cast(pl.String)
        return batch.with_columns(key.alias(_KEY))

    table = replace(table, rows=table.rows.map(keyed))
    scored = score_table(card.compiled, table, reading, "flag", keep=[_KEY])
    tiers = tuple(each.name for each in reversed(card.policy.tiers)) if card.policy else ()
    name = CARD_TIER if tiers else CARD_SCORE
    results = {CARD_PD: pl.col("pd"), name: pl.col("tier" if tiers else "score")}
    scores = scored.rows.map(lambda batch: batch.select(_KEY, **results)).group(_KEY)
    scores = scores.map(lambda batch: batch.unique()).keep()

    def first_repeated(batch: Batch) -> list[str]:
        return batch[_KEY].filter(batch[_KEY].is_duplicated()).bottom_k(1).to_list()

    if repeated := scores.fold(first_repeated):
        raise ObligorError(
            f"{table.name} has rows that score differently for loan {min(repeated)!r}. "
            "Keep one row per loan."
        )
    histories = panel.rows.map(lambda b: b.with_columns(pl.col("id").cast(pl.String).alias(_KEY)))
    rows = left_join(histories, scores, _KEY).map(lambda batch: batch.drop(_KEY)).keep()
    notes = [note for note in scored.notes if note not in panel.notes]
    if unscored := rows.fold(lambda batch: batch[name].null_count()):
        notes.append(
            f"The application card leaves {counted(unscored, 'loan')} unscored, for want of a "
            f"readable row in {table.name}. `obligor score` names the cells."
        )
    least = panel.settings.min_segment_loans
    bands = Segmenter(name, (*tiers, OTHER, BLANK)) if tiers else segmenter(rows, name, least)
    return replace(
        panel,
        rows=rows.map(lambda b: b.with_columns(pl.Series(SEGMENT + name, bands.codes(b)))).keep(),
        segments=panel.segments | {name: bands.names},
        notes=(*panel.notes, *notes),
    )
