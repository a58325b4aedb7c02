"""Score a file into a file."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.file import CardSource, as_card
from obligor.card.scoring import FLAG_SEPARATOR, RESULTS, OnInvalid, score_table
from obligor.data.names import ROW
from obligor.data.table import Source, open_table
from obligor.engine import Batch, Rows, collect
from obligor.errors import ObligorError
from obligor.files import refuse_to_overwrite, whole_file
from obligor.study.settings import Reading
from obligor.workflows.spreadsheet import write_csv


@dataclass(frozen=True)
class ScoreSummary:
    """What `score` wrote."""

    rows: int
    unscored: int
    decisions: dict[str, int]
    flags: dict[str, int]
    """Rows with each flag."""
    notes: tuple[str, ...]
    """How the data was read."""


def score(
    card: CardSource,
    data: Source,
    out: str | os.PathLike[str],
    *,
    reasons: int = 0,
    keep: Sequence[str] = (),
    on_invalid: OnInvalid = "error",
    read: Mapping[str, Any] | None = None,
    force: bool = False,
) -> ScoreSummary:
    """Write each row's number, id, `keep` columns and results to a CSV or Parquet file."""
    out = Path(out).expanduser()
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise ObligorError(f"{out.name}: scores are written as .csv or .parquet.")
    refuse_to_overwrite(out, force or _holds_only_scores(out), inputs=[card, data])
    card, reading = as_card(card), Reading.checked(read or {}, where="read")
    table = open_table(data, reading, mark_ragged=on_invalid == "flag")
    id_column = table.names.get(card.id) if card.id else None
    asked_for = [
        table.names.find(name, "keep") for name in ([keep] if isinstance(keep, str) else keep)
    ]
    kept = list(dict.fromkeys(filter(None, [id_column, *asked_for])))
    scored = score_table(card.compiled, table, reading, on_invalid, kept, reasons)
    rows = scored.rows.map(lambda b: b.drop(ROW) if "row" in kept else b.rename({ROW: "row"}))
    write_rows(rows, out)
    unscored = rows.fold(lambda batch: batch["score"].null_count())
    flags = dict(rows.fold(_count_flags).most_common())
    decisions = rows.fold(_count_decisions) if card.policy else {}
    return ScoreSummary(
        rows.fold(len), unscored, dict(sorted(decisions.items())), flags, scored.notes
    )


def _holds_only_scores(path: Path) -> bool:
    """An earlier file of scores may be replaced, as a scheduled job needs. No other may."""
    try:
        if not path.stat().st_size:
            return True
        scan = pl.scan_parquet if path.suffix.lower() == ".parquet" else pl.scan_csv
        columns = scan(path, glob=False).collect_schema().names()
    except (OSError, pl.exceptions.PolarsError):
        return False
    return columns[0] == "row" and set(RESULTS) <= set(columns)


def write_rows(rows: Rows, out: Path) -> None:
    """Write Parquet or CSV, by the file's extension, whole or not at all."""
    with whole_file(out) as draft, draft.open("wb") as file:
        if out.suffix.lower() == ".parquet":
            collect(rows).write_parquet(file)
        else:
            for index, batch in enumerate(rows.batches()):
                write_csv(batch, file, header=not index)


def _count_decisions(batch: Batch) -> Counter[str]:
    return Counter(dict(batch["decision"].drop_nulls().value_counts().iter_rows()))


def _count_flags(batch: Batch) -> Counter[str]:
    counts: Counter[str] = Counter()
    for flags, rows in batch["flags"].value_counts(sort=True).iter_rows():
        counts.update(dict.fromkeys(flags.split(FLAG_SEPARATOR) if flags else (), rows))
    return counts
