import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import obligor
from benchmarks import gini
from benchmarks.rankers import OURS
from obligor import ObligorError
from obligor.fitting.joint import likelihood
from obligor.fitting.joint.limits import nearest
from obligor.fitting.joint.prior import curve_basis
from obligor.fitting.joint.smooth import fit_smooth
from obligor.fitting.prepare import prepare
from obligor.study.settings import Recipe
from tests.tables import shuffled


def joint(table, **settings):
    return obligor.fit(table, "bad", method="joint", **settings)


def points(card, name):
    return dict(card.table().filter(characteristic=name)["bin", "points"].rows())


def scores(card, table, name, values):
    """Of one applicant, as one input moves."""
    return card.score(table[[0] * len(values)].with_columns(pl.Series(name, values)))["score"]


@pytest.fixture(scope="module")
def sample(loans):
    return loans.drop("loan_id", "funded_on").head(3000)


@pytest.fixture(scope="module")
def fitted(sample):
    return joint(sample)


def test_it_is_nearer_the_truth_than_woe(sample, fitted):
    new = obligor.simulate.loans(20_000, seed=2)

    def error(card):
        return ((card.score(new)["pd"] - new["true_pd"]) ** 2).mean()

    assert error(fitted) < 0.8 * error(obligor.fit(sample, "bad"))


def test_the_card_is_what_it_prints(sample, fitted):
    assert fitted.score(sample)["pd"].mean() == pytest.approx(sample["bad"].mean(), abs=1e-8)
    assert fitted.coefficients()["characteristic"].to_list() == ["(intercept)"]
    for low, high, count, bads in (
        fitted.table().filter(characteristic="utilisation", kind="interval")
    )["low", "high", "count", "bads"].rows():
        inside = sample.filter(pl.col("utilisation").is_between(low, high, "left"))
        assert (len(inside), inside["bad"].sum()) == (count, bads)


def test_neighbours_differ_in_points_as_they_do_in_risk(fitted):
    ordered = fitted.table().filter(pl.col("kind").is_in(["interval", "categories"]))
    steps = ordered.select(pl.col("points", "woe").diff().over("characteristic").sign())
    assert steps["points"].count() > 20
    assert steps["points"].to_list() == steps["woe"].to_list()


def test_limits_and_manual_bins_are_kept(sample):
    own = {"income": {"cuts": [20_000, 30_000, 45_000]}, "bureau_score": {"shape": "descending"}}
    card = joint(
        sample,
        binning={"max_bins": 3, "min_share": 0.1},
        bins=own,
        selection={"keep": ["income", "region"], "max_features": 4},
    )
    assert len(card.characteristics) == 4
    assert {"income", "region"} < {each.name for each in card.characteristics}
    intervals = card.table().filter(kind="interval")
    assert intervals.filter(characteristic="income")["low"][1:].to_list() == own["income"]["cuts"]
    bureau = intervals.filter(characteristic="bureau_score")
    assert len(bureau) == 3
    assert bureau["share"].min() >= 0.1
    assert bureau["points"].is_sorted()


def test_shrunk_wholly_it_is_the_woe_card(sample):
    settings = {"penalty": 1e9, "woe_share": 1, "recut": False}
    found, plain = joint(sample, joint=settings).score(sample), obligor.fit(sample, "bad")
    assert found["pd"].to_numpy() == pytest.approx(plain.score(sample)["pd"].to_numpy(), rel=0.01)


def test_the_scale_changes_no_pd(sample, fitted):
    other = joint(sample, scale={"pdo": 3, "score": 100}).score(sample)["pd"]
    assert other.to_numpy() == pytest.approx(fitted.score(sample)["pd"].to_numpy(), rel=1e-6)


def test_near_copies_never_run_against_risk(rng):
    a, other = rng.normal(size=(2, 8000))
    near = a + 0.7 * other
    bad = rng.random(8000) < expit(-2 + 1.3 * a - 0.5 * near)
    table = pl.DataFrame({"a": a, "near": near, "bad": bad})
    card = joint(table, selection={"max_correlation": 1})
    for name in ("a", "near"):
        assert scores(card, table, name, np.linspace(-4, 4, 50)).is_sorted(descending=True)


