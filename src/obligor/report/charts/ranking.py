"""Charts of the `curves` and `distribution` tables."""

from typing import Any

import polars as pl

from obligor.report.charts.chart import BLUE, GREEN, INK, ORANGE, PURPLE, VERMILION, Chart, axis
from obligor.report.charts.series import groups, guide, line, share_axis, values

_WHOLE = {"range": [-0.01, 1.04]}
_UNITS = {"pd": "PD", "score": "Score", "risk": "Value"}


def _from_origin(curves: pl.DataFrame, by: str, x: str, y: str) -> list[dict[str, Any]]:
    lines = [
        line(name, [0, *values(rows[x])], [0, *values(rows[y])], shade)
        for name, shade, rows in groups(curves, by)
    ]
    return [guide([0, 1], [0, 1]), *lines]


def _value_axis(kind: str, **settings: Any) -> dict[str, Any]:
    return (share_axis if kind == "pd" else axis)(_UNITS[kind], **settings)


def _threshold_axis(curve: pl.DataFrame, kind: str) -> dict[str, Any]:
    """Over nearly all the loans, so that a few extreme values do not flatten the rest."""
    usual = curve.filter(pl.col("flagged_share") >= 0.002)["threshold"]
    return _value_axis(kind, **({"range": [usual.min(), usual.max()]} if len(usual) > 1 else {}))


def roc_chart(curves: pl.DataFrame, by: str = "stage") -> Chart:
    """A ROC curve for each stage of one model, or with `by="model"` each model in one stage."""
    layout = {
        "xaxis": share_axis("Goods flagged", **_WHOLE),
        "yaxis": share_axis("Bads flagged", **_WHOLE),
    }
    return Chart("ROC curve", _from_origin(curves, by, "false_positive_rate", "recall"), layout)


def gains_chart(curves: pl.DataFrame, by: str = "stage") -> Chart:
    """The share of bads found as more loans are reviewed, riskiest first."""
    layout = {
        "xaxis": share_axis("Loans reviewed, riskiest first", **_WHOLE),
        "yaxis": share_axis("Bads captured", **_WHOLE),
    }
    return Chart("Gains", _from_origin(curves, by, "flagged_share", "recall"), layout)


def pr_chart(curves: pl.DataFrame, by: str = "stage") -> Chart:
    """Precision against recall, for the bads. Each curve ends at its bad rate."""
    traces = [
        line(name, values(rows["recall"]), values(rows["precision"]), shade)
        for name, shade, rows in groups(curves, by)
    ]
    layout = {
        "xaxis": share_axis("Recall: bads flagged", **_WHOLE),
        "yaxis": share_axis("Precision: bad rate among the flagged", rangemode="tozero"),
    }
    return Chart("Precision and recall of the bads", traces, layout)


def ks_chart(curve: pl.DataFrame, kind: str = "pd") -> Chart:
    """Bads and goods flagged at each threshold, for one model and stage, with the widest gap."""
    x = values(curve["threshold"])
    gaps = (curve["recall"] - curve["false_positive_rate"]).abs()
    at = curve.row(gaps.arg_max() or 0, named=True)
    ends = [at["false_positive_rate"], at["recall"]]
    traces = [
        line("Bads", x, values(curve["recall"]), VERMILION),
        line("Goods", x, values(curve["false_positive_rate"]), BLUE),
        line(f"KS {abs(ends[1] - ends[0]):.3f}", [at["threshold"]] * 2, ends, INK, dash="dot"),
    ]
    layout = {"xaxis": _threshold_axis(curve, kind), "yaxis": share_axis("Flagged", **_WHOLE)}
    return Chart("KS: the widest gap between bads and goods", traces, layout)


def rates_chart(curve: pl.DataFrame, kind: str = "pd") -> Chart:
    """Accuracy, precision, recall and F1 at each threshold, for one model and stage."""
    rates = {"accuracy": BLUE, "precision": ORANGE, "recall": GREEN, "f1": PURPLE}
    traces = [
        line(name.capitalize(), values(curve["threshold"]), values(curve[name]), shade)
        for name, shade in rates.items()
    ]
    layout = {"xaxis": _threshold_axis(curve, kind), "yaxis": share_axis(None, **_WHOLE)}
    return Chart("Rates against the threshold", traces, layout)


def distribution_chart(distribution: pl.DataFrame, kind: str = "pd") -> Chart:
    """Where the goods and the bads lie, for one model and stage."""
    middles = values((distribution["from"] + distribution["to"]) / 2)
    traces = [
        {
            "type": "bar",
            "name": name.capitalize(),
            "x": middles,
            "y": values(distribution[name] / distribution[name].sum()),
            "marker": {"color": shade},
        }
        for name, shade in (("goods", BLUE), ("bads", VERMILION))
    ]
    layout = {
        "xaxis": _value_axis(kind, showgrid=False),
        "yaxis": share_axis("Share of its class"),
        "bargap": 0.15,
    }
    return Chart(f"{_UNITS[kind]} distribution by outcome", traces, layout)
