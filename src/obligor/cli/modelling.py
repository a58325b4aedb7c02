"""The commands that make a card: demo, init and build."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import obligor
from obligor.cli import fairness, groups, options, terminal
from obligor.errors import counted

if TYPE_CHECKING:
    from obligor.validation.results import Build


def demo(out: options.OutFolder = Path("obligor-demo"), force: options.Force = False) -> None:
    """Take a simulated lender from an untidy file to a card, an alert and the next card."""
    from obligor.cli import monitoring

    with terminal.progress() as progress:
        results = obligor.demo(out, force=force, progress=progress)
    _show_build(results, out)
    terminal.say("\nThen the card goes into use, and a downturn comes.", "bold")
    monitoring.show_verdict(results.loop.monitoring)
    monitoring.show_recalibration(results.loop.recalibration)
    terminal.say(f"\nFront page, with every report: {out / 'index.html'}", "bold")


def init(
    data: options.DataPath,
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    date: options.Date = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The study to write.")] = Path(
        "study.toml"
    ),
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Profile a loan file and write a commented study, for you to confirm."""
    with terminal.progress() as progress:
        progress("Profiling the loans")
        proposal = obligor.init(
            data, out, force=force, target=target, bad=bad, good=good, date=date, read=read
        )
    found = proposal.candidates
    held = sum(verdict.step != "role" for verdict in found.held_out.values())
    candidates = counted(len(proposal.features), "candidate")
    terminal.say(f"Wrote {out}: {candidates}, and {held} held out with reasons.")
    if not proposal.coding_is_known:
        terminal.say("Fill in bad and good: nothing shows which outcomes are bad.", "yellow")
    terminal.say(f"Check it, then run: obligor build {out} --out run")


def build(
    source: Annotated[Path, typer.Argument(help="A study (.toml), or a loan file with --target.")],
    out: options.OutFolder,
    loans: groups.Loans,
    special: options.Special = None,
    borrower: options.Borrower = None,
    start_from: Annotated[
        Path | None, typer.Option(metavar="CARD", help="Keep this card's bins, and refit the rest.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="woe, or joint for a stronger card.")
    ] = None,
    interactions: Annotated[
        int | None, typer.Option(metavar="N", help="Most two-way characteristics. Implies joint.")
    ] = None,
    calibration: Annotated[
        str | None, typer.Option(metavar="METHOD", help="offset, platt or isotonic.")
    ] = None,
    imbalance: Annotated[
        str | None, typer.Option(metavar="METHOD", help="weights or smote.")
    ] = None,
    challenger: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="logistic or boosting. Repeatable.")
    ] = None,
    capacity: options.Capacity = None,
    rejects: fairness.Rejects = None,
    reject_method: fairness.RejectMethod = None,
    uplift: fairness.Uplift = None,
    reject_share: fairness.RejectShare = None,
    protected: fairness.Protected = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Fit a card, measure it on loans that it has not seen, and write the report."""
    sections = options.sections(
        calibration={"method": calibration},
        imbalance={"method": imbalance},
        compare={"challengers": challenger},
        evidence={"capacities": capacity},
        rejects={"data": rejects, "method": reject_method, "uplift": uplift, "share": reject_share},
        fairness={"protected": protected},
    )
    with terminal.progress() as progress:
        results = obligor.build(
            source,
            out,
            force=force,
            progress=progress,
            special=special,
            start_from=start_from,
            method=method,
            interactions=interactions,
            read=read,
            borrower=borrower,
            **loans,
            **sections,
        )
    _show_build(results, out)


def _show_build(results: "Build", out: Path) -> None:
    from obligor.report.formats import fixed, percent, whole
    from obligor.report.model_findings import all_findings

    names = [each.name for each in results.card.characteristics]
    terminal.say(f"\n{counted(len(names), 'characteristic')}: {', '.join(names)}\n")
    rows = [
        [row["stage"], whole(row["loans"]), whole(row["bads"]), percent(row["bad_rate"])]
        + [fixed(results.metric(metric, row["stage"])) for metric in ("auc", "gini", "ks")]
        for row in results.tables["stages"].iter_rows(named=True)
    ]
    terminal.show_table(["Stage", "Loans", "Bads", "Bad rate", "AUC", "Gini", "KS"], rows)
    terminal.say()
    terminal.show_findings(all_findings(results))
    terminal.show_notes(results.notes)
    terminal.show_report(out)
