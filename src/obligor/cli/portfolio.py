"""The command that reviews a loan book."""

from typing import Any

import obligor
from obligor.cli import options


def portfolio(source: options.DataPath, out: options.OutFolder, *, read: dict[str, Any]) -> None:
    """Review a loan book from its monthly payment history."""
    obligor.review_portfolio(source, out, read=read)
