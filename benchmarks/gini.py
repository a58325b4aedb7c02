"""Cross-validated Gini on the real books, beside the peers that are installed."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.rankers import OURS, PEERS, TARGET, Fold, Ranker
from benchmarks.real_data import BOOKS
from benchmarks.timing import setting, show


def folds(table: pl.DataFrame, special: list[float], seed: int = 0) -> list[Fold]:
    split = StratifiedKFold(5, shuffle=True, random_state=seed).split(table, table[TARGET])
    return [Fold(table[train], table[test], special) for train, test in split]


def measure(ranker: Ranker, book: Sequence[Fold]) -> np.ndarray:
    """The mean Gini × 100, log loss and rows on the card."""
    found = []
    for fold in book:
        (pd, rows), bad = ranker.predict(fold), fold.test[TARGET]
        found.append((200 * roc_auc_score(bad, pd) - 100, log_loss(bad, pd), rows or np.nan))
    return np.mean(found, axis=0)


def compare(rankers: Mapping[str, Ranker], books: Mapping[str, Sequence[Fold]]) -> None:
    """Print a table of Ginis, then one of log losses."""
    losses = []

    def ginis() -> Iterator[list[str]]:
        for name, ranker in rankers.items():
            if not find_spec(ranker.package):
                yield [f"{name}: {ranker.package} is not installed"]
                continue
            gini, loss, rows = np.array([measure(ranker, book) for book in books.values()]).T
            size = "no card" if np.isnan(rows).any() else f"{rows.mean():.0f}"
            losses.append([name, *(f"{each:.4f}" for each in (*loss, loss.mean()))])
            yield [name, *(f"{each:.1f}" for each in gini), f"{gini.mean():.2f}", size]

    show(["Gini × 100", *books, "Mean", "Rows"], ginis())
    show(["Log loss", *books, "Mean"], losses)


def run() -> None:
    """Gini and log loss over five folds of six real books."""
    print(setting())
    compare(OURS | PEERS, {name: folds(book.load(), book.special) for name, book in BOOKS.items()})
