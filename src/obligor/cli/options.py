"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

CardPath: TypeAlias = Annotated[Path, typer.Argument(help="A card file, or a run folder.")]
DataPath: TypeAlias = Annotated[
    Path,
    typer.Argument(
        help="A CSV, TSV, Parquet or Excel file. It may be zipped, or a folder or glob of parts."
    ),
]
OutFolder: TypeAlias = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Force: TypeAlias = Annotated[
    bool, typer.Option("--force", metavar="", help="Replace an earlier result.")
]

READING_PANEL = "Reading the file"


def column(help_: str) -> Any:
    """An option that names a column."""
    return typer.Option(metavar="COL", help=help_)


Target: TypeAlias = Annotated[str | None, column("The outcome column.")]
Date: TypeAlias = Annotated[str | None, column("The date of the lending decision.")]
Id: TypeAlias = Annotated[str | None, column("The column that names each loan.")]
Weight: TypeAlias = Annotated[str | None, column("A sampling weight.")]
Count: TypeAlias = Annotated[str | None, column("How many loans each row stands for.")]
Borrower: TypeAlias = Annotated[str | None, column("The column that names each borrower.")]
Panel: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="STUDY", help="A .toml file whose \\[panel] is the history.")
]
Label: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="With --panel, what bad means, such as fpd30.")
]
EventDate: TypeAlias = Annotated[str | None, column("The date on which a loan went bad.")]
Horizon: TypeAlias = Annotated[
    int | None, typer.Option(metavar="MONTHS", help="How long each loan is watched.")
]
EventLag: TypeAlias = Annotated[
    int | None, typer.Option(metavar="MONTHS", help="Months to add to the event date.")
]
Undated: TypeAlias = Annotated[
    str | None,
    typer.Option(metavar="RULE", help="For bads with no event date: error, or decision_date."),
]
AsOf: TypeAlias = Annotated[
    str | None, typer.Option(metavar="YYYY-MM-DD", help="The date of the extract.")
]
Capacity: TypeAlias = Annotated[
    list[float] | None,
    typer.Option(metavar="SHARE", help="A share of loans to review, such as 0.1. Repeatable."),
]
Bad: TypeAlias = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="An outcome that means bad. Repeatable.")
]
Good: TypeAlias = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="An outcome that means good. Repeatable.")
]
Special: TypeAlias = Annotated[
    list[float] | None,
    typer.Option(metavar="CODE", help="A code such as -999 that gets its own bin. Repeatable."),
]


def outcome(
    horizon: int | None,
    event_date: str | None,
    lag: int | None,
    undated: str | None,
    as_of: str | None,
) -> dict[str, Any]:
    """The options on the horizon as a study's `[outcome]` section."""
    event = {"event_date": event_date, "event_lag": lag, "undated": undated}
    return {"horizon": horizon, "as_of": as_of, **event}


def sections(**named: dict[str, Any]) -> dict[str, Any]:
    """Sections of a study, with only the options that were set."""
    chosen = {name: {k: v for k, v in own.items() if v is not None} for name, own in named.items()}
    return {name: own for name, own in chosen.items() if own}


def _reading(kind: Any, help_: str, *names: str, metavar: str | None = None) -> Any:
    option = typer.Option(*names, help=help_, metavar=metavar, rich_help_panel=READING_PANEL)
    return Annotated[kind | None, option]


_READING = {
    "decimal": _reading(str, 'The decimal mark, "." or ",".', metavar="MARK"),
    "day_first": _reading(bool, "What 03/04/2020 means.", "--day-first/--month-first", metavar=""),
    "missing": _reading(list[str], "A value that means blank. Repeatable.", metavar="TEXT"),
    "separator": _reading(str, "The character between fields.", metavar="CHAR"),
    "encoding": _reading(str, "An encoding other than UTF-8, UTF-16 or cp1252.", metavar="NAME"),
    "header_line": _reading(int, "The line with the column names.", metavar="N"),
    "sheet": _reading(str, "The worksheet of an Excel file.", metavar="NAME"),
    "stream": _reading(
        bool, "Read in batches, or whole. By default, by size.", "--stream/--in-memory", metavar=""
    ),
    "spark": _reading(str, "Do the work on Spark, such as local[4] or yarn.", metavar="MASTER"),
}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options on reading files. It receives those that are set as `read`."""

    @wraps(command)
    def run(**options: Any) -> None:
        read = {key: value for key in _READING if (value := options.pop(key)) is not None}
        command(**options, read=read)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "read"]
    added = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for key, annotation in _READING.items()
    ]
    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own + added}
    return run
