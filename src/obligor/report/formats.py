"""How numbers are written for people."""

from collections.abc import Callable
from typing import Any

BLANK = "–"


def _or_blank(write: Callable[..., str]) -> Callable[..., str]:
    def written(value: Any, *options: Any) -> str:
        return (
            BLANK if value is None or value != value else write(value, *options).replace("-", "−")
        )

    return written


whole = _or_blank(lambda value: f"{value:z,.0f}")
signed = _or_blank(lambda value, places=0: f"{value:+z,.{places}f}" if value else "0")
fixed = _or_blank(lambda value, places=3: f"{value:z,.{places}f}")
short = _or_blank(lambda value: f"{value:z,.6g}")
percent = _or_blank(lambda value, places=1: f"{value:z.{places}%}")
p_value = _or_blank(lambda value: "< 0.001" if value < 0.001 else f"{value:.3f}")


def text(value: Any) -> str:
    """Text as it is."""
    return BLANK if value is None else str(value)


FORMATS: dict[str, Callable[..., str]] = {
    "whole": whole,
    "signed": signed,
    "fixed": fixed,
    "short": short,
    "percent": percent,
    "p_value": p_value,
    "text": text,
}
