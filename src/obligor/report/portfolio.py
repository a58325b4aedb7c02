"""The portfolio report."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import polars as pl

from obligor.portfolio import triangle
from obligor.portfolio.cohorts import WRITTEN_OFF
from obligor.portfolio.review import Review
from obligor.report import portfolio_findings as words
from obligor.report.charts import vintages as charts
from obligor.report.charts.chart import ORANGE, SKY, VERMILION, Chart
from obligor.report.charts.periods import SERIES_COLOURS, grouped_chart, line_chart
from obligor.report.page import render
from obligor.report.portfolio_cards import card_values

_SHOWN_MOBS = (1, 2, 3, 4, 5, 6, 9, 12, 15, 18, 24, 30, 36, 48, 60, 84, 120)
_SEGMENT_MOBS = (3, 6, 12)
_FEWEST_FOR_A_CURVE = 50
_LATE_COLOURS = (SKY, ORANGE, VERMILION, "#6b2400")
_BLUES = ("#c3d3e0", "#86b4d4", "#3f8fc0", "#0b5f95", "#06344f", "#9aa5b0")


@dataclass(frozen=True)
class Vintage:
    """One measure's curves and triangle."""

    title: str
    chart: Chart
    mobs: list[int]
    rows: list[dict[str, Any]]
    highest: float


def portfolio_report(review: Review) -> str:
    """The page for one review."""
    tables, settings, calendar = review.tables, review.study.diagnosis, review.panel.calendar
    year = tables["monthly"].tail(words.RECENT_MONTHS)
    patterns = tables["patterns"].with_columns(
        kind=pl.col("pattern").replace(words.KINDS),
        where=pl.col("shape").replace(words.SHAPES),
        segment=pl.concat_str("column", "segment", separator=": "),
    )
    return render(
        "portfolio/report.html",
        title=review.study.title or _title(review),
        review=review,
        panel=review.panel,
        settings=settings,
        tables=tables,
        first=calendar.phrase(calendar.name(calendar.first)),
        last=calendar.phrase(calendar.name(calendar.last)),
        verdict=words.verdict(review),
        findings=words.portfolio_findings(review),
        now=tables["monthly"].row(-1, named=True),
        year=year,
        before=tables["monthly"].tail(words.RECENT_MONTHS + 1).row(0, named=True),
        charge_offs=words.yearly(year, "net_charge_off_rate"),
        margin=words.yearly(year, "risk_adjusted_margin"),
        projection=review.projection,
        young_loss=words.young_and_mature(review)[0],
        backtest=_backtest(review),
        patterns=patterns,
        vintages=_vintages(review),
        segments=_segments(review),
        rolls=_rolls(tables["roll_rates"]),
        mixes=_mixes(review),
        charts=_charts(review),
        **card_values(review),
    )


def _title(review: Review) -> str:
    return f"Loan book in {review.panel.name}" if review.study.panel.data else "Loan book"


def _measure_title(measure: str) -> str:
    if measure == WRITTEN_OFF:
        return "Written off"
    kind, days = measure.split("_dpd")
    return f"Ever {days}+ days past due" if kind == "ever" else f"{days}+ days past due at that age"


def _flagged(review: Review) -> dict[str, str]:
    """The pattern that each cohort is part of. Cohorts are named as in the vintages."""
    calendar, period = review.panel.calendar, review.study.vintages.period
    months = list(range(calendar.start, calendar.last + 1))
    names = [calendar.name(month) for month in months]
    flagged: dict[str, str] = {}
    for pattern, shape, start in review.diagnosis.patterns["pattern", "shape", "start"].iter_rows():
        if pattern != "improvement" and shape != "calendar_step":
            at = names.index(start)
            chosen = months[at : at + 1] if pattern == "burst" else months[at:]
            own = {calendar.name(month, period): pattern for month in chosen}
            flagged = flagged | own if pattern == "burst" else own | flagged
    return flagged


