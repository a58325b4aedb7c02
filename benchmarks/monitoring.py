"""Monitoring month by month, against optbinning's ScorecardMonitoring."""

from collections.abc import Iterator

import polars as pl
from optbinning.scorecard import ScorecardMonitoring

import obligor
from benchmarks import peer
from benchmarks.alerts import FEATURES
from benchmarks.timing import ratio_row, setting, show, timed

MONTHS, ROWS, DEVELOPMENT_LOANS = 24, 1_000_000, 100_000


def measure() -> Iterator[list[str]]:
    loans = obligor.simulate.loans(DEVELOPMENT_LOANS).select(*FEATURES, "bad")
    new = obligor.simulate.applicants(ROWS // MONTHS + 1, MONTHS, seed=1).head(ROWS)
    new = new.select(*FEATURES, "bad", "applied_on")

    # Both cards have every characteristic. Ours also has a policy, and so more to report.
    card = obligor.policy.choose(obligor.fit(loans, "bad", selection={"keep": FEATURES}), loans)
    ours, _ = timed(lambda: obligor.monitor(card, new, date="applied_on", target="bad"))

    expected = loans.select(FEATURES).to_pandas(), loans["bad"].to_numpy()
    peer_card = peer.scorecard(expected[0]).fit(*expected)
    parts = new.with_columns(pl.col("applied_on").dt.month_start()).partition_by("applied_on")
    months = [(part.select(FEATURES).to_pandas(), part["bad"].to_numpy()) for part in parts]
    theirs, _ = timed(
        lambda: [ScorecardMonitoring(peer_card).fit(*month, *expected) for month in months], 1
    )
    yield ratio_row(f"{len(FEATURES)} characteristics, with outcomes", ours, theirs)


def run() -> None:
    """Monitoring 1,000,000 rows over 24 months, against a baseline of 100,000 loans."""
    print(setting("optbinning"))
    show(["Job", "Obligor", "optbinning", "Ratio"], measure())
