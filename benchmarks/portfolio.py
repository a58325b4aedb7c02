"""Labels, vintages and roll rates for ten million loan-months, against pandas."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import ratio_row, setting, show, timed
from obligor import portfolio, simulate

ROWS = 10_000_000
LABELS = {"dpd30_within_mob3": (30, 3), "dpd90_within_mob12": (90, 12)}
LEVELS = (30, 60, 90)
STATES = ["current", "1-29", "30-59", "60-89", "90+", "closed", "written_off", "absent"]


def payment_history(rows: int) -> pl.DataFrame:
    """Copies of a simulated book under new ids. One loan in fifty vanishes."""
    book = simulate.book(max(rows // 6000, 10), months=36)
    one = book.panel.filter(pl.col("recovery") == 0).select(
        pl.col("loan_id").cast(pl.Int64),
        "month",
        "dpd",
        exit=pl.col("exit").replace({"repaid": "closed", "prepaid": "closed"}),
    )
    age = pl.int_range(pl.len()).over("loan_id")
    one = one.filter((pl.col("loan_id") % 50 != 0) | (age < 2 + pl.col("loan_id") % 17))
    copies = [
        one.with_columns(pl.col("loan_id") + copy * len(book.loans))
        for copy in range(rows // len(one) + 1)
    ]
    return pl.concat(copies, rechunk=True).head(rows).cast({"exit": pl.Categorical})


def with_obligor(table: object) -> tuple[dict[str, pl.DataFrame], pl.DataFrame, pl.DataFrame]:
    panel = portfolio.read_panel(table, id="loan_id", month="month", dpd="dpd", exit="exit")
    labels = {name: portfolio.labels(panel, name) for name in LABELS}
    return labels, portfolio.vintages(panel, levels=LEVELS), portfolio.roll_rates(panel)


def with_pandas(table: pd.DataFrame) -> tuple[dict[str, pd.Series], pd.DataFrame, pd.DataFrame]:
    """The same results, vectorised: one sort, small integers, and no apply or row-level merge.

    It checks nothing but repeated loan-months, and assumes that there are no gaps.
    """
    codes, dates = pd.factorize(table["month"])
    months = (dates.year * 12 + dates.month - 1).to_numpy(np.int32)[codes]
    exits = table["exit"].cat.set_categories(STATES[5:7]).cat.codes
    rows = pd.DataFrame(
        {
            "id": table["loan_id"],
            "month": months,
            "dpd": table["dpd"].astype(np.int16),
            "exit": exits,
        }
    ).sort_values(["id", "month"], ignore_index=True)
    follows = rows["id"].eq(rows["id"].shift(-1, fill_value=-1))
    assert not (follows & rows["month"].eq(rows["month"].shift(-1, fill_value=0))).any()
    start, last = rows["month"].min(), rows["month"].max()
    rows["cohort"] = rows.groupby("id", sort=False)["month"].transform("first")
    rows["mob"] = rows["month"] - rows["cohort"]
    loans = rows[~follows].set_index("id")
    loans["vanished"] = (loans["exit"] < 0) & (loans["month"] < last)
    late = rows[(rows["dpd"] >= min(LEVELS)) | (rows["exit"] == 1)]
    for days in LEVELS:
        loans[days] = late[(late["dpd"] >= days) | (late["exit"] == 1)].groupby("id")["mob"].min()

    labels = {}
    for name, (days, mob) in LABELS.items():
        tests = [loans["cohort"] == start, loans["cohort"] + mob > last, loans[days] <= mob]
        tests.append(loans["vanished"] & (loans["mob"] < mob))
        outcome = np.select(tests, [2, 3, 1, 2], 0)
        names = ["good", "bad", "indeterminate", "immature"]
        labels[name] = pd.Series(pd.Categorical.from_codes(outcome, names), loans.index)

    state = np.searchsorted([1, 30, 60, 90], rows["dpd"], side="right").astype(np.int8)
    state = pd.Series(state).mask(rows["exit"] >= 0, rows["exit"] + 5)
    following = state.shift(-1, fill_value=7).where(follows, 7)
    moves = (state * 8 + following)[(state < 5) & (rows["month"] < last)].value_counts()
    rolls = pd.DataFrame(moves.reindex(range(40), fill_value=0).to_numpy().reshape(5, 8))
    curves = _pandas_vintages(loans[loans["cohort"] > start], late, last)
    return labels, curves, rolls.div(rolls.sum(axis=1), axis=0)


def _pandas_vintages(loans: pd.DataFrame, late: pd.DataFrame, last: int) -> pd.DataFrame:
    sizes = loans.groupby("cohort").size()
    mobs = np.arange(last - sizes.index.min() + 1)
    reached = sizes.index.to_numpy()[:, None] + mobs <= last

    def grid(rows: pd.DataFrame, mob: pd.Series) -> pd.DataFrame:
        counts = rows.groupby([rows["cohort"], mob]).size().unstack(fill_value=0)
        return counts.reindex(index=sizes.index, columns=mobs, fill_value=0)

    def since(rows: pd.DataFrame, delay: int = 0) -> pd.DataFrame:
        return grid(rows, rows["mob"] + delay).cumsum(axis=1)

    gone, lost = loans[loans["vanished"]], since(loans[loans["exit"] == 1])
    counts = {"ever_written_off": (lost, since(gone, 1))}
    for days in LEVELS:
        bad = grid(loans, loans[days]).cumsum(axis=1)
        counts[f"ever_dpd{days}"] = bad, since(gone[gone[days].isna()], 1)
        now = late[(late["dpd"] >= days) & (late["exit"] < 0)]
        bad = grid(now, now["mob"]) + lost + since(gone[gone["dpd"] >= days], 1)
        counts[f"at_dpd{days}"] = bad, since(gone[gone["dpd"] < days], 1)
    return pd.concat(
        {
            name: (bad / out.rsub(sizes, axis=0)).where(reached)
            for name, (bad, out) in counts.items()
        }
    )


def require_agreement(ours: tuple, theirs: tuple) -> None:
    for name, labels in ours[0].items():
        assert labels["outcome"].to_list() == theirs[0][name].tolist(), name
    for (measure,), curves in ours[1].partition_by("measure", as_dict=True).items():
        expected = theirs[1].loc[measure].to_numpy(float).ravel()
        np.testing.assert_allclose(curves["rate"].to_numpy(), expected, err_msg=measure)
    np.testing.assert_allclose(ours[2]["rate"].to_numpy(), theirs[2].to_numpy().ravel())


def _races(rows: int) -> Iterator[list[str]]:
    table = payment_history(rows)
    orders = {
        "By loan, then month": lambda: table,
        "By month, as snapshots are stacked": lambda: table.sort("month", maintain_order=True),
        "Shuffled": lambda: table.sample(fraction=1, shuffle=True, seed=0),
    }
    for order, arranged in orders.items():
        mine = arranged()
        frame = mine.to_pandas()
        ours, our_results = timed(lambda mine=mine: with_obligor(mine))
        theirs, their_results = timed(lambda frame=frame: with_pandas(frame))
        require_agreement(our_results, their_results)
        yield ratio_row(order, ours, theirs)


def run() -> None:
    """Labels, vintages and roll rates"""
    print(f"{ROWS:,} loan-months in memory; the results must agree. {setting('pandas')}")
    show(["Order of rows", "Obligor", "pandas", "Faster by"], _races(ROWS))
