"""Load a card file, and refuse one that is damaged or from a newer release."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

from obligor.card.model import FORMAT, FORMAT_VERSION, Card
from obligor.card.points_table import read_points_table
from obligor.data.sheets import WORKBOOKS
from obligor.errors import ObligorError, quoted
from obligor.files import decode, read_bytes, require_file

CardSource: TypeAlias = Card | str | os.PathLike[str]
_TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_NOT_CARDS = {
    ".toml": "a study, not a card. Run obligor build on it, and give the run folder.",
    ".html": "a report, not a card. Give the run folder, or its card.json.",
    **dict.fromkeys(
        (".parquet", ".gz", ".zip", ".sas7bdat"),
        "a data file, not a card. Give the card first, and then the data.",
    ),
}


def card_file(path: str | os.PathLike[str]) -> Path:
    """The file that a card's path means, which may be that of a run folder."""
    if not isinstance(path, str | os.PathLike):
        raise ObligorError(f"Expected the path of a card, not {type(path).__name__}.")
    path = Path(path).expanduser()
    return path / "card.json" if (path / "card.json").is_file() else path


def card_files(card: CardSource) -> list[Path]:
    """The file that a card is read from, if any."""
    return [] if isinstance(card, Card) else [card_file(card)]


def load(path: str | os.PathLike[str]) -> Card:
    """The card in a card file, a run folder, or a CSV or Excel table of points."""
    path = card_file(path)
    if path.is_dir():
        raise ObligorError(f"{path} holds no card.json. Give a card file, or a build's run folder.")
    if advice := _NOT_CARDS.get(path.suffix.lower()):
        require_file(path)
        raise ObligorError(f"{path.name} is {advice}")
    if path.suffix.lower() in _TABLES and not read_bytes(path).lstrip().startswith(b"{"):
        return read_points_table(path)
    text = decode(read_bytes(path), path.name)
    try:
        values = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ObligorError(f"{path.name} is damaged, or is not a card file: {error}.") from None
    if not isinstance(values, dict) or values.get("format") != FORMAT:
        raise ObligorError(f'{path.name} is not a card file: it lacks "format": "{FORMAT}".')
    version = values.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ObligorError(
            f"{path.name} has card format version {version}, from a newer Obligor. This one "
            f"reads up to version {FORMAT_VERSION}; upgrade it."
        )
    where = f"{path.name} is damaged"
    # These have defaults in Python, but a file that has lost one must not score.
    for key in ("format_version", "base", *(["scale"] if "intercept" in values else [])):
        if values.get(key) is None:
            raise ObligorError(f"{where}: {key}: is required.")
    card = Card.checked(values, where)
    scored = {name for each in card.characteristics for name in each.inputs}
    for fate in card.columns:
        if fate.status == "on the card" and fate.column not in scored:
            raise ObligorError(f"{where}: the characteristic {quoted(fate.column)} is gone.")
    return card


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"the key {quoted(key)} is repeated")
        values[key] = value
    return values


def as_card(card: CardSource) -> Card:
    """A card, given one or its path."""
    return card if isinstance(card, Card) else load(card)


def card_schema() -> str:
    """The JSON Schema of the card file."""
    return json.dumps(Card.model_json_schema(), indent=1, ensure_ascii=False) + "\n"
