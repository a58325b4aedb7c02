"""The behavioural table: each open account in each month, as it looked then, and what followed."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from obligor.arrays import Ints, Mask
from obligor.data.dates import parse_dates
from obligor.data.table import Source
from obligor.engine import Rows
from obligor.engine.spark_tables import as_table
from obligor.errors import ObligorError, listed, quoted
from obligor.portfolio import labelling
from obligor.portfolio.panel import MONEY, NEVER, Fate, Histories, Panel
from obligor.portfolio.reading import read_panel
from obligor.study.behaviour import USUAL_FEATURES, Behaviour, ForwardOutcome, PanelFeature
from obligor.study.reading import Reading

_NEEDS = {
    "payment_ratio": ("payment", "due"),
    "utilisation": ("balance", "limit"),
    "balance_ratio": ("balance",),
    "balance_change": ("balance",),
    "origination_score": ("score",),
}


def define_behaviour(panel: Panel, behaviour: Behaviour | Mapping[str, Any] | None) -> Behaviour:
    """The definition with its features spelt out, which is what a card stores."""
    if not isinstance(behaviour, Behaviour):
        behaviour = Behaviour.checked(behaviour or {})

    def lacking(feature: PanelFeature) -> list[str]:
        return [f"panel.{n}" for n in _NEEDS.get(feature.kind, ()) if n not in panel.columns]

    if behaviour.features is None:
        usual = (PanelFeature(kind=kind, months=months) for kind, months in USUAL_FEATURES)
        return behaviour.model_copy(update={"features": [f for f in usual if not lacking(f)]})
    for feature in behaviour.features:
        if absent := lacking(feature):
            raise ObligorError(
                f"The feature {feature.name} needs {listed(absent)}. Name "
                f"{'those columns' if len(absent) > 1 else 'that column'} of the payment history."
            )
    return behaviour


def behaviour_table(
    panel: Source, behaviour: Behaviour | Mapping[str, Any] | None = None, **settings: Any
) -> Any:
    """One row per open account and month: `id`, `month`, features, `outcome`, `bad`, `reason`.

    A month whose horizon runs past the panel is immature, even if the account has gone bad.
    An account that closes within the horizon is good, and one that vanishes is indeterminate.
    A panel on Spark gives a Spark DataFrame.
    """
    book = read_panel(panel, **settings)
    return as_table(behaviour_rows(book, define_behaviour(book, behaviour)))


def behaviour_rows(book: Panel, definition: Behaviour) -> Rows:
    """The rows of `behaviour_table`, left where the panel is."""

    def rows(each: Histories) -> pl.DataFrame:
        scored = scored_months(each, definition.outcome)
        verdicts = forward_verdicts(each, definition.outcome, book.calendar.last)[scored]
        table = feature_rows(each, definition, book, scored)
        return table.with_columns(**labelling.outcome_columns(verdicts))

    return book.derive(rows)


def behaviour_features(
    panel: Source,
    behaviour: Behaviour | Mapping[str, Any] | None = None,
    *,
    as_of: date | str | int | None = None,
    **settings: Any,
) -> Any:
    """The rows of `behaviour_table` for one month, the latest by default, without an outcome."""
    book = read_panel(panel, **settings)
    definition, month = define_behaviour(book, behaviour), month_number(as_of, book)

    def rows(each: Histories) -> pl.DataFrame:
        scored = scored_months(each, definition.outcome) & (each.month == month)
        return feature_rows(each, definition, book, scored)

    return as_table(book.derive(rows))


def month_number(as_of: date | str | int | None, panel: Panel) -> int:
    """A month as a person wrote it, or by default the panel's last, as a whole number."""
    calendar = panel.calendar
    if as_of is None:
        return calendar.last
    text = str(as_of).strip()
    if calendar.dated:
        day = parse_dates(pl.Series([text]), None, Reading().century_from)[0]
        text = "" if day is None else calendar.name(day.year * 12 + day.month - 1)
    months = {calendar.name(month): month for month in range(calendar.first, calendar.last + 1)}
    if text not in months:
        raise ObligorError(
            f"as_of (--as-of) is {quoted(as_of)}, which is not a month of {panel.name}. Give one "
            f"from {calendar.name(calendar.first)} to {calendar.name(calendar.last)}."
        )
    return months[text]


def open_months(each: Histories) -> Mask:
    """The months at whose end the account was still open."""
    exited = each.ended(Fate.CLOSED) | each.ended(Fate.WRITTEN_OFF)
    # Only later months show that a loan which stopped at zero balance had closed.
    last = each.of_loans("end") - (exited & ~each.batch["inferred"].to_numpy())
    found: Mask = each.month <= each.each_month(last)
    return found


