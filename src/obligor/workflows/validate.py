"""The validate command."""

from typing import Any

from obligor.errors import ObligorError


def validate(*arguments: Any, **settings: Any) -> None:
    raise ObligorError("validate is not available yet.")
