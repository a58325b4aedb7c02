"""The editor on screen, with the steps that can be undone and redone."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock, RLock

import polars as pl

from obligor.editing.changes import changed_columns
from obligor.editing.editor import Editor
from obligor.editing.review import Caution
from obligor.errors import ObligorError, counted, quoted


@dataclass(frozen=True)
class Step:
    """An editor, and the column whose edit led on from it or back to it."""

    editor: Editor
    column: str


@dataclass(frozen=True)
class Refit:
    """An editor whose card is fitted, with what is shown of it."""

    editor: Editor
    columns: pl.DataFrame
    cautions: list[Caution]
    saved_cautions: list[Caution]

    @classmethod
    def of(cls, editor: Editor) -> "Refit":
        saved = Editor(editor.saved, editor.saved)
        return cls(editor, editor.columns(), editor.cautions(), saved.cautions())


class Session:
    """Bins change at once and the card follows, so a fit never holds up the next edit."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.revision = 0
        """It rises whenever the settings change, which shows up a request from a stale page."""
        self.past: list[Step] = []
        self.future: list[Step] = []
        self.last_refit: Refit
        self.lock, self._fitting = RLock(), Lock()

    @property
    def is_fitted(self) -> bool:
        return self.last_refit.editor.now is self.editor.now

    def edit(self, column: str, change: Callable[[Editor], Editor]) -> None:
        """An edit that is refused, or that changes no setting, leaves no step."""
        with self.lock:
            edited = change(self.editor)
            if changed_columns(self.editor.now.study, edited.now.study):
                self.past.append(Step(self.editor, column))
                self.future.clear()
                self._show(edited)

    def undo(self) -> str:
        """Go back a step, and say which column it was about."""
        return self._move(self.past, self.future, "undo")

    def redo(self) -> str:
        return self._move(self.future, self.past, "redo")

    def explain(self, column: str, reason: str) -> None:
        with self.lock:
            self.editor = self.editor.because(column, reason)

    def save(self) -> None:
        with self.lock:
            self._show(self.editor.save())

    def refit(self) -> str | None:
        """Fit the card. Edits that allow no card are taken back, and the result says why."""
        with self._fitting:
            refusal, undone = None, 0
            while True:
                revision, editor = self.revision, self.editor
                try:
                    self.last_refit = Refit.of(editor)
                    return refusal
                except ObligorError as error:
                    with self.lock:
                        if revision != self.revision:
                            continue
                        if not self.past:
                            raise
                        step = self.past.pop()
                        self._show(self.editor.restore(step.editor))
                    later = f", with {counted(undone, 'later edit')}" if undone else ""
                    refusal = f"The edit of {quoted(step.column)} was taken back{later}. {error}"
                    undone += 1

    def _move(self, source: list[Step], target: list[Step], verb: str) -> str:
        with self.lock:
            if not source:
                raise ObligorError(f"There is nothing to {verb}.")
            step = source.pop()
            target.append(Step(self.editor, step.column))
            self._show(self.editor.restore(step.editor))
            return step.column

    def _show(self, editor: Editor) -> None:
        self.editor = editor
        self.revision += 1
