import numpy as np
import polars as pl
import pytest
from scipy.stats.contingency import association

import obligor
from obligor import ObligorError
from obligor.fitting.design import Design


def outcome(rng, log_odds):
    return rng.random(len(log_odds)) < 1 / (1 + np.exp(2 - log_odds))


def steps(table, **settings):
    return dict(obligor.fit(table, "bad", **settings).selection().select("column", "step").rows())


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(5)
    a, b, c, noise = rng.normal(size=(4, 20_000))
    columns = {
        "a": a,
        "b": b,
        "c": c,
        "copy": a + 0.1 * noise,
        "cousin": a + 1.2 * rng.normal(size=20_000),
    }
    columns |= {"noise": noise, "constant": np.ones(20_000), "empty": np.full(20_000, np.nan)}
    return pl.DataFrame(columns | {"bad": outcome(rng, 0.8 * a + 0.5 * b + 0.25 * c)})


def test_every_column_has_a_step_and_a_reason(table):
    found = obligor.fit(table, "bad").selection()
    by_column = dict(found.select("column", "step").rows())
    assert {by_column.pop("a"), by_column.pop("copy")} == {"", "correlation"}
    del by_column["cousin"]  # it carries what the bins of `a` leave over, which is borderline
    assert by_column == {
        "b": "",
        "c": "",
        "noise": "IV",
        "constant": "distinct values",
        "empty": "blanks",
        "bad": "role",
    }
    assert found.filter(pl.col("status") != "on the card")["reason"].str.ends_with(".").all()


@pytest.mark.parametrize(
    ("selection", "column", "step"),
    [
        ({"min_iv": 0.1}, "c", "IV"),
        ({"max_iv": 0.4}, "a", "IV"),
        ({"min_cramers_v": 0.1}, "c", "Cramér's V"),
        ({"drop": ["B"]}, "b", "drop list"),
        ({"keep": ["noise"]}, "noise", ""),
        ({"max_correlation": 1, "keep": ["a"]}, "copy", "VIF"),
        ({"redundancy": "clusters"}, "cousin", "clustering"),
        ({"redundancy": "clusters"}, "c", ""),
        ({"max_features": 2}, "c", "stepwise"),
        ({"max_p": 1e-40}, "c", "stepwise"),
        (
            {"min_coefficient": 0.5, "max_p": 1, "drop": ["copy"]},
            "cousin",
            ("coefficient size", "sign"),
        ),
        ({"max_coefficient": 1.03}, "c", "coefficient size"),
    ],
)
def test_limits(table, selection, column, step):
    assert steps(table, selection=selection)[column] in ([step] if isinstance(step, str) else step)


def test_blank_and_category_limits(loans):
    found = steps(loans, selection={"max_blank_share": 0.05, "max_categories": 5})
    assert (found["months_employed"], found["purpose"]) == ("blanks", "distinct values")


def test_cramers_v_matches_scipy(table):
    binned = obligor.fit_bins(table, "bad")["b"]
    assert binned.cramers_v == pytest.approx(association(binned.counts[binned.filled].astype(int)))


def test_points_never_run_against_risk(rng):
    a, other = rng.normal(size=(2, 30_000))
    near = a + 0.7 * other
    table = pl.DataFrame({"a": a, "near": near, "bad": outcome(rng, 1.3 * a - 0.5 * near)})
    assert steps(table, selection={"max_correlation": 1})["near"] == "sign"
    assert steps(table, selection={"max_correlation": 1, "keep": ["near"]})["a"] == "sign"
    with pytest.raises(ObligorError, match="keep cannot hold.*'near' gets the wrong sign"):
        steps(table, selection={"keep": ["a", "near"]})


def test_noise_is_not_selected():
    passed = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=1000)
        noise = {f"noise_{i}": rng.normal(size=1000) for i in range(10)}
        table = pl.DataFrame({"signal": signal, **noise, "bad": outcome(rng, signal + 0.7)})
        passed += len(obligor.fit(table, "bad").characteristics) - 1
    assert passed <= 4  # of 200


