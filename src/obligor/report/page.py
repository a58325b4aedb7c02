"""Render a page as one file that needs no network."""

from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from obligor.report.charts.chart import TEMPLATE
from obligor.report.formats import FORMATS
from obligor.version import __version__


def _static(name: str) -> Markup:
    return Markup((files("obligor.report") / "static" / name).read_text(encoding="utf-8"))


def _plotly() -> Markup:
    return Markup((files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"))


def _rows(table: pl.DataFrame | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return table.to_dicts() if isinstance(table, pl.DataFrame) else table


@cache
def environment() -> Environment:
    """The templates, with their filters and shared values."""
    made = Environment(
        loader=PackageLoader("obligor.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": str}
    made.filters |= FORMATS | {"rows": _rows}
    made.globals |= {
        "static": _static,
        "plotly": _plotly,
        "chart_template": TEMPLATE,
        "formats": FORMATS,
        "version": __version__,
    }
    return made


def render(template: str, **values: Any) -> str:
    """A template's HTML. Every value is escaped."""
    return environment().get_template(template).render(**values)
