"""A study under edit: an immutable value whose edits each return a new one."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.data.names import Names
from obligor.editing import changes, edits
from obligor.editing.column import Column, has_bins
from obligor.editing.overview import column_table, viewable
from obligor.editing.review import Caution, Review, bin_cautions, card_cautions, gini_table
from obligor.editing.sample import Sample
from obligor.editing.study_file import StudyFile
from obligor.errors import ObligorError, counted, quoted
from obligor.files import refuse_to_overwrite, write_text
from obligor.study.binning import FeatureBinning
from obligor.study.changes import Change
from obligor.study.file import study_text
from obligor.study.settings import Study


@dataclass(frozen=True)
class Version:
    """Settings, and the loans as those settings read them."""

    study: Study
    sample: Sample

    @cached_property
    def review(self) -> Review:
        return Review.of(self.sample, self.study)


@dataclass(frozen=True, repr=False)
class Editor:
    """A study with its train and holdout loans. `obligor.edit` opens one.

    An edit only changes settings, so `card` is always what `build` would fit. Bins count from 0,
    as the rows of `column(name).table()` do. An edit of cuts or groups also locks them.
    """

    now: Version
    saved: Version
    file: StudyFile | None = None
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For each column, why it was changed since the last save."""

    def __repr__(self) -> str:
        name = self.file.path.name if self.file else self.now.sample.prepared.loans.name
        return f"<Editor of {name}: {counted(len(self.changes), 'unsaved change')}>"

    @property
    def card(self) -> Card:
        """The card of the edited study. It is fitted when first asked for."""
        return self.now.review.card

    @property
    def saved_card(self) -> Card:
        """The card of the study as it was opened or last saved."""
        return self.saved.review.card

    @property
    def study(self) -> Study:
        """The edited settings, with the changes and their reasons on record."""
        record = (*self.saved.study.changes, *self.changes)
        return self.now.study.model_copy(update={"changes": record})

    @cached_property
    def names(self) -> Names:
        prepared = self.now.sample.prepared
        return Names(prepared.columns, prepared.loans.name)

    def column(self, name: str) -> Column:
        """One column's bins, with `table()`, `distribution()`, `by_period()` and `plot()`."""
        return Column.of(self.now.sample, self.now.study, self.names.find(name, "to edit"))

    def columns(self) -> pl.DataFrame:
        """A row per column: IV, shape, stability, and whether it is on the card or why not."""
        return column_table(self.now.sample, self.now.study, self.card)

    def gini(self) -> pl.DataFrame:
        """Each stage's Gini with its interval, beside the saved card's. Test is never there."""
        return gini_table(self.now.review, self.saved.review)

    def cautions(self) -> list[Caution]:
        """What to look at on the card, the serious first."""
        now = self.now
        found = list(card_cautions(now.review, self.saved.review, now.study))
        for each in self.card.characteristics:
            if column := viewable(now.sample, now.study, each.name):
                found += bin_cautions(column)
        return sorted(found, key=lambda each: not each.is_serious)

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """What differs from the saved study: one record for each column."""
        before, after = self.saved.study, self.now.study
        found = []
        for name in changes.changed_columns(before, after):
            sentences = changes.choice_change(before, after, name)
            if (old := changes.own_settings(before, name)) != changes.own_settings(after, name):
                was = viewable(self.saved.sample, before, name)
                sentences += changes.bin_changes(was, self.column(name), old)
            text = " ".join(sentences) or "Settings restated, with the same bins."
            found.append(Change(column=name, change=text, reason=self.reasons.get(name, "")))
        return tuple(found)

    def set_cuts(self, name: str, cuts: Iterable[float], *, reason: str = "") -> "Editor":
        """Replace all of a number's cuts."""
        return self._bins(name, reason, edits.with_cuts, cuts)

    def add_cut(self, name: str, at: float | str, *, reason: str = "") -> "Editor":
        """Split a bin at a value."""
        return self._bins(name, reason, edits.with_cut_added, at)

    def move_cut(
        self, name: str, cut: float | str, to: float | str, *, reason: str = ""
    ) -> "Editor":
        """Move the cut that is at `cut` to another value between its neighbours."""
        return self._bins(name, reason, edits.with_cut_moved, cut, to)

    def split(self, name: str, bin: int, *, reason: str = "") -> "Editor":
        """Split an interval or a group where that adds most IV."""
        return self._bins(name, reason, edits.with_split, bin)

    def merge(self, name: str, bin: int, *, reason: str = "") -> "Editor":
        """Merge an interval or a group with the next."""
        return self._bins(name, reason, edits.with_merge, bin)

    def set_groups(self, name: str, groups: Iterable[Any], *, reason: str = "") -> "Editor":
        """Replace all the groups of categories. Those left out go to `other`."""
        return self._bins(name, reason, edits.with_groups, groups)

    def regroup(
        self, name: str, categories: str | Iterable[str], to: edits.Place, *, reason: str = ""
    ) -> "Editor":
        """Move categories to a bin, to a `"new"` one, or to `"other"`."""
        moved = [categories] if isinstance(categories, str) else list(categories)
        return self._bins(name, reason, edits.with_categories_moved, moved, to)

    def place(self, name: str, what: str | float, to: edits.Place, *, reason: str = "") -> "Editor":
        """Put blanks (`"missing"`) or a code in a bin, in their `"own"`, in the `"riskiest"` or
        `"safest"`, or with the `"missing"`."""
        return self._bins(name, reason, edits.with_placed, what, to)

    def set_codes(self, name: str, codes: Iterable[float | str], *, reason: str = "") -> "Editor":
        """Say which values of a number are special codes."""
        return self._bins(name, reason, edits.with_codes, codes)

    def optimise(self, name: str, *, reason: str = "", **limits: Any) -> "Editor":
        """Unlock the bins and find the best, under limits such as `shape` and `max_bins`."""
        return self._bins(name, reason, edits.optimised, limits)

    def lock(self, name: str, *, reason: str = "") -> "Editor":
        """Write the present cuts or groups into the study, so that new data will not move them."""
        return self._bins(name, reason, edits.locked)

    def adopt(self, name: str, *, reason: str = "") -> "Editor":
        """Lock the bins that the card has, which a joint fit may have chosen again."""
        return self._bins(name, reason, edits.adopted, self.card)

    def put_in(self, name: str, *, reason: str = "") -> "Editor":
        """Keep a column on the card, whatever screening and selection say."""
        return self._listed(name, reason, "keep")

    def take_out(self, name: str, *, reason: str = "") -> "Editor":
        """Keep a column off the card."""
        return self._listed(name, reason, "drop")

    def allow(self, name: str, *, reason: str = "") -> "Editor":
        """Make a held-out column a candidate, which selection may still drop."""
        return self._listed(name, reason, "allow")

    def release(self, name: str, *, reason: str = "") -> "Editor":
        """Leave a column to screening and selection."""
        return self._listed(name, reason, None)

    def revert(self, name: str) -> "Editor":
        """Give a column its saved settings again."""
        name, saved = self.names.find(name, "to edit"), self.saved.study
        study = _with_own(self.now.study, name, changes.own_settings(saved, name), saved)
        return self._with(_with_choice(study, name, changes.choice(saved, name)), name, "")

    def restore(self, earlier: "Editor") -> "Editor":
        """An earlier editor's settings, against the study as it is saved now."""
        study = earlier.now.study
        if emptied := {n: FeatureBinning() for n in self.saved.study.bins if n not in study.bins}:
            study = study.model_copy(update={"bins": study.bins | emptied})
        given = earlier.reasons if earlier.saved is self.saved else {}
        reasons = {**self.reasons, **{name: text for name, text in given.items() if text}}
        return replace(self, now=replace(earlier.now, study=study), reasons=reasons)._pruned()

    def because(self, name: str, reason: str) -> "Editor":
        """Give or replace the reason for a column's unsaved change."""
        reasons = {**self.reasons, self.names.find(name, "to edit"): " ".join(reason.split())}
        return replace(self, reasons=reasons)

    def text(self) -> str:
        """The study file as saving would write it."""
        if self.file is None:
            raise ObligorError("This study did not come from a file. Give save a path.")
        return self.file.edited(self.saved.study, self.study, self.names)

    def save(self, path: str | os.PathLike[str] | None = None) -> "Editor":
        """Write the edits into the study file, or into a new file at `path`.

        It returns the editor of the saved study. Go on with that one.
        """
        _ = self.card  # a study that cannot be built is never written
        out = None if path is None else Path(path).expanduser().resolve()
        if out is None or (self.file and out == self.file.path):
            text = self.text()
            assert self.file is not None
            file = self.file.replaced(text) if self.changes else self.file
        else:
            refuse_to_overwrite(out, force=False)
            write_text(out, self._text_at(out))
            file = StudyFile.read(out)
        version = replace(self.now, study=self.study)
        return Editor(version, version, file)

    def _text_at(self, out: Path) -> str:
        if self.file and out.parent != self.file.path.parent:
            raise ObligorError(f"Save the copy beside {self.file.path.name}, whose paths it keeps.")
        if self.now.study.data is None:
            raise ObligorError("A study file must name its data, and these loans are in memory.")
        return self.text() if self.file else study_text(self.study, out.parent)

    def _bins(self, name: str, reason: str, edit: Any, *arguments: Any) -> "Editor":
        column = self.column(name)
        own = changes.own_settings(self.now.study, column.name) | edit(column, *arguments)
        own = {key: value for key, value in own.items() if value is not None}
        study = _with_own(self.now.study, column.name, own, self.saved.study)
        edited = self._with(study, column.name, reason)
        edited.column(name)  # bins that cannot be made are refused now
        return edited

    def _listed(self, name: str, reason: str, key: str | None) -> "Editor":
        name = self.names.find(name, "to edit")
        if key and not has_bins(self.now.sample, name):
            raise ObligorError(f"{quoted(name)} cannot be a feature, so it has no place to choose.")
        return self._with(_with_choice(self.now.study, name, key), name, reason)

    def _with(self, study: Study, name: str, reason: str) -> "Editor":
        edited = replace(self, now=Version(study, self.now.sample.suiting(study, name)))
        if name in study.selection.keep and not edited.column(name).binned.separates:
            raise ObligorError(
                f"{quoted(name)} cannot be kept on the card with one bin, which earns no points. "
                "Split it, or leave it to selection."
            )
        if reason not in (earlier := self.reasons.get(name, "")):
            edited = edited.because(name, f"{earlier.rstrip('.')}. {reason}" if earlier else reason)
        return edited._pruned()

    def _pruned(self) -> "Editor":
        """A reason goes with the change that it explains, or the next change would inherit it."""
        changed = changes.changed_columns(self.saved.study, self.now.study)
        return replace(self, reasons={n: text for n, text in self.reasons.items() if n in changed})


def _with_own(study: Study, name: str, own: dict[str, Any], saved: Study) -> Study:
    bins = {**study.bins, name: FeatureBinning.checked(own, f"The bins of {quoted(name)}")}
    # Saving leaves an emptied heading in the file, for the sake of its comments.
    if not own and name not in saved.bins:
        del bins[name]
    return study.model_copy(update={"bins": bins})


def _with_choice(study: Study, name: str, chosen: str | None) -> Study:
    if chosen == changes.choice(study, name):
        return study
    lists = {
        key: [each for each in getattr(study.selection, key) if each != name]
        + [name] * (key == chosen)
        for key in changes.LISTS
    }
    return study.model_copy(update={"selection": study.selection.model_copy(update=lists)})
