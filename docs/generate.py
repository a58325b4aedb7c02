"""Write the pages that are made from the code: `python -m docs.generate`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

import tomlkit
import typer

import obligor
from obligor.card.file import card_schema
from obligor.cli.app import app
from obligor.cli.groups import READING_PANEL
from obligor.study.monitoring import Contrasting, Observing, Recalibrating, Recent, Watching
from obligor.study.portfolio import PortfolioStudy
from obligor.study.settings import Audit, Study
from obligor.study.values import Settings

_PARAGRAPH = "\n\n"
INTRODUCTION = """\
# The study file

A study is one TOML file. Paths in it are relative to it, and an unknown key is an error that
suggests the nearest one. `obligor init` writes a first one, and a run folder's `study.toml` has
every default filled in. In Python, the same settings are keywords, with a section as a dictionary.

`build`, `edit` and `portfolio` read a study file. The other commands take their settings as
options, or as keywords in Python.

This page is made from the settings' types by `make docs`.
"""
STUDIES = {
    Study: ("Build", None),
    PortfolioStudy: (
        "Portfolio",
        "It also takes `[panel]`, `[read]` and `[behaviour]` as above, and `card_label`: the label "
        "that an application card predicts, if it was not built from one.",
    ),
    Audit: (
        "Validate",
        "It also takes a build's keys from `target` to `borrower`, its sections from `[outcome]` "
        "to `[read]`, `[evidence]`, and the keys of `[compare]` but `challengers`.",
    ),
    Observing: (
        "Monitor, recalibrate and compare",
        "All three also take a build's keys from `target` to `borrower`, its sections from "
        "`[outcome]` to `[read]`, and `[evidence]`.",
    ),
    Watching: ("Monitor", None),
    Recent: ("Recalibrate and compare", None),
    Recalibrating: ("Recalibrate", None),
    Contrasting: ("Compare", None),
}

COMMANDS = """\
# Commands

The exit code is 0 when done, 1 when a check failed (`verify`, a trigger of `monitor`, or the age-62
rule in `fairness`), and 2 for bad input, which gets one message. A run folder appears whole or
not at all. It never replaces an earlier one without `--force`, and then only one that Obligor
wrote.

This page is made from the commands by `make docs`. `obligor COMMAND --help` says the same.
"""
NAMES = """\
# Python names

Every command is a function, every function that takes a table also takes a path, and every refusal
is an `obligor.ObligorError`. Names that are not listed here may change.

This page is made from the docstrings by `make docs`. `help(name)` gives the types too.
"""


def _section_in(annotation: Any) -> type[Settings] | None:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _choices(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [choice for each in get_args(annotation) for choice in _choices(each)]


def _default(field: Any) -> str:
    if field.is_required():
        return "required"
    value = list(field.default) if isinstance(field.default, tuple) else field.default
    return "" if value in (None, [], {}) else f"`{tomlkit.item(value).as_string()}`"


def _sections(
    model: type[Settings], path: str, heading: str, seen: set[type], note: str | None = None
) -> Iterator[str]:
    """A table of the keys that no earlier table gave, and then its sections."""
    model.model_rebuild()
    inherited = {key for base in seen & set(model.__mro__) for key in base.model_fields}
    seen.update(base for base in model.__mro__ if issubclass(base, Settings))
    fields = {key: field for key, field in model.model_fields.items() if key not in inherited}
    plain = {key: field for key, field in fields.items() if not _section_in(field.annotation)}
    summary = (model.__doc__ or "").strip().splitlines()[0]
    yield f"\n{heading}\n\n{summary} {_one_line(note)}".rstrip()
    if plain:
        yield "\n| Key | Default | Meaning |\n|---|---|---|"
    for key, field in plain.items():
        choices = ", ".join(f'`"{each}"`' for each in _choices(field.annotation))
        meaning = _one_line(field.description) + f" Choices: {choices}." * bool(choices)
        yield f"| `{key}` | {_default(field)} | {meaning} |"
    for key, field in fields.items():
        if (section := _section_in(field.annotation)) and section not in seen:
            name = path + key + ".NAME" * isinstance(field.default, dict)
            title = f"[[{name}]]" if _is_list(field.annotation) else f"[{name}]"
            yield from _sections(section, name + ".", f"### `{title}`", seen, field.description)


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is tuple or any(map(_is_list, get_args(annotation)))


def _studies() -> Iterator[str]:
    seen: set[type] = set()
    for model, (heading, note) in STUDIES.items():
        yield from _sections(model, "", f"## {heading}", seen, note)


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "\\|")


def _options(parameters: list[Any]) -> Iterator[str]:
    yield "| Argument | Meaning |\n|---|---|"
    for each in parameters:
        is_option = each.param_type_name == "option"
        name = ", ".join(each.opts + each.secondary_opts) if is_option else each.name.upper()
        choices = _choices(each.type_descriptor.annotation)
        value = "|".join(map(str, choices)) or (name.startswith("--") and each.metavar) or ""
        shown = each.default not in (None, False, True) and not each.required
        more = " Required." * each.required + f" Default: `{each.default}`." * shown
        meaning = _one_line(each.help).replace("\\[", "[")
        yield f"| `{_one_line(f'{name} {value}')}` | {meaning}{more} |"


def _commands() -> Iterator[str]:
    reading = []
    for name, command in typer.main.get_command(app).commands.items():
        shared = [each for each in command.params if each.rich_help_panel == READING_PANEL]
        own = [each for each in command.params if each not in shared]
        yield f"\n## `obligor {name}`\n\n{inspect.cleandoc(command.help)}\n"
        yield from _options(own)
        if shared:
            reading = shared
            yield "\nIt also takes the [reading options](#reading-options)."
    yield "\n## Reading options\n"
    yield from _options(reading)


def _call(name: str, function: Any) -> str:
    """A signature without its types."""
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self" and not inspect.isfunction(each.default)
    ]
    return f"{name}{inspect.Signature(parameters)}".replace(", *)", ")")


def _names(module: Any) -> Iterator[str]:
    yield f"\n## `{module.__name__}`\n\n{inspect.getdoc(module).splitlines()[0]}\n"
    yield "| Name | What it is |\n|---|---|"
    found = {name: getattr(module, name) for name in module.__all__ if not name.startswith("_")}
    for name, each in found.items():
        if inspect.isfunction(each) or inspect.isclass(each):
            yield _entry(name, each)
        if each in (obligor.Card, obligor.Bins):
            methods = (m for m in vars(each).items() if inspect.isfunction(m[1]) and m[0][0] != "_")
            yield from (_entry(f"{name}.{method}", function) for method, function in methods)
    for each in filter(inspect.ismodule, found.values()):
        yield from _names(each)


def _entry(name: str, value: Any) -> str:
    shown = _call(name, value) if inspect.isfunction(value) else name
    return (
        f"| `{_one_line(shown)}` | "
        f"{_one_line((inspect.getdoc(value) or '').split(_PARAGRAPH)[0])} |"
    )


def pages() -> dict[str, str]:
    """Each generated file's text, by name."""
    return {
        "study.md": INTRODUCTION + "\n".join(_studies()) + "\n",
        "commands.md": COMMANDS + "\n".join(_commands()) + "\n",
        "python.md": NAMES + "\n".join([*_names(obligor), *_names(obligor.sklearn)]) + "\n",
        "card.schema.json": card_schema(),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
