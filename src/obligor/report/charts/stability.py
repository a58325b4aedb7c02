"""Charts of how loans, scores and characteristics move over time."""

import polars as pl

from obligor.report.charts.chart import INK, MUTED, PALE, Chart, axis, plain
from obligor.report.charts.series import colour, groups, line, share_axis, values, whiskers

_MOST_GROUPS = 4
# From the bin with the lowest WOE on the card to the one with the highest.
_RISKY_TO_SAFE = ((213, 94, 0), (230, 159, 0), (140, 150, 160), (86, 180, 233), (0, 84, 140))


def volume_chart(volume: pl.DataFrame, stages: pl.DataFrame | None = None) -> Chart:
    """Loans and bad rate by month. A month's bar has the colour of the stage that takes it."""
    windows = (
        []
        if stages is None
        else stages.drop_nulls("from").filter(pl.col("stage") != "all").to_dicts()
    )
    # A stage that is drawn from the train period has no window of its own.
    windows = windows[:1] + [row for row in windows[1:] if row["from"] > windows[0]["to"]]
    first_day = (pl.col("month") + "-01").str.to_date()
    taken = [
        pl.when(first_day.is_between(row["from"].replace(day=1), row["to"])).then(
            pl.lit(row["stage"])
        )
        for row in windows
    ]
    rest = "in no stage" if windows else "Loans"
    months = volume.with_columns(x=pl.col("month") + "-15", stage=pl.coalesce(*taken, pl.lit(rest)))
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": values(rows["x"]),
            "y": values(rows["loans"]),
            "marker": {"color": PALE if name == rest else shade, "opacity": 0.6},
        }
        for name, shade, rows in groups(
            months.sort(pl.col("stage") == rest, maintain_order=True), "stage"
        )
    ]
    rates = line("Bad rate", values(months["x"]), values(months["bad_rate"]), INK, yaxis="y2")
    layout = {
        "xaxis": axis(
            type="date", showgrid=False, hoverformat="%b %Y", ticks="outside", tickcolor="white"
        ),
        "yaxis": axis("Loans", side="right", showgrid=False),
        "yaxis2": share_axis(
            "Bad rate", overlaying="y", side="left", rangemode="tozero", tickmode="auto"
        ),
        "barmode": "overlay",
    }
    return Chart("Loans and bad rate by month", [*bars, rates], layout)


def shift_chart(bins: pl.DataFrame, reference: str, title: str = "Score distribution") -> Chart:
    """One subject's rows of `stability_bins`: the reference beside the latest few groups."""
    latest = bins.filter(
        pl.col("group").is_in(
            bins["group"].unique(maintain_order=True).tail(_MOST_GROUPS).implode()
        )
    )
    first = latest.sort(pl.len().over("group"), descending=True, maintain_order=True)
    first = first.unique("bin", maintain_order=True)
    shares = [(plain(reference), MUTED, first, "reference_share")]
    shares += [
        (name, colour(i, name), rows, "share")
        for i, (name, _, rows) in enumerate(groups(latest, "group"))
    ]
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": [plain(label).replace(", ", ",<br>") for label in rows["bin"]],
            "y": values(rows[column]),
            "marker": {"color": shade},
        }
        for name, shade, rows, column in shares
    ]
    layout = {
        "xaxis": axis(type="category", showgrid=False, tickfont={"size": 10}),
        "yaxis": share_axis("Share of loans"),
    }
    return Chart(title, traces, layout)


def gini_chart(by_period: pl.DataFrame) -> Chart:
    """Each model's Gini by period, with intervals."""
    traces = [
        line(
            name,
            rows["period"].to_list(),
            values(rows["gini"]),
            shade,
            mode="lines+markers",
            error_y=whiskers(rows["gini"], rows["gini_low"], rows["gini_high"], shade),
        )
        for name, shade, rows in groups(by_period, "model")
    ]
    layout = {
        "xaxis": axis(type="category", showgrid=False),
        "yaxis": axis("Gini", rangemode="tozero", hoverformat=".3f"),
    }
    return Chart("Gini by period", traces, layout)


def woe_chart(woe: pl.DataFrame) -> Chart:
    """One characteristic's rows of `woe_by_period`. A cross marks a bin whose order reverses."""
    parts = list(groups(woe.sort("card_woe", maintain_order=True), "bin"))
    traces = [
        line(
            name,
            rows["period"].to_list(),
            values(rows["woe"]),
            _shade(index, len(parts)),
            mode="lines+markers",
            marker={"size": 4},
        )
        for index, (name, _, rows) in enumerate(parts)
    ]
    if len(flips := woe.filter("reversed")):
        cross = {"symbol": "x-thin", "size": 8, "line": {"color": INK, "width": 1.5}}
        x, y = flips["period"].to_list(), values(flips["woe"])
        traces.append(line("Order reversed", x, y, INK, mode="markers", marker=cross))
    layout = {
        "xaxis": axis(type="category", categoryorder="category ascending", showgrid=False),
        "yaxis": axis("WOE", hoverformat=".3f"),
        "legend": {
            "orientation": "v",
            "x": 1.02,
            "y": 1,
            "yanchor": "top",
            "font": {"size": 10},
            "traceorder": "reversed",
        },
    }
    return Chart(woe["characteristic"][0], traces, layout, height=260)


def _shade(rank: int, ranks: int) -> str:
    step, part = divmod(rank / max(ranks - 1, 1) * (len(_RISKY_TO_SAFE) - 1.001), 1)
    ends = zip(_RISKY_TO_SAFE[int(step)], _RISKY_TO_SAFE[int(step) + 1], strict=True)
    return f"rgb({','.join(str(round(a + (b - a) * part)) for a, b in ends)})"
