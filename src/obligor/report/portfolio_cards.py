"""What the portfolio report says of its cards: their predictions, and the collections list."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from obligor.errors import counted
from obligor.portfolio.behaviour import month_number
from obligor.portfolio.cards import behaviour_of
from obligor.portfolio.collecting import ALREADY_BAD, NO_STATUS, TOO_NEW
from obligor.portfolio.predictions import Agreement, agreement
from obligor.portfolio.review import Review
from obligor.report.behaviour_findings import against_dpd, workload_findings
from obligor.report.charts.vintages import prediction_chart
from obligor.report.findings import Finding
from obligor.report.formats import estimate, percent, short, whole
from obligor.report.verdicts import FEW_BADS, NOTABLE_RATIO, SERIOUS_RATIO

RECENT = 12


def card_values(review: Review) -> dict[str, Any]:
    """The values of the two sections. A section without its card gets None."""
    tables = review.tables
    found: dict[str, Any] = {"application": None, "behavioural": None}
    if len(table := tables.get("predicted_actual", pl.DataFrame())):
        found["application"] = {
            "findings": list(_application_findings(review)),
            "chart": prediction_chart(table, "cohort", "Bad rate by cohort, against the card's PD"),
            "has_young": table.filter(~pl.col("mature"))["expected"].count() > 0,
        }
    if card := review.cards.behavioural:
        outcome = behaviour_of(card, review.panel).outcome
        months, past = tables["behaviour_by_month"], tables["behaviour_by_action"]
        title = (
            f"Accounts that went bad within {counted(outcome.horizon, 'month')}, by month scored"
        )
        unscored = {
            ALREADY_BAD: f"Not listed: already {outcome.days}+ days",
            TOO_NEW: f"Not listed: under {counted(outcome.from_mob, 'month')} on book",
            NO_STATUS: "Not listed: no status",
        }
        named = pl.col("action").replace({"none": "No action", **unscored})
        named = named.str.head(1).str.to_uppercase() + named.str.slice(1)
        found["behavioural"] = {
            "outcome": outcome,
            "month": _list_month(review),
            "findings": list(_behavioural_findings(review)),
            "bands": tables["collection_bands"].with_columns(named),
            "rules": _rules(review),
            "past": past.with_columns(
                named,
                share=pl.col("loans") / pl.col("loans").sum(),
                caught=pl.col("bads") / pl.col("bads").sum(),
            ),
            "chart": prediction_chart(months, "month", title) if len(months) else None,
            "workload": against_dpd(review.build) if review.build else [],
            "reasons": [card.reasons.texts.get(c.name, c.name) for c in card.characteristics],
        }
    return found


def _rules(review: Review) -> str:
    bands = review.study.collections

    def rule(pd: float, days: int = 0) -> str:
        return f"a PD of {short(pd * 100)}%" + f" and {counted(days, 'day')} past due" * (days > 0)

    return (
        f"Contact starts at {rule(bands.contact_pd)}, restructuring at "
        f"{rule(bands.restructure_pd, bands.restructure_days)}, and legal action at "
        f"{rule(bands.legal_pd, bands.legal_days)}."
    )


def _list_month(review: Review) -> str:
    calendar = review.panel.calendar
    return calendar.phrase(
        calendar.name(month_number(review.study.collections.as_of, review.panel))
    )


def card_findings(review: Review) -> Iterator[Finding]:
    if "predicted_actual" in review.tables:
        yield from _application_findings(review)
    if review.cards.behavioural:
        yield from _behavioural_findings(review)


def _judged(found: Agreement, card: str, where: str) -> Finding:
    """Adverse only if the gap is both beyond chance and large enough to matter."""
    ratio, low, high = found.ratio
    figures = (
        f"{percent(found.actual, 2)} went bad against {percent(found.expected, 2)} expected, a "
        f"ratio of {estimate(found.ratio, 'fixed', 2)}"
    )
    if (low or 0) > 1 and ratio >= NOTABLE_RATIO:
        text = f"The {card} card's PDs are too low {where}: {figures}. Recalibrate it."
        return Finding("problem" if ratio >= SERIOUS_RATIO else "attention", text)
    if (high or 1) < 1 and ratio <= 1 / NOTABLE_RATIO:
        return Finding("attention", f"The {card} card's PDs are too high {where}: {figures}.")
    if found.bads < FEW_BADS:
        return Finding(
            "note", f"There are too few bads to test the {card} card {where}: {figures}."
        )
    return Finding("good", f"The {card} card's PDs hold {where}: {figures}.")


def _application_findings(review: Review) -> Iterator[Finding]:
    table, label = review.tables["predicted_actual"], review.label
    assert label is not None
    if review.label_is_assumed:
        yield Finding(
            "attention",
            f"The application card does not say which label it predicts. It is shown beside "
            f"{label.name}, where only the trend can be judged. Name its label with --card-label.",
        )
        return
    mature, young = table.filter("mature"), table.filter(~pl.col("mature"))
    if found := agreement(latest := mature.tail(RECENT)):
        which = "latest " * (len(latest) < len(mature))
        yield _judged(
            found, "application", f"in the {which}{counted(len(latest), 'mature cohort')}"
        )
    else:
        yield Finding("note", f"No cohort is old enough for {label.name}, the card's label.")
    if found := agreement(young, curve_bads=int(mature["bads"].sum())):
        yield _judged(found, "application", "in the younger cohorts so far")


def _behavioural_findings(review: Review) -> Iterator[Finding]:
    bands = {row["action"]: row for row in review.tables["collection_bands"].to_dicts()}
    contact, restructure, legal = (
        whole(bands[each]["accounts"]) for each in ("contact", "restructure", "legal")
    )
    yield Finding(
        "note",
        f"Accounts on the collections list for {_list_month(review)}: {contact} to contact, "
        f"{restructure} to restructure and {legal} for legal action.",
    )
    listed, card = review.collections, review.cards.behavioural
    assert listed is not None
    assert card is not None
    if "balance" in listed and (blank := listed["balance"].null_count()):
        text = f"The list ends with {counted(blank, 'account')} whose balance is blank, by PD."
        yield Finding("attention", text)
    if review.build:
        yield from workload_findings(review.build)
    months = review.tables["behaviour_by_month"].tail(RECENT)
    repeats = min(behaviour_of(card, review.panel).outcome.horizon, max(len(months), 1))
    if found := agreement(months, repeats):
        where = f"over the latest {counted(len(months), 'month')} with outcomes"
        yield _judged(found, "behavioural", where)
