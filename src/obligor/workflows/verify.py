"""The verify command."""

from typing import Any

from obligor.errors import ObligorError


def verify(*arguments: Any, **settings: Any) -> None:
    raise ObligorError("verify is not available yet.")
