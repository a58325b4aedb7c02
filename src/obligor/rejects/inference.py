"""Move a card's points by what is assumed of the rejects, and show what else might be assumed.

The bins and characteristics stay those that observed outcomes chose. The regression is fitted to
the accepts, and again to all applicants, and the card moves by the difference. For a plain WOE
card that is the second fit itself. A calibrated or penalised card keeps its calibration or penalty.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.card.parts import PLACES, Inference
from obligor.card.scoring import code_rows
from obligor.data.loans import Totals
from obligor.engine import Batch, Rows
from obligor.errors import ObligorError
from obligor.fitting.multipliers import fit_multipliers
from obligor.fitting.regression import EXACT_STEP
from obligor.rejects.bands import ACCEPTS_PD, Bands
from obligor.rejects.declined import Declined
from obligor.rejects.methods import Assumption, Population
from obligor.rejects.points import Adjustable
from obligor.study.rejects import RejectSettings
from obligor.study.scaling import Scaling
from obligor.validation.applicants import coded_columns, narrowed

LEAST_MULTIPLIER = 0.1
"""An assumption may weaken a characteristic that the outcomes support, but never reverse it."""
# A change this small is the noise of fitting, and leaves the card exactly as it was.
_NO_CHANGE = 1e-7
# The step after one this small changes no figure that the sensitivity table prints.
_ROUGH_STEP = 0.005


@dataclass(frozen=True)
class Inferred:
    """The card under each assumption."""

    population: Population
    chosen: Assumption
    cards: dict[Assumption, Card]
    multipliers: Floats
    """Of each characteristic's log-odds, under the chosen assumption."""

    @property
    def accepts_only(self) -> Card:
        return self.population.terms.card


def coded_loans(card: Card, loans: Rows) -> Rows:
    """Typed loans as their cells, scores and outcomes."""

    def code(batch: Batch) -> Batch:
        return narrowed(batch, coded_columns(card, code_rows(card.compiled, batch)))

    return loans.map(code).keep()


def assumptions(settings: RejectSettings) -> list[Assumption]:
    """The rows of the sensitivity table, which always has the chosen one."""
    uplifts = sorted({*settings.uplifts, settings.uplift})
    tried = [Assumption("fuzzy", each) for each in uplifts]
    tried += [Assumption("parcelling", each) for each in uplifts]
    return [*tried, Assumption("reweighting", 1.0)]


def infer(
    card: Card,
    train: Rows,
    declined: Declined,
    share: float,
    settings: RejectSettings,
    scaling: Scaling,
    pinned: Collection[str] = (),
) -> Inferred:
    """`train` are the typed loans that the card was fitted on. `pinned` points do not move."""
    if card.calibration and card.calibration.method == "isotonic":
        raise ObligorError(
            "An isotonic curve is flat beyond the accepts' scores, so it cannot give rejects a PD. "
            'Set calibration.method to "platt" or "offset", or leave out the rejects.'
        )
    adjustable, accepts = Adjustable.of(card, scaling), coded_loans(card, train)
    terms, totals = adjustable.terms, accepts.fold(Totals.of)
    fixed = [at for at, each in enumerate(card.characteristics) if each.name in pinned]
    start = np.append(adjustable.constant, np.ones(len(terms.by_bin)))
    observed = fit_multipliers(terms.derivatives(accepts, totals), start, fixed=fixed)

    def with_pd(batch: Batch) -> Batch:
        return batch.with_columns(pl.Series(ACCEPTS_PD, expit(-terms.log_odds(batch, observed))))

    rejects = declined.beside(totals, share).map(with_pd).keep()
    population = Population(terms, accepts, totals, rejects, Bands.of(accepts, rejects, settings))
    floors, changes = observed[1:] - 1 + LEAST_MULTIPLIER, {}
    chosen = Assumption(settings.method, settings.uplift)
    for each in assumptions(settings):
        tolerance = EXACT_STEP if each == chosen else _ROUGH_STEP
        likelihood = partial(population.likelihood, each)
        change = fit_multipliers(likelihood, observed, floors, fixed, tolerance) - observed
        changes[each] = change.round(PLACES) * (np.abs(change).max() > _NO_CHANGE)
    cards = {each: adjustable.moved(change) for each, change in changes.items()}
    record = Inference(
        **chosen._asdict(), share=round(share, PLACES), rejects=round(declined.totals.loans)
    )
    cards[chosen] = cards[chosen].model_copy(update={"rejects": record})
    return Inferred(population, chosen, cards, 1 + changes[chosen][1:])
