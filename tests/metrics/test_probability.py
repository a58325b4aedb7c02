import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn.metrics import brier_score_loss, log_loss

from obligor import ObligorError, metrics
from obligor.metrics.calibration import fit_line


@pytest.fixture
def sample(rng):
    odds = rng.normal(-2, 1, 3000)
    return rng.random(3000) < special.expit(0.7 * odds), special.expit(odds), rng.random(3000)


def test_scores_equal_scikit_learn(sample):
    bad, pd, weight = sample
    pd[:2] = 0, 1
    assert metrics.brier(bad, pd, weight) == pytest.approx(
        brier_score_loss(bad, pd, sample_weight=weight)
    )
    assert metrics.log_loss(bad, pd, weight) == pytest.approx(
        log_loss(bad, pd, sample_weight=weight)
    )


def test_slope_and_intercept_equal_statsmodels(sample):
    bad, pd, _ = sample
    odds, family = special.logit(pd), sm.families.Binomial()
    free = sm.GLM(bad, sm.add_constant(odds), family).fit(cov_type="HC0")
    held = sm.GLM(bad, np.ones(len(bad)), family, offset=odds).fit()
    slope = fit_line(metrics.risk_counts(bad, pd), 0.95).slope
    assert slope == pytest.approx((free.params[1], *free.conf_int()[1]), rel=1e-5)
    assert metrics.calibration_slope(bad, pd) == slope.value
    assert metrics.calibration_intercept(bad, pd) == pytest.approx(held.params[0])


def test_bands_and_tests_against_sums_over_deciles(sample):
    bad, pd, _ = sample
    order = np.argsort(pd)
    observed, expected = (each[order].reshape(10, 300).sum(axis=1) for each in (bad, pd))
    table = metrics.reliability(bad, pd)
    assert table["bads"].to_list() == observed.tolist()
    assert table["low"].to_numpy() == pytest.approx(
        stats.beta.ppf(0.025, observed + 0.5, 300.5 - observed)
    )
    assert table["binomial_p"].to_numpy() == pytest.approx(
        stats.binom.sf(observed - 1, 300, expected / 300)
    )
    assert metrics.ece(bad, pd) == pytest.approx(np.abs(observed - expected).sum() / 3000)
    statistic = ((observed - expected) ** 2 / (expected * (1 - expected / 300))).sum()
    for fitted, freedom in ((False, 10), (True, 8)):
        found = metrics.hosmer_lemeshow(bad, pd, fitted=fitted)
        assert found == pytest.approx((statistic, stats.chi2.sf(statistic, freedom), freedom))


def test_weights_do_not_inflate_significance_and_counts_do(sample):
    bad, pd, _ = sample
    for test in (metrics.hosmer_lemeshow, metrics.spiegelhalter):
        assert test(bad, pd, np.full(3000, 50)).statistic == pytest.approx(test(bad, pd).statistic)
        assert test(bad, pd, count=np.full(3000, 2)).statistic == pytest.approx(
            test(bad.repeat(2), pd.repeat(2)).statistic
        )


def test_each_grade_is_a_band_and_ties_leave_no_slivers():
    grades = metrics.reliability([0, 1, 0, 1], [0.01, 0.02, 0.02, 0.5], count=[5000, 30, 970, 3])
    assert grades["loans"].to_list() == [5000, 1000, 3]
    assert grades["jeffreys_p"][1] == pytest.approx(0.0162385, abs=1e-7)
    count = np.where(np.arange(21) % 5, 1, 500)
    assert (
        metrics.reliability(np.arange(21) % 2, np.linspace(0.1, 0.9, 21), count=count)[
            "loans"
        ].min()
        >= 500
    )


@pytest.mark.parametrize(
    ("measure", "pd", "message"),
    [
        (metrics.brier, [0.1, 12], "pd, row 2: '12.0' is not a probability"),
        (metrics.calibration_slope, [0.1, 0.9], "vary and overlap"),
        (metrics.spiegelhalter, [0.5, 0.5], "other than 0, 0.5 and 1"),
    ],
)
def test_refusals(measure, pd, message):
    with pytest.raises(ObligorError, match=message):
        measure([0, 1], pd)
