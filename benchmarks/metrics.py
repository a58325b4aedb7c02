"""Speed of the metrics, the bootstrap and a whole build."""

import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import obligor
from benchmarks.coverage import scored_loans
from benchmarks.tables import TARGET, mixed_table
from benchmarks.timing import duration, ratio_row, setting, show, timed
from obligor.study.evidence import Measuring
from obligor.validation.comparison import comparison_tables
from obligor.validation.scored import ALL

ROWS = 1_000_000


def ranking(bad: np.ndarray, pd: np.ndarray, weights: np.ndarray) -> Iterator[list[str]]:
    cases = {
        "Distinct PDs": (pd, None),
        "Whole scores": ((29 * np.log(pd / (1 - pd))).round(), None),
        "Distinct PDs, weighted": (pd, weights),
    }
    for name, (risk, weight) in cases.items():
        ours, (auc, _) = timed(lambda r=risk, w=weight: obligor.metrics.auc_and_ks(bad, r, w), 5)
        theirs, oracle = timed(lambda r=risk, w=weight: roc_auc_score(bad, r, sample_weight=w))
        assert abs(auc - oracle) < 1e-10
        yield ratio_row(name, ours, theirs)


def jobs(bad: np.ndarray, pd: np.ndarray, rng: np.random.Generator) -> Iterator[list[str]]:
    days = pl.Series(np.datetime64(date(2018, 1, 1)) + rng.integers(0, 1460, ROWS))
    units = {"months": {"date": days}, "borrowers": {"borrower": np.arange(ROWS) // 2}, "loans": {}}
    for unit, columns in units.items():
        scored = scored_loans(bad, pd, (pd * rng.uniform(0.5, 1, ROWS)), **columns)
        seconds, _ = timed(lambda own=scored: comparison_tables(own, ALL, Measuring()), 2)
        yield [f"Two models compared, with 1,000 resamples of {unit}", duration(seconds)]
    with tempfile.TemporaryDirectory() as folder:
        data, run_ = Path(folder, "loans.parquet"), Path(folder, "run")
        mixed_table(ROWS, 50).with_columns(funded_on=days).write_parquet(data)
        settings = {"target": TARGET, "date": "funded_on", "force": True}
        seconds, _ = timed(lambda: obligor.build(data, run_, **settings), 2)
        yield ["`build` from 50 columns of Parquet, with its report", duration(seconds)]
        yield ["`verify` of that build", duration(timed(lambda: obligor.verify(run_), 2)[0])]


def run() -> None:
    """Metrics, comparisons and a whole build on 1,000,000 rows."""
    print(setting("scikit-learn"))
    rng = np.random.default_rng(0)
    pd = 1 / (1 + np.exp(2.6 - rng.normal(size=ROWS)))
    bad = (rng.random(ROWS) < pd).astype(np.int64)
    headings = ["Risk", "AUC and KS together", "`roc_auc_score`", "Ratio"]
    show(headings, ranking(bad, pd, rng.uniform(0.5, 2, ROWS)))
    show(["Job", "Time"], jobs(bad, pd, rng))
