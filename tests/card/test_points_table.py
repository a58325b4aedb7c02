"""Cards that are typed by hand, or exported as a table and loaded again."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal

import obligor
from obligor import ObligorError, export
from tests.cards import generated_card

TYPED = """\
Characteristic,Bin,Points
age,< 25,100
,25 - 34,120
,35+,160
home,OWN,225
home,"RENT, with parents",110
home,other,105
income,"under 10,000",120
income,"[10000, 25000)",140
income,25k or more,180
income,missing,130
cutoff,,500
"""
OWNERS = {"age": [32, 22], "home": ["own", "OWN "], "income": [30_000, 8_000]}


@pytest.fixture
def typed(tmp_path):
    (tmp_path / "card.csv").write_text(TYPED)
    return tmp_path / "card.csv"


def card_of(*labels):
    return obligor.import_card(
        {"characteristic": ["x"] * len(labels), "bin": labels, "points": range(1, len(labels) + 1)}
    )


@pytest.mark.parametrize("as_excel", [False, True])
def test_the_two_owners(typed, as_excel):
    if as_excel:
        pl.read_csv(typed).write_excel(typed := typed.with_suffix(".xlsx"))
    scored = obligor.load(typed).score(OWNERS, reasons=1)
    assert scored["score", "decision", "pd"].rows() == [
        (525, "approve", None),
        (445, "decline", None),
    ]
    assert scored["reason_1"][1] == "income"


def test_what_is_not_listed_gets_the_lowest_points_and_a_flag(typed):
    found = obligor.load(typed).score_one({"age": None, "home": "boat", "income": None})
    assert (found.score, found.flags) == (100 + 105 + 130, "age: no_evidence; home: other")
    scored = card_of("18 - 24", "25 - 64").score({"x": [17, 18, 64, 65]})
    assert scored["score", "flags"].rows() == [
        (1, "x: no_evidence"),
        (1, ""),
        (2, ""),
        (1, "x: no_evidence"),
    ]


@pytest.mark.parametrize(
    ("labels", "points"),
    [
        (["< 25", "25 - 34", "35+"], {24.9: 1, 25: 2, 34.5: 2, 35: 3}),
        (["≤ 24", "25 to 34", "> 34"], {24.5: 1, 34: 2, 34.01: 3}),
        (["(-inf, 25]", "(25,35]", "over 35"], {25: 1, 25.001: 2, 35: 2, 36: 3}),
        (["0", "1", "2 - 3", "4 or more"], {0: 1, 1: 2, 3: 3, 9: 4}),
        (["-999", "0 - 0.29", "0.30+ or missing"], {-999: 1, 0.295: 2, 0.3: 3, None: 3}),
        (["code 5", "< 10", ">= 10"], {5: 1, 6: 2}),
        (["-1", "< 10", "10 -< 20", "20 and over"], {-1: 1, -2: 2, 20: 4}),
        (["up to 9%", "10 - 19%", "20%+"], {0.095: 1, 0.1: 2, 0.2: 3}),
        (["$0 - $29,999", "$30,000+"], {29_999.5: 1, 30_000: 2}),
        (["36", "60", "other"], {36: 1, 60: 2, 48: 3}),
        (["-5 - -1", "0+"], {-5: 1, -0.5: 1, 0: 2}),
        (["< 1 year", "10+ years", "n/a"], {"10+ YEARS": 2, None: 3}),
        (['"18-25"', '"other"', "other"], {"18-25": 1, "Other": 2, "x": 3}),
        (["under 2 years", "2 - 5 years", "6+ years"], {1.5: 1, 5.5: 2, 6: 3}),
        (["x < 25", ">= 25 and < 35", "35 and older"], {24: 1, 25: 2, 35: 3}),
        (["[-inf,2.0)%,%missing", "[2.0 ~ inf)"], {1: 1, None: 1, 2: 2}),
        (["Other%,%rent, or shared", "else"], {"other": 1, "Rent, or shared": 1, "rent": 2}),
        (["yes", "no"], {True: 1, False: 2}),
        (["A or B", "1; C"], {"b": 1, "1": 2, "c": 2}),
    ],
)
def test_bins_as_people_write_them(labels, points):
    assert card_of(*labels).score({"x": list(points)})["score"].to_list() == list(points.values())


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            ["< 25", "30+"],
            "'< 25' and '30\\+' leave a gap: no bin holds the values between 25 and 30",
        ),
        (["< 25", "> 25"], "no bin holds 25"),
        (["0 - 10", "12 - 20"], "between 10 and 12"),
        (["< 30", "25+"], "'< 30' and '25\\+' overlap"),
        (["25 - 35", "35+"], "both hold 35"),
        (["3", "3+"], "both hold 3"),
        (["0 - 9", "5", "10+"], "'0 - 9' and '5' overlap"),
        (["< 5", "5 - 9", "10 or so"], "cannot read 'so'"),
        (["< 10.000", "10.000+"], "'10.000' could be thousands or a decimal"),
        (["< 2,5", "> 2,7"], "decimals of '< 2,5' with a point"),
        (["[0,5; 1,7)"], "with a point, not a comma"),
        (["9 - 5"], "holds no number"),
        (["OWN", "rent, own"], "'own' is in two bins"),
        (["A", "missing", "blank"], "'missing' is listed twice"),
        (["A", ""], "row 2: the bin is empty"),
    ],
)
def test_gaps_and_overlaps_are_named(labels, message):
    with pytest.raises(ObligorError, match=message):
        card_of(*labels)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Points", "Pts", "lacks 'points'"),
        ("35+,160", "35+,lots", r"row 3 \(line 4\): 'lots' is not a number"),
        ("35+,160", "35+,160.5", "160.5 is not a whole number"),
        ("cutoff,,500", "cutoff,,900", "above the card's highest score"),
        ("cutoff,,500", "pdo,,20", "scale.score: is required"),
    ],
)
def test_faults_in_the_table(typed, old, new, message):
    typed.write_text(TYPED.replace(old, new))
    with pytest.raises(ObligorError, match=message):
        obligor.load(typed)


def test_a_label_may_repeat_the_name():
    labels = ["Age<23", "23<=AGE<25", "25 <= age"]
    card = obligor.import_card({"variable": ["age"] * 3, "attribute": labels, "score": [1, 2, 3]})
    assert card.score({"age": [22, 23, 25]})["score"].to_list() == [1, 2, 3]


def test_points_are_read_as_the_file_writes_numbers(typed):
    typed.write_text("characteristic;bin;points;points_exact\nx;< 5;1.180;1.180,25\nx;5+;7;6,5\n")
    scored = obligor.load(typed).score({"x": [4, 5]})
    assert scored["score", "score_exact"].rows() == [(1180, 1180.25), (7, 6.5)]


def test_a_percentage_that_lost_its_sign_is_refused():
    with pytest.raises(ObligorError, match="is not a percentage"):
        card_of("< 30%", "30%+").score_one({"x": 12})


def test_a_scale_gives_a_pd(typed):
    card = obligor.import_card(typed, scale={"score": 525, "odds": 19, "pdo": 40})
    assert card.score(OWNERS)["pd"].to_list() == pytest.approx([1 / 20, 1 / (1 + 19 / 4)])


def test_data_gives_counts_a_baseline_and_the_logistic_scale(typed, rng):
    size = 3000
    loans = pl.DataFrame(
        {
            "age": rng.integers(18, 70, size),
            "home": rng.choice(["own", "rent", "boat"], size),
            "income": rng.integers(5_000, 50_000, size),
            "n": rng.integers(1, 4, size),
        }
    )
    score = obligor.load(typed).score(loans)["score"].to_numpy()
    bad = rng.random(size) < 1 / (1 + np.exp((score - 350) / 60))
    loans, n = loans.with_columns(bad=bad), loans["n"].to_numpy()
    card = obligor.import_card(typed, data=loans, target="bad", count="n")
    oracle = sm.GLM(bad, sm.add_constant(score), sm.families.Binomial(), freq_weights=n).fit()
    assert card.score(loans)["pd"].to_numpy() == pytest.approx(oracle.predict(), abs=1e-6)
    assert card.baseline.loans == n.sum()
    assert card.table().filter(bin="OWN")["count"].item() == loans.filter(home="own")["n"].sum()
    shuffled = loans.sample(fraction=1, shuffle=True, seed=0)
    assert card == obligor.import_card(
        typed, data=shuffled, target="bad", count="n", read={"batch_rows": 700}
    )
    with pytest.raises(ObligorError, match="higher scores must be safer"):
        obligor.import_card(typed, data=loans, target="bad", bad=False)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("seed", range(4))
def test_an_exported_table_gives_the_same_results(tmp_path, card, seed, suffix):
    card = generated_card(seed) if seed else card
    obligor.export_card(card, out=tmp_path / f"card.{suffix}")
    probes, options = export.probes(card), {"reasons": 4, "on_invalid": "flag"}
    again = obligor.load(tmp_path / f"card.{suffix}")
    assert_frame_equal(
        again.score(probes, **options), card.score(probes, **options), check_exact=True
    )


def test_a_fitted_cards_labels_alone_give_the_same_score(loans):
    card = obligor.fit(loans, "bad", special=[-999])
    again = obligor.import_card(card.table()["characteristic", "bin", "points"])
    probes = export.probes(card)
    assert again.score(probes)["score"].equals(card.score(probes)["score"])


def test_edited_labels_outrank_the_stored_rules(typed):
    table = export.points_table(obligor.load(typed))
    moved = {"[-inf, 25)": "< 33", "[25, 35)": "33 - 34"}
    card = obligor.import_card(table.with_columns(pl.col("bin").replace(moved)))
    assert card.score(OWNERS)["score"].to_list() == [505, 445]
    two_ways = export.points_table(generated_card(0))
    with pytest.raises(ObligorError, match="bins of 'two numbers' were changed"):
        obligor.import_card(two_ways[:-1])


def test_commands_take_a_typed_table(cli, typed):
    pl.DataFrame(OWNERS).write_csv("owners.csv")
    assert "Approve 1 row" in cli("score", typed, "owners.csv", "--out", "scores.csv").out
    assert "445" in cli("explain", typed, "owners.csv", "--row", 2).out
    assert cli("export", typed, "--out", "card.pmml").code == 0
    scale = ["--score", 600, "--odds", 50, "--pdo", 20]
    done = cli("import", typed, "--out", "card.json", "--cutoff", 440, *scale)
    assert "[25, 35)" in done.out
    assert obligor.load("card.json").score(OWNERS)["decision"].to_list() == ["approve"] * 2
    assert "--data, --target" in cli("import", typed, "--out", "b.json", "--target", "bad").err


@pytest.mark.parametrize("end", ["1e400", "1e-400"])
def test_a_number_beyond_doubles_is_refused(end):
    with pytest.raises(ObligorError, match="too large or too small"):
        card_of("< 10%", f"10% - {end}")


@pytest.mark.parametrize(
    "category", ["Rent or board", "a; b", "Others", "blank", "code 5", '5" disk', '"x", y', "a,\nb"]
)
def test_editing_one_label_leaves_the_other_categories_as_they_were(category):
    homes = [category] * 400 + ["own"] * 400
    card = obligor.fit({"x": homes, "bad": [1, 0] * 200 + [1, 0, 0, 0, 0] * 80}, "bad")
    table = export.points_table(card).with_columns(pl.col("bin").replace("own", "own, owner"))
    edited = obligor.import_card(table)
    assert edited.score_one({"x": category}) == card.score_one({"x": category})
    assert edited.score_one({"x": "owner"}) == card.score_one({"x": "own"})


@pytest.mark.parametrize(
    ("label", "category"), [("“rent, shared”", "rent, shared"), ('tape, 5" disk', "tape")]
)
def test_curly_and_lone_quotation_marks(label, category):
    assert card_of("other", label).score_one({"x": category}).score == 2


@pytest.mark.parametrize(
    ("row", "details"),
    [
        (0, '{"inputs": 1}'),
        (0, '{"derived": [1]}'),
        (0, '{"derived": null}'),
        (1, '{"name": "x", "rules": [{"when": [], "bin": 99999999999999}]}'),
        (1, '{"name": "x", "rules": [{"when": [], "bin": 0}], "refuse": 1}'),
    ],
)
def test_damaged_details_are_refused(row, details):
    table = export.points_table(card_of("< 25", "25+"))
    table[row, "details"] = details
    with pytest.raises(ObligorError, match="the details are damaged"):
        obligor.import_card(table)
