import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from obligor import ObligorError, metrics


@pytest.mark.parametrize("places", [1, 9])
def test_equal_to_the_oracles(rng, places):
    bad, weight = rng.random(3000) < 0.2, rng.random(3000)
    risk = (rng.normal(size=3000) + bad).round(places)
    assert metrics.auc(bad, risk) == pytest.approx(roc_auc_score(bad, risk), abs=1e-12)
    weighted = roc_auc_score(bad, risk, sample_weight=weight)
    assert metrics.gini(bad, risk, weight) == pytest.approx(2 * weighted - 1, abs=1e-12)
    assert metrics.ks(bad, risk) == pytest.approx(ks_2samp(risk[bad], risk[~bad]).statistic)


@pytest.mark.parametrize(
    ("bad", "risk", "message"),
    [
        ([1, 2], [0, 1], "row 2: '2.0' is neither 1"),
        ([1, 1], [0, 1], "one class only"),
        ([1, 0], [0, None], "risk, row 2"),
        ([1, 0], [0], "risk has 1 values"),
    ],
)
def test_bad_arguments(bad, risk, message):
    with pytest.raises(ObligorError, match=message):
        metrics.auc(bad, risk)


def test_weighted_auc_where_half_the_rows_hold_no_good():
    assert metrics.auc([1, 1, 1, 0], [3, 2, 1, 2], [1, 2, 5, 7]) == pytest.approx(2 / 8)