def _vintages(review: Review) -> list[Vintage]:
    """The diagnosed measure comes first."""
    table, flagged = review.tables["vintages"], _flagged(review)
    main = f"ever_dpd{review.study.diagnosis.days}"
    measures = sorted(table["measure"].unique(maintain_order=True), key=lambda each: each != main)
    views = [(measure, "rate", "share of loans") for measure in measures]
    if "amount_rate" in table:
        by_amount = [each for each in measures if each in (main, WRITTEN_OFF)]
        views += [(measure, "amount_rate", "share of the amount lent") for measure in by_amount]
    found = []
    for measure, value, unit in views:
        curves = table.filter(measure=measure)
        oldest: Any = curves["mob"].max()
        mobs = sorted({mob for mob in _SHOWN_MOBS if mob <= oldest} or {0})
        cells = triangle(curves, measure, value).select(str(mob) for mob in mobs)
        rows = [
            {"cohort": cohort, "loans": loans, "rates": rates, "flagged": cohort in flagged}
            for (cohort, loans), rates in zip(
                curves.filter(mob=0)["cohort", "loans"].iter_rows(), cells.iter_rows(), strict=True
            )
        ]
        title = f"{_measure_title(measure)}, {unit}"
        chart = charts.vintage_chart(curves, title, value, flagged)
        found.append(Vintage(title, chart, mobs, rows, max([1e-9, *curves[value].drop_nulls()])))
    return found


def _segments(review: Review) -> list[dict[str, Any]]:
    """Each segment column's rates at a few ages, and its trend at one. Culprits come first."""
    if "segment_vintages" not in review.tables:
        return []
    settings = review.study.diagnosis
    table = review.tables["segment_vintages"].filter(measure=f"ever_dpd{settings.days}")
    rate = (pl.col("rate") * pl.col("loans")).sum() / pl.col("loans").sum()
    blamed = review.diagnosis.patterns["column"].drop_nulls().to_list()
    found = []
    for column in sorted(
        table["column"].unique(maintain_order=True), key=lambda c: c not in blamed
    ):
        own = table.filter(column=column)
        ages = {
            f"mob{mob}": own.filter(mob=mob).group_by("segment").agg(rate.alias(f"mob{mob}"))
            for mob in _SEGMENT_MOBS
        }
        rows = own.filter(mob=0).group_by("segment", maintain_order=True).agg(pl.col("loans").sum())
        for each in ages.values():
            rows = rows.join(each, on="segment", how="left", maintain_order="left")
        # A segment with a handful of loans a cohort would only draw noise.
        enough = pl.col("loans").median().over("segment") >= review.study.panel.min_segment_loans
        trend = own.filter(mob=settings.early_mob).drop_nulls("rate").filter(enough)
        title = f"Ever {settings.days}+ days by month {settings.early_mob}, by cohort"
        cells = own.drop_nulls("rate").group_by("segment", "mob", maintain_order=True)
        pooled = cells.agg(rate.alias("rate"), pl.col("loans").sum()).sort(
            "mob", maintain_order=True
        )
        pooled = pooled.filter(pl.col("loans") >= _FEWEST_FOR_A_CURVE)
        shades = dict(zip(rows["segment"], cycle(SERIES_COLOURS)))
        drawn = [
            charts.segment_curves(pooled, f"Ever {settings.days}+ days, by age", shades),
            grouped_chart(
                trend,
                ("cohort", "segment", "rate"),
                title,
                False,
                [shades[each] for each in trend["segment"].unique(maintain_order=True)],
            ),
        ]
        found.append(
            {"column": column, "rows": rows, "charts": [each for each in drawn if each.traces]}
        )
    return found


def _rolls(rolls: pl.DataFrame) -> list[dict[str, Any]]:
    views = {"rate": ("loans", "By number of loans"), "balance_rate": ("balance", "By balance")}
    return [
        {
            "title": title,
            "size": size.capitalize() if size == "balance" else "Loan-months",
            "states": rolls["to"].unique(maintain_order=True).to_list(),
            "rows": [
                {"from": each["from"][0], "size": each[size].sum(), "rates": each[value].to_list()}
                for each in rolls.partition_by("from")
            ],
        }
        for value, (size, title) in views.items()
        if value in rolls and len(rolls)
    ]


