import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import obligor
from obligor import ObligorError
from obligor.workbench.commands import Command
from tests.tables import counted_table

CUTS = [25_000, 50_000, 90_000]


@pytest.fixture(scope="module")
def opened(book):
    bins = {"bureau_score": {"special": [-999]}, "income": {"cuts": CUTS}}
    bins["home"] = {"groups": [["Own"], ["Mortgage"], ["Family", "Rent"]]}
    return obligor.edit(book, target="bad", date="funded_on", bins=bins)


@pytest.fixture(scope="module")
def stages(book):
    found = obligor.build(book, target="bad", date="funded_on").predictions
    return book.join(found.select("stage", loan_id="id"), on="loan_id").partition_by(
        "stage", as_dict=True
    )


def small(*groups, **settings):
    table = counted_table(*groups)
    return obligor.edit(table, target="bad", features=["x"], stages={"holdout": 0}, **settings)


def test_edits_of_cuts_return_a_new_editor(opened):
    def cuts(editor):
        return list(editor.column("income").cuts)

    assert cuts(opened.add_cut("income", 31_500.5)) == [25_000, 31_500.5, 50_000, 90_000]
    assert cuts(opened.move_cut("INCOME", 50_000, "60000")) == [25_000, 60_000, 90_000]
    assert cuts(opened.merge("income", 1)) == [25_000, 90_000]
    assert cuts(opened.set_cuts("income", [3e4, 2e4])) == [20_000, 30_000]
    assert cuts(opened) == CUTS
    assert opened.changes == ()


def test_edits_of_groups(opened):
    def groups(editor):
        return [set(group) for group in editor.column("home").groups]

    own, mortgage, rest = {"Own"}, {"Mortgage"}, {"Family", "Rent"}
    assert groups(opened.merge("home", 0)) == [own | mortgage, rest]
    assert groups(opened.regroup("home", " own ", 2)) == [mortgage, own | rest]
    assert groups(opened.regroup("home", "Rent", "new")) == [own, mortgage, {"Family"}, {"Rent"}]
    assert groups(opened.regroup("home", ["Own", "Rent"], "other")) == [mortgage, {"Family"}]
    assert sorted(map(sorted, groups(opened.split("home", 2))[2:])) == [["Family"], ["Rent"]]


def test_a_split_falls_where_the_bad_rate_jumps():
    editor = small((1, 400, 20), (2, 400, 22), (3, 400, 90), (4, 400, 92))
    assert editor.set_cuts("x", []).split("x", 0).column("x").cuts == (3,)


def test_optimising_unlocks_and_obeys_the_shape():
    editor = small((1, 900, 60), (2, 900, 300), (3, 900, 150), (4, 900, 40)).lock("x")
    assert editor.column("x").is_locked
    assert editor.column("x").binned.shape == "peak"
    again = editor.optimise("x", shape="descending").column("x")
    assert (again.is_locked, again.binned.shape) == (False, "descending")
    assert len(editor.optimise("x", max_bins=2).column("x").cuts) == 1


def test_blanks_and_codes_stay_with_their_bin_when_its_cut_moves():
    editor = small((1, 300, 15), (2, 300, 30), (3, 300, 90), (None, 50, 9), (-9, 40, 20))
    editor = editor.set_codes("x", [-9]).set_cuts("x", [2])
    editor = editor.place("x", "missing", 1).place("x", -9, 0).move_cut("x", 2, 3)
    assert editor.column("x").table().select("count", "bads").rows() == [(640, 65), (350, 99)]
    apart = editor.place("x", "missing", "own").place("x", -9, "missing").column("x")
    assert apart.table()["count"].to_list() == [600, 300, 90]


def test_blanks_stay_with_their_group_when_a_category_leaves_it():
    editor = small(("a", 500, 25), ("b", 200, 12), ("c", 300, 90), (None, 50, 9))
    editor = editor.set_groups("x", [["a", "b"], ["c"]]).place("x", "missing", 0)
    assert editor.regroup("x", "a", 1).column("x").table()["count"].to_list()[:2] == [250, 800]


def test_columns_are_put_in_taken_out_and_released(opened):
    def status(editor, name):
        return editor.columns().filter(column=name)["status"].item()

    assert (status(opened, "term"), status(opened, "income")) == ("dropped", "on the card")
    edited = opened.put_in("term").take_out("income")
    assert (status(edited, "term"), status(edited, "income")) == ("on the card", "held out")
    assert edited.saved_card == opened.card
    assert edited.release("term").revert("income").card == opened.card


def test_a_leak_that_is_put_in_is_warned_of(book):
    leaky = book.with_columns(recoveries=pl.col("bad") * (pl.col("amount") % 700))
    editor = obligor.edit(leaky, target="bad")
    assert "after lending" in editor.columns().filter(column="recoveries")["reason"].item()
    warned = [each for each in editor.put_in("recoveries").cautions() if each.is_serious]
    assert any(each.column == "recoveries" and "after lending" in each.text for each in warned)


def test_an_unlisted_leak_is_named_by_its_values(book):
    leaky = book.with_columns(x=pl.col("bad") * pl.col("amount"))
    columns = obligor.edit(leaky, target="bad", features=["income"]).columns()
    assert "leak" in columns.filter(column="x")["reason"].item()
    assert columns.filter(column="term")["reason"].item() == "Not listed in features."


