"""The fair-lending report, and the same as a section of the model report."""

from typing import Any

import polars as pl

from obligor.fairness.impact import PASSED
from obligor.fairness.review import FairLending
from obligor.report.charts.chart import Chart
from obligor.report.charts.fairness import (
    curve_chart,
    gap_chart,
    group_reliability_chart,
    ratio_chart,
)
from obligor.report.fairness_findings import fairness_findings, lowest_group, ranged
from obligor.report.page import render

_MOST_LINES = 6


def fairness_report(results: FairLending, title: str | None = None) -> str:
    """The page for one card."""
    title = title or ("Fair lending" + f" on {results.source}" * bool(results.source))
    return render("fairness/report.html", title=title, fair=fairness_values(results))


def fairness_values(results: FairLending) -> dict[str, Any]:
    """What the templates show."""
    summaries = results.rows("fair_attributes")
    return {
        "results": results,
        "findings": fairness_findings(results),
        "summary": summaries[0] if summaries else None,
        "attributes": [
            _attribute(results, s["attribute"]) for s in summaries if s["named_groups"] > 1
        ],
        "scored": results.rows("fair_scored"),
        "age_rule": results.rows("age_rule"),
    }


def _with_ranges(found: list[dict[str, Any]], *names: str) -> list[dict[str, Any]]:
    return [row | {name: ranged(row, name) for name in names} for row in found]


def _attribute(results: FairLending, name: str) -> dict[str, Any]:
    tables = {k: t.filter(attribute=name) for k, t in results.tables.items() if "attribute" in t}
    limit, group = results.settings.min_ratio, lowest_group(results, name)
    passed = tables["fair_approvals"].filter(decision=PASSED)
    reference = passed.filter(reference=True)["group"].item()
    approvals = _with_ranges(tables["fair_approvals"].to_dicts(), "approval_rate", "ratio")
    for row in approvals:
        row["mark"] = "reference" if row["reference"] else f"under {limit:g}" * row["flagged"]
    by_group = approvals[: len(passed)]
    for row, outright in zip(by_group, approvals[len(passed) :], strict=False):
        row |= {f"outright_{key}": outright[key] for key in ("approval_rate", "ratio", "mark")}
    performance = results.rows("fair_performance", attribute=name)
    return {
        "name": name,
        "group": group,
        "reference": reference,
        "approvals": by_group,
        "has_review": len(approvals) > len(passed),
        "charts": _charts(tables, passed, group, reference, limit),
        "performance": _with_ranges(performance, "bad_rate", "gini", "intercept", "slope"),
        "drops": _drops(tables, group, results.rows("fair_scored", column=name)),
        "refitted": tables["fair_drops"]["refitted"][0],
    }


def _charts(
    tables: dict[str, pl.DataFrame], passed: pl.DataFrame, group: str, reference: str, limit: float
) -> list[Chart]:
    # A chart has only so many colours, so it keeps the groups that are approved least.
    least = passed.filter(reference=False).sort("approval_rate", maintain_order=True)["group"]
    drawn = pl.col("group").is_in([reference, *least.head(_MOST_LINES)])
    charts = [ratio_chart(passed, limit)]
    if "fair_curve" in tables:
        charts.append(curve_chart(tables["fair_curve"].filter(drawn), limit))
    gaps = tables["fair_gaps"].filter(group=group)
    charts.append(gap_chart(gaps, f"The gap in mean score: {group} against {reference}"))
    if "fair_reliability" in tables and len(bands := tables["fair_reliability"].filter(drawn)):
        charts.append(group_reliability_chart(bands, passed.filter(drawn)))
    return charts


def _drops(
    tables: dict[str, pl.DataFrame], group: str, scored: list[dict[str, Any]]
) -> pl.DataFrame:
    """The card as it is, then without each characteristic, the kindest to the group first."""
    drops = tables["fair_drops"].filter(group=group).rename({"dropped": "characteristic"})
    itself = pl.col("characteristic").is_in([row["used_by"] for row in scored])
    mark = (
        pl.when(itself)
        .then(pl.lit("uses it"))
        .when("proxy")
        .then(pl.lit("proxy"))
        .otherwise(pl.lit(""))
    )
    strengths = tables["fair_proxies"].select("characteristic", "cramers_v", mark=mark)
    gaps = tables["fair_gaps"].filter(group=group).select("characteristic", "points")
    for other in (strengths, gaps):
        drops = drops.join(other, "characteristic", "left", maintain_order="left")
    return pl.concat([drops[:1], drops[1:].sort("ratio", descending=True, maintain_order=True)])
