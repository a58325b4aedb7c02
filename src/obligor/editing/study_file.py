"""Write edits into a study file, keeping everything else in it as it was."""

import shutil
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, InlineTable, Table, Whitespace

from obligor.data.names import Names
from obligor.editing.changes import LISTS, changed_columns, own_settings
from obligor.editing.comments import with_comments_of
from obligor.errors import ObligorError
from obligor.files import decode, read_bytes, whole_file
from obligor.study.changes import Change
from obligor.study.settings import Study

_LONGEST_LINE = 88


@dataclass(frozen=True)
class StudyFile:
    """A study file as it was when it was read or last written."""

    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "StudyFile":
        # Resolved, so that saving writes through a link and does not replace it.
        return cls(path.resolve(), read_bytes(path))

    @property
    def has_changed(self) -> bool:
        try:
            return read_bytes(self.path) != self.content
        except ObligorError:
            return True

    def edited(self, saved: Study, study: Study, names: Names) -> str:
        """The text, which stood for `saved`, with the differences of `study` written in."""
        original = decode(self.content, self.path.name)
        text = original.replace("\r\n", "\n")
        document = tomlkit.parse(text if text.endswith("\n") else text + "\n")
        for name in changed_columns(saved, study):
            _write_bins(document, name, own_settings(saved, name), own_settings(study, name), names)
        for key in LISTS:
            wanted = getattr(study.selection, key)
            # A list that the study only implies, as a behavioural one does, is written out too.
            implied = wanted and key not in document.get("selection", {})
            if implied or set(wanted) != set(getattr(saved.selection, key)):
                _write_list(document.setdefault("selection", tomlkit.table()), key, wanted, names)
        _write_changes(document, study.changes[len(saved.changes) :])
        text = with_comments_of(text, tomlkit.dumps(document))
        self._check(text, saved, study, names)
        return text.replace("\n", "\r\n") if "\r\n" in original else text

    def _check(self, text: str, saved: Study, study: Study, names: Names) -> None:
        """TOML has many ways to lay out a table, so the result is read back before it is used."""
        try:
            values, before = (
                tomllib.loads(text),
                tomllib.loads(decode(self.content, "").replace("\r\n", "\n")),
            )
            # Bins that come from an earlier card are in the file only once they are edited.
            changed = changed_columns(saved, study)
            own = {n for n in changed if own_settings(saved, n) != own_settings(study, n)}
            own |= {names.find(key, "bins") for key in before.get("bins", {})}
            written = study.model_copy(
                update={"bins": {n: study.bins[n] for n in own & {*study.bins}}}
            )
            same = _editable(Study.checked(values), names) == _editable(written, names)
        except (tomllib.TOMLDecodeError, ObligorError):
            same = False
        if not same or _fixed(values) != _fixed(before):
            raise ObligorError(
                f"The edits cannot be written into {self.path.name} as it is laid out. Give "
                "[selection] and each [bins.NAME] a heading of its own. Nothing was written."
            )

    def replaced(self, text: str) -> "StudyFile":
        """Write the text, whole or not at all, unless someone else has changed the file."""
        content = text.encode()
        with whole_file(self.path) as draft:
            draft.write_bytes(content)
            if self.has_changed:
                raise ObligorError(
                    f"{self.path.name} has changed on disk since it was opened, so nothing was "
                    "written. Save a copy under another name, or open it again."
                )
            shutil.copymode(self.path, draft)
        return StudyFile(self.path, content)


def _editable(study: Study, names: Names) -> object:
    bins = {names.get(key): own for key in study.bins if (own := own_settings(study, key))}
    lists = [{names.get(each) for each in getattr(study.selection, key)} for key in LISTS]
    return bins, lists, [dict(change) for change in study.changes]


def _fixed(values: dict[str, Any]) -> object:
    rest = {key: value for key, value in values.items() if key not in ("bins", "changes")}
    limits = {key: value for key, value in rest.pop("selection", {}).items() if key not in LISTS}
    return rest, limits


def _write_bins(
    document: tomlkit.TOMLDocument,
    name: str,
    old: dict[str, Any],
    new: dict[str, Any],
    names: Names,
) -> None:
    if old == new:
        return
    bins = document.setdefault("bins", tomlkit.table(is_super_table=True))
    spelt = next((key for key in bins if names.get(key) == name), name)
    if spelt not in bins:
        old = {}  # a heading replaces all that the column took from an earlier card
        # No heading may come among keys that are written as `bins.income.cuts = ...`.
        dotted = any(key and key.key == "bins" and key.is_dotted() for key, _ in document.body)
        inline = dotted or isinstance(bins, InlineTable)
        introduction = _taken_from_end(bins)
        bins[spelt] = tomlkit.inline_table() if inline else tomlkit.table()
        if introduction:
            bins[spelt].value.body.extend(introduction)
    for key in {**old, **new}:
        table = document["bins"][spelt]
        if key not in new:
            del table[key]
        elif old.get(key) != new[key]:
            _set(table, key, _item(new[key]))


def _taken_from_end(bins: Any) -> list[Any]:
    """Cut off the last blank line and the comments under it, which introduce the next heading."""
    last = bins[list(bins)[-1]] if isinstance(bins, Table) and bins else None
    if not isinstance(last, Table) or last.is_super_table():
        return []
    body = last.value.body
    blanks = [at for at in range(_end(body), len(body)) if isinstance(body[at][1], Whitespace)]
    start = max(blanks, default=len(body))
    taken, body[start:] = body[start:], []
    return taken


def _end(body: list[Any]) -> int:
    """The place after a table's last key."""
    return max((index + 1 for index, (key, _) in enumerate(body) if key), default=0)


def _set(table: Any, key: str, item: Any) -> None:
    """A new key goes after the last one, not after the comments that introduce the next table."""
    if key in table or not isinstance(table, Table) or table.is_super_table():
        table[key] = item
        return
    body = table.value.body
    end = _end(body)
    trailing = body[end:]
    del body[end:]
    table[key] = item
    body.extend(trailing)


def _item(value: Any) -> Any:
    """A setting as a person would type it."""
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _item(each) for key, each in value.items()})
        return table
    if isinstance(value, tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(array.as_string()) > _LONGEST_LINE)
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if whole else value


def _write_list(section: Any, key: str, wanted: tuple[str, ...], names: Names) -> None:
    array = section.get(key)
    if not isinstance(array, Array):
        _set(section, key, _item(wanted))
        return
    for index in reversed(range(len(array))):
        if names.get(array[index]) not in wanted:
            del array[index]
    present = {names.get(each) for each in array}
    array.extend(name for name in wanted if name not in present)


def _write_changes(document: tomlkit.TOMLDocument, changes: Iterable[Change]) -> None:
    for change in changes:
        if "changes" in document and not document["changes"]:
            del document["changes"]
        record: Any = document.setdefault("changes", tomlkit.aot())
        entry = tomlkit.table() if isinstance(record, AoT) else tomlkit.inline_table()
        entry.update(dict(change))
        record.append(entry)
