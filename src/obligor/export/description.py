"""What every export says about itself."""

import hashlib
from collections.abc import Iterator

from obligor.card.model import Card
from obligor.card.parts import Input
from obligor.card.policy import Policy
from obligor.data.text import cell_text
from obligor.study.formula import formula_text
from obligor.version import __version__

WIDTH = 100
"""Of a line of generated code."""
SECTIONS = {
    "inputs": "Inputs as the rules see them: blanks and NaN are missing, and text is trimmed",
    "derived": "Derived features. A blank operand or a division by zero gives a blank",
    "bins": "The bin of each characteristic: the first rule that holds",
    "points": "Points as printed, and before rounding in billionths, which add up exactly",
    "scores": "Scores, probability of default and flags",
    "policy": "Decision and tier",
    "reasons": "Reasons by rank: knock-outs, then the largest shortfalls. The last rank is none",
    "refusals": "Rows that the card does not score",
}


def provenance(card: Card) -> str:
    """Enough to tell which card file an export came from."""
    digest = hashlib.sha256(card.to_json().encode()).hexdigest()
    return f"Exported by Obligor {__version__} from the card with SHA-256 {digest[:16]}."


def input_note(column: Input) -> str:
    """What an input must hold."""
    if column.kind == "text":
        return "text, " + ("case matters" if column.case_sensitive else "in any case")
    if column.kind != "number":
        return "true or false" if column.kind == "boolean" else "date"
    note = "number" + (f" of {column.unit!r}, without the word" if column.unit else "")
    note += ", a fraction: 0.125 for 12.5%" if column.percent else ""
    if column.largest_fraction:
        note += f". Above {cell_text(column.largest_fraction)} is invalid"
    return note


def summary(card: Card) -> list[tuple[str, str]]:
    """In words, what a card holds besides its points."""
    rows = [("Source", provenance(card))]
    rows += [("Derived", f"{d.name} = {formula_text(d.expression)}") for d in card.derived]
    if scale := card.scale:
        odds = f"{scale.score:g} is {scale.odds:g}:1, and {scale.pdo:g} points double the odds"
        rows.append(("Scale", odds))
        rows += (
            [("Scale", "Scores are held from {} to {}".format(*scale.range))] if scale.range else []
        )
    rows += [("Calibration", card.calibration.method)] if card.calibration else []
    rows += _policy_rows(card.policy) if card.policy else []
    ranks = card.compiled.reasons
    return rows + [
        ("Reason", f"{text}: given under {cell_text(ranks.baselines[each.name])} points")
        for each, text in zip(card.characteristics, ranks.wordings, strict=True)
    ]


def _policy_rows(policy: Policy) -> Iterator[tuple[str, str]]:
    yield "Decision", f"Decline under {policy.cutoff}, and approve from {policy.approve_from}"
    for tier in policy.tiers:
        start = "the lowest score" if tier.low is None else tier.low
        limit = "" if tier.limit is None else f", with a limit of {cell_text(tier.limit)}"
        yield "Tier", f"{tier.name}: from {start}{limit}"
    yield from (("Knock-out", each.reason) for each in policy.knockouts)
    yield from (("Pricing", f"{name}: {cell_text(value)}") for name, value in policy.pricing or ())


def heading(card: Card) -> list[str]:
    """Lines for a comment. Users' names are escaped, so that none can end it."""
    inputs = [f"  {each.name!r}: {input_note(each)}" for each in card.inputs]
    unscored = "A row that the card cannot score has only its flags."
    return [provenance(card), "", "Inputs, any of which may be blank:", *inputs, "", unscored]
