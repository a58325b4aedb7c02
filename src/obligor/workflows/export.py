"""Write a card in another format, and the probes that test it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from obligor import export
from obligor.card.file import CardSource, as_card, card_files
from obligor.card.model import Card
from obligor.data.table import Source
from obligor.errors import ObligorError, quoted, suggestion
from obligor.export.sql import DEFAULT_DIALECT, DEFAULT_TABLE, kept_columns
from obligor.export.translate import DEFAULT_REASONS
from obligor.files import refuse_to_overwrite, whole_file
from obligor.workflows.spreadsheet import write_csv

FORMATS = {"sql": ".sql", "pmml": ".pmml", "python": ".py", "xlsx": ".xlsx", "csv": ".csv"}


@dataclass(frozen=True)
class Exported:
    """What `export_card` wrote."""

    out: Path | None
    probes: int
    """How many probes were written."""
    notes: tuple[str, ...]


def export_card(
    card: CardSource,
    to: str | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    dialect: str | None = None,
    table: str | None = None,
    keep: Sequence[str] | None = None,
    reasons: int = DEFAULT_REASONS,
    probes: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> Exported:
    """Write the card to `out` as `sql`, `pmml`, `python`, `xlsx` or `csv`, and `probes` if asked.

    Without `to`, the format is that of the file's extension. `dialect`, `table` and `keep` are
    those of `obligor.export.to_sql`.
    """
    path, probe_path = (Path(each).expanduser() if each else None for each in (out, probes))
    to = _format(to, path, probe_path)
    if to != "sql" and (dialect or table or (keep and not probes)):
        raise ObligorError("--dialect, --table and --keep are for --to sql.")
    for each in filter(None, (path, probe_path)):
        refuse_to_overwrite(each, force, inputs=card_files(card))
    card = as_card(card)
    files, notes = {}, []
    finite = to == "xlsx"
    made = export.probes(card, keep=keep, reasons=reasons, finite=finite) if probe_path else None
    if path and to:
        files[path] = _content(card, to, dialect, table, keep, reasons, made)
    if finite and probe_path:
        notes.append("The Batch sheet holds the probes. Open and save it, then verify it.")
    if to == "sql" and not kept_columns(card, keep):
        notes.append("The query returns no id, so its rows cannot be joined back. Add --keep COL.")
    if probe_path and made is not None:
        content = BytesIO()
        # Probes are for machines, and an apostrophe before a category would change its bin.
        is_csv = probe_path.suffix.lower() == ".csv"
        made.write_csv(content) if is_csv else made.write_parquet(content)
        files[probe_path] = content.getvalue()
    for each, written in files.items():
        with whole_file(each) as draft:
            draft.write_bytes(written)
    return Exported(path, 0 if made is None else len(made), tuple(notes))


def _format(to: str | None, out: Path | None, probes: Path | None) -> str | None:
    if to is not None and to not in FORMATS:
        raise ObligorError(f"Cannot export to {quoted(to)}. {suggestion(to, FORMATS)}")
    if probes and probes.suffix.lower() not in (".csv", ".parquet"):
        raise ObligorError(f"{probes.name}: probes are written as .csv or .parquet.")
    if out is None:
        if to:
            raise ObligorError(f"Give a file to write, such as --out card{FORMATS[to]}.")
        if probes is None:
            raise ObligorError("Give a file to write: --out FILE, --probes FILE, or both.")
        return None
    if probes and out.resolve() == probes.resolve():
        raise ObligorError(f"The export and the probes cannot both be written to {out}.")
    named = next((name for name, suffix in FORMATS.items() if suffix == out.suffix.lower()), None)
    if to and named not in (None, to):
        raise ObligorError(
            f"{out.name} is named as {named}, but the format is {to}. End it with {FORMATS[to]}."
        )
    to = to or named
    if to is None:
        raise ObligorError(f"Say which format {out.name} is to have: --to {'|'.join(FORMATS)}.")
    return to


def _content(
    card: Card,
    to: str,
    dialect: str | None,
    table: str | None,
    keep: Sequence[str] | None,
    reasons: int,
    probes: Source,
) -> bytes:
    match to:
        case "sql":
            dialect, table = dialect or DEFAULT_DIALECT, table or DEFAULT_TABLE
            return export.to_sql(card, dialect, table, keep=keep, reasons=reasons).encode()
        case "pmml":
            return export.to_pmml(card, reasons=reasons).encode()
        case "python":
            return export.to_python(card, reasons=reasons).encode()
        case "xlsx":
            return export.to_xlsx(card, applicants=probes, reasons=reasons)
    content = BytesIO()
    write_csv(export.points_table(card), content)
    return content.getvalue()
