"""Small tables whose counts are known exactly."""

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
