import math

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import obligor
from obligor import ObligorError
from tests.tables import bins_of, counted_table, row

TREND = [(1, 1000, 50), (2, 1000, 100), (3, 1000, 150)]


def test_woe_iv_and_gini_by_hand():
    table = counted_table(*TREND)
    bins = obligor.fit_bins(table, "bad")
    woe = [math.log((1000 - bads) / 2700 / (bads / 300)) for bads in (50, 100, 150)]
    iv = sum(((1000 - b) / 2700 - b / 300) * w for b, w in zip((50, 100, 150), woe, strict=True))
    assert bins.table()["bin"].to_list() == ["[-inf, 2)", "[2, 3)", "[3, inf)", "missing"]
    assert bins.table()["woe"][:3].to_list() == pytest.approx(woe)
    gini = 2 * roc_auc_score(table["bad"], table["x"]) - 1
    assert bins.summary().row(0)[:5] == (
        "x",
        3,
        pytest.approx(iv),
        pytest.approx(gini),
        "ascending",
    )


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_recounting_the_rows_gives_the_printed_counts(rng, dtype):
    x = np.where(rng.random(20_000) < 0.3, 0.35, rng.random(20_000).round(rng.integers(2, 5)))
    table = pl.DataFrame(
        {"x": pl.Series(x, dtype=dtype), "bad": rng.random(20_000) < 0.05 + 0.2 * (x >= 0.35)}
    )
    values = table["x"].cast(pl.Float64)
    for each in bins_of(table).filter(kind="interval").iter_rows(named=True):
        low, high = map(float, each["bin"].strip("[)").split(","))
        inside = table.filter((values >= low) & (values < high))
        assert (len(inside), inside["bad"].sum()) == (each["count"], each["bads"])


def test_the_label_is_the_cut():
    table = counted_table(
        (0.003, 500, 10), (0.0031, 500, 40), (0.0034, 500, 90), (0.0038, 500, 160)
    )
    bins = bins_of(table, bins={"x": {"cuts": [0.0031, 0.0034, 0.0038]}})
    assert bins["bin"][1:3].to_list() == ["[0.0031, 0.0034)", "[0.0034, 0.0038)"]
    assert bins["count"][:4].to_list() == [500] * 4


def test_a_rare_flag_gets_two_bins():
    assert bins_of(counted_table((0, 9700, 485), (1, 300, 144)))["count"].to_list() == [
        9700,
        300,
        0,
    ]


def test_a_mostly_blank_column_is_split():
    table = counted_table((None, 9000, 900), *((v, 100, 3 * v) for v in range(10)))
    assert len(bins_of(table).filter(kind="interval")) >= 3


def test_zero_can_stand_alone(rng):
    table = counted_table(
        (0.0, 9000, 300), *((v, 1, int(rng.random() < 0.3)) for v in rng.random(3000))
    )
    assert bins_of(table)["count"][0] in range(9000, 9005)


def test_blanks_get_their_printed_points():
    card = obligor.fit(counted_table(*TREND, (None, 500, 145)), "bad")
    blank = row(card.table(), "missing")
    assert blank["points"] < 0
    assert card.score_one({"x": None}).score == card.base.points + blank["points"]
    assert card.score_one({"x": math.nan}).flags == ""


def test_each_code_gets_a_bin_and_undeclared_ones_are_pointed_out():
    table = counted_table(*((v, 300, 20 + v) for v in range(20)), (-999, 300, 87), (-998, 300, 9))
    bins = bins_of(table, special=[-999, -998])
    assert (row(bins, "code -999")["bad_rate"], row(bins, "code -998")["bad_rate"]) == (0.29, 0.03)
    assert "special = [-999, -998]" in obligor.fit_bins(table, "bad").summary()["notes"][0]


def test_ordinary_tails_are_not_called_codes(loans):
    notes = obligor.fit_bins(loans.drop("bureau_score"), "bad").summary()["notes"]
    assert not notes.str.contains("special").any()


def test_code_zero_beside_blanks():
    card = obligor.fit(counted_table(*TREND, (0, 400, 160), (None, 100, 10)), "bad", special=[0])
    expected = card.base.points + row(card.table(), "code 0")["points"]
    assert card.score({"x": [0.0, -0.0]})["score"].to_list() == [expected] * 2
    assert [card.score_one({"x": x}).score for x in (0, 0.0, "0")] == [expected] * 3


