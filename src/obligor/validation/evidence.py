"""Every table of evidence on some scored loans."""

from dataclasses import replace

import polars as pl

from obligor.data.loans import Totals
from obligor.data.names import STAGE
from obligor.engine import one_blas_thread
from obligor.study.evidence import Measuring
from obligor.validation.comparison import comparison_tables
from obligor.validation.performance import group_table, stage_tables
from obligor.validation.periods import stage_table, with_periods
from obligor.validation.scored import ALL, DATE, PERIOD, SEGMENT, Scored
from obligor.validation.stability import stability_tables, woe_tables

_FURTHEST_FIRST = (ALL, "test", "holdout", "calibrate", "train")


def judged_stage(scored: Scored) -> str:
    """The stage furthest from fitting that has both goods and bads."""
    totals = scored.by(STAGE, [scored.models[0].column], Totals.of)
    return next(s for s in _FURTHEST_FIRST if s in totals and totals[s].goods and totals[s].bads)


def evidence_tables(scored: Scored, settings: Measuring) -> dict[str, pl.DataFrame]:
    """Ranking, calibration, comparisons and stability. A table with no rows is left out.

    Stability is between stages, or where there is only the stage `all`, between periods.
    """
    # The products here are small, and threads would spend longer waiting for each other.
    with one_blas_thread():
        scored = replace(scored, may_repeat=scored.repeated is not None)
        scored, digits = scored.rounded(settings.exact_up_to)
        rounding = pl.DataFrame({"model": list(digits), "digits": list(digits.values())})
        return _tables(scored, settings) | ({"rounding": rounding} if digits else {})


def _tables(scored: Scored, settings: Measuring) -> dict[str, pl.DataFrame]:
    stage = judged_stage(scored)
    tables = {"stages": stage_table(scored), **stage_tables(scored, settings)}
    tables |= comparison_tables(scored, stage, settings)
    if stage != ALL:
        tables |= stability_tables(scored, STAGE, settings)
    if scored.has(DATE):
        dated = with_periods(scored, settings.period)
        tables["by_period"] = group_table(dated, PERIOD, "period", settings)
        tables |= woe_tables(dated)
        if stage == ALL:
            tables |= stability_tables(dated, PERIOD, settings)
    if scored.has(SEGMENT):
        tables["by_segment"] = group_table(scored, SEGMENT, "segment", settings)
    return {name: table for name, table in tables.items() if len(table)}
