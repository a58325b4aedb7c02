"""The validator's commands: validate and verify."""

from pathlib import Path
from typing import Annotated, Any

import typer

import obligor
from obligor.cli import options


def validate(data: options.DataPath, out: options.OutFolder, *, read: dict[str, Any]) -> None:
    """Measure models built anywhere against outcomes, and write the report."""
    obligor.validate(data, out, read=read)


def verify(folder: Annotated[Path, typer.Argument(help="A run folder.")]) -> None:
    """Check a run folder's digests, and recompute its figures."""
    obligor.verify(folder)
