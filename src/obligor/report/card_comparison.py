"""The report that compares an old card with a new one."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from obligor.errors import counted
from obligor.monitoring import changes
from obligor.monitoring.comparison import OWN_CUTOFFS, Comparison
from obligor.report.charts.series import values
from obligor.report.charts.trends import bars_chart
from obligor.report.findings import Finding, Level
from obligor.report.formats import fixed, percent, signed
from obligor.report.page import render

METRIC_NAMES = {"auc": "AUC", "gini": "Gini", "brier": "Brier score"}
_LEVELS: dict[str, Level] = {"better": "good", "worse": "problem"}
_MOST_PROFILED = 8


def comparison_findings(results: Comparison) -> list[Finding]:
    """What changed, whether it is better, and who is decided otherwise."""
    return [_printed(results), *_measured(results), *_swapped(results)]


def _printed(results: Comparison) -> Finding:
    found = results.tables["characteristics"].partition_by("change", as_dict=True)
    words = {
        changes.ADDED: "Added",
        changes.DROPPED: "Dropped",
        changes.NEW_BINS: "New bins",
        changes.NEW_POINTS: "Same bins, new points",
    }
    parts = [
        f"{word}: {', '.join(found[(change,)]['characteristic'])}."
        for change, word in words.items()
        if (change,) in found
    ] or ["Every bin keeps its points."]
    if moved := results.new.base.points - results.old.base.points:
        parts.append(f"The base moves by {signed(moved)} points.")
    if results.is_child and results.new.parent:
        parts.insert(0, f"The new card is the old one, {results.new.parent.change}.")
    if results.old.scale != results.new.scale:
        parts.append("The scales differ, so equal scores do not mean equal risk.")
    return Finding("note", " ".join(parts))


def _measured(results: Comparison) -> Iterator[Finding]:
    if "metrics" not in results.tables:
        return
    old, new = results.tables["metrics"].to_dicts()
    for row in (
        results.tables["differences"].filter(pl.col("metric").is_in(["gini", "brier"])).to_dicts()
    ):
        metric, level = row["metric"], _LEVELS.get(row["verdict"], "note")
        places = 3 if metric == "gini" else 4
        before, after = fixed(old[metric], places), fixed(new[metric], places)
        text = f"{METRIC_NAMES[metric]} goes from {before} to {after}"
        if row["difference"] == 0:
            text = f"{METRIC_NAMES[metric]} stays at {after}."
        else:
            ends = f"{signed(row['low'], places)} to {signed(row['high'], places)}"
            text += f": {row['verdict']} (paired difference {ends})."
        if metric == "brier":
            text += (
                f" Mean PD goes from {percent(old['mean_pd'], 2)} to {percent(new['mean_pd'], 2)}, "
                f"and {percent(new['bad_rate'], 2)} went bad."
            )
        yield Finding(level, text)


def _swapped(results: Comparison) -> Iterator[Finding]:
    for ends in results.tables["swap_cutoffs"].to_dicts():
        sets = {
            row["set"]: row
            for row in results.tables["swaps"].filter(basis=ends["basis"]).to_dicts()
        }
        rates = percent(ends["old_approval_rate"]), percent(ends["new_approval_rate"])
        start = f"At the same approval rate of about {rates[0]}"
        if ends["basis"] == OWN_CUTOFFS:
            start = f"At their own cut-offs, approvals go from {rates[0]} to {rates[1]}"
        moves = [
            _set(sets[n], verb)
            for n, verb in (("swap in", "in"), ("swap out", "out"))
            if sets[n]["loans"]
        ]
        yield Finding("note", f"{start}: {' and '.join(moves) or 'nobody is decided otherwise'}.")


def _set(row: dict[str, Any], direction: str) -> str:
    known = f" ({percent(row['bad_rate'])} bad, of {row['observed']:,} with an outcome)"
    verb = "swaps" if row["loans"] == 1 else "swap"
    return f"{counted(row['loans'], 'applicant')} {verb} {direction}{known * bool(row['observed'])}"


def comparison_report(results: Comparison) -> str:
    """The page for one comparison."""
    tables, moves = results.tables, results.tables["score_changes"]
    migration = tables["migration"]
    tiers = {
        s: migration.sort(f"{s}_place")[f"{s}_tier"].unique(maintain_order=True)
        for s in ("old", "new")
    }
    gap = pl.max_horizontal((pl.col("swap_in", "swap_out") - pl.col("all")).abs())
    profile = (
        tables["swap_profile"]
        .filter(gap.is_not_null())
        .sort(gap, descending=True, maintain_order=True)
    )
    shares = {"Applicants": values(moves["share"])}
    return render(
        "compare/report.html",
        title=results.settings.title or f"Old card against new, on {results.source}",
        results=results,
        tables=tables,
        findings=comparison_findings(results),
        metric_names=METRIC_NAMES,
        applicants=moves["loans"].sum(),
        changed_bins=tables["bins"].filter(pl.col("change").ne_missing(0)),
        tiers={side: names.to_list() for side, names in tiers.items()},
        migration={(row["old_tier"], row["new_tier"]): row for row in migration.to_dicts()},
        profile=profile.group_by("basis", maintain_order=True).head(_MOST_PROFILED),
        changes_chart=bars_chart(
            "Change of score", moves["change"].to_list(), shares, "New less old"
        )
        if len(moves) > 1
        else None,
    )
