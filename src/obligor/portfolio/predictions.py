"""What a card predicted, against what the payment history then showed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints
from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.data.column_type import as_floats
from obligor.data.table import Source
from obligor.errors import ObligorError, quoted
from obligor.metrics.intervals import CONFIDENCE, Interval, z_of
from obligor.portfolio.behaviour import forward_verdicts, scored_months
from obligor.portfolio.cards import CARD_PD, behaviour_of, is_behavioural, score_months, with_scores
from obligor.portfolio.collecting import ACTIONS, actions
from obligor.portfolio.labelling import BAD, GOOD, IMMATURE, require_fit, verdicts
from obligor.portfolio.panel import NEVER, Fate, Histories, Panel, share
from obligor.portfolio.reading import read_panel
from obligor.study.label import Label
from obligor.study.portfolio import CollectionSettings
from obligor.study.reading import Reading

# Fewer mature bads than this do not show how soon bads emerge.
_FEWEST_FOR_A_CURVE = 50


def predicted_against_actual(
    panel: Source,
    card: CardSource,
    loans: Source | None = None,
    *,
    label: str | Label | None = None,
    by: Literal["cohort", "month", "action"] = "cohort",
    collections: Mapping[str, Any] | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Per cohort: the card's mean PD as `predicted`, and the `actual` bad rate with its interval.

    An application card scores `loans`, and is judged by its own label unless `label` gives one.
    A cohort that is not `mature` is judged against `expected`: its PD, times the share of bads
    that mature cohorts showed by that age. A behavioural card scores every account-month whose
    outcome is known, and can also be judged `by` month or action.
    """
    model = as_card(card)
    book = read_panel(panel, None if isinstance(panel, Panel) else loans, **settings)
    choices = ("cohort", "month", "action") if is_behavioural(model) else ("cohort",)
    if by not in choices:
        raise ObligorError(f"by is {quoted(by)}, but this card takes {' or '.join(choices)}.")
    if is_behavioural(model):
        return behavioural_tables(book, model, CollectionSettings.checked(collections or {}))[by]
    label = Label.named(label) if isinstance(label, str) else label
    if (label := label or (model.outcome.label if model.outcome else None)) is None:
        raise ObligorError(
            'This card does not say which label it predicts. Give one, such as label="fpd30".'
        )
    if model.scale is None:
        raise ObligorError("This card has no scale, so it gives no PD to compare.")
    reading = Reading.checked(settings.get("read") or {})
    return application_table(with_scores(book, model, loans, reading), label)


def _rows(each: Histories, loan: Ints, **columns: Any) -> pl.DataFrame:
    """Predictions and outcomes, with the loan that each is of and its count and weight."""
    sizes = {
        name: as_floats(each.batch[name])[loan] if name in each.batch else np.ones(len(loan))
        for name in ("count", "weight")
    }
    return pl.DataFrame({"loan": loan, **sizes, **columns})


def _sums(rows: pl.DataFrame, key: str) -> list[pl.DataFrame]:
    count, weight, bad = pl.col("count"), pl.col("weight"), pl.col("bad").cast(pl.Float64)
    mass = count * weight
    sums = {
        "loans": count,
        "bads": count * bad,
        "mass": mass,
        "squares": mass * weight,
        "pd_mass": mass * pl.col("pd"),
        "bad_mass": mass * bad,
        "bad_pairs": count * bad * bad.sum().over(key, "loan"),
    }
    return [rows.drop_nulls(key).select(key, **sums).group_by(key).sum()]


def _rates(sums: list[pl.DataFrame], key: str) -> pl.DataFrame:
    """Jeffreys intervals on effective loans.

    An account is bad in each month of the horizon before it defaults, so those months count as
    one. Weights count by Kish's effective size.
    """
    from scipy.special import betaincinv

    mass = pl.col("mass")
    repeats = (pl.col("bad_pairs").sum() / pl.col("bads").sum()).fill_nan(1)
    table = pl.concat(sums).group_by(key).sum().sort(key)
    table = table.select(
        key,
        pl.col("loans", "bads").round().cast(pl.Int64),
        predicted=pl.col("pd_mass") / mass,
        actual=pl.col("bad_mass") / mass,
        effective_loans=mass**2 / pl.col("squares") / repeats,
    )
    size, rate = table["effective_loans"].to_numpy(), table["actual"].to_numpy()
    low, high = (
        betaincinv(size * rate + 0.5, size * (1 - rate) + 0.5, (1 + side * CONFIDENCE) / 2)
        for side in (-1, 1)
    )
    ends = {"low": np.minimum(low, rate), "high": np.maximum(high, rate)}
    return table.with_columns(**ends, expected="predicted", mature=True)


def _finished(table: pl.DataFrame, *first: str) -> pl.DataFrame:
    ratio = pl.when(pl.col("expected") > 0).then(pl.col("actual") / pl.col("expected"))
    rates = ("predicted", "expected", "actual", "low", "high")
    return table.select(
        *first, "mature", "loans", "bads", *rates, ratio.alias("ratio"), "effective_loans"
    )


