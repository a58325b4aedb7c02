"""A build's policy: chosen on the train loans, and measured on every stage."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from obligor.card.model import Card
from obligor.card.scoring import code_rows
from obligor.data.loans import Loans
from obligor.data.names import STAGE
from obligor.fitting.prepare import Prepared
from obligor.policy.book import Applicants, ScoreBook, score_book
from obligor.policy.choice import Columns, choose_policy
from obligor.policy.cutoffs import at_cutoff, cutoff_table
from obligor.policy.tier_checks import concentration, tier_table
from obligor.study.settings import Study
from obligor.validation.scored import labelled, stacked


@dataclass(frozen=True)
class PolicyResults:
    """The policy that a build chose, and what it does."""

    card: Card
    """With the policy, even where the study does not apply it."""
    tables: dict[str, pl.DataFrame]
    notes: tuple[str, ...]


def typed_applicants(loans: Loans) -> Applicants:
    """Loans that already have the card's own column names and types."""
    return Applicants(loans.name, loans.rows, lambda card: lambda b: code_rows(card.compiled, b))


def staged_policy(
    card: Card, prepared: Prepared[Study], loans: Loans, stages: list[str]
) -> PolicyResults:
    """`loans` have stages, of which `stages` are those with any."""
    study = prepared.recipe
    by_stage = {stage: typed_applicants(loans.where(STAGE, stage)) for stage in stages}
    columns = Columns(loans.types, prepared.derived, lambda n: study.binning_of(n).special or ())
    chosen = choose_policy(card, by_stage["train"], columns, study.policy, study.reasons)
    books = {stage: score_book(chosen.card, each, study.policy) for stage, each in by_stage.items()}
    return PolicyResults(
        chosen.card, _tables(chosen.card, books, study.evidence.confidence), chosen.notes
    )


def _tables(
    card: Card, books: Mapping[str, ScoreBook], confidence: float
) -> dict[str, pl.DataFrame]:
    policy = card.policy
    assert policy is not None
    tables: dict[str, list[pl.DataFrame]] = {"cutoffs": [], "policy": [], "tiers": []}
    for stage, book in books.items():
        cutoffs, tiers = cutoff_table(book), tier_table(card, book, confidence)
        sums = book.scaled()

        def share(rows: pl.Expr, sums: pl.DataFrame = sums) -> float:
            return float(sums.select(pl.col("weight").filter(rows).sum() / pl.sum("weight")).item())

        in_review = pl.col("score").is_between(policy.cutoff, policy.approve_from, closed="left")
        variation, index = concentration(tiers["share"].to_list())
        summary = at_cutoff(cutoffs, policy.cutoff).with_columns(
            review_rate=share(in_review & ~pl.col("knocked_out")),
            knocked_out_rate=share(pl.col("knocked_out")),
            tier_variation=variation,
            tier_concentration=index,
        )
        for name, table in (("cutoffs", cutoffs), ("policy", summary), ("tiers", tiers)):
            tables[name].append(labelled(table, stage=stage))
    return stacked(tables)
