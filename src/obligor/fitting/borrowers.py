"""Allow for a borrower's rows being alike, so that they do not each count as fresh evidence."""

from dataclasses import replace

import numpy as np
import polars as pl

from obligor.data.loans import Outcomes, Totals
from obligor.data.names import BAD, COUNT, WEIGHT
from obligor.engine import Batch, Rows


def clustered(totals: Totals, rows: Rows, borrower: str | None) -> Totals:
    """The totals, with the variance of the bad rate by borrower over that by row (Rao and Scott).

    That ratio is right for a column that is constant within a borrower, and cautious for others.
    """
    if borrower is None:
        return totals
    rate = totals.bad_rate

    def narrow(batch: Batch) -> Batch:
        return pl.DataFrame([batch[n] for n in (borrower, BAD, COUNT, WEIGHT) if n in batch])

    def squares(batch: Batch) -> float:
        each, who = Outcomes.of(batch), batch[borrower].to_physical().rank("dense")
        # A row that names no borrower stands alone.
        alone = pl.int_range(len(batch), eager=True) + len(batch) + 1
        misses = (each.bad - rate) * (1.0 if each.mass is None else each.mass)
        sums = np.bincount(who.cast(pl.Int64).fill_null(alone).to_numpy(), misses)
        return float(sums @ sums)

    by_row = totals.good_squares * rate**2 + totals.bad_squares * (1 - rate) ** 2
    by_borrower = rows.map(narrow).group(borrower).fold(squares)
    return replace(totals, clustering=max(round(by_borrower / by_row, 6), 1.0))
