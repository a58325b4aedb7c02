"""The `obligor` command."""

import signal
import sys
from typing import Annotated

import typer

from obligor.cli import (
    deployment,
    editing,
    fairness,
    modelling,
    monitoring,
    portfolio,
    scoring,
    terminal,
    validation,
)
from obligor.cli.groups import with_groups
from obligor.errors import ObligorError
from obligor.version import __version__

app = typer.Typer(
    help="Credit scorecards from raw loan files, with the evidence that they work.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would put applicants' data in a log.
    pretty_exceptions_enable=False,
)
app.command()(modelling.demo)
app.command()(with_groups(modelling.init))
app.command()(with_groups(modelling.build))
app.command()(editing.edit)
app.command()(with_groups(scoring.score))
app.command()(with_groups(scoring.explain))
app.command()(deployment.export)
app.command("import")(with_groups(deployment.import_card))
app.command()(with_groups(validation.validate))
app.command()(validation.verify)
app.command()(with_groups(fairness.fairness))
app.command()(with_groups(portfolio.portfolio))
app.command()(with_groups(monitoring.monitor))
app.command()(with_groups(monitoring.recalibrate))
app.command()(with_groups(monitoring.compare))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"obligor {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", metavar="", help="Show the version.", callback=_show_version),
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gives one message and exit code 2."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # A polite kill unwinds as Ctrl-C does, which removes any draft.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="obligor")
    except ObligorError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(terminal.BAD_INPUT)
