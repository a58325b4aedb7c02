"""Good, bad, indeterminate or immature: each loan's label, and a table to choose one by."""

from collections.abc import Iterable
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.data.table import Source
from obligor.engine import Rows
from obligor.engine.spark_tables import as_table
from obligor.errors import ObligorError
from obligor.portfolio.panel import (
    LOANS,
    MASS,
    NEVER,
    UNKNOWN,
    Fate,
    Histories,
    Panel,
    result,
    share,
)
from obligor.portfolio.reading import read_panel
from obligor.study.label import DAYS_IN_MONTH, Label
from obligor.study.panel import USUAL_LABELS, LabelChoice
from obligor.study.settings import given

VERDICTS = 7
GOOD, BAD, IN_BAND, CENSORED, NO_STATUS, NO_AGE, IMMATURE = range(VERDICTS)
OUTCOMES = pl.Enum(["good", "bad", "indeterminate", "immature"])
_OUTCOMES = pl.Series(["good", "bad", *["indeterminate"] * 4, "immature"], dtype=OUTCOMES)
LEFT_OUT = {
    "in the band": "indeterminate, late, but short of bad",
    "vanished": "indeterminate, lost from sight before the horizon",
    "no status": "indeterminate, no status in the months that count",
    "unknown early history": "indeterminate, early months not in the payment history",
    "too young": "immature, too young for the horizon",
}
"""Each `reason`, and its step in a waterfall of exclusions."""
_WHY = list(LEFT_OUT)
_REASONS = pl.Series([*_WHY[:2], *_WHY], dtype=pl.Enum(_WHY))  # good and bad are blanked later
_SHORTEST_MONTH, _LONGEST_MONTH = 28, 31


def outcome_columns(verdicts: Ints) -> dict[str, pl.Series]:
    """`outcome`, `bad` as 1, 0 or null, and the `reason` for a null."""
    index = pl.Series(verdicts.astype(np.uint32))
    known = index <= BAD
    return {
        "outcome": _OUTCOMES.gather(index),
        "bad": index.cast(pl.Int8).set(~known, None),
        "reason": _REASONS.gather(index).set(known, None),
    }


def labels(
    panel: Source, label: str | Label, *, indeterminate_from: int | None = None, **settings: Any
) -> Any:
    """One row per loan: `id`, `originated`, `outcome`, `bad` and `reason`.

    `label` is a name such as `fpd30`, `dpd30_within_mob3` or `dpd90_at_mob6`. A loan too young
    for it is immature even if it is already late, since keeping only the bad ones among young
    loans would inflate the bad rate. A panel on Spark gives a Spark DataFrame.
    """
    book = read_panel(panel, **settings)
    definition = Label.named(label) if isinstance(label, str) else label
    definition = definition.model_copy(update=given({"indeterminate_from": indeterminate_from}))
    return as_table(label_rows(book, definition))


def label_rows(book: Panel, definition: Label) -> Rows:
    """The rows of `labels`, left where the panel is."""
    require_fit(definition, book)

    def label_loans(each: Histories) -> pl.DataFrame:
        origin = book.calendar.values(each.origin)
        origin = origin.scatter(np.flatnonzero(each.of_loans("unknown_age")), None)
        known = {"id": each.batch["id"], "originated": origin}
        weights = {name: each.batch[name] for name in ("weight", "count") if name in each.batch}
        return pl.DataFrame(known | outcome_columns(verdicts(each, definition, book)) | weights)

    return book.derive(label_loans)


def verdicts(each: Histories, label: Label, panel: Panel) -> Ints:
    """Each loan's verdict, from GOOD to IMMATURE."""
    due = panel.settings.first_due_mob
    horizon = label.horizon(due)
    band = label.indeterminate_from or label.days
    censored = each.ended(Fate.CENSORED) & (each.end_mob < horizon)
    exited = (each.ended(Fate.CLOSED) | each.ended(Fate.WRITTEN_OFF)) & (each.end_mob <= horizon)
    if label.kind == "within":
        bad, in_band = (each.first_reached(days) <= horizon for days in (label.days, band))
        blank = each.late.loan[(each.late.dpd == UNKNOWN) & (each.late.mob <= horizon)]
        rows = each.origin + horizon - each.of_loans("first") + 1
        unseen = (np.bincount(blank, minlength=len(each)) >= rows) & ~exited
    else:
        if label.kind == "at":
            dpd = np.where(exited, 0, each.dpd_at(np.minimum(each.end_mob, horizon)))
            dpd = np.where(exited & each.ended(Fate.WRITTEN_OFF), label.days, dpd)
        else:
            dpd, undecided = _first_instalment(each, label.days, due, horizon)
            censored &= undecided
        bad, in_band, unseen = dpd >= label.days, dpd >= band, dpd < 0
    young = each.origin + horizon > panel.calendar.last
    return np.select(
        [~each.aged, young, bad, censored, unseen, in_band],
        [NO_AGE, IMMATURE, BAD, CENSORED, NO_STATUS, IN_BAND],
        GOOD,
    )