def scored_months(each: Histories, outcome: ForwardOutcome) -> Mask:
    """Open months with a status short of bad. Of unknown age, months since first seen count."""
    seasoned = each.month >= each.each_month(each.origin + outcome.from_mob)
    scored: Mask = open_months(each) & seasoned & (each.dpd >= 0) & (each.dpd < outcome.days)
    return scored


def forward_verdicts(each: Histories, outcome: ForwardOutcome, last_month: int) -> Ints:
    """Each loan-month's verdict on the months that follow it."""
    rows = np.arange(len(each.dpd))
    to_end = each.each_month(each.of_loans("end")) - each.month
    ahead = np.minimum(to_end, outcome.horizon)

    def next_row(marked: Mask) -> Ints:
        """How many rows later the next marked one is."""
        later = np.roll(np.where(marked, rows, len(rows) + NEVER), -1)
        later[-1:] = len(rows) + NEVER
        steps: Ints = np.minimum.accumulate(later[::-1])[::-1] - rows
        return steps

    def ends(fate: Fate, within: int) -> Mask:
        found: Mask = each.each_month(each.ended(fate)) & (to_end <= within)
        return found

    in_loan = np.minimum(ahead, each.each_month(each.starts + each.lengths - 1) - rows)
    bad = (next_row(each.dpd >= outcome.days) <= in_loan) | ends(Fate.WRITTEN_OFF, outcome.horizon)
    unseen = (next_row(each.dpd >= 0) > in_loan) & ~ends(Fate.CLOSED, outcome.horizon)
    young = each.month + outcome.horizon > last_month
    return np.select(
        [young, bad, ends(Fate.CENSORED, outcome.horizon - 1), unseen],
        [labelling.IMMATURE, labelling.BAD, labelling.CENSORED, labelling.NO_STATUS],
        labelling.GOOD,
    )


def feature_rows(each: Histories, behaviour: Behaviour, panel: Panel, kept: Mask) -> pl.DataFrame:
    """The `kept` loan-months, each with its features."""
    loan = each.each_month(np.arange(len(each)))
    fixed = ("id", "origin", "unknown_age", "score", "weight", "count")
    months = each.batch.select(name for name in fixed if name in each.batch)[loan].with_columns(
        *(
            pl.Series(name, each.of_months(name), nan_to_null=True)
            for name in MONEY
            if name in each.batch
        ),
        loan=pl.Series(loan).set_sorted(),
        month=each.month,
        dpd=pl.Series(each.dpd).set(pl.Series(each.dpd < 0), None),
    )
    features = {f.name: _feature(f) for f in behaviour.features or ()}
    carried = [name for name in ("balance", "weight", "count") if name in months]
    table = months.select("id", "month", *carried, **features).filter(kept)
    return table.with_columns(month=panel.calendar.values(table["month"].to_numpy()))


def _feature(feature: PanelFeature) -> pl.Expr:
    """Every operation here looks back only: a shift, or a rolling or cumulative total."""
    dpd, balance, months = pl.col("dpd"), pl.col("balance"), feature.months

    def total(values: pl.Expr) -> pl.Expr:
        if months is None:
            return values.cum_sum().over("loan")
        # Added month by month: a running window would leave specks that depend on other loans.
        return pl.sum_horizontal(earlier(values, step) for step in range(months))

    def earlier(values: pl.Expr, step: int | None) -> pl.Expr:
        return pl.when(pl.col("loan").shift(step or 0) == pl.col("loan")).then(
            values.shift(step or 0)
        )

    def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
        return pl.when(whole > 0).then(part / whole)

    match feature.kind:
        case "dpd":
            return dpd
        case "worst_dpd" if months is None:
            return dpd.cum_max().over("loan")
        case "worst_dpd":
            return pl.max_horizontal(earlier(dpd, step) for step in range(months or 1))
        case "months_late":
            return total((dpd > 0).fill_null(False).cast(pl.Int32))
        case "dpd_change":
            return dpd - earlier(dpd, months)
        case "months_since_late":
            return pl.col("month") - pl.when(dpd > 0).then("month").forward_fill().over("loan")
        case "payment_ratio":
            both = pl.col("payment").is_not_null() & pl.col("due").is_not_null()
            paid, due = (total(pl.when(both).then(n).otherwise(0.0)) for n in ("payment", "due"))
            return ratio(paid, due)
        case "utilisation":
            return ratio(balance, pl.col("limit"))
        case "balance_ratio":
            return ratio(balance, balance.cum_max().over("loan"))
        case "balance_change":
            return ratio(balance, earlier(balance, months)) - 1
        case "mob":
            return pl.when(~pl.col("unknown_age")).then(pl.col("month") - pl.col("origin"))
        case "origination_score":
            return pl.col("score")
