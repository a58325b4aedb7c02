"""Write the pages that are made from the code: `python -m docs.generate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import tomlkit

from obligor.card.file import card_schema
from obligor.study.settings import Study
from obligor.study.values import Settings

INTRODUCTION = """\
# The study file

A study is one TOML file. Paths in it are relative to it, and an unknown key is an error that
suggests the nearest one. `obligor init` writes a first one, and a run folder's `study.toml` has
every default filled in. In Python, the same settings are keywords, with a section as a dictionary.

This page is made from the settings' types by `make docs`.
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


def _sections(model: type[Settings], path: str, heading: str, seen: set[type]) -> Iterator[str]:
    model.model_rebuild()
    seen.add(model)
    inherited = {key for base in seen & set(model.__bases__) for key in base.model_fields}
    fields = {key: field for key, field in model.model_fields.items() if key not in inherited}
    yield f"\n## {heading}\n\n{(model.__doc__ or '').strip().splitlines()[0]}\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    for key, field in fields.items():
        if _section_in(field.annotation) is None:
            choices = ", ".join(f'`"{each}"`' for each in _choices(field.annotation))
            meaning = " ".join((field.description or "").split())
            meaning += f" Choices: {choices}." * bool(choices)
            yield f"| `{key}` | {_default(field)} | {meaning} |"
    for key, field in fields.items():
        if section := _section_in(field.annotation):
            name = path + key + ".NAME" * isinstance(field.default, dict)
            title = f"[[{name}]]" if isinstance(field.default, tuple) else f"[{name}]"
            yield from _sections(section, name + ".", f"`{title}`", seen)


def pages() -> dict[str, str]:
    """Each generated file's text, by name."""
    study = "\n".join(_sections(Study, "", "Top level", set()))
    return {"study.md": INTRODUCTION + study + "\n", "card.schema.json": card_schema()}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
