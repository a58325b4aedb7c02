"""The section of the model report on reject inference, and its findings."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from obligor.errors import counted, listed, quoted
from obligor.rejects.declined import BY_SIZES, LEFT_OUT
from obligor.rejects.inference import LEAST_MULTIPLIER
from obligor.report.charts.rejects import assumption_chart, band_labels, overlap_chart
from obligor.report.findings import Finding, most_serious_first
from obligor.report.formats import fixed, percent, short
from obligor.validation.predictions import ACCEPTS_ONLY
from obligor.validation.results import Evidence

METHODS = {"fuzzy": "Fuzzy augmentation", "parcelling": "Parcelling", "reweighting": "Reweighting"}
_NOTABLE_SHARE, _NEARLY_ALL = 0.05, 0.99
_ENOUGH_REJECTS = 30
_ON_ACCEPTS = " The PD now speaks of all applicants, so expect it to read high on accepted loans."


def rejects_values(build: Evidence) -> dict[str, Any] | None:
    """What the template shows, if the build had rejects."""
    if "rejects" not in build.tables:
        return None
    bands, points = build.tables["reject_bands"], build.tables["reject_points"]
    sensitivity = [
        row | {"label": row["method"].capitalize() + " (chosen)" * row["chosen"]}
        for row in build.rows("reject_sensitivity")
    ]
    return {
        "summary": build.rows("rejects")[0],
        "findings": most_serious_first(reject_findings(build)),
        "charts": [overlap_chart(bands), assumption_chart(bands)],
        "bands": bands.with_columns(scores=pl.Series(band_labels(bands))),
        "sensitivity": sensitivity,
        "points": points.with_columns(
            move=pl.col("points_inferred") - pl.col("points_accepts_only")
        ),
    }


def assumption_text(method: str, uplift: float) -> str:
    """What a method takes for granted.

    >>> assumption_text("fuzzy", 2.0)
    'a reject has 2 times the odds of going bad of an accept with the same score'
    """
    if uplift == 1:
        return "a reject is as good as an accept with the same score"
    if method == "fuzzy":
        return (
            f"a reject has {uplift:g} times the odds of going bad of an accept with the same score"
        )
    return f"rejects go bad {uplift:g} times as often as the accepts of their score band"


def reject_findings(build: Evidence) -> Iterator[Finding]:
    """What was assumed, how far it moved the card, and where it has nothing to rest on."""
    for summary in build.rows("rejects"):
        yield from _effect(build, summary)
        yield from _support(build, summary)
        yield from _sample(summary)


def _effect(build: Evidence, summary: dict[str, Any]) -> Iterator[Finding]:
    [before] = build.rows("reject_sensitivity", method=ACCEPTS_ONLY)
    [after] = build.rows("reject_sensitivity", chosen=True)
    assumed = assumption_text(summary["method"], summary["uplift"])
    opening = (
        f"{METHODS[summary['method']]} of {counted(summary['rejects'], 'reject')} assumes that"
    )
    if after["rejects_mean_pd"] == before["rejects_mean_pd"]:
        advice = " If the declines knew more than the card does, set rejects.uplift."
        yield Finding("attention", f"{opening} {assumed}, which leaves the card as it was.{advice}")
    else:
        verb = "takes" if summary["applied"] else "is not in the card. It would take"
        yield Finding(
            "attention" if summary["applied"] else "note",
            f"{opening} {assumed}, which no data here can confirm. That {verb} the rejects' mean "
            f"PD from {percent(before['rejects_mean_pd'])} to {percent(after['rejects_mean_pd'])}."
            + _ON_ACCEPTS
            * (summary["applied"] and summary["uplift"] > 1),
        )
        yield Finding(
            "note",
            f"On the observed {after['stage']} loans, Gini is {fixed(after['observed_gini'])} with "
            f"the inference and {fixed(before['observed_gini'])} without, and mean PD is "
            f"{percent(after['observed_mean_pd'])} and {percent(before['observed_mean_pd'])} for a "
            f"bad rate of {percent(after['observed_bad_rate'])}. Those loans were all accepted, so "
            "they cannot show whether it helps on rejects.",
        )
    tried = build.tables["reject_sensitivity"].drop_nulls("uplift")
    uplifts, pds = (sorted(tried[name]) for name in ("uplift", "applicants_mean_pd"))
    yield Finding(
        "note",
        f"Across the methods and uplifts from {short(uplifts[0])} to {short(uplifts[-1])}, the "
        f"mean PD of all applicants runs from {percent(pds[0])} to {percent(pds[-1])}.",
    )
    points = build.tables["reject_points"]
    held = points.filter(pl.col("multiplier") < LEAST_MULTIPLIER + 1e-6)["characteristic"]
    if len(held):
        yield Finding(
            "attention",
            f"The assumption would all but reverse {listed(held.unique(maintain_order=True))}, "
            f"against the observed outcomes. It keeps {LEAST_MULTIPLIER:.0%} of its points.",
        )


def _support(build: Evidence, summary: dict[str, Any]) -> Iterator[Finding]:
    thin = build.rows("reject_bands", supported=False)
    if share := sum(row["share_of_rejects"] for row in thin):
        fate = {
            "fuzzy": "Their PDs are the card's extrapolation",
            "parcelling": "Their bad rate starts from the card's own PD",
            "reweighting": "Reweighting cannot speak for them",
        }
        yield Finding(
            "attention" if share >= _NOTABLE_SHARE else "note",
            f"{percent(share)} of the rejects score in bands with too few accepts. "
            f"{fate[summary['method']]}.",
        )
    accepts, rejects = pl.col("share_of_accepts"), pl.col("share_of_rejects")
    unseen = (accepts == 0) & (rejects >= _NOTABLE_SHARE)
    # As when the rejects' file leaves a column blank, or has it in another unit.
    crowded = (accepts < 0.5) & (rejects > _NEARLY_ALL) & (summary["rejects"] >= _ENOUGH_REJECTS)
    for row in build.tables["reject_points"].filter(unseen | crowded).iter_rows(named=True):
        share = row["share_of_accepts"]
        loans = f"against {percent(share)} of train loans" if share else "which no train loan is in"
        yield Finding(
            "attention",
            f"{percent(row['share_of_rejects'])} of the rejects are in the bin "
            f"{quoted(row['bin'])} of {quoted(row['characteristic'])}, {loans}. "
            "Check that both files record it alike.",
        )


def _sample(summary: dict[str, Any]) -> Iterator[Finding]:
    if summary["share_from"] == BY_SIZES:
        weighted = summary["accepts_weighted"]
        why = "The loans are a weighted sample, so" if weighted else "If either is a sample,"
        yield Finding(
            "attention" if weighted else "note",
            f"Rejects are taken to be {percent(summary['share'])} of all applicants, from the "
            f"sizes of the two files. {why} state the true share in rejects.share.",
        )
    if filled := summary["with_outcome"]:
        yield Finding(
            "attention",
            f"The outcome column is filled in for {counted(filled, 'row')} of the rejects, and was "
            "ignored. If those are accepted loans, take them out of that file.",
        )
    if summary["dated"] is False:
        yield Finding(
            "note",
            "The rejects have no dates, so all were used, even any from after the train period. "
            "Name their date in rejects.date.",
        )
    for column, reason in LEFT_OUT.items():
        if rows := summary[column]:
            many = column == "unscored" and rows >= _NOTABLE_SHARE * summary["rows_read"]
            text = f"Left out {counted(rows, 'row')} of the rejects: {reason}."
            yield Finding("attention" if many else "note", text)
