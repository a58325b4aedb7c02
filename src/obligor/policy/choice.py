"""Choose a policy and reasons on development loans, and store them in the card."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from obligor.card.derived import needed_by
from obligor.card.inputs import measured_inputs
from obligor.card.model import Card
from obligor.card.parts import Derived
from obligor.card.policy import Knockout, Policy, Pricing, Reasons
from obligor.card.rules import IsCode
from obligor.data.column_type import ColumnType
from obligor.data.names import Names
from obligor.errors import ObligorError, quoted
from obligor.fitting.baseline import recounted
from obligor.policy.baselines import choose_reasons
from obligor.policy.book import Applicants, score_book
from obligor.policy.cutoffs import choose_cutoff
from obligor.policy.knockouts import knockout, knockout_notes
from obligor.policy.tiers import (
    bad_percentile_bounds,
    choose_tiers,
    master_scale_bounds,
    usual_percentiles,
)
from obligor.study.policy import DEFAULT_BAD_PERCENTILES, PolicySettings, ReasonSettings

_EVEN_ODDS = 0.5


@dataclass(frozen=True)
class Columns:
    """What a policy may use besides the card's own inputs."""

    types: Mapping[str, ColumnType]
    derived: Sequence[Derived] = ()
    codes_of: Callable[[str], Sequence[float]] = lambda _: ()


@dataclass(frozen=True)
class Chosen:
    """The card with its policy, and notes on the choice."""

    card: Card
    notes: tuple[str, ...]


def choose_policy(
    card: Card,
    development: Applicants,
    columns: Columns,
    settings: PolicySettings,
    reasons: ReasonSettings,
) -> Chosen:
    """Knock-outs come first, so that a target approval rate is met after them."""
    card = _with_knockouts(card, development, columns, settings)
    assert card.policy is not None
    book = score_book(card, development, settings)
    chosen = choose_cutoff(book, settings)
    percentiles = usual_percentiles(settings)
    by_tiers = chosen is None and percentiles is not None
    percentiles = percentiles or DEFAULT_BAD_PERCENTILES
    decline, review = bad_percentile_bounds(book, percentiles[:2])
    cutoff, how = chosen or (decline, f"the score with about {percentiles[0]:g}% of the bads below")
    if chosen is None and card.scale and not settings.tiers.bad_percentiles:
        # Where most bads score very low, a share of them would pass near-certain losses.
        [even] = master_scale_bounds(card, (_EVEN_ODDS,))
        if cutoff < even <= book.sums["score"].to_numpy().max():
            cutoff, how = even, "the lowest score that is likelier good than bad"
    approve_from = settings.approve_from
    decide = by_tiers and approve_from is None
    tiers, notes = choose_tiers(card, book, settings, cutoff if decide else None)
    if approve_from is None:
        approve_from = max(review, cutoff) if by_tiers else cutoff
    changes = {"cutoff": cutoff, "approve_from": approve_from, "chosen_by": how, "tiers": tiers}
    card = _changed(card, policy={**dict(card.policy), **changes})
    # A range hides how far under the cut-off an applicant is, and baselines are sums of points.
    unclipped = card
    if card.scale and card.scale.range:
        unclipped = _changed(card, scale=card.scale.model_copy(update={"range": None}))
        book = score_book(unclipped, development, settings)
    found, more = choose_reasons(unclipped, development, book, reasons)
    notes += [*more, *knockout_notes(card, development), *_tier_notes(card)]
    card = _changed(card, reasons=found)
    return Chosen(recounted(card, development.rows, development.coder(card)), tuple(notes))


def without_policy(card: Card) -> Card:
    """The card that only scores. It keeps the reasons' wording, and no input of a knock-out."""
    derived, inputs = needed_by(
        [n for each in card.characteristics for n in each.inputs], card.derived
    )
    kept = [each for each in card.inputs if each.name in inputs]
    return _changed(
        card, policy=None, reasons=Reasons(texts=card.reasons.texts), inputs=kept, derived=derived
    )


def _changed(card: Card, **changes: Any) -> Card:
    try:
        return card.model_copy(update=changes)
    except ObligorError as error:
        raise ObligorError(f"The policy does not fit the card: {error}") from None


def _with_knockouts(
    card: Card, development: Applicants, columns: Columns, settings: PolicySettings
) -> Card:
    """The card with a policy that declines on knock-outs alone, and the inputs that this needs."""
    derived = list({each.name: each for each in (*columns.derived, *card.derived)}.values())
    types = {**columns.types, **card.compiled.inputs}
    names = Names([*types, *(each.name for each in derived)], development.name)
    knockouts: list[Knockout] = []
    used = [name for each in card.characteristics for name in each.inputs]
    for rule in settings.knockouts:
        used.append(name := names.find(rule.column, "policy.knockouts"))
        if card.outcome and name == card.outcome.column:
            raise ObligorError(f"A knock-out cannot test the outcome, {quoted(name)}.")
        kind = types[name].kind if name in types else "number"
        codes = sorted({*columns.codes_of(name), *_codes_on(card, name)})
        knockouts.append(knockout(rule, name, kind, codes))
    pricing = None
    if settings.pricing:
        lgd = settings.lgd
        if isinstance(lgd, str):
            used.append(lgd := names.find(lgd, "policy.lgd"))
        pricing = Pricing(lgd=lgd, **dict(settings.pricing))
    features, inputs = needed_by(used, derived)
    added = [name for name in inputs if name not in card.compiled.inputs]
    lowest = card.base.points + sum(min(b.points for b in c.bins) for c in card.characteristics)
    if card.scale and card.scale.range:
        lowest = min(lowest, card.scale.range[1])
    read = [each for each in card.inputs if each.name in inputs]
    read += measured_inputs(added, types, development.rows)
    return _changed(
        card,
        # An LGD of 45 for 45% must be refused, and not priced.
        inputs=[
            each.model_copy(update={"largest_fraction": 1.0})
            if pricing and each.name == pricing.lgd
            else each
            for each in read
        ],
        derived=features,
        policy=Policy(
            cutoff=lowest, approve_from=lowest, knockouts=tuple(knockouts), pricing=pricing
        ),
        reasons=Reasons(),
    )


def _codes_on(card: Card, name: str) -> list[float]:
    tests = (test for each in card.characteristics for rule in each.rules for test in rule.when)
    return [test.value for test in tests if isinstance(test, IsCode) and test.input == name]


def _tier_notes(card: Card) -> Iterator[str]:
    """On tiers that can be approved, though they lack a limit or their name says otherwise."""
    policy = card.policy
    assert policy is not None
    for tier, high in zip(policy.tiers, [*policy.tier_bounds, float("inf")], strict=True):
        if high <= policy.cutoff:
            continue
        if policy.has_limits and tier.limit is None:
            yield f"The tier {quoted(tier.name)} can be approved, but has no limit."
        if tier.name.lower().startswith(("declin", "reject")):
            yield (
                f"The tier {quoted(tier.name)} can be approved, since the cut-off is "
                f"{policy.cutoff}. A tier's name decides nothing: set policy.cutoff."
            )
