"""Groups of options that a command receives as one dictionary of settings."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from obligor.cli import options
from obligor.cli.options import column, value

READING_PANEL = "Reading the file"


def _on_reading(metavar: str, help_: str, *names: str) -> Any:
    return typer.Option(*names, help=help_, metavar=metavar, rich_help_panel=READING_PANEL)


def _read(
    decimal: Annotated[str | None, _on_reading("MARK", 'The decimal mark, "." or ",".')] = None,
    day_first: Annotated[
        bool | None, _on_reading("", "What 03/04/2020 means.", "--day-first/--month-first")
    ] = None,
    missing: Annotated[
        list[str] | None, _on_reading("TEXT", "A value that means blank. Repeatable.")
    ] = None,
    separator: Annotated[
        str | None, _on_reading("CHAR", "The character between fields, or tab.")
    ] = None,
    encoding: Annotated[
        str | None, _on_reading("NAME", "An encoding other than UTF-8, UTF-16 or cp1252.")
    ] = None,
    header_line: Annotated[int | None, _on_reading("N", "The line with the column names.")] = None,
    sheet: Annotated[str | None, _on_reading("NAME", "The worksheet of an Excel file.")] = None,
    stream: Annotated[
        bool | None,
        _on_reading("", "Read in batches, or whole. By default, by size.", "--stream/--in-memory"),
    ] = None,
    spark: Annotated[
        str | None, _on_reading("MASTER", "Do the work on Spark, such as local[4] or yarn.")
    ] = None,
) -> dict[str, Any]:
    return options.chosen(**locals())


def _loans(
    target: options.Target = None,
    bad: options.Bad = None,
    good: options.Good = None,
    date: options.Date = None,
    id: Annotated[str | None, column("The column that names each loan.")] = None,
    weight: options.Weight = None,
    count: options.Count = None,
    panel: Annotated[
        Path | None, value("STUDY", "A .toml file whose \\[panel] is the history.")
    ] = None,
    label: Annotated[
        str | None, value("NAME", "With --panel, what bad means, such as fpd30.")
    ] = None,
    horizon: Annotated[int | None, value("MONTHS", "How long each loan is watched.")] = None,
    event_date: Annotated[str | None, column("The date on which a loan went bad.")] = None,
    event_lag: Annotated[int | None, value("MONTHS", "Months to add to the event date.")] = None,
    undated: Annotated[
        str | None, value("RULE", "For bads with no event date: error, or decision_date.")
    ] = None,
    as_of: Annotated[
        str | None, value("YYYY-MM-DD", "The day up to which outcomes are known.")
    ] = None,
) -> dict[str, Any]:
    roles = {"target": target, "date": date, "id": id, "weight": weight, "count": count}
    coding = {"bad": bad, "good": good, "panel": panel, "label": label}
    event = {"event_date": event_date, "event_lag": event_lag, "undated": undated}
    return roles | coding | options.sections(outcome={"horizon": horizon, "as_of": as_of, **event})


Read: TypeAlias = Annotated[dict[str, Any], _read]
"""The `[read]` section."""
Loans: TypeAlias = Annotated[dict[str, Any], _loans]
"""The settings that turn rows into loans with outcomes."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer sees it, with each group's options in the place of the group."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, each in inspect.signature(command).parameters.items():
        if inspect.isfunction(group := each.annotation.__metadata__[0]):
            groups[name] = group, inspect.signature(group).parameters
        parameters += groups[name][1].values() if name in groups else [each]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, (group, members) in groups.items():
            given[name] = group(**{key: given.pop(key) for key in members})
        command(**given)

    by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
