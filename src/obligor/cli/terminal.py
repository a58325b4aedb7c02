"""Progress and results in the terminal. Users' text is never read as markup."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from obligor.report.findings import Finding

CHECK_FAILED, BAD_INPUT = 1, 2
"""Exit codes."""

_SECONDS_BETWEEN_LOG_LINES = 10
_STYLES = {"problem": "bold red", "attention": "yellow", "good": "green", "note": "dim"}
_MARKS = {"problem": "Problem", "attention": "Check", "good": "Good", "note": "Note"}


def console(stderr: bool = False) -> "Console":
    """A console for the present standard output or error."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    """Print a line."""
    console().print(_printable(text), style=style)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show each step: on one changing line in a terminal, and line by line in a log."""
    from obligor.engine.passes import Passes, watching

    errors = console(stderr=True)
    step, shown = "Starting", time.monotonic()
    status = errors.status(step) if errors.is_terminal else None

    def show_step(text: str) -> None:
        nonlocal step, shown
        step, shown = text, time.monotonic()
        status.update(text) if status else errors.print(f"{text}...")

    def show_pass(passes: Passes) -> None:
        nonlocal shown
        share = "" if passes.share is None else f", {passes.share:.0%}"
        text = f"{step}: pass {passes.number} over the rows{share}"
        if status:
            status.update(text)
        elif time.monotonic() - shown >= _SECONDS_BETWEEN_LOG_LINES:
            shown = time.monotonic()
            errors.print(text)

    with status or nullcontext(), watching(show_pass):
        yield show_step


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """A plain table whose first columns are text and the rest numbers."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_printable, row))
    console().print(table, soft_wrap=False)


def show_findings(findings: Iterable["Finding"]) -> None:
    """Each finding after a word for how serious it is."""
    for finding in findings:
        console().print(f"{_MARKS[finding.level]:<8}", style=_STYLES[finding.level], end="")
        say(finding.text)


def show_notes(notes: Iterable[str]) -> None:
    """Notes on how a file was read."""
    for note in notes:
        say(f"Read    {note}", "dim")


def show_report(folder: Path) -> None:
    """Where to look next."""
    say(f"\nReport: {folder / 'report.html'}", "bold")
