"""Seeded tables of mixed columns with a known signal."""

import numpy as np
import polars as pl

TARGET, WEIGHT = "bad", "sampling_weight"
SHAPES = {
    "small": (1_000, 20, 0.2),
    "usual": (100_000, 50, 0.2),
    "large": (1_000_000, 50, 0.2),
    "wide": (50_000, 2_000, 0.2),
    "mostly text": (100_000, 50, 0.8),
    "weighted": (100_000, 50, 0.2),
}
"""Rows, columns and the share of them that is text."""


def _column(kind: str, latent: np.ndarray, rng: np.random.Generator) -> pl.Series:
    match kind:
        case "normal":
            return pl.Series(latent)
        case "amount":
            return pl.Series(np.exp(10 + 0.8 * latent).round(2))
        case "count":
            return pl.Series(rng.poisson(np.exp(0.6 * latent)))
        case "sparse":
            ratio = pl.Series((1 / (1 + np.exp(-latent))).round(4))
            return ratio.set(pl.Series(rng.random(len(latent)) < 0.2), None)
    levels = int(rng.choice([4, 8, 15, 40]))
    names = pl.Series([f"level_{code:02}" for code in rng.permutation(levels)])
    return names.gather(np.digitize(latent, np.linspace(-2, 2, levels - 1)))


def mixed_table(rows: int, columns: int, text_share: float = 0.2, seed: int = 0) -> pl.DataFrame:
    """Normal values, amounts, counts, ratios with blanks, and text. About 10% are bad.

    Columns share a common factor, and three in five bear on the outcome, up to thirty of them.
    """
    rng = np.random.default_rng(seed)
    common, log_odds = rng.normal(size=rows), np.zeros(rows)
    table, strength = {}, 2.5 if rows < 5000 else 1  # a hundred bads cannot show weak effects
    for index in range(columns):
        is_text = int((index + 1) * text_share) > int(index * text_share)
        kind = "text" if is_text else ("normal", "amount", "count", "sparse")[index % 4]
        latent = 0.4 * common + 0.92 * rng.normal(size=rows)
        if index < 50 and rng.random() < 0.6:
            log_odds += rng.choice([-1, 1]) * rng.uniform(0.08, 0.3) * strength * latent
        table[f"{kind}_{index}"] = _column(kind, latent, rng)
    table[TARGET] = pl.Series(rng.random(rows) < 1 / (1 + np.exp(2.6 - log_odds)), dtype=pl.Int8)
    return pl.DataFrame(table)


def shaped(shape: str, seed: int = 0) -> pl.DataFrame:
    """One of `SHAPES`."""
    table = mixed_table(*SHAPES[shape], seed=seed)
    if shape != "weighted":
        return table
    return table.with_columns(
        pl.Series(WEIGHT, np.random.default_rng(seed).uniform(0.5, 3, len(table)))
    )
