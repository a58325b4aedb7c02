"""Score staged loans with a card, and measure each stage."""

from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import code_batch, score_cells
from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, COUNT, ROW, STAGE, WEIGHT
from obligor.data.stages import STAGES, Staged
from obligor.engine import Batch, ByKey, Rows
from obligor.metrics.counts import RiskCounts

RANKING_METRICS = ("auc", "gini", "ks")


def predict(card: Card, staged: Staged, date: str | None) -> Rows:
    """Each loan's id, stage, outcome and results, in the order of the file."""

    def score(batch: Batch) -> Batch:
        results = score_cells(card.compiled, *code_batch(card.compiled, batch))
        known = [batch[staged.id or ROW].alias("id")] + (
            [batch[date].alias("date")] if date else []
        )
        kept = [batch[name] for name in (ROW, STAGE, BAD, WEIGHT, COUNT) if name in batch]
        return pl.DataFrame([*known, *kept, *results.get_columns()])

    return staged.loans.rows.map(score).group(ROW, ordered=True)


def published(batch: Batch) -> Batch:
    """Predictions under the names that `predictions.parquet` has."""
    names = {STAGE: "stage", BAD: "bad", ROW: "row", WEIGHT: "weight", COUNT: "count"}
    table = batch.rename(names, strict=False).with_columns(
        (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String),
        pl.col("bad").cast(pl.Int8),
    )
    first = ["id", "stage", "bad", "score", "score_exact", "pd"]
    return table.select(*first, pl.exclude(first))


def _by_stage(batch: Batch) -> list[tuple[str, Batch]]:
    return [
        (str(stage), rows) for (stage,), rows in batch.partition_by(STAGE, as_dict=True).items()
    ]


def stage_table(predictions: Rows) -> pl.DataFrame:
    """Each stage's loans, bads, bad rate and dates."""

    def dates(batch: Batch) -> ByKey[str, tuple[Any, ...]]:
        parts = _by_stage(batch) if "date" in batch else []
        return ByKey({stage: (rows["date"].min(), rows["date"].max()) for stage, rows in parts})

    totals = predictions.fold(lambda b: ByKey({s: Totals.of(rows) for s, rows in _by_stage(b)}))
    ends = predictions.fold(dates)
    rows = [
        {
            "stage": stage,
            "from": min(ends.get(stage, ()), default=None),
            "to": max(ends.get(stage, ()), default=None),
            "loans": round(totals[stage].loans),
            "bads": round(totals[stage].bads),
            "bad_rate": totals[stage].bad_rate,
        }
        for stage in STAGES
        if stage in totals
    ]
    return pl.DataFrame(rows, schema_overrides={"from": pl.Date, "to": pl.Date})


def metric_table(predictions: Rows) -> pl.DataFrame:
    """AUC, Gini and KS of the PD in each stage. They are null where a stage has one class only."""

    def summarise(batch: Batch) -> ByKey[str, RiskCounts]:
        parts = _by_stage(batch.drop_nulls("pd"))
        return ByKey({s: RiskCounts.of(r["pd"].to_numpy(), Outcomes.of(r)) for s, r in parts})

    counts = predictions.fold(summarise)
    rows = [
        (
            "card",
            stage,
            metric,
            getattr(counts[stage], metric) if counts[stage].has_both_classes else None,
            None,
            None,
        )
        for stage in STAGES
        if stage in counts
        for metric in RANKING_METRICS
    ]
    schema = dict.fromkeys(("model", "stage", "metric"), pl.String)
    return pl.DataFrame(
        rows, schema | dict.fromkeys(("value", "low", "high"), pl.Float64), orient="row"
    )
