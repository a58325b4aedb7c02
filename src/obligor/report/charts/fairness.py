"""Charts of how a card treats the groups of one protected column."""

from dataclasses import replace

import polars as pl

from obligor.report.charts.calibration import reliability_chart
from obligor.report.charts.chart import BLUE, MUTED, VERMILION, Chart, axis, plain
from obligor.report.charts.series import groups, guide, line, share_axis, values, whiskers


def ratio_chart(approvals: pl.DataFrame, min_ratio: float) -> Chart:
    """One decision's rows of `fair_approvals`: each group's ratio, with its interval."""
    approvals = approvals.with_row_index("place")
    ends, traces = [len(approvals) - 0.5, -0.5], []
    for shade, rows in (
        (MUTED, approvals.filter(reference=True)),
        (BLUE, approvals.filter(reference=False, flagged=False)),
        (VERMILION, approvals.filter(reference=False, flagged=True)),
    ):
        bars = whiskers(rows["ratio"], rows["ratio_low"], rows["ratio_high"], shade)
        dots = line("", values(rows["ratio"]), values(rows["place"]), shade, mode="markers")
        traces.append(dots | {"error_x": bars | {"thickness": 2}, "marker": {"size": 9}})
    labels = [plain(name, 22) for name in approvals["group"]]
    layout = {
        "xaxis": axis(
            "Approval rate over the reference group's",
            hoverformat=".3f",
            autorangeoptions={"include": min_ratio - 0.03},
        ),
        "yaxis": axis(tickvals=values(approvals["place"]), ticktext=labels, range=ends),
        "showlegend": False,
        "hovermode": "y",
    }
    traces = [guide([min_ratio] * 2, ends), *(each | {"hoverinfo": "x"} for each in traces)]
    return Chart("Adverse impact ratio", traces, layout, max(260, 80 + 26 * len(approvals)))


def curve_chart(curve: pl.DataFrame, min_ratio: float) -> Chart:
    """Each group's ratio as the cut-off moves."""
    traces = [
        line(name, values(rows["overall_rate"]), values(rows["ratio"]), shade)
        for name, shade, rows in groups(curve, "group")
    ]
    layout = {
        "xaxis": share_axis("Share of all applicants who pass", range=[0, 1]),
        "yaxis": axis("Ratio", hoverformat=".3f"),
        "showlegend": True,
    }
    return Chart("At other cut-offs", [guide([0, 1], [min_ratio] * 2), *traces], layout, 260)


def group_reliability_chart(bands: pl.DataFrame, drawn: pl.DataFrame) -> Chart:
    """Each group keeps the colour of its place in `drawn`, though some have too few outcomes."""
    chart = reliability_chart(bands, "group", "Reliability by group")
    shades = dict(zip(drawn["group"], (each[1] for each in groups(drawn, "group")), strict=True))
    diagonal, *lines = chart.traces
    lines = [
        each | {part: each[part] | {"color": shades[group]} for part in ("line", "error_y")}
        for each, group in zip(lines, bands["group"].unique(maintain_order=True), strict=True)
    ]
    return replace(chart, traces=[diagonal, *lines])


def gap_chart(gaps: pl.DataFrame, title: str) -> Chart:
    """One group's rows of `fair_gaps`: what each characteristic adds to its gap in mean score."""
    gaps = gaps.sort("points", maintain_order=True)
    points, rows = gaps["points"], list(range(len(gaps)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values(points),
        "y": rows,
        "marker": {"color": [VERMILION if each < 0 else BLUE for each in points]},
        "error_x": whiskers(points, gaps["points_low"], gaps["points_high"], MUTED),
        "hoverinfo": "x",
    }
    labels = [plain(name, 26, 1) for name in gaps["characteristic"]]
    layout = {
        "xaxis": axis("Mean points, less the reference group's", zeroline=True, hoverformat=".1f"),
        "yaxis": axis(
            tickvals=rows, ticktext=labels, range=[len(rows) - 0.5, -0.5], showgrid=False
        ),
        "showlegend": False,
    }
    return Chart(title, [bars], layout, max(340, 70 + 22 * len(rows)))
