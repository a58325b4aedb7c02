"""The page and its panes, as HTML. Every value is escaped, and nothing is computed here."""

from functools import cache
from typing import Any, get_args

from jinja2 import ChoiceLoader, Environment, PackageLoader

from obligor.card.model import Card
from obligor.card.parts import Characteristic
from obligor.card.rules import bin_labels
from obligor.data.text import cell_text
from obligor.editing.changes import choice
from obligor.editing.column import Column
from obligor.editing.editor import Editor
from obligor.editing.review import bin_cautions
from obligor.errors import ObligorError
from obligor.fitting.filters import blank_share
from obligor.report.page import environment
from obligor.study.binning import Shape
from obligor.workbench.periods import bin_colour, period_chart
from obligor.workbench.session import Session
from obligor.workbench.strip import strip_of


@cache
def _environment() -> Environment:
    """The report's, with its formats and parts, and these templates too."""
    loaders = [PackageLoader("obligor.workbench"), PackageLoader("obligor.report")]
    return environment().overlay(loader=ChoiceLoader(loaders))


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(cell_text=cell_text, **values)


def state(session: Session) -> dict[str, Any]:
    """What the buttons and banners depend on."""
    editor = session.editor
    return {
        "revision": session.revision,
        "fitted": session.is_fitted,
        "undo": bool(session.past),
        "redo": bool(session.future),
        "unsaved": len(editor.changes),
        "unexplained": sum(not change.reason for change in editor.changes),
        "changedOnDisk": editor.file is not None and editor.file.has_changed,
    }


def page(session: Session) -> str:
    editor = session.editor
    sample = editor.now.sample
    return _render(
        "workbench.html",
        title=editor.now.study.title or sample.prepared.loans.name,
        file=editor.file and editor.file.path.name,
        totals=sample.columns.totals,
        first=session.last_refit.columns["column"][0],
    )


def column_list(session: Session) -> str:
    edited = {change.column for change in session.editor.changes}
    return _render("columns.html", columns=session.last_refit.columns.to_dicts(), edited=edited)


def card_pane(session: Session) -> str:
    refit = session.last_refit
    now, saved = refit.editor.now.review, refit.editor.saved.review
    terms = [
        {row["characteristic"]: row for row in each.characteristics().iter_rows(named=True)}
        for each in (now, saved)
    ]
    return _render(
        "card.html",
        now=now,
        saved=saved,
        homes={c.name: c.inputs[0] for each in (saved, now) for c in each.card.characteristics},
        terms=terms[0],
        saved_terms=terms[1],
        cautions=refit.cautions,
        saved_cautions=refit.saved_cautions,
        changes=session.editor.changes,
    )


def points(editor: Editor) -> str:
    """Every row of the card, beside the saved card's."""
    cards = (editor.card, editor.saved_card)
    names = dict.fromkeys(each.name for card in cards for each in card.characteristics)
    rows = {name: [_points(card, name) for card in cards] for name in names}
    return _render("points.html", cards=cards, characteristics=rows)


def changes(editor: Editor) -> str:
    return _render("changes.html", changes=editor.changes)


def column_pane(session: Session, name: str) -> str:
    """One column. What rests on the card is left blank until that is refitted."""
    editor, refit = session.editor, session.last_refit
    (row,) = refit.columns.filter(column=name).to_dicts()
    change = next((each for each in editor.changes if each.column == name), None)
    shared = {
        "name": name,
        "fate": row,
        "choice": choice(editor.now.study, name),
        "change": change,
        "history": [each for each in editor.saved.study.changes if each.column == name],
    }
    try:
        column = editor.column(name)
    except ObligorError as error:
        return _render("column.html", column=None, refusal=str(error), **shared)
    return _render(
        "column.html",
        **shared,
        **_evidence(column),
        is_fitted=session.is_fitted,
        other_bins=_other_bins(refit.editor.card, column) if session.is_fitted else [],
        points=_points(refit.editor.card, name) if session.is_fitted else {},
        saved_points=_points(editor.saved_card, name),
    )


def _evidence(column: Column) -> dict[str, Any]:
    table, labels = column.table(), bin_labels(column.binned.rules)
    by_period, ordinary = column.by_period(), column.ordinary_bins
    over_time = by_period["period"].n_unique() > 1
    return {
        "column": column,
        "bins": table.to_dicts(),
        "strip": strip_of(column, table),
        "colours": [bin_colour(index, ordinary) for index in range(len(labels))],
        "periods": period_chart(by_period, labels, ordinary) if over_time else None,
        "blank_share": blank_share(column.tally),
        "notes": [*column.binned.notes, *(each.text for each in bin_cautions(column))],
        "shapes": get_args(Shape),
    }


def _other_bins(card: Card, column: Column) -> list[Characteristic]:
    """The characteristics that use the column, but not in the bins that are drawn."""
    using = (each for each in card.characteristics if column.name in each.inputs)
    return [each for each in using if each.rules != column.binned.rules]


def _points(card: Card, name: str) -> dict[str, int]:
    """Points by the label of each bin. Empty if the column is not on the card."""
    own = (each for each in card.characteristics if each.name == name)
    return {label: b.points for c in own for label, b in zip(c.labels, c.bins, strict=True)}
