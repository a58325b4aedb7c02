"""What differs between two studies, column by column, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from obligor.binning.numbers import MISSING
from obligor.card.rules import bin_labels
from obligor.data.text import cell_text
from obligor.editing.column import Column
from obligor.errors import counted, quoted
from obligor.study.changes import Change
from obligor.study.settings import Study

LISTS = ("keep", "drop", "allow")
_CHOICES = {
    "keep": "Put on the card.",
    "drop": "Taken off the card.",
    "allow": "Made a candidate.",
    None: "Left to screening and selection.",
}
_MOST_NAMED = 12


def change_table(changes: Sequence[Change]) -> pl.DataFrame:
    """A row per change, for the model report."""
    return pl.DataFrame([dict(each) | {"reason": each.reason or "None given."} for each in changes])


def own_settings(study: Study, name: str) -> dict[str, Any]:
    """What `[bins.NAME]` sets."""
    return study.bins[name].model_dump(exclude_unset=True) if name in study.bins else {}


def choice(study: Study, name: str) -> str | None:
    """Which of the lists in `[selection]` decides a column's place, if any."""
    return next((key for key in LISTS if name in getattr(study.selection, key)), None)


def changed_columns(before: Study, after: Study) -> list[str]:
    listed = (n for s in (before, after) for key in LISTS for n in getattr(s.selection, key))
    return [
        name
        for name in dict.fromkeys([*before.bins, *after.bins, *listed])
        if own_settings(before, name) != own_settings(after, name)
        or choice(before, name) != choice(after, name)
    ]


def choice_change(before: Study, after: Study, name: str) -> list[str]:
    now = choice(after, name)
    return [] if now == choice(before, name) else [_CHOICES[now]]


def bin_changes(before: Column | None, after: Column, old: dict[str, Any]) -> Iterator[str]:
    """A sentence for each part of the column's settings that is no longer as in `old`."""
    new = own_settings(after.study, after.name)
    changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    for key in changed:
        value = getattr(after.job.settings, key)
        if key == "special":
            yield f"Special codes: {_numbers(value or ())}."
        elif key not in ("cuts", "groups", "join"):
            yield f"Set {key} to {cell_text(value)}."
    if "cuts" in changed or "groups" in changed:
        yield _partition_change(before, after)
    if "join" in changed:
        yield from _join_changes(before, after)


def _numbers(values: tuple[float, ...]) -> str:
    return ", ".join(map(cell_text, values)) or "none"


def _groups(groups: Sequence[Sequence[str]]) -> str:
    return ", ".join(f"({', '.join(group)})" for group in groups)


def _partition(column: Column) -> str:
    if column.kind == "number":
        return _numbers(column.cuts)
    if (size := sum(map(len, column.groups))) > _MOST_NAMED:
        return f"{size} categories in {counted(len(column.groups), 'group')}"
    return _groups(column.groups)


def _partition_change(before: Column | None, after: Column) -> str:
    noun, now = "Cuts" if after.kind == "number" else "Groups", _partition(after)
    if not after.is_locked:
        return f"{noun} left to the optimiser."
    if before is None:
        return f"{noun} set to {now}."
    old, new = (set(map(frozenset, each.groups)) for each in (before, after))
    if before.cuts == after.cuts and old == new:
        return f"{noun} locked at {now}."
    if after.kind == "number":
        ways = {"added": (after.cuts, before.cuts), "removed": (before.cuts, after.cuts)}
        moves = {
            verb: tuple(c for c in own if c not in other) for verb, (own, other) in ways.items()
        }
        told = "; ".join(f"{verb} {_numbers(cuts)}" for verb, cuts in moves.items() if cuts)
        return f"Cuts set to {now} ({told})."
    made = [group for group in after.groups if frozenset(group) not in old]
    gone = sorted(set().union(*old) - set().union(*new))
    parts = [f"Made {counted(len(made), 'group')}: {_groups(made)}."] if made else []
    return " ".join(parts + [f"Moved to other: {', '.join(gone)}."] * bool(gone))


def _join_changes(before: Column | None, after: Column) -> Iterator[str]:
    now, was = after.placements, before.placements if before else {}
    labels = bin_labels(after.binned.rules)
    for source, place in now.items():
        if place == was.get(source, "own"):
            continue
        who = "Blanks" if source == MISSING else f"Code {source}"
        if isinstance(place, int):
            yield f"{who} placed in the bin {quoted(labels[place].partition(' or ')[0])}."
        else:
            where = {"own": "in a separate bin", MISSING: "with the blanks"}
            yield f"{who} placed {where.get(place, f'in the {place} bin')}."
