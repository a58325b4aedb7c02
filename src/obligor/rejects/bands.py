"""Accepts and rejects side by side, in bands of the accepts-only score."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.data.loans import Outcomes
from obligor.engine import Batch, Rows
from obligor.metrics.bands import band_starts
from obligor.metrics.counts import RiskCounts
from obligor.study.rejects import RejectSettings
from obligor.validation.applicants import SCORE, mass_of

ACCEPTS_PD = SCORE + "_pd_of_accepts"
"""The PD that the accepts alone give a reject."""


@dataclass(frozen=True)
class Bands:
    """Bands `[low, high)` of whole scores, riskiest first."""

    edges: Floats
    accepts: Floats
    """As `Outcomes.counts`."""
    rejects: Floats
    """Their number, their weight, and their weight times their PD."""
    min_accepts: int

    @classmethod
    def of(cls, accepts: Rows, rejects: Rows, settings: RejectSettings) -> "Bands":
        def by_score(batch: Batch) -> RiskCounts:
            return RiskCounts.of(batch[SCORE].cast(pl.Float64).to_numpy(), Outcomes.of(batch))

        everyone = accepts.fold(by_score) + rejects.fold(by_score)
        edges = everyone.risk[band_starts(everyone, settings.bands)[1:]]
        size = len(edges) + 1

        def of_rejects(batch: Batch) -> Floats:
            band, mass = _band(edges, batch), mass_of(batch)
            measures = (Outcomes.of(batch).count, mass, mass * batch[ACCEPTS_PD].to_numpy())
            return np.column_stack([np.bincount(band, each, size) for each in measures])

        counts = accepts.fold(lambda batch: Outcomes.of(batch).counts(_band(edges, batch), size))
        return cls(edges, counts, rejects.fold(of_rejects), settings.min_accepts)

    def band(self, batch: Batch) -> Ints:
        return _band(self.edges, batch)

    @property
    def accept_weight(self) -> Floats:
        return np.asarray(self.accepts[:, -2:].sum(axis=1))

    @property
    def supported(self) -> Mask:
        """The bands with enough accepts to speak for their rejects."""
        return np.asarray(self.accepts[:, :2].sum(axis=1) >= self.min_accepts)

    @property
    def bad_rates(self) -> Floats:
        """The accepts' own. NaN where there are too few."""
        return self.accepts[:, -1] / np.where(self.supported, self.accept_weight, np.nan)

    @property
    def mean_pds(self) -> Floats:
        """The rejects'. NaN where there are none."""
        return self.rejects[:, 2] / np.where(self.rejects[:, 1] > 0, self.rejects[:, 1], np.nan)

    @property
    def weights(self) -> Floats:
        """(accepts + rejects) / accepts. Where accepts are too few they stand for themselves."""
        return 1 + self.rejects[:, 1] / np.where(self.supported, self.accept_weight, np.inf)

    def table(self) -> pl.DataFrame:
        everyone = self.accept_weight + self.rejects[:, 1]
        columns = {
            "band": np.arange(1, len(everyone) + 1),
            "score_from": pl.Series([None, *self.edges.tolist()], dtype=pl.Float64),
            "score_below": pl.Series([*self.edges.tolist(), None], dtype=pl.Float64),
            "accepts": self.accepts[:, :2].sum(axis=1),
            "bads": self.accepts[:, 1],
            "rejects": self.rejects[:, 0],
            "reject_rate": self.rejects[:, 1] / everyone,
            "share_of_rejects": self.rejects[:, 1] / self.rejects[:, 1].sum(),
            "supported": self.supported,
            "accepts_bad_rate": self.bad_rates,
            "rejects_mean_pd": self.mean_pds,
            "accepts_weight": self.weights,
        }
        whole = pl.col("score_from", "score_below", "accepts", "bads", "rejects")
        return pl.DataFrame(columns, nan_to_null=True).with_columns(whole.round().cast(pl.Int64))


def _band(edges: Floats, batch: Batch) -> Ints:
    return edges.searchsorted(batch[SCORE].to_numpy(), side="right")
