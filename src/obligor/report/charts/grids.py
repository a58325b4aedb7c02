"""A two-way characteristic's points, as the grid that it is."""

from obligor.card.parts import Characteristic
from obligor.card.rules import grid_labels
from obligor.errors import ObligorError, quoted
from obligor.report.charts.chart import INK, SKY, Chart, axis, plain
from obligor.report.formats import signed

# Pale enough at both ends for dark figures to be read on them.
_COLOURS = [[0, "#f0a673"], [0.5, "#f7f8f9"], [1, SKY]]


def grid_chart(characteristic: Characteristic) -> Chart:
    """From one of `card.characteristics` that has two inputs."""
    labels = grid_labels(characteristic.rules)
    cells = {place: bin_ for place, bin_ in zip(labels, characteristic.bins, strict=True) if place}
    if not cells:
        raise ObligorError(f"{quoted(characteristic.name)} is not a grid of two inputs.")
    rows, columns = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))

    def hover(row: str, column: str) -> str:
        bin_ = cells.get((row, column))
        found = bin_ and bin_.evidence
        loans = f"<br>{found.count:,} loans, {found.bads:,} bad" if found else ""
        return f"{plain(row, 50, 4)}<br>{plain(column, 50, 4)}{loans}"

    points = [[cells[r, c].points if (r, c) in cells else None for c in columns] for r in rows]
    reach = max(abs(each.points) for each in cells.values()) or 1
    trace = {
        "type": "heatmap",
        "z": points,
        "text": [["" if p is None else signed(p) for p in row] for row in points],
        "texttemplate": "%{text}",
        "textfont": {"color": INK, "size": 13},
        "hovertext": [[hover(row, column) for column in columns] for row in rows],
        "hoverinfo": "text",
        "colorscale": _COLOURS,
        "zmin": -reach,
        "zmax": reach,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    first, second = characteristic.inputs
    ticks = {"showgrid": False, "tickfont": {"size": 11}}
    layout = {
        "xaxis": axis(
            plain(second, 45),
            tickvals=list(range(len(columns))),
            ticktext=[plain(each, 9, 3) for each in columns],
            tickangle=0,
            **ticks,
        ),
        "yaxis": axis(
            plain(first, 40),
            tickvals=list(range(len(rows))),
            ticktext=[plain(each, 14, 3) for each in rows],
            autorange="reversed",
            **ticks,
        ),
    }
    return Chart(characteristic.name, [trace], layout, height=340)
