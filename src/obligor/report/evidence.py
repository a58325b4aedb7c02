"""What the templates under `evidence/` need, for any report that includes them."""

from typing import Any

import polars as pl

from obligor.report.charts import calibration, ranking, stability
from obligor.report.charts.comparison import difference_chart
from obligor.report.evidence_findings import SECTIONS
from obligor.report.findings import Finding, most_serious_first
from obligor.report.formats import short
from obligor.report.verdicts import largest_shift, on_stage, tested_pds, verdicts
from obligor.validation.results import Evidence
from obligor.validation.scored import ALL, CONSTANT, RAW, Model
from obligor.validation.stability import SCORE

_NAMES = {
    "youden": "Youden's J",
    "precision_equals_recall": "Precision = recall",
    "best_f1": "Best F1",
    "jeffreys": "Jeffreys",
    "binomial": "Binomial",
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "spiegelhalter": "Spiegelhalter",
}


def evidence_values(evidence: Evidence) -> dict[str, Any]:
    """The values of the data, ranking, calibration, stability and comparison sections."""
    tables, judged = evidence.tables, verdicts(evidence)
    findings = {
        topic: most_serious_first(
            [*(Finding(v.level, v.text) for v in judged if v.topic == topic), *section(evidence)]
        )
        for topic, section in SECTIONS.items()
    }
    volume = tables.get("volume")
    return {
        "evidence": evidence,
        "tables": tables,
        "stage": evidence.stage,
        "staged": evidence.stage != ALL,
        "on_stage": on_stage(evidence.stage),
        "confidence": f"{short(evidence.study.evidence.confidence * 100)}%",
        "verdicts": judged,
        "section_findings": findings,
        "figures": figure_rows(evidence),
        "volume_chart": None
        if volume is None
        else stability.volume_chart(volume, tables["stages"]),
        "curve_charts": _curve_charts(evidence),
        "judged_models": [_model_values(evidence, model) for model in evidence.judged],
        "gini_chart": stability.gini_chart(tables["by_period"]) if _over_time(evidence) else None,
        "comparison": _comparison(evidence),
    }


def _where(evidence: Evidence, table: str, **equal: object) -> pl.DataFrame:
    found = evidence.tables.get(table)
    return pl.DataFrame() if found is None else found.filter(**equal)


def _over_time(evidence: Evidence) -> bool:
    return len({row["period"] for row in evidence.rows("by_period")}) > 1


def figure_rows(evidence: Evidence) -> list[dict[str, Any]]:
    """A row per model and stage, in which each metric is a (value, low, high)."""
    blank = dict.fromkeys(
        ("pr_auc", "ks_cutoff", "mean_pd", "brier", "log_loss", "ece", "slope", "intercept")
    )
    kinds = {model.name: model.kind for model in evidence.scored.models}
    judged = [model.name for model in evidence.judged]
    shown = {RAW, *judged, *(tested_pds(evidence, name) for name in judged)}
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for each in (row for row in evidence.rows("metrics") if row["model"] in shown):
        row = rows.setdefault(
            (each["model"], each["stage"]), blank | each | {"kind": kinds[each["model"]]}
        )
        row[each["metric"]] = (each["value"], each["low"], each["high"])
    stages = evidence.tables["stages"]["stage"].to_list()
    return sorted(rows.values(), key=lambda row: stages.index(row["stage"]))


def _curve_charts(evidence: Evidence) -> list[Any]:
    """One card's stages side by side, or else the models."""
    by = "model" if evidence.stage == ALL else "stage"
    curves = evidence.tables["curves"]
    curves = curves if by == "model" else curves.filter(model=evidence.judged[0].name)
    return [draw(curves, by) for draw in (ranking.roc_chart, ranking.pr_chart, ranking.gains_chart)]


