"""Ranking and calibration of each model in each stage, period or segment."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from obligor.data.names import STAGE
from obligor.metrics import calibration, discrimination
from obligor.metrics.bands import in_bands
from obligor.metrics.counts import RiskCounts
from obligor.metrics.intervals import Interval
from obligor.study.evidence import Measuring
from obligor.validation.clusters import measure_groups
from obligor.validation.scored import CONSTANT, Model, Scored, labelled, stacked

CURVE_POINTS = 120
_HISTOGRAM_BARS = 40
_TAIL = 0.002
_METRICS = dict.fromkeys(("metric",), pl.String) | dict.fromkeys(Interval._fields, pl.Float64)
_TESTS = {"test": pl.String, "statistic": pl.Float64, "p": pl.Float64, "freedom": pl.Int64}


def ranking_metrics(counts: RiskCounts, confidence: float) -> dict[str, Interval]:
    """AUC, Gini, KS and the bads' PR-AUC. There are none without both goods and bads."""
    if not counts.has_both_classes:
        return {}
    auc = discrimination.auc_estimate(counts, confidence)
    return {
        "auc": auc,
        "gini": discrimination.as_gini(auc),
        "ks": discrimination.ks_estimate(counts, confidence),
        "pr_auc": discrimination.pr_auc_estimate(counts, confidence),
    }


def calibration_metrics(counts: RiskCounts, settings: Measuring) -> dict[str, Interval]:
    """The scores of a PD, and its slope and intercept where they exist."""
    level = settings.confidence
    reliability = calibration.reliability_table(counts, settings.bands, level)
    found = {
        "mean_pd": Interval(calibration.mean_pd(counts)),
        "brier": calibration.brier_estimate(counts, level),
        "log_loss": calibration.log_loss_estimate(counts, level),
        "ece": Interval(calibration.expected_calibration_error(reliability)),
    }
    if line := calibration.fit_line(counts, level):
        found["slope"] = line.slope
    if line := calibration.fit_line(counts, level, free_slope=False):
        found["intercept"] = line.intercept
    return found


def stage_tables(scored: Scored, settings: Measuring) -> dict[str, pl.DataFrame]:
    """`metrics`, `curves`, `thresholds`, `gains`, `distribution`, `reliability` and the tests."""
    parts = defaultdict(list)
    for model in scored.models:
        for tables in measure_groups(scored, model, STAGE, partial(_of_stage, model, settings)):
            for name, table in tables.items():
                parts[name].append(table)
    return stacked(parts)


def _of_stage(
    model: Model, settings: Measuring, stage: str, counts: RiskCounts
) -> dict[str, pl.DataFrame]:
    tables = {"metrics": _metric_table(model, counts, settings)}
    if model.name != CONSTANT and counts.has_both_classes:
        tables |= _ranking_tables(model, counts, settings)
    if model.name != CONSTANT and model.kind == "pd":
        tables |= _calibration_tables(counts, settings, stage == model.fitted_on)
    return {name: labelled(table, model=model.name, stage=stage) for name, table in tables.items()}


def _metric_table(model: Model, counts: RiskCounts, settings: Measuring) -> pl.DataFrame:
    found: dict[str, Any] = dict.fromkeys(("auc", "gini", "ks"), (None,) * 3)
    found |= ranking_metrics(counts, settings.confidence)
    if counts.has_both_classes and counts.ks_level + 1 < len(counts.risk):
        found["ks_cutoff"] = Interval(float(model.oriented(counts.risk[counts.ks_level + 1])))
    found["distinct_values"] = Interval(len(counts.risk))
    found["bad_rate"] = calibration.bad_rate_estimate(counts, settings.confidence)
    if model.kind == "pd":
        found |= calibration_metrics(counts, settings)
    table = pl.DataFrame([(name, *each) for name, each in found.items()], _METRICS, orient="row")
    return table.with_columns(loans=round(counts.total), bads=round(counts.total_bads))


def _ranking_tables(
    model: Model, counts: RiskCounts, settings: Measuring
) -> dict[str, pl.DataFrame]:
    sweep = discrimination.Sweep(counts)
    in_own_units = model.oriented(
        pl.selectors.by_name("threshold", "safest", "riskiest", require_all=False).as_expr()
    ).name.keep()
    tables = {
        "curves": sweep.curve(CURVE_POINTS),
        "thresholds": sweep.usual_thresholds(),
        "gains": discrimination.gains_table(counts, settings.bands),
    }
    tables = {name: table.with_columns(in_own_units) for name, table in tables.items()}
    return tables | {"distribution": _histogram(model, counts)} if model.judged else tables


def _histogram(model: Model, counts: RiskCounts) -> pl.DataFrame:
    """Bars of equal width. The first and last also hold the thin tails beyond them."""
    share = counts.loans.cumsum() / counts.total
    ends = counts.risk[share.searchsorted([_TAIL - 1e-12, 1 - _TAIL - 1e-12])]
    low, high = np.sort(model.oriented(ends))
    edges = np.linspace(low, high, _HISTOGRAM_BARS + 1 if high > low else 2)
    if high > low and (counts.risk == counts.risk.round()).all():
        # Whole scores need whole widths, or some bars hold one more score than others.
        width = np.ceil((high - low + 1) / _HISTOGRAM_BARS)
        edges = low + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    values = model.oriented(counts.risk)
    goods, bads = (in_bands(values, each, edges[1:-1]) for each in (counts.goods, counts.bads))
    return pl.DataFrame({"from": edges[:-1], "to": edges[1:], "goods": goods, "bads": bads})


def _calibration_tables(
    counts: RiskCounts, settings: Measuring, fitted: bool
) -> dict[str, pl.DataFrame]:
    reliability = calibration.reliability_table(counts, settings.bands, settings.confidence)
    tests = {
        **calibration.overall_tests(counts),
        "hosmer_lemeshow": calibration.hosmer_lemeshow_test(reliability, fitted),
        "spiegelhalter": calibration.spiegelhalter_test(counts, settings.bands),
    }
    rows = [(name, *tested) for name, tested in tests.items() if tested]
    return {
        "reliability": reliability,
        "calibration_tests": pl.DataFrame(rows, _TESTS, orient="row"),
    }


def group_table(scored: Scored, key: str, name: str, settings: Measuring) -> pl.DataFrame:
    """Each judged model's ranking and level in each period or segment, in the column `name`."""

    def measure(model: Model, group: str, counts: RiskCounts) -> dict[str, Any]:
        found = ranking_metrics(counts, settings.confidence)
        found["bad_rate"] = calibration.bad_rate_estimate(counts, settings.confidence)
        row: dict[str, Any] = {"model": model.name, name: group}
        row |= {"loans": round(counts.total), "bads": round(counts.total_bads)}
        for metric, (value, low, high) in found.items():
            row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
        if model.kind == "pd":
            row["mean_pd"] = calibration.mean_pd(counts)
            row["jeffreys_p"] = calibration.overall_tests(counts)["jeffreys"].p
        return row

    judged = (each for each in scored.models if each.judged)
    rows = [row for m in judged for row in measure_groups(scored, m, key, partial(measure, m))]
    figures = [f"{m}{end}" for m in ("bad_rate", "gini") for end in ("", "_low", "_high")]
    schema = {"model": pl.String, name: pl.String, "loans": pl.Int64, "bads": pl.Int64}
    numbers = dict.fromkeys([*figures, "auc", "ks", "mean_pd", "jeffreys_p"], pl.Float64)
    return pl.DataFrame(rows, schema | numbers)