def _first_instalment(
    each: Histories, days: int, due: int, horizon: int
) -> tuple[Ints, np.ndarray]:
    """The most days that the first instalment was seen unpaid, and where sight of it was lost.

    It is still unpaid while days past due keep rising and are as old as it would be.
    """
    worst = np.zeros(len(each), dtype=np.intp)
    unpaid, lost = np.ones(len(each), dtype=bool), np.zeros(len(each), dtype=bool)
    for mob in range(due, horizon + 1):
        dpd, over = each.dpd_at(mob), each.end_mob <= mob
        worst[unpaid & over & each.ended(Fate.WRITTEN_OFF)] = days
        unpaid &= (worst < days) & ~(over & each.ended(Fate.CLOSED) & (dpd <= 0))
        lost |= unpaid & (dpd < 0)
        unpaid &= (dpd > worst) & (dpd > _SHORTEST_MONTH * (mob - due))
        worst = np.where(unpaid, dpd, worst)
    return np.where(lost, UNKNOWN, worst), lost


def misfit(label: Label, panel: Panel) -> str | None:
    """Why the product cannot show this label, with one that it can."""
    if label.mob is None:
        return None
    settings, term = panel.settings, panel.longest_term
    due = settings.first_due_mob
    if label.is_write_off:
        unseen = "no column shows write-offs. Name panel.write_off or panel.exit."
        return None if settings.shows_write_offs else unseen
    if term is not None and label.mob > term:
        days = min(label.days, DAYS_IN_MONTH * (term - due))
        fits = f"dpd{days}_{label.kind}_mob{term}" if days > 0 else f"fpd{DAYS_IN_MONTH}"
        return f"the longest term is {term} months. Use {fits}, which fits."
    stated_age = settings.originated or settings.mob
    if stated_age and label.days > _LONGEST_MONTH * (label.mob - due + 1):
        mob = due + ceil(label.days / DAYS_IN_MONTH)
        fits = f"dpd{label.days}_{label.kind}_mob{mob}"
        return (
            f"the first instalment falls due at MOB {due}, so no loan is {label.days} days late "
            f"by MOB {label.mob}. Use {fits if mob <= (term or mob) else 'fpd30'}, which fits."
        )
    return None


def require_fit(label: Label, panel: Panel) -> None:
    """Refuse a label that the product cannot reach."""
    if why := misfit(label, panel):
        raise ObligorError(f"The label {label.name} cannot be reached: {why}")


def compare_labels(
    panel: Source,
    names: Iterable[str] | None = None,
    *,
    indeterminate_from: int | None = None,
    eventual_days: int | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Per label: the loans seasoned enough, the bad rate, and the share of eventual bads caught.

    `caught` is measured for every label on the same loans, those old enough for the slowest
    label that any loan is old enough for. `confirmed` is the share of its bads there that are
    eventual bads.
    """
    book = read_panel(panel, **settings)
    asked = {"indeterminate_from": indeterminate_from, "eventual_days": eventual_days}
    choice = LabelChoice.checked(given({"names": names, **asked}))
    chosen = [Label.named(name) for name in choice.names or USUAL_LABELS]
    if not choice.names:
        chosen = [label for label in chosen if not misfit(label, book)]
    band = choice.indeterminate_from or NEVER
    chosen = [Label.named(each.name, band if band < each.days else None) for each in chosen]
    for label in chosen:
        require_fit(label, book)
    horizons = [label.horizon(book.settings.first_due_mob) for label in chosen]
    last = book.calendar.last
    oldest = max(book.fold(lambda each: [int((last - each.origin[each.aged]).max(initial=0))]))
    slowest = max((horizon for horizon in horizons if horizon <= oldest), default=0)

    def tally(each: Histories) -> Floats:
        old = each.origin + slowest <= last
        group = old * (1 + (each.first_reached(choice.eventual_days) < NEVER))
        cells = (verdicts(each, label, book) * 3 + group for label in chosen)
        return np.stack(
            [each.tally(cell, 3 * VERDICTS, np.arange(len(each))) for cell in cells], axis=1
        )

    loans, mass = book.fold(tally).reshape(2, len(chosen), VERDICTS, 3)[[LOANS, MASS]]
    loans, total = loans.sum(axis=2), mass.sum(axis=2)
    columns = {
        "label": [label.name for label in chosen],
        "meaning": [label.meaning for label in chosen],
        "horizon": horizons,
        "seasoned": loans[:, :NO_AGE].sum(axis=1),
        "goods": loans[:, GOOD],
        "bads": loans[:, BAD],
        "indeterminate": loans[:, IN_BAND:IMMATURE].sum(axis=1),
        "immature": loans[:, IMMATURE],
        "bad_rate": share(total[:, BAD], total[:, GOOD] + total[:, BAD]),
        "caught": share(mass[:, BAD, 2], mass[:, :NO_AGE, 2].sum(axis=1)),
        "confirmed": share(mass[:, BAD, 2], mass[:, BAD, 1:].sum(axis=1)),
    }
    return result(columns, ("seasoned", "goods", "bads", "indeterminate", "immature"))