def _model_values(evidence: Evidence, model: Model) -> dict[str, Any]:
    own = {"model": model.name, "stage": evidence.stage}
    curve = _where(evidence, "curves", **own)
    moves = evidence.rows("stability", model=model.name)
    bins = _where(evidence, "stability_bins", model=model.name, subject=SCORE)
    woe = _where(evidence, "woe_by_period", model=model.name)
    return {
        "name": model.name,
        "kind": model.kind,
        "unit": ("percent", 2) if model.kind == "pd" else ("short",),
        "ranking_charts": [
            ranking.ks_chart(curve, model.kind),
            ranking.rates_chart(curve, model.kind),
            ranking.distribution_chart(_where(evidence, "distribution", **own), model.kind),
        ],
        "thresholds": [r | {"rule": _NAMES[r["rule"]]} for r in evidence.rows("thresholds", **own)],
        "gains": evidence.rows("gains", **own),
        "calibration": _calibration(evidence, model) if model.kind == "pd" else None,
        "tested_pds": tested_pds(evidence, model.name),
        "largest_shift": largest_shift(evidence, model),
        "score_moves": [row for row in moves if row["subject"] == SCORE],
        "characteristic_moves": _largest_moves(evidence, moves),
        "shift_chart": stability.shift_chart(bins, moves[0]["reference"]) if moves else None,
        "woe_charts": [
            stability.woe_chart(rows)
            for rows in (
                woe.partition_by("characteristic") if len(woe) and _over_time(evidence) else []
            )
        ],
    }


def _largest_moves(evidence: Evidence, moves: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each characteristic in the judged stage, or in the period where it is furthest past noise."""
    found: dict[str, dict[str, Any]] = {}
    for row in sorted(moves, key=lambda row: row["noise"] - row["psi"]):
        if row["subject"] != SCORE and evidence.stage in (ALL, row["group"]):
            found.setdefault(row["subject"], row)
    return sorted(found.values(), key=lambda row: -row["psi"])


def _calibration(evidence: Evidence, model: Model) -> dict[str, Any]:
    has_raw = evidence.stage != ALL and any(each.name == RAW for each in evidence.scored.models)
    names = [model.name, RAW] if has_raw else [model.name]
    bands = _where(evidence, "reliability", stage=evidence.stage).filter(
        pl.col("model").is_in(names)
    )
    charts = [calibration.reliability_chart(bands, title=f"Reliability{on_stage(evidence.stage)}")]
    if _over_time(evidence):
        charts.append(calibration.level_chart(_where(evidence, "by_period", model=model.name)))
    elif evidence.stage != ALL:
        own = _where(evidence, "reliability", model=model.name)
        charts.append(calibration.reliability_chart(own, "stage", "Reliability by stage"))
    return {
        "charts": charts,
        "bands": [
            row | {"rate": (row["bad_rate"], row["low"], row["high"])}
            for row in bands.filter(model=model.name).to_dicts()
        ],
        "tests": [
            row | {"test": _NAMES[row["test"]]}
            for name in names
            for row in evidence.rows("calibration_tests", model=name, stage=evidence.stage)
        ],
    }


def _comparison(evidence: Evidence) -> dict[str, Any] | None:
    if "differences" not in evidence.tables:
        return None

    def with_leads(
        rows: list[dict[str, Any]], metric: str, **equal: object
    ) -> list[dict[str, Any]]:
        gaps = {g["against"]: g for g in evidence.rows("differences", metric=metric, **equal)}
        leads = {name: (g["difference"], g["low"], g["high"]) for name, g in gaps.items()}
        return [
            row
            | {f"{metric}_lead": leads.get(row["model"])}
            | {f"{metric}_verdict": gaps.get(row["model"], {}).get("verdict")}
            for row in rows
        ]

    ginis = _where(evidence, "differences", metric="gini").filter(
        pl.col("against") != CONSTANT, pl.col("low") != pl.col("high")
    )
    return {
        "unit": evidence.rows("differences")[0]["resampled"],
        "models": with_leads(with_leads(evidence.rows("comparison"), "gini"), "brier"),
        "chart": difference_chart(ginis, "Differences in Gini") if len(ginis) else None,
        "capacities": {
            f"{short(share * 100)}%": with_leads(
                evidence.rows("workload", capacity=share), "capture", capacity=share
            )
            for share in evidence.study.evidence.capacities
        },
    }