def test_a_thin_bin_is_warned_of(opened):
    texts = [each.text for each in opened.add_cut("income", 50_100).cautions()]
    assert any(text.startswith("1 bin with under 30 loans") for text in texts)


def test_a_change_is_told_in_words_with_its_reasons(opened):
    edited = opened.move_cut("income", 50_000, 55_000, reason="Tax band")
    edited = edited.place("income", "missing", "riskiest", reason="Prudence").put_in("term")
    assert [tuple(dict(change).values()) for change in edited.changes] == [
        (
            "income",
            "Cuts set to 25000, 55000, 90000 (added 55000; removed 50000). "
            "Blanks placed in the riskiest bin.",
            "Tax band. Prudence",
        ),
        ("term", "Put on the card.", ""),
    ]
    assert edited.revert("income").release("term").changes == ()


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        ("add_cut", ("incom", 1), "income"),
        ("add_cut", ("income", "25,000"), "'25,000' is not a number"),
        ("add_cut", ("income", float("nan")), "is not a number"),
        ("add_cut", ("income", 25_000), "a cut at 25000 already"),
        ("add_cut", ("home", 1), "are for numbers"),
        ("add_cut", ("bad", 1), "cannot be a feature"),
        ("set_cuts", ("income", [1, 1]), "no repeats"),
        ("move_cut", ("income", 25_000, 50_000), "must stay below the next one, 50000"),
        ("move_cut", ("income", 7, 8), "no cut at 7"),
        ("merge", ("income", 3), "is the last"),
        ("merge", ("income", -1), "not one of its 4 intervals"),
        ("split", ("home", 0), "only one category"),
        ("regroup", ("income", "a", 0), "are for categories"),
        ("regroup", ("purpose", "Ada's yacht", 0), "not one of its common categories"),
        ("set_groups", ("home", [["Own"], ["Own"]]), "Own"),
        ("place", ("income", -1, 0), "not missing or a special code"),
        ("put_in", ("constant",), "with one bin"),
        ("put_in", ("funded_on",), "cannot be a feature"),
    ],
)
def test_an_invalid_edit_is_refused(opened, edit, arguments, message):
    with pytest.raises(ObligorError, match=message):
        getattr(opened, edit)(*arguments)


def test_a_columns_tables_agree_with_a_recount(opened, stages):
    column = opened.column("income")
    table = column.table().head(4)
    for stage, prefix in (("train", ""), ("holdout", "holdout_")):
        loans = stages[(stage,)].drop_nulls("income")
        bins = np.digitize(loans["income"], CUTS)
        assert table[f"{prefix}count"].to_list() == np.bincount(bins).tolist()
        assert table[f"{prefix}bads"].to_list() == np.bincount(bins, loans["bad"]).tolist()
    beta = stats.beta(table["bads"] + 0.5, table["count"] - table["bads"] + 0.5)
    assert table["bad_rate_low"].to_numpy() == pytest.approx(beta.ppf(0.025))
    assert table["bad_rate_high"].to_numpy() == pytest.approx(beta.ppf(0.975))

    train, income, day = stages[("train",)], pl.col("income"), pl.col("funded_on").dt
    for row in column.distribution().iter_rows(named=True):
        own = train.filter(income >= row["low"], income < row["high"])
        assert (row["count"], row["bads"]) == (len(own), own["bad"].sum())
        assert row["count"] >= 30
    own = train.filter(day.year() == 2019, day.quarter() == 2, income >= 25e3, income < 50e3)
    shown = column.by_period().filter(period="2019-Q2", bin="[25000, 50000)")
    assert shown.select("count", "bads").rows() == [(len(own), own["bad"].sum())]


def test_gini_agrees_with_scikit_learn(opened, stages):
    edited = opened.take_out("bureau_score")
    for row, stage in zip(edited.gini().to_dicts(), ("train", "holdout"), strict=True):
        loans = stages[(stage,)]
        for figure, card in (("gini", edited.card), ("saved", opened.card)):
            auc = roc_auc_score(loans["bad"], card.score(loans)["pd"])
            assert row[figure] == pytest.approx(2 * auc - 1, abs=1e-5)


def test_a_column_that_drifts_is_unstable(book):
    late = pl.col("funded_on").dt.year() >= 2020
    drifting = book.with_columns(pl.col("income") * (1 + late))
    columns = obligor.edit(drifting, target="bad", date="funded_on").columns()
    assert columns.filter("unstable")["column"].to_list() == ["income"]


def test_a_reason_goes_and_returns_with_its_change(opened):
    def reasons(editor):
        return [each.reason for each in editor.changes]

    cut = opened.add_cut("income", 55_000, reason="Tax band")
    out = cut.revert("income").take_out("income", reason="Unverified")
    assert reasons(out) == ["Unverified"]
    assert reasons(out.restore(cut)) == ["Tax band"]
    assert reasons(cut.restore(opened).take_out("income")) == [""]


def test_a_typed_code_is_not_parted_at_its_thousands(opened):
    def typed(text):
        command = Command(column="income", revision=0, action="set_codes", to=text)
        return command.applied(opened).column("income").job.settings.special

    assert typed("-7,-8, 998, 999") == (-8, -7, 998, 999)
    with pytest.raises(ObligorError, match="'9,999' is not a number"):
        typed("9,999")
