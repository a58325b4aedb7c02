"""From a payment history to a review of the loan book, and a run folder."""

import os
from typing import Any

from obligor.data.table import Source
from obligor.errors import ObligorError


def review_portfolio(
    source: Source, out: str | os.PathLike[str] | None = None, **settings: Any
) -> None:
    """Review a loan book from its monthly payment history."""
    raise ObligorError("The portfolio review is not available in this build.")
