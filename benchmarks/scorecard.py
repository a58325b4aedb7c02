"""Binning, fitting and scoring, against optbinning and fastbinning."""

from collections.abc import Iterator

import polars as pl
from fastbinning import CategoricalBinning, NumericalBinning

import obligor
from benchmarks import peer, real_data
from benchmarks.tables import SHAPES, TARGET, WEIGHT, shaped
from benchmarks.timing import duration, peak_growth, ratio, ratio_row, setting, show, timed

SEED = 11
APPLICANTS = 2000
PEER_APPLICANTS = 20
# So that both cards have about the same mix of numbers and text.
_EVERY_COLUMN = {"max_p": 1, "min_iv": 0, "noise_rate": 1}


def _peer_fit(table: pl.DataFrame, make=peer.scorecard):
    """The peer's fit as a job. Making its pandas table is not part of that."""
    features = table.drop(TARGET, WEIGHT, strict=False).to_pandas()
    bad, weight = table[TARGET].to_numpy(), table[WEIGHT].to_numpy() if WEIGHT in table else None
    return lambda: make(features).fit(features, bad, sample_weight=weight)


def fit_and_score(name: str, table: pl.DataFrame) -> list[str]:
    """With default settings. A table that takes the peer long is fitted and scored by it once."""
    settings = {"weight": WEIGHT if WEIGHT in table else None, "bad": 1}
    quick = table.height * table.width < 1_000_000
    features = table.drop(TARGET, WEIGHT, strict=False).to_pandas()
    peer_fit, peer_card = timed(_peer_fit(table), 3 if quick else 1)
    peer_score = timed(lambda: peer_card.score(features), 3 if quick else 1)[0] / features.shape[1]
    fits, scores = [], []
    for own in (table, table.to_pandas()):
        ours, card = timed(lambda own=own: obligor.fit(own, TARGET, **settings), 7 if quick else 3)
        fits.append(f"{duration(ours)}, {ratio(ours, peer_fit)}")
        ours, _ = timed(lambda own=own, card=card: card.score(own), 7)
        scores.append(f"{duration(ours)}, {ratio(ours / len(card.characteristics), peer_score)}")
    return [name, duration(peer_fit), *fits, *scores]


def _fastbinning(table: pl.DataFrame) -> None:
    """It takes doubles and integer codes, so text is coded first, by the quickest call."""
    bad = table[TARGET].cast(pl.Int32).to_numpy()
    for column in table.drop(TARGET):
        if column.dtype == pl.String:
            codes = column.cast(pl.Categorical).to_physical().cast(pl.Int32).to_numpy()
            CategoricalBinning(8, 0.01, 1.0).fit(codes, bad)
        else:
            NumericalBinning(8, 0.01, 1.0).fit(column.cast(pl.Float64).to_numpy(), bad)


def binning(table: pl.DataFrame) -> Iterator[list[str]]:
    ours, _ = timed(lambda: obligor.fit_bins(table, TARGET), 5)
    yield ratio_row("Binning, large", ours, timed(_peer_fit(table, peer.binning_process), 1)[0])
    theirs, _ = timed(lambda: _fastbinning(table))
    yield ratio_row("Binning, large, against fastbinning", ours, theirs)


def scoring(table: pl.DataFrame) -> Iterator[list[str]]:
    card = obligor.fit(table, TARGET, selection=_EVERY_COLUMN)
    # Scoring costs the peer the same whatever rows it was fitted on.
    peer_card, features = _peer_fit(table.head(100_000))(), table.drop(TARGET).to_pandas()
    size, columns = len(card.characteristics), features.shape[1]
    theirs, _ = timed(lambda: peer_card.score(features), 2)
    for kind, own in (("pandas", features), ("Polars", table)):
        ours, _ = timed(lambda own=own: card.score(own), 7)
        yield ratio_row(f"Scoring, per characteristic, from {kind}", ours / size, theirs / columns)
    with_reasons, _ = timed(lambda: card.score(table, reasons=4), 7)
    yield ratio_row("Scoring alone, against scoring with four reasons", ours, with_reasons)

    applicants = table.head(APPLICANTS).to_dicts()
    singles = [features.iloc[[index]] for index in range(PEER_APPLICANTS)]
    ours, _ = timed(lambda: [card.score_one(each) for each in applicants], 7)
    theirs, _ = timed(lambda: [peer_card.score(each) for each in singles])
    ours, theirs = ours / len(applicants) * columns / size, theirs / len(singles)
    yield ratio_row(f"One applicant, scaled to {columns} characteristics", ours, theirs)


def _large_fit(ours: bool):
    table = shaped("large", SEED)
    return (lambda: obligor.fit(table, TARGET)) if ours else _peer_fit(table)


def memory() -> list[str]:
    ours, theirs = (peak_growth(_large_fit, each) for each in (True, False))
    sizes = [f"{size / 1e6:,.0f} MB" for size in (ours, theirs)]
    return ["Peak memory of a large fit, above the table", *sizes, f"{theirs / ours:.1f}×"]


def measure() -> Iterator[list[str]]:
    large = shaped("large", SEED)
    yield from binning(large)
    yield from scoring(large)
    yield memory()


def every_table() -> Iterator[list[str]]:
    for shape in SHAPES:
        yield fit_and_score(shape, shaped(shape, SEED))
    for name, book in real_data.BOOKS.items() if real_data.FOLDER else ():
        yield fit_and_score(name, book.load())


def run() -> None:
    """Binning, fitting and scoring, against optbinning unless another peer is named."""
    print(setting("optbinning", "fastbinning"))
    show(["Job", "Obligor", "Peer", "Ratio"], measure())
    jobs = [f"{job} from {kind}" for job in ("Fit", "Score") for kind in ("Polars", "pandas")]
    show(["Table", "Peer's fit", *jobs], every_table())
