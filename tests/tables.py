"""Small tables whose counts or truth are known exactly."""

import numpy as np
import polars as pl

import obligor


def counted_table(*groups, name="x"):
    """Rows from (value, loans, bads) triples."""
    values = [value for value, loans, _ in groups for _ in range(loans)]
    bad = [int(index < bads) for _, loans, bads in groups for index in range(loans)]
    return pl.DataFrame({name: pl.Series(values, strict=False), "bad": bad})


def bins_of(table, name="x", **settings):
    """One listed feature's table of bins."""
    return obligor.fit_bins(table, "bad", features=[name], **settings).table(name)


def row(table, label):
    return table.filter(bin=label).row(0, named=True)


def shuffled(table):
    return table.sample(fraction=1, shuffle=True, seed=3)


def crossed_loans(rows, seed=0):
    """Two planted pairs: numbers with blanks and codes, and a category with a number."""
    rng = np.random.default_rng(seed)
    debt, savings, tenure, bureau, noise = rng.normal(size=(5, rows))
    home = rng.choice(["Rent", "Own", "Family", "Tent"], rows, p=[0.5, 0.3, 0.199, 0.001])
    risk = -1.8 + 0.4 * debt - 0.4 * savings - 0.6 * bureau - 0.6 * debt * savings
    risk += np.where(home == "Rent", 0.4 - 0.8 * tenure, 0.4 * tenure)
    code = rng.choice([0, np.nan, -1, -2], rows, p=[0.87, 0.06, 0.06, 0.01])
    debt = np.where(code == 0, (debt + 9).round(2), code)
    columns = {"debt": debt, "savings": savings, "home": home, "tenure": tenure}
    bad = rng.random(rows) < 1 / (1 + np.exp(-risk))
    return pl.DataFrame(columns | {"bureau": bureau, "noise": noise, "bad": bad}, nan_to_null=True)
