"""Every Lending Club loan through every executed export, against `card.score`."""

import time
from functools import cache

import polars as pl

import obligor
from benchmarks import engines, real_data
from obligor.export.probing import expected_results

_ROWS_PER_WORKBOOK = 2_500


@cache
def lending_club() -> tuple[obligor.Card, pl.DataFrame]:
    """The card that `build` gives, with a ratio and a knock-out, and all the loans' inputs."""
    book = real_data.BOOKS["Lending Club"]
    loans = obligor.read(book.path).select(*book.only, book.target, "issue_d")
    derived = {"loan_to_income": "loan_amnt / annual_inc"}
    bankrupt = {"column": "pub_rec_bankruptcies", "at_least": 2, "reason": "Bankrupt twice"}
    card = obligor.build(
        loans,
        date="issue_d",
        derived=derived,
        selection={"keep": list(derived)},
        policy={"knockouts": [bankrupt]},
        **book.outcome,
    ).card
    inputs = loans.select(each.name for each in card.inputs)
    texts = pl.selectors.categorical() | pl.selectors.enum()
    return card, inputs.with_columns(texts.cast(pl.String))


def run() -> None:
    """Exports on their real engines"""
    card, loans = lending_club()
    expected = expected_results(card, loans)
    print(f"{card}, {expected.width} results for each loan\n")
    print("| Engine | Loans | Results that differ | Largest PD error | Seconds, with loading |")
    print("|---|--:|--:|--:|--:|")
    for name, engine in engines.ENGINES.items():
        if reason := engines.absent(name):
            print(f"| {name} | not run: {reason} | | | |")
            continue
        start = time.perf_counter()
        parts = loans.iter_slices(_ROWS_PER_WORKBOOK if name == "xlsx" else len(loans))
        found = [row for part in engine([(card, each) for each in parts]) for row in part]
        seconds, wrong = time.perf_counter() - start, engines.differences(expected, found)
        error = (expected["pd"] - pl.Series([float(row["pd"]) for row in found])).abs().max()
        print(
            f"| {name} | {len(found):,} | {len(wrong)} | {error:.0e} | {seconds:.0f} |", flush=True
        )
