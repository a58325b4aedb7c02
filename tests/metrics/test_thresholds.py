import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from obligor import metrics
from obligor.metrics.discrimination import Sweep, delong_variance


@pytest.fixture(params=[1, 9], ids=["ties", "distinct"])
def sample(rng, request):
    bad = rng.random(1500) < 0.2
    return bad, (rng.normal(size=1500) + bad).round(request.param), rng.random(1500) + 0.1


def test_delong_check_value():
    counts = metrics.risk_counts([1] * 4 + [0] * 5, -np.array([1, 2, 2, 4, 2, 3, 4, 5, 5]))
    assert (counts.auc, delong_variance(counts)) == pytest.approx((0.825, 0.0210417), abs=1e-7)


def test_delong_against_every_pair(sample):
    bad, risk, _ = sample
    wins = (np.sign(risk[bad][:, None] - risk[~bad]) + 1) / 2
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    expected = wins.mean() + 1.959964 * error * np.array([0, -1, 1])
    assert metrics.auc_interval(bad, risk) == pytest.approx(expected)


def test_counts_are_repeats_and_only_ratios_of_weights_matter(sample, rng):
    bad, risk, weight = sample
    count = rng.integers(0, 4, len(bad))
    repeated = metrics.auc_interval(bad.repeat(count), risk.repeat(count))
    assert metrics.auc_interval(bad, risk, count=count) == pytest.approx(repeated)
    assert metrics.auc_interval(bad, risk, weight * 1000) == pytest.approx(
        metrics.auc_interval(bad, risk, weight)
    )
    assert metrics.capture(bad, risk, 0.1, count=count) == pytest.approx(
        metrics.capture(bad.repeat(count), risk.repeat(count), 0.1)
    )


def test_curves_equal_scikit_learn(sample):
    bad, risk, weight = sample
    table = metrics.confusion(bad, risk, weight)
    alarms, recall, levels = oracle.roc_curve(
        bad, risk, sample_weight=weight, drop_intermediate=False
    )
    found = table.select("false_positive_rate", "recall", "threshold").to_numpy().T
    np.testing.assert_allclose(found, [alarms[1:], recall[1:], levels[1:]], atol=1e-12)
    assert metrics.pr_auc(bad, risk, weight) == pytest.approx(
        oracle.average_precision_score(bad, risk, sample_weight=weight)
    )
    assert metrics.ks_cutoff(bad, risk, weight) == levels[(recall - alarms).argmax()]


def test_usual_thresholds(sample):
    bad, risk, weight = sample
    rows = {row["rule"]: row for row in metrics.thresholds(bad, risk, weight).to_dicts()}
    for row in rows.values():
        flagged = risk >= row["threshold"]
        cells = [
            row[f"{a}_{b}"]
            for a, b in [
                ("true", "negatives"),
                ("false", "positives"),
                ("false", "negatives"),
                ("true", "positives"),
            ]
        ]
        assert cells == pytest.approx(
            oracle.confusion_matrix(bad, flagged, sample_weight=weight).ravel()
        )
        for name in ("accuracy", "precision", "recall", "f1"):
            assert row[name] == pytest.approx(
                getattr(oracle, f"{name}_score")(bad, flagged, sample_weight=weight)
            )
    precision, recall, _ = oracle.precision_recall_curve(bad, risk, sample_weight=weight)
    assert rows["best_f1"]["f1"] == pytest.approx(
        (2 * precision * recall / (precision + recall + 1e-300)).max()
    )
    even = rows["precision_equals_recall"]
    assert even["precision"] == pytest.approx(even["recall"], abs=0.03)
    youden = rows["youden"]
    assert youden["recall"] - youden["false_positive_rate"] == pytest.approx(
        metrics.ks(bad, risk, weight)
    )


def test_gains_and_capture_by_hand():
    bad, risk = [0, 0, 0, 0, 0, 1, 0, 0, 1, 1], np.arange(10)
    table = metrics.gains(bad, risk, bands=5)
    assert table["bads"].to_list() == [2, 0, 1, 0, 0]
    assert table["lift"][0] == pytest.approx(1 / 0.3)
    assert table["capture"].to_list() == pytest.approx([2 / 3, 2 / 3, 1, 1, 1])
    assert metrics.capture(bad, risk, 0.11) == pytest.approx(2 / 3)
    assert metrics.capture(bad, np.zeros(10), 0.2) == pytest.approx(0.2)


def test_a_thinned_curve_is_small_and_keeps_the_ks(rng):
    bad = rng.random(50_000) < 0.1
    counts = metrics.risk_counts(bad, rng.normal(size=50_000) + bad)
    curve = Sweep(counts).curve(100)
    assert len(curve) <= 103
    assert (curve["recall"] - curve["false_positive_rate"]).max() == pytest.approx(counts.ks)


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3), st.integers(0, 3)), max_size=12))
def test_the_short_cut_equals_the_full_counts(rows):
    bad, risk, weight = np.array([(0, 0, 1), (1, 1, 1), *rows]).T
    for own in (None, weight):
        counts = metrics.risk_counts(bad, risk, own)
        assert metrics.auc_and_ks(bad, risk, own) == pytest.approx((counts.auc, counts.ks))