def test_only_a_sentinel_and_blanks_and_a_code_that_never_occurs():
    card = obligor.fit(counted_table((-9, 500, 25), (None, 500, 100)), "bad", special=[-9, -8])
    assert card.table()["count"][1:].to_list() == [0, 500, 0, 500]
    assert card.score({"x": [-8, 5, None]})["flags"].to_list() == ["x: no_evidence"] * 2 + [""]
    assert card.score({"x": [-8, 5, None]})["score"].n_unique() == 1


def test_one_good_blank_is_never_riskier_than_average():
    assert 0 <= row(bins_of(counted_table(*TREND, (None, 1, 0))), "missing")["woe"] < 0.2


def test_twenty_bad_blanks_are_finitely_risky():
    blank = row(bins_of(counted_table(*TREND, (None, 20, 20))), "missing")
    assert blank["bad_rate"] == 1
    assert -5 < blank["woe"] < -2


def test_manual_cuts_are_kept_with_a_note():
    table = counted_table((1, 500, 25), (2, 500, 100), (3, 500, 50), (4, 500, 150))
    bins = obligor.fit_bins(table, "bad", bins={"x": {"cuts": [1.5, 2.5, 3.5, 9]}})
    assert bins.table()["count"].to_list() == [500, 500, 500, 500, 0, 0]
    assert "up and down" in bins.summary()["notes"][0]


def test_quantile_bins(rng):
    table = pl.DataFrame({"x": rng.lognormal(size=10_000), "bad": rng.random(10_000) < 0.1})
    counts = bins_of(table, binning={"method": "quantile", "max_bins": 5})["count"][:5]
    assert counts.to_list() == pytest.approx([2000] * 5, abs=130)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"bins": {"x": {"min_bins": 3, "min_share": 0.4}}},
            "min_bins = 3 cannot hold.*min_share = 0.4",
        ),
        (
            {"bins": {"x": {"shape": "descending"}}},
            'no split into 2 or more bins.*shape = "descending"',
        ),
        ({"binning": {"min_bads": 200}}, "min_bads = 200.*300 bads"),
        ({"bins": {"x": {"join": {"-5": 1}}}}, "join names '-5'"),
    ],
)
def test_conflicts_are_named(settings, message):
    with pytest.raises(ObligorError, match=f"The bins of 'x': .*{message}"):
        obligor.fit_bins(counted_table(*TREND), "bad", **settings)


@pytest.mark.parametrize(
    ("join", "labels"),
    [
        ({"missing": 2}, ["[-inf, 2)", "[2, 3) or missing", "[3, inf)", "code -9"]),
        ({-9: "missing"}, ["[-inf, 2)", "[2, 3)", "[3, inf)", "code -9 or missing"]),
        (
            {"-9": "missing", "missing": "riskiest"},
            ["[-inf, 2)", "[2, 3)", "[3, inf) or code -9 or missing"],
        ),
    ],
)
def test_blanks_and_codes_can_join_a_bin(join, labels):
    table = counted_table(*TREND, (None, 100, 10), (-9, 100, 26))
    card = obligor.fit(table, "bad", special=[-9], bins={"x": {"join": join}})
    bins = card.table()[1:]
    assert bins["bin"].to_list() == labels
    scored = card.score(table)["score_exact"].value_counts().sort("score_exact")
    assert scored["count"].to_list() == bins.sort("points_exact")["count"].to_list()


class TestAgeRule:
    ages = ((25, 2000, 400), (40, 2000, 200), (55, 2000, 80), (70, 2000, 300))

    def woe(self, name, scale=1, **own):
        table = counted_table(*((age * scale, n, b) for age, n, b in self.ages), name=name)
        return bins_of(table, name, bins={name: own}).filter(kind="interval")["woe"].to_list()

    def test_the_oldest_get_the_best_points(self):
        for woe in (
            self.woe("age"),
            self.woe("age_months", 12),
            self.woe("DAYS_BIRTH", -365)[::-1],
        ):
            assert len(woe) > 1
            assert woe[-1] == max(woe)

    def test_a_formula_of_age_does_not_escape(self):
        table = counted_table(*self.ages, name="age")
        bins = bins_of(table, "capped", derived={"capped": "min(age, 70)"}).filter(kind="interval")
        assert bins["woe"].is_sorted()

    def test_it_can_be_turned_off_and_spares_the_age_of_an_account(self):
        for woe in (self.woe("age", age_rule=False), self.woe("account_age")):
            assert woe[-1] < woe[-2]

    def test_manual_cuts_that_break_it_are_refused(self):
        with pytest.raises(ObligorError, match=r"from 62 up fewer points.*age_rule = false"):
            self.woe("age", cuts=[30, 50, 62])
