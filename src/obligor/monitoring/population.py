"""Loans by score and by bin, from new rows or from a card's baseline, cut off alike."""

from dataclasses import dataclass, replace

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.card.baseline import Baseline
from obligor.card.model import Card
from obligor.errors import ObligorError, quoted
from obligor.fitting.baseline import reason_texts
from obligor.metrics.bands import band_edges, in_bands
from obligor.monitoring.tally import LOANS, SQUARES, WEIGHT, Tally


@dataclass(frozen=True)
class Population:
    """Weights are scaled to average 1, so each count reads as loans."""

    scores: Ints
    loans: Floats
    knocked_out: Floats
    """How many of the loans at each score."""
    spread: float
    """How many loans say as much as one unweighted loan does."""
    bins: Floats | None
    """None for a baseline that has no counts by bin."""
    reasons: Floats | None

    @classmethod
    def of(cls, tally: Tally) -> "Population":
        sums = tally.everyone.sum(axis=0)
        scale = sums[LOANS] / sums[WEIGHT] if sums[WEIGHT] else 1.0
        spread = float(scale * sums[SQUARES] / sums[WEIGHT]) if sums[WEIGHT] else 1.0
        loans, knocked_out = tally.everyone[:, WEIGHT] * scale, tally.knocked_out * scale
        bins = tally.bins.sum(axis=0) * scale
        return cls(tally.scores, loans, knocked_out, spread, bins, tally.reasons * scale)

    @property
    def total(self) -> float:
        return float(self.loans.sum())

    @property
    def size(self) -> float:
        """For standard errors."""
        return self.total / self.spread

    @property
    def mean(self) -> float:
        return float(self.scores @ self.loans) / self.total

    @property
    def by_score(self) -> tuple[Ints, Floats]:
        return self.scores, self.loans / self.spread

    def in_bands(self, edges: Floats) -> Floats:
        return in_bands(self.scores.astype(np.float64), self.loans, edges)

    def from_score(self, cutoff: int | None) -> "Population":
        """Without the scores under a cut-off. The bins keep the few overrides among those."""
        kept = self.scores >= (-np.inf if cutoff is None else cutoff)
        own = {name: getattr(self, name)[kept] for name in ("scores", "loans", "knocked_out")}
        return replace(self, **own)

    def passing(self, cutoff: int | None) -> float:
        """The share that a cut-off and the knock-outs let through."""
        above = self.from_score(cutoff)
        return (above.total - float(above.knocked_out.sum())) / self.total


def score_edges(loans: Population, bands: int) -> Floats:
    """Whole scores that cut the loans into bands of about equal size."""
    edges = np.unique(np.ceil(band_edges(loans.scores.astype(np.float64), loans.loans, bands)))
    return np.asarray(edges[edges > loans.scores[0]])


def baseline_population(
    card: Card, cutoff: int | None = None, knock_out: bool = False
) -> Population:
    """The baseline, or what is left of it after a cut-off and the card's knock-outs."""
    baseline = card.baseline
    assert baseline is not None
    scores, everyone = np.array(baseline.scores), baseline.everyone
    out = np.array(baseline.knocked_out) if baseline.knocked_out else np.zeros(len(scores))
    above = scores >= (-np.inf if cutoff is None else cutoff)
    kept, kept_out = (everyone - out).clip(0) * above, out * above * (not knock_out)
    bins = None
    if baseline.bins:
        # A cut-off inside a band keeps that band's mix of bins, for the share of it that passes.
        band = np.searchsorted(baseline.bands, scores, "right")
        left = np.append(np.bincount(band, kept, len(baseline.bands) + 1), kept_out.sum())
        table = _bin_table(card, baseline)
        whole = table[:, : len(card.characteristics[0].bins)].sum(axis=1)
        bins = (left / np.maximum(whole, 1e-12)) @ table
    reasons = None
    if card.policy and baseline.cutoff == card.policy.cutoff:
        reasons = np.array([baseline.reasons.get(text, 0.0) for text in reason_texts(card)])
    declined = kept_out * bool(card.policy and card.policy.knockouts)
    found = Population(scores, kept + kept_out, declined, baseline.squares[-1], bins, reasons)
    return found.from_score(cutoff)


def _bin_table(card: Card, baseline: Baseline) -> Floats:
    for each in card.characteristics:
        if len(baseline.bins.get(each.name, [()])[0]) != len(each.bins):
            raise ObligorError(
                f"The card's baseline was not counted on the bins that {quoted(each.name)} has. "
                'Build the card again, or set reference = "first" (--reference first).'
            )
    return np.hstack([baseline.bins[each.name] for each in card.characteristics])
