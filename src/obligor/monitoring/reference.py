"""What each period is compared with, so that like meets like."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from obligor.card.model import Card
from obligor.errors import ObligorError
from obligor.monitoring.booking import cliff
from obligor.monitoring.periods import Span
from obligor.monitoring.population import Population, baseline_population
from obligor.monitoring.scope import Scope
from obligor.monitoring.tally import ALL, cutoff_in_use
from obligor.study.monitoring import Watching

APPLICANTS, BOOKED = "applicants", "booked"
FIRST_PERIODS = 3
# A file in which fewer rows than this fail the card's policy holds no declines, only overrides.
_FEW_DECLINES = 0.02


class Pair(NamedTuple):
    """A period's loans, and their like."""

    population: str
    expected: Population
    actual: Population
    cutoff: int | None = None
    """Where both were cut off."""
    at_first: Population | None = None
    """The first periods, where `expected` may be no like. A rebuild needs a shift from both."""


@dataclass(frozen=True)
class Lending:
    """What the rows are, as the settings say or their scores show."""

    card: Card
    uses_card: bool
    """Whether the card's baseline is the reference."""
    booked_only: bool
    cutoff: int | None
    """The lender's, over the whole history. Single periods may show a higher one."""
    stated: int | None
    """The cut-off of the settings or the card, which approval rates are measured at."""
    has_booked: bool
    early: Population
    """What a cut-off shows against: the baseline, or without one the first periods."""
    is_marked: bool
    """Whether a column says who was booked."""
    scope: Scope = "applicants"
    """Whom the baseline stands for, as the rows show it."""

    @classmethod
    def of(cls, card: Card, settings: Watching, spans: Sequence[Span]) -> "Lending":
        if settings.reference == "card" and card.baseline is None:
            raise ObligorError(
                "The card has no baseline. Give it one with obligor import --data, or set "
                'reference = "first" (--reference first).'
            )
        uses_card = card.baseline is not None and settings.reference != "first"
        stated, whole = cutoff_in_use(card, settings), sum(spans[1:], spans[0])
        everyone = Population.of(whole.everyone)
        loans = Population.of(whole.booked) if settings.booked and whole.booked else everyone
        first = sum(spans[1:FIRST_PERIODS], spans[0])
        start = first.booked if settings.booked and first.booked else first.everyone
        early = baseline_population(card) if card.baseline else Population.of(start)
        booked_only = settings.population == BOOKED
        if settings.population == "auto" and settings.booked:
            booked_only = whole.booked is not None and whole.booked.loans == whole.everyone.loans
        elif settings.population == "auto":
            latest = _cliff(card, early, Population.of(spans[-1].everyone), stated)
            booked_only = latest is not None or holds_only_booked(card, everyone, stated)
        cutoff = stated
        if settings.cutoff is None and (booked_only or settings.booked) and loans.total:
            shown = _cliff(card, early, loans, stated)
            cutoff = stated if shown is None and _obeys(loans, stated) else shown
        has_booked = booked_only or bool(settings.booked) or stated is not None
        return cls(
            card, uses_card, booked_only, cutoff, stated, has_booked, early, bool(settings.booked)
        )

    @property
    def made_on_booked(self) -> bool:
        """Whether the card says, or the rows show, that its baseline lacks the declined."""
        return self.scope == "booked" or bool(self.card.baseline and self.card.baseline.booked_only)

    def booked(self, span: Span) -> Population | None:
        tally = span.everyone if self.booked_only else span.booked
        return Population.of(tally) if self.has_booked and tally and tally.loans else None

    def cutoff_of(self, span: Span) -> int | None:
        """The cut-off that a period of all the rows shows."""
        if not (booked := self.booked(span)):
            return self.cutoff
        expected = self.early.from_score(self.cutoff)
        higher = cliff(expected.by_score, booked.from_score(self.cutoff).by_score)
        return self.cutoff if higher is None else higher


def holds_only_booked(card: Card, rows: Population, cutoff: int | None) -> bool:
    """Whether the rows' scores show that the declined applicants are not among them."""
    if card.baseline is None:
        return _obeys(rows, cutoff)
    shown = _cliff(card, baseline_population(card), rows, cutoff)
    return shown is not None or (card.baseline.booked_only and _obeys(rows, cutoff))


def _obeys(loans: Population, cutoff: int | None) -> bool:
    return cutoff is not None and loans.passing(cutoff) > 1 - _FEW_DECLINES


def _cliff(card: Card, early: Population, loans: Population, stated: int | None) -> int | None:
    likely = [stated, *((card.policy.approve_from,) if card.policy else ())]
    return cliff(early.by_score, loans.by_score, tuple(each for each in likely if each is not None))


@dataclass(frozen=True)
class Reference:
    """One segment's. The card has no baseline for a segment, so that meets its own past."""

    lending: Lending
    uses_card: bool
    first: Span
    """The first periods, pooled."""
    cutoffs: dict[str, int | None]
    """By period."""

    @classmethod
    def of(
        cls, lending: Lending, segment: str, pools: Sequence[Span], cutoffs: dict[str, int | None]
    ) -> "Reference":
        first = sum(pools[1:FIRST_PERIODS], pools[0])
        return cls(lending, lending.uses_card and segment == ALL, first, cutoffs)

    @property
    def has_applicants(self) -> bool:
        """Whether the card's baseline speaks for all applicants."""
        return self.uses_card and not self.lending.made_on_booked

    def pairs(self, span: Span) -> Iterator[Pair]:
        """Applicants, then booked loans, as far as the rows hold them."""
        lending, card = self.lending, self.lending.card
        unclear = self.uses_card and lending.scope == "unclear"
        if not lending.booked_only and span.everyone.loans:
            first = Population.of(self.first.everyone)
            expected = baseline_population(card) if self.has_applicants else first
            if expected.total:
                everyone = Population.of(span.everyone)
                yield Pair(APPLICANTS, expected, everyone, None, first if unclear else None)
        if (actual := lending.booked(span)) is None:
            return
        cutoff, early = self._cutoff(span), lending.booked(self.first)
        early = early and early.from_score(cutoff)
        # Rows that merely pass the policy may hold applicants whom the lender declines.
        if self.uses_card and (lending.is_marked or lending.scope != "booked"):
            # Knock-outs count as applied unless the loans hold about as many as the baseline.
            due = baseline_population(card, cutoff).knocked_out.sum()
            share = due / baseline_population(card, cutoff).total if due else 0.0
            applied = bool(actual.knocked_out.sum() < share * actual.total / 2)
            like: Population | None = baseline_population(card, cutoff, applied)
        else:
            like = early
        if like and (like := like.from_score(cutoff)).total and actual.from_score(cutoff).total:
            doubted = unclear and not lending.is_marked and early and early.total
            yield Pair(BOOKED, like, actual.from_score(cutoff), cutoff, early if doubted else None)

    def _cutoff(self, span: Span) -> int | None:
        """The highest that either side was cut at."""
        spans, baseline = (
            [span] if self.uses_card else [span, self.first],
            self.lending.card.baseline,
        )
        found = [
            cutoff
            for period, cutoff in self.cutoffs.items()
            if cutoff is not None and any(each.first <= period <= each.last for each in spans)
        ]
        if self.uses_card and baseline and baseline.booked_only:
            found.append(baseline.scores[0])
        return max(found, default=None)
