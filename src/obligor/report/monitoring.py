"""The monitoring report."""

from typing import Any

import polars as pl

from obligor.monitoring.cohorts import baseline_counts, flattery, is_rankable
from obligor.monitoring.reference import FIRST_PERIODS
from obligor.monitoring.results import Monitoring
from obligor.monitoring.tally import ALL
from obligor.report.charts import trends
from obligor.report.charts.chart import Chart
from obligor.report.check_grid import MARKS, Grid
from obligor.report.monitoring_findings import episodes, extent, verdict
from obligor.report.page import render
from obligor.validation.stability import SCORE


def monitoring_report(results: Monitoring) -> str:
    """One verdict and the grid of checks, then the alerts and the trends."""
    periods, checks = results.overall("periods")["period"].to_list(), results.overall("checks")
    # That no fault was found says little of a segment which is too small for the other checks.
    telling = (pl.col("rule") != "data_fault") | (pl.col("state") != "ok")
    in_segments = results.tables["checks"].filter(pl.col("segment") != ALL, telling)
    csi = checks.filter(rule="csi")
    cohorts = results.overall("cohorts")
    return render(
        "monitoring/report.html",
        title=results.settings.title or f"Monitoring on {results.source}",
        results=results,
        extent=extent(results),
        verdict=verdict(results),
        episodes=episodes(results),
        marks=MARKS,
        first_periods=FIRST_PERIODS,
        grid=Grid.of(periods, _overview(checks, in_segments)),
        csi_grid=Grid.of(periods, _by(csi, "subject")),
        segment_grid=Grid.of(periods, _by(in_segments, "segment"), figures=False),
        charts=_charts(results),
        cohorts=cohorts.with_columns(when=_WHEN),
        tiers=results.overall("tiers", period=ALL),
        latest_tiers=results.overall("tiers", period=cohorts["period"].max() or ""),
        segments=_segments(results),
        baseline=_baseline(results),
    )


_WHEN = (
    pl.when(pl.col("period") == pl.col("pooled_from"))
    .then("period")
    .otherwise(pl.format("{} to {}", "pooled_from", "period"))
)


def _by(checks: pl.DataFrame, column: str) -> dict[str, pl.DataFrame]:
    return {own[column][0]: own for own in checks.partition_by(column)}


def _overview(checks: pl.DataFrame, in_segments: pl.DataFrame) -> dict[str, pl.DataFrame]:
    psi = _by(checks.filter(rule="psi"), "subject")
    return {
        "Data faults": checks.filter(rule="data_fault"),
        **{f"PSI, {name.removeprefix('score of ')}": own for name, own in psi.items()},
        "Largest CSI": checks.filter(rule="csi"),
        "Approval rate": checks.filter(rule="approval_rate"),
        "Gini": checks.filter(rule="gini"),
        "Actual ÷ predicted": checks.filter(rule="calibration"),
        "Segments": in_segments.with_columns(subject="segment", rule=pl.lit("")),
    }


def _charts(results: Monitoring) -> dict[str, Chart]:
    triggers, scores = results.settings.triggers, results.overall("scores")
    charts = {}
    if len(scores):
        stability, first = results.overall("stability"), scores["population"][0]
        levels = (triggers.psi_investigate, triggers.psi_rebuild)
        charts["psi"] = trends.psi_chart(stability.filter(subject=SCORE), levels)
        charts["mean"] = trends.mean_score_chart(scores)
        if len(others := stability.filter(pl.col("subject") != SCORE, population=first)):
            charts["points"] = trends.points_chart(others)
        mix = results.overall("tier_mix", population=first)
        charts["tiers"] = trends.mix_chart(mix, "tier", "Tier mix", by_risk=True)
    if len(approvals := results.overall("approvals")):
        charts["approvals"] = trends.approval_chart(approvals, bool(results.settings.booked))
    if len(reasons := results.overall("reason_mix")):
        charts["reasons"] = trends.mix_chart(reasons, "reason", "Declines by first reason")
    if len(cohorts := results.overall("cohorts")):
        charts["bad_rate"] = trends.bad_rate_chart(cohorts, triggers.miss)
    if len(ranked := cohorts.drop_nulls("gini")):
        charts["gini"] = trends.gini_chart(ranked)
    return charts


def _segments(results: Monitoring) -> pl.DataFrame:
    """Each segment's size, latest PSI, and all of its mature cohorts together."""
    tables = results.tables
    sizes = tables["periods"].group_by("segment", maintain_order=True).agg(pl.sum("rows"))
    psi = (
        tables["stability"]
        .filter(subject=SCORE)
        .unique(["segment", "period"], keep="first", maintain_order=True)
    )
    mature = tables["cohorts"].group_by("segment").agg(pl.sum("loans", "bads", "expected_bads"))
    return (
        sizes.filter(pl.col("segment") != ALL)
        .join(psi.group_by("segment").agg(pl.last("psi")), "segment", "left", maintain_order="left")
        .join(mature, "segment", "left", maintain_order="left")
        .with_columns(
            ratio=pl.when(pl.col("expected_bads") > 0).then(
                pl.col("bads") / pl.col("expected_bads")
            )
        )
    )


def _baseline(results: Monitoring) -> dict[str, Any] | None:
    """The baseline's Gini before and after the cut-off, which shows why they must be alike."""
    baseline, cutoff = results.card.baseline, results.lending.cutoff
    if baseline is None or not results.lending.uses_card:
        return None
    whole = baseline_counts(baseline)
    cut = whole if cutoff is None else baseline_counts(baseline, cutoff)
    return {
        "loans": baseline.loans,
        "gini": whole.gini if is_rankable(whole) else None,
        "truncated": cut.gini if cutoff is not None and is_rankable(cut) else None,
        "flattery": flattery(baseline),
    }
