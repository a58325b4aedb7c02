"""The command that opens the workbench."""

from pathlib import Path
from typing import Annotated

import typer

from obligor.cli import terminal
from obligor.errors import ObligorError, counted


def edit(
    study: Annotated[Path, typer.Argument(help="A study file. `obligor init` writes one.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 takes a free one.")
    ] = 0,
    browser: Annotated[
        bool, typer.Option(metavar="", help="Open the page in your browser.")
    ] = True,
) -> None:
    """Shape a study's bins in a browser, and see the card change."""
    from obligor.study.file import study_path
    from obligor.workbench.launch import require_extra, serve
    from obligor.workflows.edit import edit as open_study

    if study_path(study) is None:
        raise ObligorError(
            f"{study.name} is not a study file, and edits are saved in one. Give a .toml file, "
            "which obligor init writes from a loan file."
        )
    require_extra()
    with terminal.progress() as progress:
        editor = open_study(study, progress=progress)
        progress("Measuring every column")
        editor.columns()
    terminal.say("Press Ctrl+C to stop.", "dim")
    left = serve(editor, port=port, browser=browser, announce=lambda t: terminal.say(t, "bold"))
    if left.changes:
        terminal.say(f"Stopped, with {counted(len(left.changes), 'change')} not saved.")
    else:
        terminal.say(f"Stopped. Next: obligor build {study} --out run")
