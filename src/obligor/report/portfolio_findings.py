"""Sentences about a loan book. Each is derived from its results."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from obligor.errors import counted, quoted
from obligor.portfolio.review import Review
from obligor.report.findings import Finding, most_serious_first
from obligor.report.formats import fixed, percent, whole
from obligor.report.portfolio_cards import card_findings

RECENT_MONTHS = 12
RECENT_COHORTS = 3
FEW_EVENTS, FEW_COHORTS = 100, 6
MANY_VANISHED = 0.05
LARGE_MISS = 0.2
_HEADLINES = {
    "calendar_step": "Loans of every age have been doing worse since {start}.",
    "cohort_step": "Every cohort since {start} is worse, by about the same amount.",
    "cohort_ramp": "Each cohort since {start} is worse than the last.",
    "early_burst": "The cohort of {start} went bad early, and its neighbours did not.",
    "cohort": "The cohort of {start} is much worse than its neighbours.",
}
_INSPECT = "That points to fraud or an operating fault: inspect that cohort's files."
_RESPONSES = {
    "calendar_step": "That points to the economy, or to collections: tighten, and recalibrate PDs.",
    "cohort_step": "That points to a broad change of policy or market: tighten, and recalibrate.",
    "cohort_ramp": "Underwriting is slipping: find the channel or segment, and tighten there.",
    "early_burst": _INSPECT,
    "cohort": _INSPECT,
}
SHAPES = {
    "calendar_step": "All loans, from a month on",
    "cohort_step": "All cohorts from one on",
    "cohort_ramp": "Each cohort more than the last",
    "early_burst": "One cohort, in its first months",
    "cohort": "One cohort, at all ages",
}
KINDS = {
    "shift": "Parallel shift",
    "fan_out": "Fan-out",
    "burst": "One bad cohort",
    "improvement": "Improvement",
}


def _is_past(review: Review, row: dict[str, Any]) -> bool:
    """An old burst, or a step that a later improvement of the same kind has undone."""
    calendar = review.panel.calendar
    month = {calendar.name(each): each for each in range(calendar.start, calendar.last + 1)}
    if row["pattern"] == "burst":
        return calendar.last - month[row["start"]] > RECENT_MONTHS
    ratio = row["ratio"]
    for other in review.diagnosis.patterns.filter(pattern="improvement").iter_rows(named=True):
        if other["shape"] == row["shape"] and month[other["start"]] > month[row["start"]]:
            ratio *= other["ratio"]
    return bool(ratio < review.study.diagnosis.min_ratio)


def verdict(review: Review) -> Finding:
    """The one thing to know."""
    trouble = review.diagnosis.patterns.filter(pl.col("pattern") != "improvement").to_dicts()
    if present := [row for row in trouble if not _is_past(review, row)]:
        lines = [
            _HEADLINES[r["shape"]].format(start=review.panel.calendar.phrase(r["start"]))
            for r in present[:2]
        ]
        return Finding("problem", " ".join(lines))
    if trouble:
        start = review.panel.calendar.phrase(trouble[0]["start"])
        return Finding("attention", f"The book had trouble from {start}, but shows none now.")
    cohorts = review.diagnosis.cohorts
    if (events := cohorts["observed"].sum()) < FEW_EVENTS or len(cohorts) < FEW_COHORTS:
        return Finding(
            "attention",
            f"There is too little history to judge the trend: {counted(float(events), 'loan')} "
            f"reached {review.study.diagnosis.days} days past due, in "
            f"{counted(len(review.tables['originations']), 'cohort')} of known age.",
        )
    return Finding("good", "No cohort or period is worse than the usual variation explains.")


def portfolio_findings(review: Review) -> list[Finding]:
    """The most serious first."""
    parts = (_patterns, _warnings, _losses, card_findings, _data)
    return most_serious_first(finding for part in parts for finding in part(review))


def _patterns(review: Review) -> Iterator[Finding]:
    late = f"{review.study.diagnosis.days} days past due"
    for row in review.diagnosis.patterns.iter_rows(named=True):
        start, shape = review.panel.calendar.phrase(row["start"]), row["shape"]
        who = {
            "calendar_step": f"since {start}, loans of all ages reach {late}",
            "cohort_step": f"loans made since {start} reach {late}",
            "cohort_ramp": f"cohorts since {start} have each been "
            f"{percent(abs(row['per_cohort'] or 0))} {'worse' if row['ratio'] > 1 else 'better'} "
            f"than the last, so the newest reaches {late}",
            "early_burst": f"in its first {review.study.diagnosis.burst_mob} months, the cohort of "
            f"{start} reached {late}",
            "cohort": f"the cohort of {start} reaches {late}",
        }[shape]
        text = (
            f"{KINDS[row['pattern']]}: {who} at {fixed(row['ratio'], 2)} times the "
            f"{'usual' if row['pattern'] == 'burst' else 'earlier'} rate."
        )
        if row["pattern"] == "improvement":
            yield Finding("good", text)
            continue
        if row["segment"]:
            text += (
                f" Loans whose {row['column']} is {quoted(row['segment'])} make up "
                f"{percent(row['share_of_excess'], 0)} of the excess, against "
                f"{percent(row['usual_share'], 0)} of usual delinquency."
            )
        elif review.panel.segments:
            text += " No segment stands out."
        past = _is_past(review, row)
        advice = "It has since passed." if past and row["pattern"] != "burst" else _RESPONSES[shape]
        yield Finding("attention" if past else "problem", f"{text} {advice}")


def _warnings(review: Review) -> Iterator[Finding]:
    settings = review.study.diagnosis
    latest = review.diagnosis.early.tail(RECENT_COHORTS)
    if warned := latest.filter("warning").to_dicts():
        sure = min(row["p_value"] for row in warned) < settings.false_alarm_rate
        rates = "; ".join(
            f"{review.panel.calendar.phrase(row['cohort'])} at {percent(row['rate'])} "
            f"against {percent(row['limit'])}"
            for row in warned
        )
        yield Finding(
            "attention" if sure else "note",
            f"Early warning: by month {settings.early_mob} on book, {len(warned)} of the latest "
            f"{len(latest)} cohorts had more loans {settings.days} days late than "
            f"{settings.percentile:g}% of earlier cohorts did ({rates})."
            + " At this cohort size, that may be chance."
            * (not sure),
        )


def young_and_mature(review: Review) -> tuple[float | None, float | None]:
    """The projected loss of the last year's young cohorts, and the loss of the mature ones."""
    if review.projection is None:
        return None, None
    cohorts = review.projection.cohorts.drop_nulls("projected")
    mature = pl.col("mob") >= review.projection.lifetime_mob
    mean = (pl.col("projected") * pl.col("lent")).sum() / pl.col("lent").sum()
    young, old = cohorts.filter(~mature, pl.col("mob") < RECENT_MONTHS), cohorts.filter(mature)
    return young.select(mean).item() if len(young) else None, old.select(mean).item()


