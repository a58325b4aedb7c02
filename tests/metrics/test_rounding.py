import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn.metrics import log_loss, roc_auc_score

import obligor
from obligor.data.names import BAD
from obligor.engine import MemoryRows
from obligor.fitting import calibrators
from obligor.metrics import rounding
from obligor.metrics.rounding import Rounding


def rounding_of(values, is_pd=False, batch_rows=None):
    rows = MemoryRows.of(pl.DataFrame({"risk": values}), batch_rows)
    return Rounding.of(rows, lambda batch: batch["risk"].to_numpy(), is_pd)


@pytest.mark.parametrize("is_pd", [False, True])
def test_it_ignores_order_and_batches_and_keeps_the_ranking(monkeypatch, rng, is_pd):
    monkeypatch.setattr(rounding, "MOST_LEVELS", 500)
    values = np.sort(rng.beta(0.3, 0.5, 9000) if is_pd else rng.normal(0, 50, 9000))
    found = rounding_of(values, is_pd)
    for size in (37, 700):
        assert rounding_of(np.append(rng.permutation(values), np.nan), is_pd, size) == found
    rounded = found(values)
    assert (np.diff(rounded) >= 0).all()
    assert 250 < len(np.unique(rounded)) < 1000
    assert np.allclose(rounded, values, rtol=10.0**-found.digits, atol=0)


def test_few_values_are_left_alone_however_many_rows(monkeypatch):
    monkeypatch.setattr(rounding, "MOST_LEVELS", 500)
    assert rounding_of(np.tile(np.arange(500) / 7, 9), batch_rows=90) == Rounding()


def test_a_pd_never_becomes_certain_and_a_blank_stays_blank():
    pd = np.array([0, 1e-12, 0.5, 1 - 1e-12, 1, np.nan])
    rounded = Rounding(45, is_pd=True)(pd)
    assert 0 == rounded[0] < rounded[1] < rounded[2] < rounded[3] < rounded[4] == 1
    assert np.isnan(rounded[5])


def test_rounded_evidence_is_near_the_exact_and_the_report_says_so(rng, tmp_path):
    pd = rng.beta(1, 12, 200_000)
    table = pl.DataFrame({"pd": pd, "bad": rng.random(len(pd)) < pd})
    settings = {"pd": "pd", "target": "bad", "evidence": {"exact_up_to": 1000}}
    results = obligor.validate(table, tmp_path / "run", **settings)
    assert results.metric("distinct_values") < 140_000
    assert results.metric("auc") == pytest.approx(roc_auc_score(table["bad"], pd), abs=1e-7)
    assert results.metric("log_loss") == pytest.approx(log_loss(table["bad"], pd), abs=1e-7)
    assert results.predictions["pd_pd"].to_list() == pd.tolist()
    assert "rounded to at least 4 significant digits" in (tmp_path / "run/report.html").read_text()


def test_calibrators_see_rounded_pds_only_among_very_many_rows(monkeypatch, rng):
    pd = rng.beta(1, 12, 5000)
    rows = MemoryRows.of(pl.DataFrame({"pd": pd, BAD: rng.random(len(pd)) < pd}), 700)
    monkeypatch.setattr(rounding, "MOST_LEVELS", 500)
    assert len(rounding.counts_by_pd(rows, lambda batch: batch["pd"].to_numpy()).risk) == 5000
    monkeypatch.setattr(rounding, "EXACT_UP_TO", 4999)
    counts = rounding.counts_by_pd(rows, lambda batch: batch["pd"].to_numpy())
    assert (len(counts.risk) < 1000, counts.total) == (True, 5000)
    assert counts.loans @ counts.risk == pytest.approx(pd.sum(), rel=1e-3)


@pytest.mark.parametrize("spread", [0.05, 1, 8])
def test_rounding_moves_no_calibration_or_gini_that_is_shown(monkeypatch, rng, spread):
    log_odds = rng.normal(-3, spread, 400_000)
    pd, bad = special.expit(log_odds), rng.logistic(size=400_000) < 0.3 + 0.9 * log_odds
    rows = MemoryRows.of(pl.DataFrame({"pd": pd, BAD: bad}), None)

    def figures():
        counts = rounding.counts_by_pd(rows, lambda batch: batch["pd"].to_numpy())
        line, offset = calibrators.platt(counts), calibrators.offset(counts)
        return counts.gini, line.intercept, line.slope, offset.intercept

    exact = figures()
    monkeypatch.setattr(rounding, "EXACT_UP_TO", 0)
    assert figures() == pytest.approx(exact, abs=1e-5)
    pd = pd[pd < 1]
    points = (special.logit(rounding_of(pd, True)(pd)) - special.logit(pd)) * 20 / np.log(2)
    assert 0 < np.abs(points).max() < 0.02
