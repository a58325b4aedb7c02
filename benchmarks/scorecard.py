"""Binning, fitting and scoring, against optbinning."""

from collections.abc import Iterator

import obligor
from benchmarks import peer
from benchmarks.tables import TARGET, mixed_table
from benchmarks.timing import ratio_row, setting, show, timed

APPLICANTS = 2000
PEER_APPLICANTS = 20


def measure(rows: int, columns: int) -> Iterator[list[str]]:
    table = mixed_table(rows, columns)
    features = table.drop(TARGET).to_pandas()
    bad = table[TARGET].to_numpy()

    ours, _ = timed(lambda: obligor.fit_bins(table, TARGET))
    theirs, _ = timed(lambda: peer.binning_process(features).fit(features, bad), 1)
    yield ratio_row("Binning", ours, theirs)

    ours, card = timed(lambda: obligor.fit(table, TARGET))
    theirs, peer_card = timed(lambda: peer.scorecard(features).fit(features, bad), 1)
    yield ratio_row("Whole fit", ours, theirs)

    # Selection is eased, so that both cards have about the same mix of numbers and text.
    card = obligor.fit(table, TARGET, selection={"max_p": 1, "min_iv": 0, "noise_rate": 1})
    ours, _ = timed(lambda: card.score(table))
    theirs, _ = timed(lambda: peer_card.score(features), 2)
    size = len(card.characteristics)
    yield ratio_row("Batch scoring, per characteristic", ours / size, theirs / columns)

    applicants = table.head(APPLICANTS).to_dicts()
    singles = [features.iloc[[index]] for index in range(PEER_APPLICANTS)]
    ours, _ = timed(lambda: [card.score_one(each) for each in applicants])
    theirs, _ = timed(lambda: [peer_card.score(each) for each in singles])
    ours, theirs = ours / len(applicants) * columns / size, theirs / len(singles)
    yield ratio_row(f"One applicant, scaled to {columns} characteristics", ours, theirs)


def run() -> None:
    """Binning, fitting and scoring on 1,000,000 rows × 50 columns."""
    print(setting("optbinning"))
    show(["Job", "Obligor", "optbinning", "Ratio"], measure(1_000_000, 50))
