"""What a card leans on, and whether cards fitted in other ways lean on the same."""

from collections.abc import Mapping

import polars as pl

from obligor.card.model import Card


def card_tables(card: Card) -> dict[str, pl.DataFrame]:
    """The tables of a run folder that come from the card alone."""
    return {
        "card": card.table(),
        "coefficients": card.coefficients(),
        "selection": card.selection(),
        "contributions": card.contributions(),
        "shap": card.shap(),
    }


def shap_rank_table(cards: Mapping[str, Card]) -> pl.DataFrame:
    """Each card's characteristics by mean absolute SHAP value.

    `correlation` is Spearman's between that card's ranks and the first's. A characteristic that
    a card lacks has a value of 0 there.
    """
    found = {
        name: dict(card.contributions()["characteristic", "mean_abs_shap"].rows())
        for name, card in cards.items()
    }
    names = list(dict.fromkeys(name for own in found.values() for name in own))
    sizes = {
        model: pl.Series([round(own.get(name, 0.0), 9) for name in names])
        for model, own in found.items()
    }
    first = next(iter(sizes.values()))
    return pl.concat(
        pl.DataFrame({"model": model, "characteristic": names, "mean_abs_shap": size}).with_columns(
            rank=pl.col("mean_abs_shap").rank("min", descending=True).cast(pl.Int64),
            correlation=pl.corr("mean_abs_shap", pl.lit(first), method="spearman").fill_nan(None),
        )
        for model, size in sizes.items()
    )
