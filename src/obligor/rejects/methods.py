"""Fuzzy augmentation, parcelling and reweighting, as weighted rows for one regression."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Totals
from obligor.data.names import BAD, WEIGHT
from obligor.engine import Batch, Rows
from obligor.fitting.design import Derivatives
from obligor.fitting.multipliers import Terms
from obligor.rejects.bands import ACCEPTS_PD, Bands
from obligor.study.rejects import Method
from obligor.validation.applicants import mass_of


class Assumption(NamedTuple):
    """A method, and how much worse than like accepts it takes the rejects to be."""

    method: Method
    uplift: float


@dataclass(frozen=True)
class Population:
    """Coded accepts and rejects, with the rejects' weights in the accepts' units."""

    terms: Terms
    accepts: Rows
    totals: Totals
    """Of the accepts."""
    rejects: Rows
    bands: Bands

    def likelihood(self, assumption: Assumption, at: Floats) -> Derivatives:
        """Of all applicants, under an assumption."""
        if assumption.method == "reweighting":
            parts = [self.accepts.map(partial(_reweighted, self.bands))]
        else:
            parts = [self.accepts, self.rejects.map(partial(_divided, assumption, self.bands))]
        first, *others = (self.terms.derivatives(rows, self.totals)(at) for rows in parts)
        return sum(others, first)

    def assumed_rates(self, assumption: Assumption) -> tuple[Floats, float]:
        """The bad rate that the rejects are given in each band, and over all that get one."""
        bands = self.bands
        weight = bands.rejects[:, 1]
        if assumption.method == "reweighting":
            bads = weight * bands.bad_rates
        else:

            def summarise(batch: Batch) -> Floats:
                chances = mass_of(batch) * _chance_of_bad(assumption, bands, batch)
                return np.bincount(bands.band(batch), chances, len(weight)).astype(np.float64)

            bads = self.rejects.fold(summarise)
        spoken_for = float(weight[~np.isnan(bads)].sum()) or np.nan
        return bads / np.where(weight > 0, weight, np.nan), float(np.nansum(bads)) / spoken_for


def _chance_of_bad(assumption: Assumption, bands: Bands, batch: Batch) -> Floats:
    """Parcelling gives each reject its band's share of bads, where others draw them at random."""
    uplift, pd = assumption.uplift, batch[ACCEPTS_PD].to_numpy()
    if assumption.method == "fuzzy":
        return np.asarray(uplift * pd / (1 + (uplift - 1) * pd))
    rates = np.where(bands.supported, bands.bad_rates, bands.mean_pds)
    return np.minimum(uplift * rates[bands.band(batch)], 1)


def _divided(assumption: Assumption, bands: Bands, batch: Batch) -> Batch:
    """Each reject twice: as a bad and as a good, weighted by the chance of each."""
    weight, chance = batch[WEIGHT].to_numpy(), _chance_of_bad(assumption, bands, batch)
    return pl.concat(
        batch.with_columns(pl.Series(WEIGHT, weight * part), (batch[BAD] | bad).alias(BAD))
        for bad, part in ((True, chance), (False, 1 - chance))
    )


def _reweighted(bands: Bands, batch: Batch) -> Batch:
    own = batch[WEIGHT].to_numpy() if WEIGHT in batch else 1.0
    return batch.with_columns(pl.Series(WEIGHT, own * bands.weights[bands.band(batch)]))
