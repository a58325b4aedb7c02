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
    """A card with derived features and a policy, and its typed inputs for all the loans."""
    loans = real_data.BOOKS["Lending Club"].load()
    derived = {"loan_to_income": "loan_amnt / annual_inc"}
    card = obligor.fit(loans, "bad", derived=derived, selection={"keep": list(derived)})
    cutoff = int(card.score(loans)["score"].quantile(0.2))
    tiers = [
        {"name": "high"},
        {"name": "moderate", "low": cutoff},
        {"name": "low", "low": cutoff + 25},
    ]
    policy = {"cutoff": cutoff, "approve_from": cutoff + 10, "tiers": tiers}
    inputs = loans.select(each.name for each in card.inputs)
    texts = pl.selectors.categorical() | pl.selectors.enum()
    return card.model_copy(update={"policy": policy}), inputs.with_columns(texts.cast(pl.String))


def run() -> None:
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


if __name__ == "__main__":
    run()
