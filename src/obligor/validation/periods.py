"""Loans over time, and the account of the rows and stages."""

from dataclasses import replace
from datetime import date

import polars as pl

from obligor.data.loans import Loans, Totals
from obligor.data.names import INTERNAL, STAGE
from obligor.engine import Batch
from obligor.validation.scored import DATE, PERIOD, Scored

_MOST_PERIODS = 16
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_FORMATS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


def with_periods(scored: Scored, length: str) -> Scored:
    """The loans with their month, quarter or year as text that sorts by time."""
    if length == "auto":
        ends = scored.rows.fold(_first_and_last)
        first, last = (day.year * 12 + day.month - 1 for day in (min(ends), max(ends)))
        short = (k for k, n in _MONTHS_IN.items() if last // n - first // n < _MOST_PERIODS)
        length = next(short, "year")

    def add(batch: Batch) -> Batch:
        days = batch[DATE].unique()
        names = days.dt.strftime(_FORMATS[length]).cast(pl.Categorical)
        period = batch[DATE].replace_strict(days, names, return_dtype=pl.Categorical)
        return batch.with_columns(period.alias(PERIOD))

    return replace(scored, rows=scored.rows.map(add))


def _first_and_last(batch: Batch) -> tuple[date, ...]:
    ends = (batch[DATE].min(), batch[DATE].max())
    return tuple(day for day in ends if isinstance(day, date))


def _sizes(totals: Totals) -> dict[str, float | None]:
    return {
        "loans": round(totals.loans),
        "goods": round(totals.goods),
        "bads": round(totals.bads),
        "bad_rate": totals.bad_rate,
        "odds": totals.good_weight / totals.bad_weight if totals.bads else None,
    }


def stage_table(scored: Scored) -> pl.DataFrame:
    """Each stage's dates, loans, bad rate and goods to one bad."""
    ends = scored.by(STAGE, [DATE], _first_and_last) if scored.has(DATE) else {}
    rows = [
        {
            "stage": stage,
            "from": min(ends.get(stage, ()), default=None),
            "to": max(ends.get(stage, ()), default=None),
            **_sizes(totals),
        }
        for stage, totals in scored.by(STAGE, [], Totals.of).items()
    ]
    return pl.DataFrame(rows, schema_overrides={"from": pl.Date, "to": pl.Date, "odds": pl.Float64})


def volume_table(loans: Loans, date_column: str) -> pl.DataFrame:
    """Loans with a settled outcome by month, whether or not a stage takes them."""
    rows = loans.rows.map(
        lambda batch: batch.select(
            pl.selectors.starts_with(INTERNAL), batch[date_column].alias(DATE)
        )
    )
    months = with_periods(Scored(rows, ()), "month").by(PERIOD, [], Totals.of)
    sizes = [{"month": month, **_sizes(totals)} for month, totals in months.items()]
    return pl.DataFrame(sizes, schema_overrides={"odds": pl.Float64}, infer_schema_length=None)


def exclusion_table(loans: Loans) -> pl.DataFrame:
    """A waterfall from the rows read to the rows used."""
    steps = {"rows read": 0, **loans.left_out}
    table = pl.DataFrame({"reason": list(steps), "rows": list(steps.values())})
    return table.with_columns(remaining=loans.rows_read - pl.col("rows").cum_sum())
