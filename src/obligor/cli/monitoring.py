"""The commands that follow a card in use: monitor, recalibrate and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

import obligor
from obligor.cli import groups, options, terminal

if TYPE_CHECKING:
    from obligor.monitoring.comparison import Comparison
    from obligor.monitoring.recalibration import Recalibration
    from obligor.monitoring.results import Monitoring

_MOST_ALERTS = 8


def _booking(
    booked: Annotated[str | None, options.column("Says which applicants became loans.")] = None,
    booked_value: Annotated[
        list[str] | None,
        options.value("VALUE", "A value of --booked that means booked. Repeatable."),
    ] = None,
) -> dict[str, Any]:
    return {"booked": booked, "booked_values": booked_value}


def _span(
    since: Annotated[str | None, options.value("YYYY-MM-DD", "Use loans from this day on.")] = None,
    until: Annotated[str | None, options.value("YYYY-MM-DD", "Use loans up to this day.")] = None,
) -> dict[str, Any]:
    return {"since": since, "until": until}


Booking: TypeAlias = Annotated[dict[str, Any], _booking]
Span: TypeAlias = Annotated[dict[str, Any], _span]


def monitor(
    card: options.CardPath,
    data: options.DataPath,
    out: options.OutFolder,
    loans: groups.Loans,
    booking: Booking,
    period: Annotated[str | None, options.value("month|quarter", "The length of a period.")] = None,
    segment: Annotated[
        list[str] | None, options.column("Also watch its groups. Repeatable.")
    ] = None,
    population: Annotated[
        str | None,
        options.value("applicants|booked", "What the rows are. By default, told from the scores."),
    ] = None,
    cutoff: Annotated[
        int | None, options.value("SCORE", "The cut-off in use, if not the card's.")
    ] = None,
    reference: Annotated[
        str | None,
        options.value(
            "card|first", "Measure drift from the card's baseline, or the first periods."
        ),
    ] = None,
    trigger: Annotated[
        list[str] | None,
        options.value("NAME=VALUE", "A limit, such as psi_rebuild=0.2. Repeatable."),
    ] = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Follow a card on new rows. Exit 1 if it should be recalibrated or rebuilt."""
    settings = loans | booking | {"period": period, "segment": segment, "cutoff": cutoff}
    settings |= {"population": population, "reference": reference, "read": read}
    settings["triggers"] = options.pairs(trigger, "--trigger", "NAME=VALUE") or None
    with terminal.progress() as progress:
        results = obligor.monitor(card, data, out, force=force, progress=progress, **settings)
    show_monitoring(results)
    terminal.show_report(out)
    if results.needs_new_card:
        raise typer.Exit(terminal.CHECK_FAILED)


def recalibrate(
    card: options.CardPath,
    data: options.DataPath,
    out: Annotated[Path, options.value("FILE", "The new card.")],
    loans: groups.Loans,
    booking: Booking,
    span: Span,
    method: Annotated[
        str | None, options.value("offset|slope", "Move the points, or stretch them too.")
    ] = None,
    keep: Annotated[
        str | None, options.value("odds|approvals", "What the cut-off and tiers hold on to.")
    ] = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Write a new card with the same bins, whose PD fits recent loans."""
    settings = loans | booking | span | {"read": read, "method": method, "keep": keep}
    with terminal.progress() as progress:
        results = obligor.recalibrate(card, data, out, force=force, progress=progress, **settings)
    show_recalibration(results)
    terminal.say(f"\nNew card: {out}", "bold")


def compare(
    old: Annotated[Path, typer.Argument(help="The card in use, or its run folder.")],
    new: Annotated[Path, typer.Argument(help="The card that may take its place.")],
    data: options.DataPath,
    out: options.OutFolder,
    loans: groups.Loans,
    booking: Booking,
    span: Span,
    approval_rate: Annotated[
        float | None, options.value("SHARE", "Swap sets at this rate, if not the old card's own.")
    ] = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Show what changes if a new card takes the old one's place."""
    settings = loans | booking | span | {"read": read, "approval_rate": approval_rate}
    with terminal.progress() as progress:
        results = obligor.compare(old, new, data, out, force=force, progress=progress, **settings)
    show_comparison(results)
    terminal.show_report(out)


def show_verdict(results: "Monitoring") -> None:
    from obligor.report.monitoring_findings import extent, verdict

    found = verdict(results)
    terminal.say(f"\n{extent(results)}\n")
    terminal.say(f"{found.headline}. {found.text}", "bold")


def show_monitoring(results: "Monitoring") -> None:
    """The verdict, and the alerts that stand."""
    from obligor.report.monitoring_findings import alert_heading

    show_verdict(results)
    standing = results.alerts.filter("standing").to_dicts()
    for alert in standing[:_MOST_ALERTS]:
        terminal.say(f"\n{alert['action'].capitalize()}: {alert_heading(alert)}", "yellow")
        terminal.say(f"{alert['evidence']} {alert['cause']}")
    if more := len(standing[_MOST_ALERTS:]):
        terminal.say(f"\nThere are {more} more in tables/alerts.csv.")
    _show_notes(results.notes)


def show_recalibration(results: "Recalibration") -> None:
    from obligor.report.formats import fixed, percent, whole

    rows = [
        [
            row["card"],
            whole(row["loans"]),
            percent(row["bad_rate"], 2),
            percent(row["mean_pd"], 2),
            fixed(row["mean_score"], 1),
            whole(row["cutoff"]),
            percent(row["approval_rate"]),
        ]
        for row in results.table.to_dicts()
    ]
    terminal.say(f"\nLog-odds of good: {results.intercept:+.4f} + {results.slope:.4f} × the old\n")
    headings = ["Card", "Mature loans", "Bad rate", "Mean PD", "Mean score", "Cut-off", "Pass it"]
    terminal.show_table(headings, rows)
    _show_notes(results.notes)


def show_comparison(results: "Comparison") -> None:
    from obligor.report.card_comparison import comparison_findings

    terminal.say()
    terminal.show_findings(comparison_findings(results))
    _show_notes(results.notes)


def _show_notes(notes: tuple[str, ...]) -> None:
    for index, note in enumerate(notes):
        terminal.say("\n" * (not index) + f"Note    {note}", "dim")
