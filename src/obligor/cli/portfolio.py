"""The command that reviews a loan book."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import obligor
from obligor.cli import groups, options, terminal
from obligor.errors import counted

if TYPE_CHECKING:
    from obligor.portfolio.review import Review

_PANEL, _LOANS, _RULES = "Columns of the panel", "Columns of either table", "Rules"
_CARDS = "Cards and collections"


def _option(help_: str, group: str = _PANEL, metavar: str = "COL") -> Any:
    return typer.Option(help=help_, metavar=metavar, rich_help_panel=group)


def portfolio(
    source: Annotated[
        Path, typer.Argument(help="A study (.toml), or a file with one row per loan and month.")
    ],
    out: options.OutFolder,
    id: Annotated[str | None, _option("The column that names each loan.")] = None,
    month: Annotated[str | None, _option("A date, or a whole number.")] = None,
    dpd: Annotated[str | None, _option("Days past due.")] = None,
    months_late: Annotated[str | None, _option("Months delinquent, in place of --dpd.")] = None,
    status: Annotated[str | None, _option("A status code, in place of --dpd.")] = None,
    code: Annotated[
        list[str] | None,
        _option("Days, closed, written_off or unknown. Repeatable.", metavar="CODE=MEANING"),
    ] = None,
    exit: Annotated[str | None, _option("A code in the month that a loan ends.")] = None,
    exit_code: Annotated[
        list[str] | None,
        _option("closed, written_off, transferred or open. Repeatable.", metavar="CODE=MEANING"),
    ] = None,
    balance: Annotated[str | None, _option("What is owed at the month's end.")] = None,
    payment: Annotated[str | None, _option("What was paid in the month.")] = None,
    due: Annotated[str | None, _option("The instalment or minimum payment.")] = None,
    limit: Annotated[str | None, _option("The credit limit.")] = None,
    write_off: Annotated[str | None, _option("The amount written off, or a flag.")] = None,
    recovery: Annotated[str | None, _option("The amount recovered.")] = None,
    income: Annotated[str | None, _option("Interest and fees earned.")] = None,
    mob: Annotated[str | None, _option("Months on book, in place of --originated.")] = None,
    loans: Annotated[Path | None, _option("A file with one row per loan.", _LOANS, "FILE")] = None,
    originated: Annotated[str | None, _option("When the loan was made.", _LOANS)] = None,
    term: Annotated[str | None, _option("The term in months.", _LOANS)] = None,
    amount: Annotated[str | None, _option("The amount lent.", _LOANS)] = None,
    rate: Annotated[str | None, _option("The interest rate.", _LOANS)] = None,
    tier: Annotated[str | None, _option("The risk tier or grade.", _LOANS)] = None,
    score: Annotated[str | None, _option("The score at origination.", _LOANS)] = None,
    segment: Annotated[list[str] | None, _option("Such as channel. Repeatable.", _LOANS)] = None,
    weight: Annotated[str | None, _option("A sampling weight.", _LOANS)] = None,
    count: Annotated[str | None, _option("How many loans each id stands for.", _LOANS)] = None,
    card: Annotated[
        list[Path] | None, _option("An application or a behavioural card, or each.", _CARDS, "CARD")
    ] = None,
    card_label: Annotated[
        str | None,
        _option("What the application card predicts, if it does not say.", _CARDS, "NAME"),
    ] = None,
    behaviour: Annotated[
        bool,
        typer.Option(
            "--behaviour", metavar="", help="Build a behavioural card.", rich_help_panel=_CARDS
        ),
    ] = False,
    as_of: Annotated[
        str | None, _option("The collections list's month. By default, the last.", _CARDS, "MONTH")
    ] = None,
    period: Annotated[str | None, _option("Cohort length.", _RULES, "month|quarter")] = None,
    label: Annotated[
        list[str] | None, _option("A label to compare, such as fpd30. Repeatable.", _RULES, "NAME")
    ] = None,
    repeats: Annotated[str | None, _option("Repeated loan-months.", _RULES, "refuse|worst")] = None,
    gaps: Annotated[str | None, _option("Missing months.", _RULES, "absent|carry|refuse")] = None,
    vanished: Annotated[
        str | None, _option("Loans that stop with no exit.", _RULES, "censor|closed|refuse")
    ] = None,
    force: options.Force = False,
    *,
    read: groups.Read,
) -> None:
    """Review a loan book from its payment history: vintages, roll rates and what is changing."""
    panel: dict[str, Any] = {
        **{"id": id, "month": month, "dpd": dpd, "months_late": months_late, "status": status},
        **{"exit": exit, "balance": balance, "write_off": write_off, "recovery": recovery},
        **{"income": income, "mob": mob, "originated": originated, "amount": amount, "rate": rate},
        **{"tier": tier, "segments": segment, "weight": weight, "count": count},
        **{"payment": payment, "due": due, "limit": limit, "score": score},
        **{"repeats": repeats, "gaps": gaps, "vanished": vanished},
        "term": int(term) if term and term.isdecimal() else term,
        "codes": options.pairs(code, "--code", "CODE=MEANING", last=True) or None,
        "exits": options.pairs(exit_code, "--exit-code", "CODE=MEANING", last=True) or None,
    }
    with terminal.progress() as progress:
        results = obligor.review_portfolio(
            source,
            out,
            loans=loans,
            card=card,
            card_label=card_label,
            behaviour={} if behaviour else None,
            as_of=as_of,
            force=force,
            progress=progress,
            read=read,
            vintages={"period": period} if period else None,
            labels={"names": label} if label else None,
            **panel,
        )
    show_review(results, out)


def show_review(results: "Review", out: Path) -> None:
    """The verdict and the findings."""
    from obligor.report.portfolio_findings import portfolio_findings, verdict
    from obligor.workflows.portfolio import BEHAVIOUR, COLLECTIONS

    panel = results.panel
    first, last = map(panel.calendar.name, (panel.calendar.first, panel.calendar.last))
    size = f"{counted(panel.loans, 'loan')}, {counted(panel.loan_months, 'loan-month')}"
    terminal.say(f"\n{size}, months {first} to {last}\n")
    terminal.say(verdict(results).text + "\n", "bold")
    terminal.show_findings(portfolio_findings(results))
    terminal.show_notes(panel.notes)
    if results.build:
        terminal.say(f"\nBehavioural card: {out / BEHAVIOUR / 'card.json'}")
    if results.collections is not None:
        terminal.say("\n" * (not results.build) + f"Collections list: {out / COLLECTIONS}")
    terminal.show_report(out)
