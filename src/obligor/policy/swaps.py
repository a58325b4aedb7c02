"""Swap sets: who comes in and who goes out when one card or cut-off takes another's place."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.card.model import Card
from obligor.card.scoring import Coded, scores_of
from obligor.data.loans import Outcomes
from obligor.data.names import BAD, UNOBSERVED
from obligor.engine import Batch, ByKey
from obligor.errors import ObligorError
from obligor.policy.book import Applicants, loans_and_weight

SETS = ("declined by both", "swap in", "swap out", "approved by both")
_KNOCKED_OUT = np.iinfo(np.int64).min
# A profile of fewer loans than this would describe people, not a group.
_LEAST_TO_PROFILE = 20


class Side(NamedTuple):
    """A card, and the cut-off to use with it."""

    card: Card
    cutoff: int | None = None


@dataclass(frozen=True)
class Swaps:
    """What changes between an old and a new way of deciding."""

    old_cutoff: int
    new_cutoff: int
    old_approval_rate: float
    new_approval_rate: float
    """Whole scores tie, so this is the nearest rate that a cut-off can give."""
    sets: pl.DataFrame
    """Each set's loans and share, its bad rate where observed, and its mean PD by each card."""
    profile: pl.DataFrame
    """For each bin of the new card, its share of those who come in, go out, and of all."""


def swap_sets(
    old: Side, new: Side, applicants: Applicants, approval_rate: float | None = None
) -> Swaps:
    """A side without a cut-off gets the one that matches `approval_rate`, or else the old side's.

    The old side's own comes from its card's policy.
    """
    if old.cutoff is None and approval_rate is None:
        if old.card.policy is None:
            raise ObligorError("The old card has no cut-off. Give one, or an approval rate.")
        old = Side(old.card, old.card.policy.cutoff)
    old_cutoff, old_rate = _cutoff_and_rate(old, applicants, approval_rate)
    new_cutoff, new_rate = _cutoff_and_rate(new, applicants, old_rate)
    code_old, code_new = applicants.coder(old.card), applicants.coder(new.card)
    terms = new.card.compiled.terms

    def summarise(batch: Batch) -> ByKey[int | str, Floats]:
        coded = code_new(batch)
        before, old_pd = _passing_scores(old.card, code_old(batch))
        after, new_pd = _passing_scores(new.card, coded)
        group = 2 * (before >= old_cutoff) + (after >= new_cutoff)
        loans, weight = loans_and_weight(Outcomes.of(batch))
        seen = ~batch[UNOBSERVED].to_numpy() if UNOBSERVED in batch else np.ones(len(batch), bool)
        bad: Mask = batch[BAD].to_numpy()
        figures = (loans, loans * seen, loans * bad, weight, weight * seen, weight * bad)
        sums = [
            np.bincount(group, each, 4) for each in (*figures, weight * old_pd, weight * new_pd)
        ]
        found: ByKey[int | str, Floats] = ByKey({"sets": np.array(sums, dtype=np.float64)})
        for index, (term, cells) in enumerate(zip(terms, coded.cells, strict=True)):
            size = 4 * len(term.characteristic.bins)
            by_bin = np.bincount(4 * term.coder.bins[cells] + group, weight, size)
            found[index] = by_bin.reshape(-1, 4).astype(np.float64)
        return found

    sums = applicants.rows.fold(summarise)
    sets = _set_table(sums["sets"])
    profile = pl.concat(
        _profile(term.characteristic.name, term.characteristic.labels, sums[index], sums["sets"][0])
        for index, term in enumerate(terms)
    )
    return Swaps(old_cutoff, new_cutoff, old_rate, new_rate, sets, profile)


def _passing_scores(card: Card, coded: Coded) -> tuple[Ints, Floats]:
    """Scores, with a knocked-out applicant's below every cut-off, and PDs."""
    score, _, pd = scores_of(card.compiled, coded.cells)
    return np.where(coded.knocked_out(card.compiled), _KNOCKED_OUT, score), pd


def _cutoff_and_rate(side: Side, applicants: Applicants, rate: float | None) -> tuple[int, float]:
    code = applicants.coder(side.card)

    def weight_by_score(batch: Batch) -> ByKey[int, float]:
        scores, which = np.unique(_passing_scores(side.card, code(batch))[0], return_inverse=True)
        return ByKey(
            zip(
                scores.tolist(),
                np.bincount(which, loans_and_weight(Outcomes.of(batch))[1]).tolist(),
                strict=True,
            )
        )

    by_score = applicants.rows.fold(weight_by_score)
    total = sum(by_score.values())
    scores = np.array(sorted(by_score.keys() - {_KNOCKED_OUT}))
    if not len(scores):
        raise ObligorError(f"{applicants.name}: no applicant passes the knock-outs.")
    rates = (np.cumsum([by_score[score] for score in scores[::-1]])[::-1] / total).round(12)
    if side.cutoff is not None:
        return side.cutoff, float(rates[scores >= side.cutoff].max(initial=0))
    nearest = int(np.abs(rates - (rate or 0)).round(12).argmin())
    return int(scores[nearest]), float(rates[nearest])


def _set_table(sums: Floats) -> pl.DataFrame:
    loans, observed, bads, weight, observed_weight, bad_weight, old_pd, new_pd = map(
        pl.Series, sums
    )
    table = pl.DataFrame(
        {
            "set": SETS,
            "loans": loans.cast(pl.Int64),
            "share": weight / weight.sum(),
            "observed": observed.cast(pl.Int64),
            "unobserved": (loans - observed).cast(pl.Int64),
            "bads": bads.cast(pl.Int64),
            "bad_rate": bad_weight / observed_weight,
            "old_pd": old_pd / weight,
            "new_pd": new_pd / weight,
        }
    )
    return table[[3, 1, 2, 0]].fill_nan(None)


def _profile(name: str, labels: list[str], weight: Floats, loans: Floats) -> pl.DataFrame:
    def shares(index: int) -> pl.Series:
        enough = loans[index] >= _LEAST_TO_PROFILE
        own = weight[:, index] / weight[:, index].sum() if enough else [None] * len(labels)
        return pl.Series(own, dtype=pl.Float64)

    everyone = weight.sum(axis=1) / weight.sum()
    columns = {"bin": labels, "swap_in": shares(1), "swap_out": shares(2), "all": everyone}
    return pl.DataFrame({"characteristic": name, **columns}).filter(pl.col("all") > 0)
