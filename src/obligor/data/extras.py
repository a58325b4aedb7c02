"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

from obligor.errors import ObligorError


def from_extra(module: str, extra: str, setting: str) -> Any:
    """A module of an optional dependency, or a refusal that says how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise ObligorError(f'{setting} needs an extra: pip install "obligor[{extra}]".') from None
