"""What the page may ask of an editor. Each command is one of the editor's own edits."""

import re
from typing import Literal

from pydantic import BaseModel

from obligor.editing.editor import Editor
from obligor.errors import ObligorError, quoted

_WITHOUT_ARGUMENTS = {
    "optimise": Editor.optimise,
    "lock": Editor.lock,
    "adopt": Editor.adopt,
    "put_in": Editor.put_in,
    "take_out": Editor.take_out,
    "allow": Editor.allow,
    "release": Editor.release,
    "revert": Editor.revert,
}


def _codes(typed: str) -> list[str]:
    """A comma parts two codes unless it could mark thousands, as in 9,999, which is no number."""
    return [each for each in re.split(r"\s+|,(?!\d{3}\b)", typed) if each]


class Viewing(BaseModel, frozen=True, extra="forbid"):
    """The column that the page shows."""

    column: str


class Reason(Viewing, frozen=True):
    reason: str


class Command(Viewing, frozen=True):
    """An edit of the column, made on a page that shows one revision of the settings."""

    revision: int
    action: Literal[
        "add_cut", "move_cut", "split", "merge", "regroup", "place", "set_codes", "shape",
        "max_bins", "optimise", "lock", "put_in", "take_out", "allow", "release", "revert",
        "adopt",
    ]  # fmt: skip
    bin: int = 0
    subject: str = ""
    """The cut, category or code that is moved."""
    to: int | str = ""
    """Its new place, or the value that was typed or chosen."""

    def applied(self, editor: Editor) -> Editor:
        name, to = self.column, self.to
        match self.action:
            case "add_cut":
                return editor.add_cut(name, to)
            case "move_cut":
                return editor.move_cut(name, self.subject, to)
            case "split":
                return editor.split(name, self.bin)
            case "merge":
                return editor.merge(name, self.bin)
            case "regroup":
                return editor.regroup(name, self.subject, to)
            case "place":
                return editor.place(name, self.subject, to)
            case "set_codes":
                return editor.set_codes(name, _codes(str(to)))
            case "shape":
                return editor.optimise(name, shape=to)
            case "max_bins":
                if not str(to).strip().isdecimal():
                    raise ObligorError(f"The most bins must be a whole number (got {quoted(to)}).")
                return editor.optimise(name, max_bins=int(to))
        edited: Editor = _WITHOUT_ARGUMENTS[self.action](editor, name)
        return edited
