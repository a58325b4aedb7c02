"""A chart as Plotly's plain data, and the look that all charts share."""

import html
import textwrap
from dataclasses import dataclass
from typing import Any

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
INK, MUTED, GRID, PALE = "#1c2733", "#5b6875", "#e6eaee", "#c3d3e0"
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"

_AXIS = {
    "gridcolor": GRID,
    "linecolor": GRID,
    "zeroline": False,
    "automargin": True,
    "fixedrange": True,
    "tickfont": {"color": MUTED},
    "title": {"font": {"size": 12, "color": MUTED}, "standoff": 8},
}
TEMPLATE = {
    "layout": {
        "font": {"family": FONT, "size": 12, "color": INK},
        "colorway": [BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY],
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "font": {"family": FONT}},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def plain(text: str, width: int | None = None, lines: int = 2) -> str:
    """Users' text as a label. Plotly reads some HTML and %{...} in labels, so both are escaped."""
    parts = [text]
    if width:
        # textwrap's own max_lines drops a long last word whole, which can leave no text at all.
        parts = textwrap.wrap(text, width) or parts
        parts = [*parts[: lines - 1], parts[lines - 1] + "…"] if len(parts) > lines else parts
    return "<br>".join(html.escape(part, quote=False).replace("%{", "&#37;{") for part in parts)


def axis(title: str | None = None, **settings: Any) -> dict[str, Any]:
    """An axis with a title."""
    return {"title": {"text": title}, **settings}


@dataclass(frozen=True)
class Chart:
    """Traces and layout. A page embeds them as they are, which is far faster than a Figure."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    height: int = 300

    def figure(self) -> Any:
        """The chart as a Plotly figure, for a notebook."""
        from plotly.graph_objects import Figure

        heading = {"title": {"text": plain(self.title), "x": 0.01}, "margin": {"t": 80}}
        layout = {**self.layout, **heading, "template": TEMPLATE, "height": self.height + 120}
        return Figure(self.traces, layout)

    def _ipython_display_(self) -> None:
        self.figure().show()