def _losses(review: Review) -> Iterator[Finding]:
    young, mature = young_and_mature(review)
    if review.projection and young is not None and mature:
        what = "of the amount lent written off" if review.projection.by_amount else "of loans lost"
        worse = young > mature * review.study.diagnosis.min_ratio and review.diagnosis.named
        yield Finding(
            "attention" if worse else "note",
            f"The newest cohorts are heading for {percent(young)} {what} by month "
            f"{review.projection.lifetime_mob} on book, against {percent(mature)} for mature ones."
            + " That assumes the slide stops here."
            * ("fan_out" in review.diagnosis.named),
        )
    if review.projection and len(tried := review.projection.backtest):
        youngest = tried.filter(pl.col("mob") == pl.col("mob").min())
        mob, projected, actual = youngest.select("mob", "projected", "actual").mean().row(0)
        if abs(projected - actual) > LARGE_MISS * actual:
            yield Finding(
                "attention",
                f"Treat projected losses with care: from month {mob:.0f}, past cohorts were "
                f"projected at {percent(projected, 2)} and lost {percent(actual, 2)}.",
            )
    year = review.tables["monthly"].tail(RECENT_MONTHS)
    if (margin := yearly(year, "risk_adjusted_margin")) is not None and margin < 0:
        yield Finding(
            "problem",
            f"Losses exceed income: the risk-adjusted margin is {percent(margin)} a year over the "
            f"last {counted(len(year), 'month')}.",
        )


def yearly(months: pl.DataFrame, rate: str) -> float | None:
    """A monthly table's annualised rate over all its months, weighted by balance."""
    if rate not in months or not (balance := months["mean_balance"].sum()):
        return None
    return float((months[rate] * months["mean_balance"]).sum()) / float(balance)


def _data(review: Review) -> Iterator[Finding]:
    panel = review.panel
    others = []
    for row in panel.faults.iter_rows(named=True):
        if row["unit"] == "loans" and row["fault"] != "inferred":
            many = row["count"] > MANY_VANISHED * panel.loans
        else:
            many = row["unit"] != "loans" and row["count"] > MANY_VANISHED * panel.loan_months
        if many:
            yield Finding(
                "attention", f"{row['description']}: {whole(row['count'])}. {row['rule']}."
            )
        else:
            others.append(
                f"{row['description'][0].lower()}{row['description'][1:]} ({row['count']:,})"
            )
    if others:
        yield Finding("note", f"Counted and handled by rule: {'; '.join(others)}.")
