"""The commands that apply a card."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import obligor
from obligor.cli import groups, options, terminal
from obligor.errors import counted

_MOST_FLAGS = 10


def score(
    card: options.CardPath,
    data: options.DataPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    reasons: Annotated[int, typer.Option(metavar="N", help="Add up to N reasons per row.")] = 0,
    keep: Annotated[
        list[str] | None, options.column("A column to copy beside the scores. Repeatable.")
    ] = None,
    on_invalid: Annotated[
        Literal["error", "flag"],
        typer.Option(help="Stop at a row that cannot be read, or flag it and score the rest."),
    ] = "error",
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Score every row of a file."""
    with terminal.progress() as step:
        step("Scoring")
        done = obligor.score(
            card,
            data,
            out,
            reasons=reasons,
            keep=keep or (),
            on_invalid=on_invalid,
            read=read,
            force=force,
        )
    terminal.show_notes(done.notes)
    for flag, rows in list(done.flags.items())[:_MOST_FLAGS]:
        terminal.say(f"Flag    {flag} ({counted(rows, 'row')})", "yellow")
    for decision, rows in done.decisions.items():
        terminal.say(f"{decision.capitalize():<8}{counted(rows, 'row')} ({rows / done.rows:.1%})")
    left = f", and left {done.unscored:,} unscored" * bool(done.unscored)
    terminal.say(f"Scored {counted(done.rows - done.unscored, 'row')}{left}: {out}")


def explain(
    card: options.CardPath,
    data: options.DataPath,
    row: Annotated[int | None, typer.Option(metavar="N", help="The row, counted from 1.")] = None,
    id: Annotated[str | None, typer.Option(metavar="VALUE", help="The applicant's id.")] = None,
    reasons: Annotated[int, typer.Option(metavar="N", help="The most reasons to give.")] = 4,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="An HTML page to write.")] = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Show how one applicant's score, decision and reasons come about."""
    from obligor.report.explanation import facts
    from obligor.report.formats import fixed, signed

    found = obligor.explain(
        card, data, row=row, id=id, reasons=reasons, out=out, read=read, force=force
    )
    rows = [["Base points", "", "", signed(found.card.base.points), ""]] * bool(
        found.card.base.points
    )
    rows += [
        [name, value, label, signed(points), fixed(shortfall, 1) if shortfall else ""]
        for name, value, label, points, shortfall in found.table[
            "characteristic", "value", "bin", "points", "shortfall"
        ].rows()
    ]
    terminal.show_table(["Characteristic", "Value", "Bin", "Points", "Shortfall"], rows, 3)
    terminal.say()
    numbered = [(f"Reason {n}", text) for n, text in enumerate(found.result.reasons, start=1)]
    for label, value in facts(found) + numbered:
        terminal.say(f"{label + ':':<30}{value}")
    if out:
        terminal.say(f"\nPage: {out}", "bold")
