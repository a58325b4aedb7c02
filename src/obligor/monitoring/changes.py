"""How two cards differ as printed: characteristics, bins, points and IV ranks."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from obligor.card.model import Card
from obligor.card.parts import Characteristic
from obligor.card.table import BASE

SAME, NEW_POINTS, NEW_BINS, ADDED, DROPPED = "same", "new points", "new bins", "added", "dropped"
_SIDES = ("old", "new")


def _paired(
    old: Card, new: Card
) -> Iterator[tuple[str, Characteristic | None, Characteristic | None]]:
    before, after = ({each.name: each for each in card.characteristics} for card in (old, new))
    for name in after | before:
        yield name, before.get(name), after.get(name)


def _points(each: Characteristic | None) -> dict[str, int]:
    pairs = zip(each.labels, each.bins, strict=True) if each else ()
    return {label: bin_.points for label, bin_ in pairs}


def _change(before: Characteristic | None, after: Characteristic | None) -> str:
    if before is None or after is None:
        return ADDED if after else DROPPED
    if _points(before).keys() != _points(after).keys():
        return NEW_BINS
    return SAME if _points(before) == _points(after) else NEW_POINTS


def _training_iv(each: Characteristic) -> float | None:
    found = [bin_.evidence.iv for bin_ in each.bins if bin_.evidence]
    return round(sum(found), 9) if found else None


def characteristic_changes(
    old: Card, new: Card, old_ivs: Mapping[str, float] | None, new_ivs: Mapping[str, float] | None
) -> pl.DataFrame:
    """A row for each. `iv` is what training showed, and `data_iv` what the compared rows show."""
    rows = []
    for name, *pair in _paired(old, new):
        row: dict[str, Any] = {"characteristic": name, "change": _change(*pair)}
        for side, each, ivs in zip(_SIDES, pair, (old_ivs, new_ivs), strict=True):
            if each:
                points = [bin_.points for bin_ in each.bins]
                row |= {f"{side}_bins": len(points), f"{side}_range": max(points) - min(points)}
                row |= {f"{side}_iv": _training_iv(each), f"{side}_data_iv": ivs and ivs[name]}
        rows.append(row)
    schema = {"characteristic": pl.String, "change": pl.String}
    kinds = {"bins": pl.Int64, "range": pl.Int64, "iv": pl.Float64, "data_iv": pl.Float64}
    table = pl.DataFrame(rows, schema | {f"{s}_{n}": k for n, k in kinds.items() for s in _SIDES})
    figures = pl.selectors.ends_with("_iv")
    return table.with_columns(
        figures.rank("min", descending=True).cast(pl.Int64).name.suffix("_rank")
    )


def bin_changes(old: Card, new: Card) -> pl.DataFrame:
    """The base, then every bin of either card. A bin that one card lacks has no points there."""
    rows: list[tuple[str, str, int | None, int | None]] = [
        (BASE, "all", old.base.points, new.base.points)
    ]
    for name, *pair in _paired(old, new):
        before, after = map(_points, pair)
        rows += [(name, label, before.get(label), after.get(label)) for label in after | before]
    points = dict.fromkeys(("old_points", "new_points"), pl.Int64)
    table = pl.DataFrame(
        rows, {"characteristic": pl.String, "bin": pl.String, **points}, orient="row"
    )
    return table.with_columns(change=pl.col("new_points") - pl.col("old_points"))