def test_rare_and_unseen_values_gain_nothing(sample):
    lone = sample["bad"].arg_min()
    table = sample.with_columns(sample["utilisation"].clone().scatter(lone, None))
    card = joint(table, selection={"keep": ["purpose"]})
    assert points(card, "utilisation")["missing"] >= 0
    purpose = points(card, "purpose")
    assert purpose["other"] <= 0
    assert purpose["missing"] == min(purpose.values())


class TestInvariants:
    @pytest.fixture(params=[25_000, 400], ids=["every row", "sampled overlaps"])
    def table(self, request, sample, monkeypatch):
        monkeypatch.setattr(likelihood, "_SAMPLED", request.param)
        rng = np.random.default_rng(3)
        return sample.head(1500).with_columns(
            w=pl.Series(rng.uniform(0.5, 3, 1500)), n=pl.Series(rng.integers(0, 4, 1500))
        )

    def test_order_of_rows_and_columns_and_batch_size(self, table):
        other = shuffled(table).select(table.columns[::-1])
        assert joint(other, weight="w", read={"batch_rows": 97}) == joint(table, weight="w")

    def test_counts_repeat_rows_and_weights_are_ratios(self, table):
        repeated = table[np.repeat(np.arange(len(table)), table["n"])].drop("n")
        found = joint(table.with_columns(pl.col("w") * 1000), weight="w", count="n")
        assert found.table().equals(joint(repeated, weight="w").table())


class TestBounds:
    def test_a_pin_moves_its_bin_against_the_others(self, sample, fitted):
        before = points(fitted, "bureau_score")
        label = list(before)[-2]
        pinned = {"bureau_score": {"points": {label: before[label] + 25}}}
        card = joint(sample, bins=pinned)
        after = points(card, "bureau_score")
        assert after.pop(label) == before.pop(label) + 25
        assert all(abs(after[each] - before[each]) <= 3 for each in before)
        assert card.score(sample)["pd"].mean() == pytest.approx(sample["bad"].mean(), abs=1e-8)

    def test_bounds_by_value_and_for_every_bin(self, sample):
        own = {
            "bureau_score": {"min_points": -10, "max_points": 12},
            "home": {"points": {"rent": -20, "other": -30}},
            "utilisation": {"max_points": {0.5: -9}},
        }
        card = joint(sample, bins=own, scale={"pdo": 40})
        bureau = card.table().filter(characteristic="bureau_score")["points_exact"]
        assert (bureau.min(), bureau.max()) == (-10, 12)
        found = card.explain(sample.row(0, named=True) | {"home": "Rent", "utilisation": 0.5}).table
        assert found.filter(characteristic="home")["points_exact"][0] == -20
        assert found.filter(characteristic="utilisation")["points_exact"][0] == -9
        assert points(card, "home")["other"] == -30

    @pytest.mark.parametrize("method", ["woe", "joint"])
    def test_neutral_blanks(self, sample, method):
        often_bad = (pl.col("bad") == 1) & (pl.row_index() % 3 == 0) | (pl.row_index() % 20 == 0)
        table = sample.with_columns(pl.when(~often_bad).then("utilisation"))
        for neutral in (False, True):
            card = obligor.fit(table, "bad", method=method, binning={"neutral_blanks": neutral})
            found = points(card, "utilisation")["missing"]
            assert found == 0 if neutral else found < -20

    def test_a_calibrate_stage_leaves_pins_alone(self, loans):
        results = obligor.build(
            loans,
            target="bad",
            method="joint",
            bins={"home": {"points": {"Rent": -30}}},
            stages={"calibrate_share": 0.2},
            compare={"challengers": []},
        )
        assert results.card.calibration.method == "offset"
        assert -30.0 in results.card.table().filter(characteristic="home")["points_exact"]

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"bins": {"home": {"points": {"Castle": 1}}}}, "'Castle'.*not a bin.*The bins are"),
            (
                {"bins": {"utilisation": {"points": {0: -9, 5: 9}}}},
                "'utilisation'.*cannot all hold",
            ),
            ({"bins": {"home": {"min_points": 5, "max_points": 4}}}, "cannot all hold"),
            (
                {"bins": {"home": {"max_points": 4}}, "selection": {"drop": "home"}},
                "'home' has none.*selection.keep",
            ),
            ({"bins": {"home": {"max_points": 4}}, "scale": {"base": "spread"}}, "would move"),
            ({"bins": {"home": {"max_points": 4}}, "method": "woe"}, 'needs method = "joint"'),
            ({"interactions": 1, "method": "woe"}, 'needs method = "joint"'),
            ({"imbalance": {"method": "smote"}}, "imbalance treats the regression on WOE"),
        ],
    )
    def test_refusals(self, sample, settings, message):
        with pytest.raises(ObligorError, match=message):
            obligor.fit(sample, "bad", **{"method": "joint"} | settings)


