"""Whom to call first: a behavioural card's accounts, by the balance that each puts at risk."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.card.scoring import FLAG_SEPARATOR
from obligor.data.table import Source
from obligor.errors import ObligorError, counted
from obligor.portfolio.behaviour import month_number, open_months, scored_months
from obligor.portfolio.cards import behaviour_of, score_months
from obligor.portfolio.panel import Histories, Panel, result
from obligor.portfolio.reading import read_panel
from obligor.study.portfolio import CollectionSettings
from obligor.study.settings import given

ACTIONS = pl.Enum(["legal", "restructure", "contact", "none"])
ALREADY_BAD, TOO_NEW, NO_STATUS = "already bad", "too new", "no status"
"""Why an open account is not on the list."""
SHORT_HISTORY = "short history"


def actions(rows: pl.DataFrame, bands: CollectionSettings) -> pl.Expr:
    """The gravest action whose PD and days past due an account has both reached."""
    pd, dpd = pl.col("pd"), pl.col("dpd")
    owes = (pl.col("balance") > 0).fill_null(True) if "balance" in rows else pl.lit(True)
    return (
        pl.when(~owes | (pd < bands.contact_pd))
        .then(pl.lit("none"))
        .when((pd >= bands.legal_pd) & (dpd >= bands.legal_days))
        .then(pl.lit("legal"))
        .when((pd >= bands.restructure_pd) & (dpd >= bands.restructure_days))
        .then(pl.lit("restructure"))
        .otherwise(pl.lit("contact"))
        .cast(ACTIONS)
    )


def collections_list(
    panel: Source,
    card: CardSource,
    *,
    as_of: date | str | int | None = None,
    collections: CollectionSettings | Mapping[str, Any] | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Every account that a behavioural card scores in one month, by default the latest.

    The rows are in order of `at_risk`, which is PD × balance, or without balances of PD. Each has
    an `action`, its reasons and the card's inputs. `collections` is that section of a study.
    """
    book, model = read_panel(panel, **settings), as_card(card)
    chosen = CollectionSettings.checked({**dict(collections or {}), **given({"as_of": as_of})})
    behaviour, month = behaviour_of(model, book), month_number(chosen.as_of, book)
    outcome = behaviour.outcome
    needed = max(each.history for each in behaviour.features or ())
    _refuse_short_extract(book, month, needed, outcome.from_mob)

    def rows(each: Histories) -> pl.DataFrame:
        kept = scored_months(each, outcome) & (each.month == month)
        scored = score_months(each, book, model, kept, chosen.reasons)
        short = pl.Series(each.each_month(_cut_short(each, month, needed))[kept])
        flags = [pl.col("flags").replace("", None), pl.when(short).then(pl.lit(SHORT_HISTORY))]
        joined = pl.concat_str(flags, separator=FLAG_SEPARATOR, ignore_nulls=True)
        return scored.with_columns(flags=joined)

    table = book.table(rows)
    table = table.with_columns(
        action=actions(table, chosen), month=pl.lit(book.calendar.name(month))
    )
    if "balance" in table:
        table = table.with_columns(at_risk=pl.col("pd") * pl.col("balance").clip(0))
    order = [name for name in ("at_risk", "pd", "dpd") if name in table]
    table = table.sort(order, descending=True, nulls_last=True, maintain_order=True)
    first = ("id", "month", "action", "at_risk", "pd", "balance", "dpd", "score")
    names = [name for name in first if name in table]
    names += [name for name in table.columns if name.startswith("reason_")]
    return table.select(*names, pl.exclude(names)).with_row_index("rank", offset=1)


def _cut_short(each: Histories, month: int, needed: int) -> Mask:
    """Accounts that are older than the panel, which holds too few of their months."""
    found: Mask = ~each.aged & (month - each.of_loans("first") + 1 < needed)
    return found


def _refuse_short_extract(panel: Panel, month: int, needed: int, from_mob: int) -> None:
    """Given only the latest months, every account would look as if it had never been late."""

    def tally(each: Histories) -> Ints:
        now = open_months(each) & (each.month == month)
        short = _cut_short(each, month, needed)
        short |= each.batch["unknown_age"].to_numpy() & (month - each.origin < from_mob)
        return np.array([(now & each.each_month(short)).sum(), now.sum()])

    short, accounts = panel.fold(tally).tolist()
    if short > accounts / 2:
        raise ObligorError(
            f"The card needs {counted(max(needed, from_mob + 1), 'month')} of history, but "
            f"{panel.name} has fewer for {short:,} of the {accounts:,} accounts open in "
            f"{panel.calendar.phrase(panel.calendar.name(month))}. Give the whole history."
        )


def collection_bands(
    listed: pl.DataFrame, panel: Panel, card: Card, settings: CollectionSettings
) -> pl.DataFrame:
    """The list's accounts by action, then the open accounts that the card does not score."""
    loans = pl.col("count") if "count" in listed else pl.repeat(1.0, pl.len())
    mass = loans * (pl.col("weight") if "weight" in listed else 1.0)
    sums = {"accounts": loans.sum(), "mean_pd": (mass * pl.col("pd")).sum() / mass.sum()}
    if "balance" in listed:
        sums |= {name: (mass * pl.col(name).clip(0)).sum() for name in ("balance", "at_risk")}
    found = listed.group_by("action").agg(**sums).cast({"action": pl.String})
    every = pl.DataFrame({"action": ACTIONS.categories})
    scored = every.join(found, "action", "left", maintain_order="left")
    scored = scored.with_columns(pl.exclude("action", "mean_pd").fill_null(0))
    both = pl.concat([scored, _unscored(panel, card, settings)], how="diagonal_relaxed")
    return both.with_columns(pl.col("accounts").round().cast(pl.Int64))


def _unscored(panel: Panel, card: Card, settings: CollectionSettings) -> pl.DataFrame:
    outcome, month = behaviour_of(card, panel).outcome, month_number(settings.as_of, panel)
    why = (ALREADY_BAD, NO_STATUS, TOO_NEW)

    def tally(each: Histories) -> Floats:
        left = open_months(each) & (each.month == month) & ~scored_months(each, outcome)
        dpd, loan = each.dpd[left], each.each_month(np.arange(len(each)))[left]
        group = np.select([dpd >= outcome.days, dpd < 0], [0, 1], 2)
        owed = each.of_months("balance")[left].clip(0) if "balance" in each.batch else group * 0.0
        owed = each.weighed(owed, None if each.mass is None else each.mass[loan])
        return np.stack([each.tally(group, len(why), loan)[0], np.bincount(group, owed, len(why))])

    accounts, balance = panel.fold(tally)
    amounts = {"balance": balance} if "balance" in panel.columns else {}
    return result({"action": why, "accounts": accounts, **amounts}).filter(pl.col("accounts") > 0)
