import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.portfolio_patterns import simulated
from obligor import portfolio, simulate
from obligor.portfolio.patterns import find_patterns
from obligor.study.panel import DiagnosisSettings

COHORT, MOB = np.indices((24, 24))
EXPOSURE = 2000.0 * (COHORT + MOB < 24) * (MOB >= 2)


def found_in(ratio, seed):
    events = np.random.default_rng(seed).poisson(EXPOSURE * 0.012 * ratio).astype(float)
    return events, find_patterns(events, EXPOSURE, DiagnosisSettings())


@pytest.mark.parametrize(
    ("switch", "pattern", "start", "segment"),
    [
        ({}, None, None, None),
        # Payments missed from January are 30 days late in February.
        ({"downturn_from": 12}, "shift", "2022-02", None),
        ({"loosening_from": 5}, "fan_out", None, "Online"),
        ({"fraud_in": 7}, "burst", "2021-08", "Broker"),
    ],
)
def test_planted_trouble_is_named_and_placed(switch, pattern, start, segment):
    found = portfolio.diagnose(simulated(2000, 18, 0, **switch))
    assert found.named == [pattern] * bool(pattern)
    for row in found.patterns.head(1).iter_rows(named=True):
        assert (row["start"], row["segment"]) == (start or row["start"], segment)
        assert row["observed"] > row["expected"]


def test_the_ratio_and_its_interval_match_a_poisson_regression():
    import statsmodels.api as sm

    events, (found,) = found_in(np.where(COHORT + MOB >= 16, 1.4, 1), 3)
    seen = EXPOSURE > 0
    design = np.column_stack([found.pattern.x[seen], np.eye(24)[MOB[seen]][:, 2:]])
    fit = sm.GLM(events[seen], design, sm.families.Poisson(), exposure=EXPOSURE[seen]).fit()
    assert (found.pattern.shape, found.pattern.start) == ("calendar_step", 16)
    assert found.ratio == pytest.approx(np.exp(fit.params[0]))
    low, high = np.exp(fit.conf_int(0.1)[0])
    assert low * 0.97 < found.low <= low * 1.0001
    assert high * 0.9999 <= found.high < high * 1.03


def test_two_patterns_at_once():
    ratio = np.where(COHORT + MOB >= 18, 1.4, 1) * np.where((COHORT == 6) & (MOB <= 4), 2.5, 1)
    shapes = {(each.pattern.shape, each.pattern.start) for each in found_in(ratio, 0)[1]}
    assert shapes == {("calendar_step", 18), ("early_burst", 6)}


def test_ordinary_differences_between_cohorts_rarely_raise_an_alarm():
    wobble = [np.random.default_rng(n).lognormal(0, 0.08, (24, 1)) for n in range(40)]
    alarms = [any(f.ratio > 1 for f in found_in(each, n)[1]) for n, each in enumerate(wobble)]
    assert sum(alarms) <= 4


def test_a_book_that_gets_better_is_not_trouble():
    found = portfolio.diagnose(simulated(1500, 18, 0, downturn_from=10, shift=0.6))
    assert (found.named, found.patterns["pattern"].to_list()) == ([], ["improvement"])


def test_the_early_warning(panel):
    early = portfolio.diagnose(panel).early
    assert early["limit"].head(6).is_null().to_list() == [True] * 5 + [False]
    last, before = early.row(-1, named=True), early[:-1]
    assert last["limit"] == pytest.approx(before["rate"].quantile(0.9, "linear"))
    usual = (before["bads"].sum() + 0.5) / (before["loans"].sum() + 1)
    assert last["p_value"] == pytest.approx(stats.binom.sf(last["bads"] - 1, last["loans"], usual))
    assert early["warning"].to_list() == (early["rate"] > early["limit"]).fill_null(False).to_list()


def test_projections_come_true():
    book = simulate.book(600, months=40, seed=1)
    early = book.panel.filter(pl.col("month") < pl.date(2023, 1, 1))
    then, now = (
        portfolio.project_losses(rows, loans=book.loans, lifetime_mob=15, **book.columns)
        for rows in (early, book.panel)
    )
    young = then.cohorts.filter(pl.col("mob") < 15)
    young = young.join(now.cohorts.select("cohort", actual="to_date"), on="cohort")
    assert young["actual"].is_between(young["low"], young["high"]).mean() >= 0.75
    assert young["projected"].mean() == pytest.approx(young["actual"].mean(), rel=0.12)
    assert (then.as_known_then, now.as_known_then) == (False, True)
    assert now.backtest["covered"].mean() >= 0.8

    first = book.loans.filter(pl.col("funded_on") < pl.date(2021, 2, 1))
    lost = book.panel.join(first, on="loan_id").filter(pl.col("month") < pl.date(2022, 5, 1))
    assert now.cohorts["projected"][0] == pytest.approx(
        lost["write_off"].sum() / first["amount"].sum()
    )

    # The backtest of a cohort is the projection that was made at the time.
    case = now.backtest.filter(cohort="2022-09", mob=3)
    assert case["projected"].item() == pytest.approx(
        young.filter(mob=3)["projected"].item(), rel=0.02
    )


def test_loans_that_vanish_do_not_inflate_the_loss(book):
    """Each loan gets a twin that drops out of sight after its ninth month."""
    twin = pl.col("loan_id") + "b"
    early = book.panel.filter(pl.col("month").rank("ordinal").over("loan_id") <= 10)
    rows = pl.concat([book.panel, early.with_columns(twin)])
    loans = pl.concat([book.loans, book.loans.with_columns(twin)])
    whole, thinned = (
        portfolio.project_losses(each, loans=loans, **book.columns).cohorts["to_date"]
        for each in (book.panel, rows)
    )
    assert whole[0] > 0
    assert np.allclose(whole, thinned)


def test_the_projection_follows_cohorts_whose_late_loans_end_better():
    """Delinquency is steady, but from the 20th cohort half as many loans go on to 90 days."""
    book = simulate.book(600, months=40, seed=2)
    spared = book.loans.filter(
        pl.col("funded_on") >= pl.date(2022, 9, 1), pl.col("loan_id").cast(int) % 2 == 0
    )
    dpd = pl.when(pl.col("loan_id").is_in(spared["loan_id"].implode()))
    rows = book.panel.with_columns(dpd=dpd.then(pl.col("dpd").clip(0, 60)).otherwise("dpd"))
    columns = {"id": "loan_id", "month": "month", "dpd": "dpd", "vanished": "closed"}
    cohorts = portfolio.project_losses(rows, lifetime_mob=15, **columns).cohorts
    assert cohorts["projected"].tail(6).mean() < 0.7 * cohorts["projected"].head(15).mean()


def test_how_much_early_delinquency_explains():
    import statsmodels.api as sm

    found = portfolio.project_losses(
        simulated(800, 30, 0, loosening_from=1, loosening=0.1), lifetime_mob=12
    )
    early, loss, loans = found.early["early_rate", "lifetime_loss", "loans"].to_numpy().T
    assert found.r_squared == pytest.approx(
        sm.WLS(loss, sm.add_constant(early), loans).fit().rsquared
    )
    assert found.r_squared > 0.5
    assert 0.2 < found.early_share < 0.6


def test_a_book_without_losses_has_no_projection(history, columns):
    table = history(**{f"loan{n}": (n, [0] * (9 - n)) for n in range(9)})
    assert portfolio.project_losses(table, **columns) is None
    assert portfolio.diagnose(table, **columns).named == []
