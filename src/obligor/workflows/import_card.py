"""Make a card from one that was built elsewhere."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from obligor.card.file import as_card
from obligor.card.model import Card
from obligor.card.points_table import read_points_table, with_cutoff
from obligor.card.scale import Scale
from obligor.files import refuse_to_overwrite


def import_card(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    cutoff: int | None = None,
    approve_from: int | None = None,
    scale: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Card:
    """The card in a points table, with a cut-off and a scale."""
    if out is not None:
        refuse_to_overwrite(Path(out).expanduser(), force, inputs=[source])
    is_card = isinstance(source, Card | str | os.PathLike)
    card = with_cutoff(
        as_card(source) if is_card else read_points_table(source), cutoff, approve_from
    )
    if scale:
        card = card.model_copy(update={"scale": Scale.checked(scale, "scale")})
    if out is not None:
        card.save(out)
    return card