def application_table(panel: Panel, label: Label) -> pl.DataFrame:
    """Each cohort of a panel that `with_scores` has scored."""
    require_fit(label, panel)
    calendar, horizon = panel.calendar, label.horizon(panel.settings.first_due_mob)

    def tally(each: Histories) -> list[pl.DataFrame]:
        verdict, pd = verdicts(each, label, panel), as_floats(each.batch[CARD_PD])
        young = verdict == IMMATURE
        bad = np.where(young, each.first_reached(label.days) < NEVER, verdict == BAD)
        known = np.where(young, bad | ~each.ended(Fate.CENSORED), bad | (verdict == GOOD))
        loan = np.flatnonzero(known & ~np.isnan(pd))
        return _sums(
            _rows(each, loan, cohort=each.origin[loan], pd=pd[loan], bad=bad[loan]), "cohort"
        )

    table = _rates(panel.fold(tally), "cohort")
    months = table["cohort"].to_numpy()
    mob = np.minimum(calendar.last - months, horizon)
    emerged = pl.Series(_emergence(panel, label, horizon)[mob], nan_to_null=True)
    table = table.with_columns(
        pl.when(emerged.is_not_null()).then(pl.col("bads", "actual", "low", "high")),
        cohort=calendar.names(months),
        mob=mob.astype(np.int64),
        mature=mob == horizon,
        expected=pl.col("predicted") * emerged,
    )
    return _finished(table, "cohort", "mob")


def _emergence(panel: Panel, label: Label, horizon: int) -> Floats:
    """The share of mature loans' bads that had shown by each MOB, or NaN where that is unknown."""

    def tally(each: Histories) -> Floats:
        bad = verdicts(each, label, panel) == BAD
        return each.tally(each.first_reached(label.days)[bad], horizon + 1, bad)

    found = np.full(horizon + 1, np.nan)
    # Only where bad stays bad, and no band takes loans out later, is a part of the rate known.
    if label.kind == "within" and not label.indeterminate_from:
        loans, mass = panel.fold(tally)
        if loans.sum() >= _FEWEST_FOR_A_CURVE:
            found = share(mass.cumsum(), mass.sum())
    found[-1] = 1
    return found


def behavioural_tables(
    panel: Panel, card: Card, bands: CollectionSettings
) -> dict[str, pl.DataFrame]:
    """The account-months with a known outcome, by `cohort`, by `month` and by `action`."""
    outcome, calendar = behaviour_of(card, panel).outcome, panel.calendar
    keys = ("cohort", "month", "action")

    def tally(each: Histories) -> list[list[pl.DataFrame]]:
        verdict = forward_verdicts(each, outcome, calendar.last)
        kept = scored_months(each, outcome) & (verdict <= BAD)
        scored = score_months(each, panel, card, kept)
        loan = each.each_month(np.arange(len(each)))[kept]
        rows = _rows(
            each,
            loan,
            cohort=pl.Series(each.origin[loan]).set(pl.Series(~each.aged[loan]), None),
            month=each.month[kept],
            action=scored.select(actions(scored, bands)).to_series().cast(ACTIONS),
            pd=scored["pd"],
            bad=verdict[kept] == BAD,
        )
        return [[part for key in keys for part in _sums(rows, key)]]

    found = {}
    for key, sums in zip(keys, zip(*panel.fold(tally), strict=True), strict=True):
        table = _rates(list(sums), key)
        names = (
            table[key].cast(pl.String) if key == "action" else calendar.names(table[key].to_numpy())
        )
        found[key] = _finished(table.with_columns(names.alias(key)), key)
    return found


@dataclass(frozen=True)
class Agreement:
    """Several rows of such a table, taken together."""

    bads: int
    expected: float
    actual: float
    ratio: Interval
    """Actual over expected."""


def agreement(rows: pl.DataFrame, repeats: float = 1, curve_bads: int = 0) -> Agreement | None:
    """The rows pooled, or None if they expect no bads.

    `repeats` is how many of the rows one bad account appears in. `curve_bads` is how many
    mature bads gave young cohorts their `expected`, whose error then widens the interval.
    """
    rows = rows.drop_nulls("expected")
    size = rows["effective_loans"].to_numpy() / repeats
    predicted, expected, actual = size @ rows.select("predicted", "expected", "actual").to_numpy()
    if not expected > 0:
        return None
    variance = 1 / (actual + 0.5)
    variance += (predicted / expected - 1) / curve_bads if curve_bads else 0
    factor = math.exp(z_of(CONFIDENCE) * math.sqrt(variance))
    ratio = Interval(
        actual / expected, actual / expected / factor, (actual + 0.5) / expected * factor
    )
    return Agreement(int(rows["bads"].sum()), expected / size.sum(), actual / size.sum(), ratio)