@pytest.mark.parametrize("interactions", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_the_age_rule_holds_though_the_others_explain_age_away(seed, interactions):
    rng = np.random.default_rng(seed)
    age, noise = rng.integers(18, 90, 6000), rng.normal(size=6000)
    savings = (age > 61) * 2.5 + noise
    risk = -2 - savings + (age > 61) * (1 + 0.8 * noise) - (age - 45) ** 2 / 2000
    table = pl.DataFrame({"age": age, "savings": savings, "bad": rng.random(6000) < expit(risk)})
    settings = {"features": ["age", "savings"], "interactions": interactions}

    def holds(card):
        grid = pl.DataFrame({"age": range(18, 100)}).join(table["savings",].head(40), how="cross")
        found = card.score(grid)["score_exact"].to_numpy().reshape(-1, 40)
        return (found[62 - 18 :].min(axis=0) >= found[: 62 - 18].max(axis=0)).all()

    assert holds(joint(table, selection={"keep": "savings"}, **settings))
    free = {"age": {"age_rule": False, "shape": "none"}}
    assert not holds(joint(table, bins=free, **settings))


def test_the_smooth_model_matches_scikit_learn(sample):
    loans = prepare(sample, Recipe(target="bad")).loans
    bins = [obligor.fit_bins(sample, "bad")[name] for name in ("bureau_score", "home")]
    cells = likelihood.Likelihood.of(loans.rows, bins, loans.types, None)
    bases = {
        each.name: curve_basis(each.counts.sum(axis=1) / len(sample), intervals, 6)
        for each, intervals in zip(bins, (len(bins[0].woe) - 1, 0), strict=True)
    }
    [coded] = cells.rows.batches()
    design = np.hstack([basis[coded[name]] for name, basis in bases.items()])
    oracle = LogisticRegression(C=1 / 30, tol=1e-10).fit(design, 1 - sample["bad"])
    centre = np.zeros(1 + sum(len(each.woe) for each in bins))
    start = np.concatenate([oracle.intercept_, *(0.85 * each.woe for each in bins)])
    found = fit_smooth(cells, bases, centre, start, penalty=30)
    log_odds = cells.model(found.values).chunk(coded, slice(None)).log_odds
    assert log_odds == pytest.approx(oracle.decision_function(design), abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_the_constrained_solver_matches_slsqp(seed):
    rng = np.random.default_rng(seed)
    root, rows, pull = rng.normal(size=(9, 6)), rng.normal(size=(8, 6)), 5 * rng.normal(size=6)
    curvature, floors = root.T @ root, rows @ rng.normal(size=6) - rng.random(8)
    oracle = minimize(
        lambda x: x @ curvature @ x / 2 - pull @ x,
        np.zeros(6),
        constraints={"type": "ineq", "fun": lambda x: rows @ x - floors},
        tol=1e-12,
    )
    assert nearest(curvature, pull, rows, floors) == pytest.approx(oracle.x, abs=1e-4)
    opposed = np.vstack([rows, -rows[0]]), np.append(floors, 1 - floors[0])
    assert nearest(curvature, pull, *opposed) is None


@pytest.mark.parametrize("name", ["German", "Auto"])
def test_it_beats_woe_on_real_loans(books, name):
    book = gini.folds(books[name].load(), books[name].special, seed=2)
    (woe_gini, woe_loss, _), (joint_gini, joint_loss, rows) = (
        gini.measure(OURS[f"Obligor, {each}"], book) for each in ("default", "joint")
    )
    assert joint_gini > woe_gini
    assert joint_loss < woe_loss
    assert rows <= 110


def test_a_rare_tail_is_no_smaller_a_bin_than_the_limits_allow(rng):
    x = rng.exponential(size=60_000).round(1)
    table = pl.DataFrame({"x": x, "bad": rng.random(len(x)) < np.where(x > 6, 0.9, 0.03 + x / 50)})
    counts = obligor.fit(table, "bad", method="joint").table()["count"].drop_nulls()
    assert 600 <= counts.filter(counts > 0).min() < 1200
