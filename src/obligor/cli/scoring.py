"""The commands that apply a card."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import obligor
from obligor.cli import options, terminal
from obligor.errors import counted

_MOST_FLAGS = 10


def score(
    card: options.CardPath,
    data: options.DataPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    keep: Annotated[
        list[str] | None, options.column("A column to copy beside the scores. Repeatable.")
    ] = None,
    on_invalid: Annotated[
        Literal["error", "flag"],
        typer.Option(help="Stop at a row that cannot be read, or flag it and score the rest."),
    ] = "error",
    force: options.Force = False,
    *,
    read: dict[str, Any],
) -> None:
    """Score every row of a file."""
    done = obligor.score(
        card, data, out, keep=keep or (), on_invalid=on_invalid, read=read, force=force
    )
    terminal.show_notes(done.notes)
    for flag, rows in list(done.flags.items())[:_MOST_FLAGS]:
        terminal.say(f"Flag    {flag} ({counted(rows, 'row')})", "yellow")
    left = f", and left {done.unscored:,} unscored" * bool(done.unscored)
    terminal.say(f"Scored {counted(done.rows - done.unscored, 'row')}{left}: {out}")
