"""The validator's commands: validate and verify."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import obligor
from obligor.cli import deployment, groups, options, terminal
from obligor.errors import ObligorError, counted


def validate(
    data: options.DataPath,
    out: options.OutFolder,
    loans: groups.Loans,
    pd: Annotated[list[str] | None, options.column("A PD from 0 to 1. Repeatable.")] = None,
    score: Annotated[
        list[str] | None, options.column("A score: higher is safer. Repeatable.")
    ] = None,
    risk: Annotated[
        list[str] | None, options.column("A risk: higher is worse. Repeatable.")
    ] = None,
    card: Annotated[
        list[Path] | None,
        typer.Option("--card", metavar="CARD", help="A card file or run folder. Repeatable."),
    ] = None,
    segment: Annotated[str | None, options.column("Also measure each of its groups.")] = None,
    borrower: options.Borrower = None,
    capacity: options.Capacity = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Measure models built anywhere against outcomes, and write the report."""
    from obligor.report.formats import fixed, percent
    from obligor.report.model_findings import all_findings

    settings = loans | {"pd": pd, "score": score, "risk": risk, "segment": segment}
    settings |= {"borrower": borrower, "read": read}
    settings |= options.sections(evidence={"capacities": capacity})
    with terminal.progress() as progress:
        results = obligor.validate(data, out, card=card, force=force, progress=progress, **settings)
    size = results.rows("stages")[0]
    terminal.say(f"\n{counted(size['loans'], 'loan')}, {percent(size['bad_rate'])} bad\n")
    rows = [
        [model.name]
        + [fixed(results.metric(metric, model=model.name)) for metric in ("auc", "gini", "ks")]
        + [percent(results.metric("mean_pd", model=model.name))]
        + [fixed(results.metric("brier", model=model.name), 4)]
        for model in results.scored.models
    ]
    terminal.show_table(["Model", "AUC", "Gini", "KS", "Mean PD", "Brier"], rows)
    terminal.say()
    terminal.show_findings(all_findings(results))
    terminal.show_notes(results.notes)
    terminal.show_report(out)


def verify(
    folder: Annotated[Path | None, typer.Argument(help="A run folder.")] = None,
    refit: Annotated[
        bool,
        typer.Option("--refit", metavar="", help="Also run the study again from the source data."),
    ] = False,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The source data, if it has moved.")
    ] = None,
    probes: deployment.Probes = None,
    results: deployment.Results = None,
) -> None:
    """Check a run folder, or what a system returned for the probes. Exit 1 if anything differs."""
    if probes and results and not (folder or refit or data):
        deployment.check_probes(probes, results)
        return
    if folder is None or probes or results:
        raise ObligorError("Give either a run folder, or both --probes FILE and --results FILE.")
    with terminal.progress() as progress:
        found = obligor.verify(folder, refit=refit, data=data, progress=progress)
    for status, word, style in (("failed", "Failed", "red"), ("skipped", "Skipped", "yellow")):
        for check in (each for each in found.checks if each.status == status):
            terminal.say(f"{word:<8}{check.file} {check.detail}.", style)
    if not found.ok:
        failed = counted(len(found.failures), "check")
        terminal.say(f"{folder} is not consistent: {failed} failed.", "bold red")
        raise typer.Exit(terminal.CHECK_FAILED)
    passed = Counter(check.kind for check in found.checks if check.status == "passed")
    done = [f"{counted(passed['digest'], 'digest')} matched"]
    done += [f"{counted(passed[k], 'file')} {k}" for k in ("recomputed", "refitted") if passed[k]]
    terminal.say(f"{folder} is consistent: {', '.join(done)}.", "green")
    terminal.say("This shows that the files agree, not that the data is true or the model sound.")