def _mixes(review: Review) -> list[dict[str, Any]]:
    found = []
    for each in review.tables["origination_mix"].partition_by("attribute"):
        name, columns = each["attribute"][0], ("cohort", "band", "share")
        title = f"New loans by {name}"
        is_ordered = name not in review.study.panel.segments and each["band"].n_unique() <= 6
        look: dict[str, Any] = {"colours": _BLUES} if is_ordered else {}
        cohorts = each["cohort"].unique(maintain_order=True)
        recent = pl.col("cohort").is_in(cohorts.tail(words.RECENT_COHORTS).to_list())
        mass = pl.col("share") * pl.col("loans").sum().over("cohort")
        sums = (
            each.with_columns(mass=mass)
            .group_by("band", maintain_order=True)
            .agg(
                earlier=pl.col("mass").filter(~recent).sum(),
                recent=pl.col("mass").filter(recent).sum(),
            )
        )
        rows = sums.with_columns(pl.col(n) / pl.col(n).sum() for n in ("earlier", "recent"))
        chart = grouped_chart(each, columns, title, stacked=True, **look)
        found.append({"name": name, "chart": chart, "rows": rows})
    return found


def _backtest(review: Review) -> pl.DataFrame | None:
    if review.projection is None or review.projection.backtest.is_empty():
        return None
    error = pl.col("projected") - pl.col("actual")
    return review.projection.backtest.group_by("mob", maintain_order=True).agg(
        cohorts=pl.len(),
        projected=pl.col("projected").mean(),
        actual=pl.col("actual").mean(),
        error=error.abs().mean(),
        covered=pl.col("covered").mean(),
    )


def _charts(review: Review) -> dict[str, Chart]:
    tables, settings = review.tables, review.study.diagnosis
    late = tables["delinquency"].filter(pl.col("bucket") != "current")
    early = f"Ever {settings.days}+ days by month {settings.early_mob}"
    rolls = {"worsen_rate": "Got worse", "cure_rate": "Cured"}
    entries = {"entry_rate": "By number", "balance_entry_rate": "By balance"}
    money = {
        "net_charge_off_rate": "Net charge-offs",
        "risk_adjusted_margin": "Risk-adjusted margin",
    }
    fpd = {"fpd1_rate": "Late at all", "fpd30_rate": "Unpaid after 30 days"}
    found = {
        "cohorts": charts.risk_chart(
            tables["cohort_risk"], "cohort", "By the month loans were made"
        ),
        "months": charts.risk_chart(tables["month_risk"], "month", "By the month they fell late"),
        "early": charts.early_chart(
            tables["early_warning"], early, f"Percentile {settings.percentile:g} of earlier cohorts"
        ),
        "rolls": line_chart(tables["monthly"], "month", rolls, "Last month's late loans"),
        "entries": line_chart(tables["monthly"], "month", entries, "Current loans that fell late"),
        "money": line_chart(tables["monthly"], "month", money, "Yearly rates on the mean balance"),
        "fpd": line_chart(tables["originations"], "cohort", fpd, "First instalment, by cohort"),
    }
    for value, unit in (("rate", "open loans"), ("balance_rate", "the balance")):
        if value in late:
            title = f"Share of {unit} by days past due"
            found[value] = grouped_chart(
                late, ("month", "bucket", value), title, True, _LATE_COLOURS
            )
    if projection := review.projection:
        lifetime = projection.lifetime_mob
        title = f"Loss by month {lifetime} on book, by cohort"
        found["projection"] = charts.projection_chart(projection.cohorts, lifetime, title)
        found["foretelling"] = charts.foretelling_chart(
            projection.early, "Mature cohorts", early, f"Loss by month {lifetime}"
        )
    return found
