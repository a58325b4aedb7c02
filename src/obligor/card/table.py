"""A card's bins and coefficients as tables."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from obligor.card.parts import Evidence, Fate
from obligor.card.rules import InRange, Rule, bin_labels, rules_by_bin

if TYPE_CHECKING:
    from obligor.card.model import Card

BASE = "(base)"
BIN_COLUMNS = {
    "characteristic": pl.String,
    "bin": pl.String,
    "count": pl.Int64,
    "bads": pl.Int64,
    "bad_rate": pl.Float64,
    "woe": pl.Float64,
}
POINT_COLUMNS = {"points": pl.Int64, "points_exact": pl.Float64}
DETAIL_COLUMNS = {
    "share": pl.Float64,
    "iv": pl.Float64,
    "kind": pl.String,
    "low": pl.Float64,
    "high": pl.Float64,
}


def bin_rows(
    name: str, rules: Sequence[Rule], evidence: Sequence[Evidence | None]
) -> Iterator[dict[str, Any]]:
    """A row for each bin, without points."""
    for label, own, found in zip(bin_labels(rules), rules_by_bin(rules), evidence, strict=True):
        row = {"characteristic": name, "bin": label, "kind": own[0].kind, **dict(found or {})}
        match own[0].when:
            case (InRange() as interval,):
                row["low"], row["high"] = interval.ends
            case (first, second) if first.input != second.input:
                row["kind"] = "grid"
        yield row


def card_table(card: "Card") -> pl.DataFrame:
    """The base, unless it is spread over the characteristics, then every bin."""
    base = {"characteristic": BASE, "bin": "all", "kind": "base"}
    base_points = {"points": card.base.points, "points_exact": card.base.exact}
    rows: list[dict[str, Any]] = [base | base_points] if card.base.exact else []
    for each in card.characteristics:
        described = bin_rows(each.name, each.rules, [bin_.evidence for bin_ in each.bins])
        rows += [
            row | {"points": bin_.points, "points_exact": bin_.exact, "flag": bin_.flag}
            for row, bin_ in zip(described, each.bins, strict=True)
        ]
    return pl.DataFrame(rows, BIN_COLUMNS | POINT_COLUMNS | DETAIL_COLUMNS | {"flag": pl.String})


def coefficient_table(card: "Card") -> pl.DataFrame:
    """The intercept, then each characteristic that has a coefficient."""
    terms = [("(intercept)", card.intercept)]
    terms += [(each.name, each.coefficient) for each in card.characteristics]
    rows = [(name, e.value, e.error, e.z, e.p) for name, e in terms if e is not None]
    numbers = dict.fromkeys(("coefficient", "error", "z", "p"), pl.Float64)
    return pl.DataFrame(rows, {"characteristic": pl.String, **numbers}, orient="row")


def selection_table(fates: Sequence[Fate]) -> pl.DataFrame:
    """A row per column, with its notes as one text."""
    texts = dict.fromkeys(("column", "status", "step", "reason", "notes"), pl.String)
    types = texts | {"distinct": pl.Int64}
    schema = {name: types.get(name, pl.Float64) for name in Fate.model_fields}
    return pl.DataFrame([dict(fate) | {"notes": " ".join(fate.notes)} for fate in fates], schema)