@pytest.mark.parametrize("rows", [3000, 60_000])
def test_a_random_code_with_900_levels_is_not_selected(rng, rows):
    signal = rng.normal(size=rows)
    code = np.char.add("c", rng.integers(0, 900, rows).astype(str))
    table = pl.DataFrame({"signal": signal, "dealer": code, "bad": outcome(rng, signal)})
    assert steps(table, features=["signal", "dealer"])["dealer"] == "IV"


def test_with_nothing_left_the_message_says_why(table):
    with pytest.raises(ObligorError, match="No column is left.*'noise'.*noise"):
        obligor.fit(table.select("noise", "bad"), "bad")


def test_passes_do_not_grow_with_the_number_of_steps(rng, monkeypatch):
    a = rng.normal(size=10_000)
    cousins = {f"x{i}": a + 1.5 * rng.normal(size=10_000) for i in range(40)}
    passes, counted = [], Design.derivatives
    monkeypatch.setattr(
        Design, "derivatives", lambda *arguments: passes.append(1) or counted(*arguments)
    )
    table = pl.DataFrame({"a": a, **cousins, "bad": outcome(rng, a)})
    found = steps(table, selection={"max_p": 0.05})
    assert sum(step in ("stepwise", "sign") for step in found.values()) > 30
    assert len(passes) <= 14


@pytest.mark.parametrize("seed", range(3))
def test_many_candidates_and_few_bads(seed):
    """Fitted all at once, 150 WOEs separate 100 bads, and stepwise then keeps one or two."""
    rng = np.random.default_rng(seed)
    cause = rng.normal(size=4400)
    columns = {f"x{i}": 0.8 * cause + 0.6 * rng.normal(size=4400) for i in range(150)}
    table = pl.DataFrame(columns | {"bad": outcome(rng, 1.2 * cause + 0.6)})
    card, new = obligor.fit(table.head(400), "bad", features=list(columns)), table.tail(4000)
    assert 4 <= len(card.characteristics) <= table["bad"].head(400).sum() / 5
    fates, room = card.selection(), table["bad"].head(400).sum() // 5
    shortlist = fates["first_coefficient"].count()
    assert shortlist <= room
    assert ("few bads" in fates["step"]) == (shortlist == room)
    best = obligor.metrics.gini(new["bad"], cause[400:])
    assert obligor.metrics.gini(new["bad"], card.score(new)["pd"]) > 0.85 * best


def test_a_trend_shows_with_few_bads_and_matches_scipy(rng):
    from scipy import stats

    from obligor.binning.number_tally import tally_numbers
    from obligor.data.loans import Outcomes, Totals
    from obligor.data.names import BAD
    from obligor.fitting.filters import _trend

    bad = np.arange(1000) < 80
    trend = np.where(
        bad, stats.norm.ppf((np.arange(1000) % 80 + 0.5) / 80) + 0.45, rng.normal(size=1000)
    ).round(1)
    batch = pl.DataFrame({BAD: bad})
    z2 = _trend(tally_numbers(trend, Outcomes.of(batch), ()), Totals.of(batch))
    oracle = stats.mannwhitneyu(trend[bad], trend[~bad], use_continuity=False).pvalue
    assert stats.chi2.sf(z2, 1) == pytest.approx(oracle, rel=0.02)
    table = pl.DataFrame(rng.normal(size=(1000, 19))).with_columns(trend=trend, bad=bad)
    assert [each.name for each in obligor.fit(table, "bad").characteristics] == ["trend"]


def test_the_few_real_columns_are_found_among_hundreds_of_their_proxies(rng):
    common = rng.normal(size=(4000, 1))
    columns = 0.6 * common + rng.normal(size=(4000, 340))
    table = pl.DataFrame(columns).with_columns(bad=outcome(rng, 0.6 * columns[:, :3].sum(axis=1)))
    card = obligor.fit(table, "bad", selection={"max_p": 1e-5})
    assert {each.name for each in card.characteristics} == {"column_0", "column_1", "column_2"}
