"""Simulated loans as a lender's system might export them."""

import polars as pl


def as_exported(loans: pl.DataFrame) -> str:
    """CSV text with a title, a total line, and formatted money, percentages and dates.

    The outcome is a `status` in words, and the true PD is left out.
    """
    position = pl.int_range(pl.len())
    home = pl.col("home")
    table = loans.with_columns(
        pl.col("funded_on", "charged_off_on").dt.strftime("%d-%b-%Y"),
        pl.col("amount", "income").map_elements("${:,.2f}".format, pl.String),
        pl.col("utilisation", "interest_rate").map_elements("{:.2%}".format, pl.String),
        pl.col("months_employed").cast(pl.Int64).cast(pl.String).fill_null("NA"),
        pl.format(" {} months", "term").alias("term"),
        pl.when(position % 7 == 0)
        .then(home.str.to_uppercase() + " ")
        .otherwise(home)
        .alias("home"),
        status=pl.when(pl.col("bad") == 1).then(pl.lit("Charged off")).otherwise(pl.lit("Paid")),
    ).drop("bad", "true_pd")
    total = f'Total,,"${loans["amount"].sum():,.2f}"'
    return f"Simulated lender: loan book extract\n\n{table.write_csv()}{total}\n"
