"""How a workflow tells its caller what it is doing."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str], None]


def silent(step: str) -> None:
    """The default: nothing is shown."""
