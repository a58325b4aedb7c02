"""Choose what reasons compare an applicant with."""

import numpy as np

from obligor.arrays import Floats
from obligor.card.model import Card
from obligor.card.policy import Reasons
from obligor.card.reasons import explains_every_decline, rounded_baseline
from obligor.card.scoring import scores_of
from obligor.data.loans import Outcomes
from obligor.data.names import Names
from obligor.engine import Batch
from obligor.policy.book import Applicants, ScoreBook
from obligor.study.policy import ReasonSettings

# A band with fewer loans than this is widened, so that no one applicant sets the baselines.
_LEAST_IN_BAND = 50
_BAND_WITHOUT_A_SCALE = 10


def choose_reasons(
    card: Card, applicants: Applicants, book: ScoreBook, settings: ReasonSettings
) -> tuple[Reasons, list[str]]:
    """The wording and baselines for a card that already has its policy, and notes."""
    on_card = Names((each.name for each in card.characteristics), "The card")
    # Wording may be kept for a column that selection has dropped, but not for a misspelt one.
    known = Names([*on_card, *(fate.column for fate in card.columns)], "The card")
    named = {known.find(key, "reasons.texts"): text for key, text in settings.texts.items()}
    texts = {name: text for name, text in named.items() if on_card.get(name)}
    notes = []
    if settings.method == "average" or card.policy is None:
        average = _average_points(card, applicants, -np.inf, np.inf)
        if explains_every_decline(card, average):
            return Reasons(method="average", baselines=average, texts=texts), []
        notes.append(
            "The cut-off is above the average score, so the average cannot explain every decline. "
            "Reasons compare with applicants just above the cut-off instead."
        )
    assert card.policy is not None
    cutoff = card.policy.cutoff
    width = settings.band or (
        max(round(card.scale.pdo / 2), 1) if card.scale else _BAND_WITHOUT_A_SCALE
    )
    above = book.sums.filter(book.sums["score"] >= cutoff).sort("score")
    if above.is_empty():
        return Reasons(texts=texts), [*notes, "No training loan reaches the cut-off."]
    enough = min(int(above["loans"].cum_sum().search_sorted(_LEAST_IN_BAND)), len(above) - 1)
    end = max(cutoff + width, above["score"][enough] + 1)
    return Reasons(
        method="cutoff", baselines=_average_points(card, applicants, cutoff, end), texts=texts
    ), notes


def _average_points(
    card: Card, applicants: Applicants, low: float, high: float
) -> dict[str, float]:
    """Each characteristic's average whole points among the loans that score in [low, high)."""
    code, terms = applicants.coder(card), card.compiled.terms
    points = [
        np.array([b.points for b in term.characteristic.bins])[term.coder.bins] for term in terms
    ]

    def sums(batch: Batch) -> Floats:
        cells, mass = code(batch).cells, Outcomes.of(batch).mass
        score = scores_of(card.compiled, cells)[0]
        rows = np.flatnonzero((score >= low) & (score < high))
        weight = np.ones(len(rows)) if mass is None else mass[rows]
        return np.array(
            [weight.sum(), *(weight @ own[at[rows]] for own, at in zip(points, cells, strict=True))]
        )

    weight, *totals = applicants.rows.fold(sums).tolist()
    names = (term.characteristic.name for term in terms)
    return {
        name: rounded_baseline(total / weight) for name, total in zip(names, totals, strict=True)
    }
