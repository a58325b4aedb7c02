"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from obligor.errors import ObligorError, quoted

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


def value(metavar: str, help_: str) -> Any:
    """An option that takes a value."""
    return typer.Option(metavar=metavar, help=help_)


def column(help_: str) -> Any:
    """An option that names a column."""
    return value("COL", help_)


Target: TypeAlias = Annotated[str | None, column("The outcome column.")]
Date: TypeAlias = Annotated[str | None, column("The date of the lending decision.")]
Weight: TypeAlias = Annotated[str | None, column("A sampling weight.")]
Count: TypeAlias = Annotated[str | None, column("How many loans each row stands for.")]
Borrower: TypeAlias = Annotated[str | None, column("The column that names each borrower.")]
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


def chosen(**named: Any) -> dict[str, Any]:
    """The options that were set."""
    return {name: option for name, option in named.items() if option is not None}


def sections(**named: dict[str, Any]) -> dict[str, Any]:
    """Sections of a study, with only the options that were set."""
    return {name: kept for name, own in named.items() if (kept := chosen(**own))}


def pairs(given: list[str] | None, option: str, form: str, last: bool = False) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option, split at the first = or at the last."""
    for pair in given or ():
        if "=" not in pair:
            raise ObligorError(f"{option} {quoted(pair)} needs a value: write {form}.")
    return dict(pair.rsplit("=", 1) if last else pair.split("=", 1) for pair in given or ())
