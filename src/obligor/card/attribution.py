"""How much each characteristic matters: exact SHAP values and the contribution table.

The log-odds are a sum over characteristics, so a characteristic's SHAP value is its own term less
that term's average (Lundberg and Lee 2017, the linear case with independent features).
"""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.card.parts import Characteristic
from obligor.card.scale import Scale
from obligor.card.scoring import table_coder
from obligor.data.table import Table
from obligor.engine import Batch, Rows, look_up
from obligor.errors import ObligorError
from obligor.study.reading import Reading

if TYPE_CHECKING:
    from obligor.card.model import Card

EXPECTED = "(expected)"
GRADES = ("low", "medium", "high", "critical")
GRADE_BOUNDS = (0.05, 0.15, 0.4)
"""Impact in units of the PDO, so that a grade means the same on every scale."""


def can_attribute(card: "Card") -> bool:
    """Whether the card has the scale and training counts that SHAP values need."""
    return card.scale is not None and all(each.shares for each in card.characteristics)


def _scale(card: "Card") -> Scale:
    if card.scale is None or not can_attribute(card):
        raise ObligorError("This needs a card with a scale and training counts, and it has none.")
    return card.scale


def _exact(characteristic: Characteristic) -> tuple[Floats, float]:
    """Each bin's exact points, and their average over the training loans."""
    points = np.array([each.exact for each in characteristic.bins], dtype=np.float64)
    return points, float(np.average(points, weights=characteristic.shares))


def shap_values(card: "Card") -> tuple[float, list[Floats]]:
    """The expected log-odds of going bad, and each characteristic's SHAP value by bin."""
    scale = _scale(card)
    exact = [_exact(each) for each in card.characteristics]
    expected = (scale.offset - card.base.exact - sum(mean for _, mean in exact)) / scale.factor
    return expected, [(mean - points) / scale.factor for points, mean in exact]


def shap_by_bin(card: "Card") -> pl.DataFrame:
    """A row per bin, with its share of the training loans and its SHAP value."""
    return pl.concat(
        pl.DataFrame(
            {"characteristic": each.name, "bin": each.labels, "share": each.shares, "shap": own}
        )
        for each, own in zip(card.characteristics, shap_values(card)[1], strict=True)
    )


def shap_rows(card: "Card", table: Table, reading: Reading) -> Rows:
    """Each row's SHAP values."""
    expected, by_bin = shap_values(card)
    code, _ = table_coder(card.compiled, table, reading)

    def values(batch: Batch) -> Batch:
        columns = {
            term.characteristic.name: look_up(own[term.coder.bins], cells)
            for term, own, cells in zip(card.compiled.terms, by_bin, code(batch).cells, strict=True)
        }
        return pl.DataFrame({**columns, EXPECTED: np.full(len(batch), expected)})

    return table.rows.map(values)


def contribution_table(card: "Card") -> pl.DataFrame:
    """Characteristics by falling impact.

    weight = the mean of its shares of IV, of points range and of mean |coefficient × WOE|
    impact = points range × weight
    """
    pdo = _scale(card).pdo
    rows = []
    for each, shap in zip(card.characteristics, shap_values(card)[1], strict=True):
        points, found = [b.points for b in each.bins], [b.evidence for b in each.bins if b.evidence]
        # A characteristic fitted bin by bin has no coefficient; its own term stands in.
        term = [each.coefficient.value * e.woe for e in found] if each.coefficient else shap
        rows.append(
            {
                "characteristic": each.name,
                "lowest": min(points),
                "highest": max(points),
                "range": max(points) - min(points),
                "iv": sum(e.iv for e in found),
                "log_odds": np.average(np.abs(term), weights=each.shares),
                "mean_abs_shap": np.average(np.abs(shap), weights=each.shares),
            }
        )

    def share(name: str) -> pl.Expr:
        return (pl.col(name) / pl.sum(name)).fill_nan(1 / len(rows)).alias(f"{name}_share")

    parts = [share(name) for name in ("iv", "range", "log_odds")]
    table = pl.DataFrame(rows).with_columns(*parts, weight=pl.mean_horizontal(parts))
    table = table.with_columns(impact=pl.col("range") * pl.col("weight"))
    grades = np.searchsorted(GRADE_BOUNDS, table["impact"] / pdo, "right")
    return table.with_columns(
        share("impact"),
        grade=pl.Series(GRADES).gather(grades),
        shap_rank=pl.col("mean_abs_shap").rank("ordinal", descending=True).cast(pl.Int64),
    ).sort("impact", descending=True, maintain_order=True)
