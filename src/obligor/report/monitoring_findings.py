"""Monitoring in words: the one verdict, and alerts gathered into episodes."""

from typing import Any, NamedTuple

import polars as pl

from obligor.errors import counted
from obligor.monitoring.accuracy import CAUTIOUS, HOPEFUL
from obligor.monitoring.results import Monitoring
from obligor.monitoring.tally import ALL
from obligor.report.findings import Level

_HEADINGS = {
    "data_fault": "data fault in {}",
    "gini": "the Gini has fallen",
    "calibration": "the bad rate is off its prediction",
    "psi": "the {} has shifted",
    "csi": "{} has shifted",
    "approval_rate": "the approval rate has moved",
    "cutoff": "the cut-off has moved",
}
_NEXT = {
    "recalibrate": "The bins can stay: run obligor recalibrate on the recent cohorts.",
    "rebuild": "Build on newer loans, with start_from if the bins should stay.",
}


class Verdict(NamedTuple):
    level: Level
    headline: str
    text: str


def extent(results: Monitoring) -> str:
    """How much was looked at."""
    periods = results.overall("periods")
    noun = "booked loan" if results.lending.booked_only else "applicant"
    span = f"{periods['period'][0]} to {periods['period'][-1]}"
    known = results.overall("cohorts")["loans"].sum()
    mature = f", {known:,} with a mature outcome" * bool(results.settings.target)
    return f"{counted(sum(periods['rows']), noun)} in {results.source}, {span}{mature}"


def alert_heading(alert: dict[str, Any]) -> str:
    where: str = f" in {alert['segment']}" * (alert["segment"] != ALL)
    return _HEADINGS[alert["rule"]].format(alert["subject"]) + where


def verdict(results: Monitoring) -> Verdict:
    """What to do now, by the alerts that stand."""
    standing, action = results.alerts.filter("standing"), results.action
    faults = (
        standing.filter(rule="data_fault", action="investigate", segment=ALL)["subject"]
        .unique()
        .sort()
    )
    if action is None or action == "watch":
        return _quiet(results, len(standing))
    first = standing.row(0, named=True)
    text = f"Since {first['since']}, {_reason(first)}."
    if others := len(standing) - 1:
        text += f" {counted(others, 'other alert')} {'stands' if others == 1 else 'stand'} too."
    if action == "investigate":
        headline = "Mend the data" if first["rule"] == "data_fault" else "Investigate"
        judged = not results.settings.target or len(results.tables["cohorts"])
        rest = "No trigger calls for a new card." if judged else "No outcome could be judged."
        return Verdict("attention", headline, f"{text} {rest}")
    if len(faults):
        advice = f"First look at the data fault in {', '.join(faults)}, which may be the cause."
    else:
        advice = _NEXT[action]
    return Verdict("problem", f"{action.capitalize()} the card", f"{text} {advice}")


def _reason(alert: dict[str, Any]) -> str:
    if alert["rule"] == "calibration" and alert["segment"] == ALL:
        advice = f"{HOPEFUL} (tighten)" if alert["value"] > 1 else f"{CAUTIOUS} (room to loosen)"
        return f"the card is {advice}: bads are now {alert['value']:.2f} times those predicted"
    return "there is a " * bool(alert["rule"] == "data_fault") + alert_heading(alert)


def _quiet(results: Monitoring, watched: int) -> Verdict:
    past = results.alerts.filter(~pl.col("standing") & (pl.col("action") != "watch"))
    text = f"No trigger stands, though {counted(watched, 'change')} should be watched."
    text = text if watched else "No change is both large and beyond chance."
    text += f" Earlier alerts ended by {max(past['period'])}." if len(past) else ""
    if not results.lending.uses_card and results.overall("scores")["period"].n_unique() == 1:
        text = "With one period and no baseline in use, there is nothing to measure drift from."
    if results.has_judged("gini") or results.has_judged("calibration"):
        return Verdict("good", "Keep the card", text)
    why = "Too few outcomes are mature" if results.settings.target else "No outcomes were given"
    level: Level = "attention" if results.settings.target else "good"
    return Verdict(level, "Keep the card for now", f"{text} {why}, so accuracy is not judged.")


def episodes(results: Monitoring) -> list[dict[str, Any]]:
    """Each run of periods with one alert, as its last period shows it, in the order of rank."""
    keys = ("segment", "rule", "subject", "action", "since")
    last = results.alerts.filter(pl.col("period") == pl.col("period").max().over(keys))
    return [row | {"heading": alert_heading(row)} for row in last.to_dicts()]
