"""The Gini table away from the six books and their folds."""

import numpy as np
import polars as pl

import obligor
from benchmarks.gini import compare, folds
from benchmarks.rankers import OPTBINNING, OURS, PEERS, TARGET, Fold
from benchmarks.real_data import BOOKS, FOLDER

RANKERS = OURS | {OPTBINNING: PEERS[OPTBINNING]}
_HONEST = ["amount", "term", "income", "bureau_score", "utilisation", "inquiries"]
_HONEST += ["months_employed", "home", "purpose", "region", "channel", TARGET]


def small_samples(table: pl.DataFrame, special: list[float], bads: int) -> list[Fold]:
    """Five training sets with about so many bads, each tested on the other loans."""
    size, rng = round(bads / table[TARGET].mean()), np.random.default_rng(0)
    orders = (rng.permutation(len(table)) for _ in range(5))
    return [Fold(table[order[:size]], table[order[size:]], special) for order in orders]


def card_accounts() -> list[Fold]:
    """Ever 30 days late. Applications repeat, so equal ones stay in one fold."""
    assert FOLDER is not None
    late = pl.col("STATUS").cast(pl.String).is_in(list("12345")).any().cast(pl.Int8)
    outcomes = obligor.read(FOLDER / "card_months.csv.zip").group_by("ID").agg(late.alias(TARGET))
    table = obligor.read(FOLDER / "card_applications.csv.zip").join(outcomes, on="ID").sort("ID")
    profile = table.select(pl.min("ID").over(table.drop("ID", TARGET).columns)).to_series()
    fold, table = profile.rank("dense") % 5, table.drop("ID")
    return [Fold(table.filter(fold != k), table.filter(fold == k), [365243]) for k in range(5)]


def run() -> None:
    """Gini on other folds, on small samples, on card accounts and on the simulated lender."""
    books = {name: (book.load(), book.special) for name, book in BOOKS.items()}
    print("Other folds:")
    compare(RANKERS, {name: folds(*book, seed=1) for name, book in books.items()})
    print("\nTrained on about 200 bads:")
    compare(RANKERS, {name: small_samples(*book, bads=200) for name, book in books.items()})
    print("\nOther books:")
    simulated = obligor.simulate.loans(20_000).select(_HONEST)
    compare(RANKERS, {"Card accounts": card_accounts(), "Simulated": folds(simulated, [-999])})
