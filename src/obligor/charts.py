"""The charts of the reports, for notebooks.

Each takes tables of results, such as `build.tables["curves"]`, and returns a `Chart`. That draws
itself in a notebook, and `.figure()` gives it as a Plotly figure to change or save.
"""

from obligor.report.charts.bins import bin_chart
from obligor.report.charts.calibration import level_chart, reliability_chart
from obligor.report.charts.chart import Chart
from obligor.report.charts.comparison import difference_chart
from obligor.report.charts.explanations import (
    impact_chart,
    points_waterfall,
    shap_summary_chart,
    shap_waterfall,
)
from obligor.report.charts.fairness import curve_chart, gap_chart, ratio_chart
from obligor.report.charts.grids import grid_chart
from obligor.report.charts.policy import approval_chart, bad_rate_chart, money_chart, tier_chart
from obligor.report.charts.ranking import (
    distribution_chart,
    gains_chart,
    ks_chart,
    pr_chart,
    rates_chart,
    roc_chart,
)
from obligor.report.charts.rejects import assumption_chart, overlap_chart
from obligor.report.charts.scores import outcome_chart, qq_chart, stage_chart
from obligor.report.charts.stability import gini_chart, shift_chart, volume_chart, woe_chart
from obligor.report.charts.vintages import vintage_chart

__all__ = [
    "Chart",
    "approval_chart",
    "assumption_chart",
    "bad_rate_chart",
    "bin_chart",
    "curve_chart",
    "difference_chart",
    "distribution_chart",
    "gains_chart",
    "gap_chart",
    "gini_chart",
    "grid_chart",
    "impact_chart",
    "ks_chart",
    "level_chart",
    "money_chart",
    "outcome_chart",
    "overlap_chart",
    "points_waterfall",
    "pr_chart",
    "qq_chart",
    "rates_chart",
    "ratio_chart",
    "reliability_chart",
    "roc_chart",
    "shap_summary_chart",
    "shap_waterfall",
    "shift_chart",
    "stage_chart",
    "tier_chart",
    "vintage_chart",
    "volume_chart",
    "woe_chart",
]
