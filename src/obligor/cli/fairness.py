"""The fair-lending command."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

import obligor
from obligor.cli import groups, options, terminal

Protected: TypeAlias = Annotated[
    list[str] | None,
    options.column("A protected column whose groups are compared. Repeatable."),
]
Rejects: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Declined applicants, for reject inference.")
]
RejectMethod: TypeAlias = Annotated[
    str | None, typer.Option(metavar="METHOD", help="fuzzy, parcelling or reweighting.")
]
Uplift: TypeAlias = Annotated[
    float | None,
    typer.Option(metavar="FACTOR", help="How many times worse rejects are than like accepts."),
]
RejectShare: TypeAlias = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The share of applicants who were declined.")
]


def fairness(
    card: options.CardPath,
    data: Annotated[
        Path | None, typer.Argument(help="Applicants. Without them, only the card is checked.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write.")] = None,
    protected: Protected = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=GROUP", help="The group to compare with. Repeatable."),
    ] = None,
    cuts: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=A,B", help="Where to cut a numeric column. Repeatable."),
    ] = None,
    age: Annotated[str | None, options.column("The age, if its name does not say so.")] = None,
    cutoff: Annotated[
        int | None,
        typer.Option(metavar="SCORE", help="The cut-off to judge, if not the card's own."),
    ] = None,
    approval_rate: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Judge the cut-off that passes this share."),
    ] = None,
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    date: options.Date = None,
    borrower: options.Borrower = None,
    weight: options.Weight = None,
    count: options.Count = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Compare how a card treats protected groups. Exit 1 if it breaks the age-62 rule."""
    from obligor.fairness.age_rule import BROKEN
    from obligor.fairness.impact import PASSED
    from obligor.report.fairness_findings import fairness_findings, ranged
    from obligor.report.formats import estimate, percent, whole

    settings: dict[str, Any] = {"protected": protected, "age": age, "cutoff": cutoff}
    settings |= {
        "approval_rate": approval_rate,
        "reference": options.pairs(reference, "--reference", "COL=GROUP"),
    }
    cut = options.pairs(cuts, "--cuts", "COL=A,B")
    settings["cuts"] = {name: text.split(",") for name, text in cut.items()}
    settings |= {"target": target, "bad": bad, "good": good, "date": date, "read": read}
    settings |= {"borrower": borrower, "weight": weight, "count": count}
    with terminal.progress() as progress:
        results = obligor.fair_lending(card, data, out, force=force, progress=progress, **settings)
    if shown := [
        [
            row["attribute"],
            row["group"],
            whole(row["applicants"]),
            percent(row["approval_rate"]),
            "reference" if row["reference"] else estimate(ranged(row, "ratio"), "fixed", 2),
        ]
        for row in results.rows("fair_approvals", decision=PASSED)
    ]:
        terminal.say()
        terminal.show_table(["Column", "Group", "Applicants", "Approved", "Ratio"], shown, 2)
    terminal.say()
    terminal.show_findings(fairness_findings(results))
    terminal.show_notes(results.notes)
    terminal.say("These are diagnostics, not legal findings.", "dim")
    if out:
        terminal.show_report(out)
    if results.rows("age_rule", status=BROKEN):
        raise typer.Exit(terminal.CHECK_FAILED)
