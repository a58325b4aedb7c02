"""How numbers are written for people."""

from collections.abc import Callable, Iterable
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
# A count that weights or shared ties have made fractional keeps one decimal.
tally = _or_blank(lambda value: f"{value:z,.1f}".removesuffix(".0"))
p_value = _or_blank(lambda value: "< 0.001" if value < 0.001 else f"{value:.3f}")


def interval(figure: Any, style: str = "fixed", *options: Any) -> str:
    """The range of a (value, low, high).

    >>> interval((0.5, 0.41, 0.59), "fixed", 2)
    '0.41 to 0.59'
    """
    if figure is None or figure[1] is None:
        return BLANK
    return " to ".join(FORMATS[style](end, *options) for end in figure[1:])


def estimate(figure: Any, style: str = "fixed", *options: Any) -> str:
    """A (value, low, high), with its range in brackets."""
    value = FORMATS[style](figure and figure[0], *options)
    return (
        f"{value} ({interval(figure, style, *options)})"
        if figure and figure[1] is not None
        else value
    )


def text(value: Any) -> str:
    """Text as it is."""
    return BLANK if value is None else str(value)


def either(values: Iterable[Any]) -> str:
    """Outcome values, which may hold the word "or" themselves.

    >>> either(["Default", "Charged Off"])
    '“Default” or “Charged Off”'
    """
    return " or ".join(f"“{value}”" for value in values)


FORMATS: dict[str, Callable[..., str]] = {
    "whole": whole,
    "signed": signed,
    "fixed": fixed,
    "short": short,
    "percent": percent,
    "p_value": p_value,
    "interval": interval,
    "estimate": estimate,
    "point": lambda figure, places=3: fixed(figure and figure[0], places),
    "signed_percent": _or_blank(lambda value, places=1: f"{value:+z.{places}%}"),
    "tally": tally,
    "either": either,
    "tag": text,  # a word among figures, aligned with them
    "text": text,
}
