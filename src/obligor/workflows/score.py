"""Score a file into a file."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.file import CardSource, as_card
from obligor.card.inputs import unread_by
from obligor.card.scoring import FLAG_SEPARATOR, RESULTS, OnInvalid, score_table
from obligor.data.names import ROW, Names
from obligor.data.parts import refuse_to_join_parts
from obligor.data.table import Source, open_table
from obligor.engine import Batch
from obligor.errors import ObligorError
from obligor.files import refuse_to_overwrite
from obligor.study.reading import Reading
from obligor.workflows.row_files import write_rows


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
    if isinstance(data, str | os.PathLike):
        refuse_to_join_parts(out, Path(data).expanduser())
    card, reading = as_card(card), Reading.checked(read or {}, where="read")
    kept_in = partial(_kept, card.id, [keep] if isinstance(keep, str) else keep)
    unread = unread_by(card.compiled.inputs, kept_in)
    table = open_table(data, reading, on_invalid == "flag", unread)
    kept = kept_in(table.names)
    scored = score_table(card.compiled, table, reading, on_invalid, kept, reasons)
    rows = scored.rows.map(lambda b: b.drop(ROW) if "row" in kept else b.rename({ROW: "row"}))
    sizes, flags, decisions = Counter[str](), Counter[str](), Counter[str]()

    def count(batch: Batch) -> None:
        sizes.update(rows=len(batch), unscored=batch["score"].null_count())
        flags.update(_count_flags(batch))
        decisions.update(_count_decisions(batch) if card.policy else {})

    write_rows(rows, out, count)
    by_size = sorted(flags.items(), key=lambda item: (-item[1], item[0]))
    return ScoreSummary(
        sizes["rows"],
        sizes["unscored"],
        dict(sorted(decisions.items())),
        dict(by_size),
        scored.notes,
    )


def _kept(id_column: str | None, keep: Sequence[str], names: Names) -> list[str]:
    """The columns to write beside the results. The id may be absent."""
    asked_for = [names.find(name, "keep") for name in keep]
    return list(dict.fromkeys(filter(None, [id_column and names.get(id_column), *asked_for])))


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


def _count_decisions(batch: Batch) -> Counter[str]:
    return Counter(dict(batch["decision"].drop_nulls().value_counts().iter_rows()))


def _count_flags(batch: Batch) -> Counter[str]:
    counts: Counter[str] = Counter()
    for flags, rows in batch["flags"].value_counts(sort=True).iter_rows():
        counts.update(dict.fromkeys(flags.split(FLAG_SEPARATOR) if flags else (), rows))
    return counts
