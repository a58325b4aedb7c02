"""What every export says about itself."""

import hashlib

from obligor.card.model import Card
from obligor.card.parts import Input
from obligor.data.text import cell_text
from obligor.version import __version__

SECTIONS = {
    "inputs": "Inputs as the rules see them: blanks and NaN are missing, and text is trimmed",
    "derived": "Derived features. A blank operand or a division by zero gives a blank",
    "bins": "The bin of each characteristic: the first rule that holds",
    "points": "Points as printed, and before rounding in billionths, which add up exactly",
    "scores": "Scores, probability of default and flags",
    "policy": "Decision and tier",
    "reasons": "Reasons, by rank: knock-outs, then the largest shortfalls of points",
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


def heading(card: Card) -> list[str]:
    """Lines for a comment. Users' names are escaped, so that none can end it."""
    inputs = [f"  {each.name!r}: {input_note(each)}" for each in card.inputs]
    unscored = "A row that the card cannot score has only its flags."
    return [provenance(card), "", "Inputs, any of which may be blank:", *inputs, "", unscored]
