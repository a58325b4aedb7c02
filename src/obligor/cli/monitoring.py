"""The commands that follow a card in use: monitor, recalibrate and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

import obligor
from obligor.cli import options, terminal
from obligor.cli.validation import CHECK_FAILED
from obligor.errors import ObligorError, quoted

if TYPE_CHECKING:
    from obligor.monitoring.comparison import Comparison
    from obligor.monitoring.recalibration import Recalibration
    from obligor.monitoring.results import Monitoring

_MOST_ALERTS = 8


def _option(help_: str, metavar: str) -> Any:
    return typer.Option(help=help_, metavar=metavar)


Booked: TypeAlias = Annotated[str | None, options.column("Says which applicants became loans.")]
BookedValue: TypeAlias = Annotated[
    list[str] | None, _option("A value of --booked that means booked. Repeatable.", "VALUE")
]
Since: TypeAlias = Annotated[str | None, _option("Use loans from this day on.", "YYYY-MM-DD")]
Until: TypeAlias = Annotated[str | None, _option("Use loans up to this day.", "YYYY-MM-DD")]


def monitor(
    card: options.CardPath,
    data: options.DataPath,
    out: options.OutFolder,
    date: options.Date = None,
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    period: Annotated[str | None, _option("The length of a period.", "month|quarter")] = None,
    segment: Annotated[
        list[str] | None, options.column("Also watch its groups. Repeatable.")
    ] = None,
    booked: Booked = None,
    booked_value: BookedValue = None,
    population: Annotated[str | None, _option("What the rows are.", "applicants|booked")] = None,
    cutoff: Annotated[
        int | None, _option("The cut-off in use, if not the card's.", "SCORE")
    ] = None,
    reference: Annotated[
        str | None, _option("The card's baseline, or the first periods.", "card|first")
    ] = None,
    trigger: Annotated[
        list[str] | None, _option("Such as psi_rebuild=0.2. Repeatable.", "NAME=VALUE")
    ] = None,
    horizon: options.Horizon = None,
    as_of: options.AsOf = None,
    event_date: options.EventDate = None,
    event_lag: options.EventLag = None,
    undated: options.Undated = None,
    panel: options.Panel = None,
    label: options.Label = None,
    id: options.Id = None,
    weight: options.Weight = None,
    count: options.Count = None,
    force: options.Force = False,
    *,
    read: dict[str, Any],
) -> None:
    """Follow a card on new rows. Exit 1 if it should be recalibrated or rebuilt."""
    settings = _on_the_rows(locals()) | {"period": period, "segment": segment, "cutoff": cutoff}
    settings |= {"population": population, "reference": reference, "triggers": _triggers(trigger)}
    with terminal.progress() as progress:
        results = obligor.monitor(card, data, out, force=force, progress=progress, **settings)
    show_monitoring(results)
    terminal.show_report(out)
    if results.needs_new_card:
        raise typer.Exit(CHECK_FAILED)


def recalibrate(
    card: options.CardPath,
    data: options.DataPath,
    out: Annotated[Path, _option("The new card.", "FILE")],
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    method: Annotated[
        str | None, _option("Move the points, or stretch them too.", "offset|slope")
    ] = None,
    keep: Annotated[
        str | None, _option("What the cut-off and tiers hold on to.", "odds|approvals")
    ] = None,
    date: options.Date = None,
    since: Since = None,
    until: Until = None,
    booked: Booked = None,
    booked_value: BookedValue = None,
    horizon: options.Horizon = None,
    as_of: options.AsOf = None,
    event_date: options.EventDate = None,
    event_lag: options.EventLag = None,
    undated: options.Undated = None,
    panel: options.Panel = None,
    label: options.Label = None,
    id: options.Id = None,
    weight: options.Weight = None,
    count: options.Count = None,
    force: options.Force = False,
    *,
    read: dict[str, Any],
) -> None:
    """Write a new card with the same bins, whose PD fits recent loans."""
    settings = _on_the_rows(locals()) | {"method": method, "keep": keep}
    with terminal.progress() as progress:
        results = obligor.recalibrate(card, data, out, force=force, progress=progress, **settings)
    show_recalibration(results)
    terminal.say(f"\nNew card: {out}", "bold")


def compare(
    old: Annotated[Path, typer.Argument(help="The card in use, or its run folder.")],
    new: Annotated[Path, typer.Argument(help="The card that may take its place.")],
    data: options.DataPath,
    out: options.OutFolder,
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    approval_rate: Annotated[float | None, _option("Where to draw the swap set.", "SHARE")] = None,
    date: options.Date = None,
    since: Since = None,
    until: Until = None,
    booked: Booked = None,
    booked_value: BookedValue = None,
    horizon: options.Horizon = None,
    as_of: options.AsOf = None,
    event_date: options.EventDate = None,
    event_lag: options.EventLag = None,
    undated: options.Undated = None,
    panel: options.Panel = None,
    label: options.Label = None,
    id: options.Id = None,
    weight: options.Weight = None,
    count: options.Count = None,
    force: options.Force = False,
    *,
    read: dict[str, Any],
) -> None:
    """Show what changes if a new card takes the old one's place."""
    settings = _on_the_rows(locals()) | {"approval_rate": approval_rate}
    with terminal.progress() as progress:
        results = obligor.compare(old, new, data, out, force=force, progress=progress, **settings)
    show_comparison(results)
    terminal.show_report(out)


def _on_the_rows(given: dict[str, Any]) -> dict[str, Any]:
    """The options that all three commands share, as settings."""
    same = ("date", "target", "bad", "good", "booked", "panel", "label", "id", "weight", "count")
    horizon = (given[name] for name in ("horizon", "event_date", "event_lag", "undated", "as_of"))
    settings = {name: given.get(name) for name in (*same, "since", "until", "read")}
    settings["booked_values"] = given["booked_value"]
    return settings | options.sections(outcome=options.outcome(*horizon))


def _triggers(pairs: list[str] | None) -> dict[str, str] | None:
    for pair in pairs or ():
        if "=" not in pair:
            raise ObligorError(f"--trigger {quoted(pair)} needs a value: write NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs) if pairs else None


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
