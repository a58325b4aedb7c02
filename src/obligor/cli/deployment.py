"""The commands that take a card to other systems, and bring one from them."""

from pathlib import Path
from typing import Annotated

import typer

import obligor
from obligor.cli import groups, options, terminal
from obligor.errors import counted

_MOST_DIFFERENCES = 20


Probes = Annotated[Path | None, options.value("FILE", "The probes that export wrote.")]
Results = Annotated[Path | None, options.value("FILE", "What a system returned for the probes.")]


def export(
    card: options.CardPath,
    to: Annotated[
        str | None,
        options.value("FORMAT", "sql, pmml, python, xlsx or csv. By default, as --out ends."),
    ] = None,
    out: Annotated[Path | None, options.value("FILE", "The file to write.")] = None,
    dialect: Annotated[
        str | None,
        options.value(
            "NAME", "duckdb (the default), sqlite, postgres, spark, bigquery, snowflake, tsql."
        ),
    ] = None,
    table: Annotated[str | None, options.value("NAME", "The table that the query reads.")] = None,
    keep: Annotated[
        list[str] | None, options.column("A column for the query to return. Repeatable.")
    ] = None,
    reasons: Annotated[
        int | None, options.value("N", "How many reasons to give. By default, 4.")
    ] = None,
    probes: Annotated[
        Path | None, options.value("FILE", "Write test applicants with their expected results.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write a card as SQL, PMML, Python, Excel or CSV, with the same results."""
    settings = options.chosen(dialect=dialect, table=table, keep=keep, reasons=reasons)
    done = obligor.export_card(card, to, out, probes=probes, force=force, **settings)
    for note in done.notes:
        terminal.say(f"Note    {note}", "yellow")
    if out:
        terminal.say(f"Exported: {out}")
    if probes:
        terminal.say(f"Wrote {counted(done.probes, 'probe')}: {probes}")


def check_probes(probes: Path, results: Path) -> None:
    """Show how a system's results compare with the probes, and exit with 1 if any differs."""
    check = obligor.verify_probes(probes, results)
    terminal.say(f"Checked      {', '.join(check.compared)}")
    if check.not_returned:
        terminal.say(f"Not checked  {', '.join(check.not_returned)}: not in the results", "yellow")
    if check.passed:
        terminal.say(f"All {counted(check.probes, 'probe')} agree.", "green")
        return
    terminal.say()
    shown = check.differences.head(_MOST_DIFFERENCES).rows()
    terminal.show_table(["Probe", "Tests", "Result", "Expected", "Returned"], shown, 3)
    if (more := len(check.differences) - len(shown)) > 0:
        terminal.say(f"and {more:,} more")
    wrong = check.differences["probe"].n_unique()
    terminal.say(f"\n{wrong:,} of {counted(check.probes, 'probe')} disagree.", "bold red")
    raise typer.Exit(terminal.CHECK_FAILED)


def import_card(
    table: Annotated[
        Path, typer.Argument(help="A CSV or Excel table: characteristic, bin, points.")
    ],
    out: Annotated[Path, options.value("FILE", "The card file to write.")],
    cutoff: Annotated[int | None, options.value("N", "Decline scores under this.")] = None,
    approve_from: Annotated[int | None, options.value("N", "Review scores under this.")] = None,
    score: Annotated[float | None, options.value("N", "The score at the reference odds.")] = None,
    odds: Annotated[
        float | None, options.value("N", "The reference odds, goods to one bad.")
    ] = None,
    pdo: Annotated[float | None, options.value("N", "Points to double the odds.")] = None,
    data: Annotated[
        Path | None, options.value("FILE", "Loans with outcomes, to measure it on.")
    ] = None,
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    weight: options.Weight = None,
    count: options.Count = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Make a card file from a typed table of points, with a cut-off, a scale or data."""
    scale = options.chosen(score=score, odds=odds, pdo=pdo)
    card = obligor.import_card(
        table,
        out,
        cutoff=cutoff,
        approve_from=approve_from,
        scale=scale,
        data=data,
        target=target,
        bad=bad,
        good=good,
        weight=weight,
        count=count,
        read=read,
        force=force,
    )
    rows = card.table().select("characteristic", "bin", "flag", "points").rows()
    cells = [[name, label, flag or "", str(points)] for name, label, flag, points in rows]
    terminal.show_table(["Characteristic", "Bin", "Flag", "Points"], cells, 3)
    terminal.say()
    if found := card.scale:
        odds_text = f"{found.score:g} is {found.odds:g}:1, and {found.pdo:g} points double the odds"
        terminal.say(f"Scale: {odds_text}")
    terminal.say(f"Card: {out}", "bold")
