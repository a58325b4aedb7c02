"""Make a card from one that was built elsewhere."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from obligor.card.file import as_card
from obligor.card.from_optbinning import from_optbinning, is_optbinning
from obligor.card.model import Card
from obligor.card.points_table import read_points_table, with_cutoff
from obligor.card.scale import Scale
from obligor.data.table import Source
from obligor.errors import ObligorError, listed
from obligor.files import refuse_to_overwrite
from obligor.study.reading import Reading
from obligor.study.settings import Labelling, given
from obligor.study.values import Cell


def import_card(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    cutoff: int | None = None,
    approve_from: int | None = None,
    scale: Mapping[str, Any] | None = None,
    data: Source = None,
    target: str | None = None,
    bad: Cell | Iterable[Cell] | None = None,
    good: Cell | Iterable[Cell] | None = None,
    weight: str | None = None,
    count: str | None = None,
    read: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Card:
    """The card of a points table, in a file or in memory, or of a fitted optbinning Scorecard.

    A `cutoff` gives it decisions, and `scale={"score": 600, "odds": 50, "pdo": 20}` a PD. `data`
    with a `target` gives it counts, a monitoring baseline and, if it has no scale, a fitted one.
    `read` says how to read the data or, without data, the points table.
    """
    if out is not None:
        if Path(out).suffix.lower() != ".json":
            raise ObligorError(f"{Path(out).name}: a card file is written as .json.")
        refuse_to_overwrite(Path(out).expanduser(), force, inputs=[source, data])
    labels = given({"target": target, "bad": bad, "good": good, "weight": weight, "count": count})
    if (data is None and labels) or (data is not None and target is None):
        raise ObligorError("Give data and its outcome column together (--data, --target).")
    reading = Reading.checked(read, "read") if read and data is None else None
    card = with_cutoff(_card_of(source, reading), cutoff, approve_from)
    if scale:
        card = _rescaled(card, scale)
    if data is not None:
        from obligor.fitting.adoption import adopt

        card = adopt(card, data, Labelling.checked(labels | {"read": read or {}}))
    if out is not None:
        card.save(out)
    return card


def _card_of(source: Any, reading: Reading | None) -> Card:
    if isinstance(source, Card) or (isinstance(source, str | os.PathLike) and reading is None):
        return as_card(source)
    return from_optbinning(source) if is_optbinning(source) else read_points_table(source, reading)


def _rescaled(card: Card, scale: Mapping[str, Any]) -> Card:
    if card.intercept or card.calibration:
        raise ObligorError("This card was fitted to its own scale. To change its PDs, recalibrate.")
    if lacking := [key for key in ("score", "odds", "pdo") if key not in scale]:
        raise ObligorError(
            f"The scale lacks {listed(lacking)}. Give score, odds and pdo together, such as "
            "--score 600 --odds 50 --pdo 20."
        )
    kept = {"range": card.scale.range} if card.scale else {}
    return card.model_copy(update={"scale": Scale.checked(kept | dict(scale), "scale")})
