"""Ages and exits that the rows leave open, and the count of every fault with its rule."""

from collections import Counter

import numpy as np
import polars as pl

from obligor.engine import Batch
from obligor.errors import ObligorError, quoted
from obligor.portfolio.panel import Calendar, Fate, Histories
from obligor.study.panel import PanelSettings

_GAP_RULES = {
    "absent": "Absent in roll rates, and left out of that month's other rates",
    "carry": "Given the status of the month before",
}
_VANISHED_RULES = {
    "censor": "Unknown from then on, never good; one that was bad stays bad",
    "closed": "Taken as repaid in the next month",
}
_UNAGED = "Left out of labels and vintages; kept in roll rates and monthly figures"


def settle_loans(loans: Batch, settings: PanelSettings, calendar: Calendar, name: str) -> Batch:
    """Give each loan an age and a fate, and a column for each fault."""
    first, end, fate = pl.col("first"), pl.col("end"), pl.col("fate")
    if "origin" in loans:
        origin = pl.col("origin")
        unknown, early = origin.is_null(), (origin < calendar.start).fill_null(False)
        if len(future := loans.filter(origin > end.clip(first) + 1)):
            raise ObligorError(
                f"{name}: loan {quoted(future['id'].min())} was originated after its history "
                "ends. Check panel.originated or panel.mob."
            )
    else:
        origin, unknown, early = first, first == calendar.first, pl.lit(False)
    origin = origin.fill_null(first).clip(upper_bound=calendar.last)
    aged = ~(unknown | early)
    loans = loans.with_columns(origin=origin, aged=aged, unknown_age=unknown, before_panel=early)
    first_mob = first - pl.col("origin")
    loans = loans.with_columns(
        before_origin=(-first_mob).clip(0),
        gaps=pl.col("gaps") + pl.col("aged") * (first_mob - settings.first_due_mob).clip(0),
        transferred=fate == Fate.CENSORED.value,
    )
    loans = _settle_stops(loans, settings, calendar)
    for fault, setting, what, other in (
        ("gaps", settings.gaps, "has a month without a status", '"absent" or "carry"'),
        ("vanished", settings.vanished, "stops with no known exit", '"censor" or "closed"'),
    ):
        if setting == "refuse" and len(found := loans.filter(pl.col(fault).cast(pl.Boolean))):
            raise ObligorError(
                f"{name}: loan {quoted(found['id'].min())} {what}. Mend it, or set "
                f"panel.{fault} to {other}."
            )
    return loans


def _settle_stops(loans: Batch, settings: PanelSettings, calendar: Calendar) -> Batch:
    """A loan that stops while current is repaid if it owes nothing, or has run its term."""
    each = Histories(loans)
    end = each.of_loans("end")
    stopped = each.ended(Fate.OPEN) & (end < calendar.last)
    current = stopped & (each.dpd_at(end - each.origin) == 0)
    cleared = matured = np.zeros(len(loans), dtype=bool)
    if "balance" in loans:
        last_row = each.starts + np.maximum(end - each.of_loans("first"), 0)
        cleared = current & (each.of_months("balance")[last_row] <= 0)
    if "term" in loans:
        matured = current & ~cleared & (each.end_mob >= each.of_loans("term"))
    vanished = stopped & ~cleared & ~matured
    taken = vanished & (settings.vanished == "closed")
    fate = np.select(
        [cleared | matured | taken, vanished], [Fate.CLOSED, Fate.CENSORED], each.of_loans("fate")
    )
    return loans.with_columns(
        fate=fate.astype(np.int8),
        end=(end + (matured | taken)).astype(np.int32),
        vanished=vanished,
        inferred=cleared | matured,
    )


def rules(settings: PanelSettings) -> dict[str, tuple[str, str, str]]:
    """Each fault's description, its unit and the rule that is applied."""
    return {
        "repeats": ("Repeated loan-months", "rows", "The more delinquent row was kept"),
        "gaps": ("Months without a status", "loan-months", _GAP_RULES.get(settings.gaps, "")),
        "vanished": (
            "Loans that stop with no known exit",
            "loans",
            _VANISHED_RULES.get(settings.vanished, ""),
        ),
        "inferred": (
            "Loans that stop while current, at zero balance or full term",
            "loans",
            "Taken as repaid",
        ),
        "transferred": ("Loans sold or transferred", "loans", _VANISHED_RULES["censor"]),
        "after_exit": (
            "Statuses after a loan's exit",
            "rows",
            "The first exit stands; later recoveries and write-off amounts still count",
        ),
        "unknown_age": ("Loans of unknown age", "loans", _UNAGED),
        "before_panel": ("Loans whose early months precede the panel", "loans", _UNAGED),
        "before_origin": (
            "Months before a loan's origination",
            "loan-months",
            "Kept in monthly figures; lateness in them counts from MOB 0",
        ),
        "unmatched": ("Loans missing from the loan table", "loans", "Kept, with blank columns"),
        "no_history": ("Loans in the loan table with no history", "loans", "Left out"),
        "no_amount": ("Loans without an amount", "loans", "Left out of rates by amount"),
        "no_balance": ("Open months without a balance", "loan-months", "Left out of balances"),
        "no_weight": ("Loans with zero weight or count", "loans", "Left out"),
    }


def count_faults(loans: Batch, settings: PanelSettings) -> Counter[str]:
    """The faults in one batch of settled loans."""
    counts = Counter({key: int(loans[key].sum()) for key in rules(settings) if key in loans})
    if "amount" in loans:
        counts["no_amount"] = loans["amount"].null_count()
    if "balance" in loans:
        each = Histories(loans)
        is_open = each.month < each.each_month(each.of_loans("end") + each.ended(Fate.OPEN))
        blank = np.isnan(each.of_months("balance")) & (each.dpd >= 0)
        counts["no_balance"] = int((blank & is_open).sum())
    return counts


def fault_table(counts: Counter[str], settings: PanelSettings) -> pl.DataFrame:
    """The faults that occur."""
    rows = [
        (key, what, counts[key], unit, rule)
        for key, (what, unit, rule) in rules(settings).items()
        if counts[key]
    ]
    text = pl.String
    schema = {"fault": text, "description": text, "count": pl.Int64, "unit": text, "rule": text}
    return pl.DataFrame(rows, schema, orient="row")
