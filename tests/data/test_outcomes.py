import polars as pl
import pytest

import obligor
from obligor import ObligorError
from tests.tables import counted_table

TABLE = counted_table((1, 400, 20), (2, 400, 120))


def recoded(good, bad):
    return TABLE.with_columns(pl.col("bad").replace_strict({0: good, 1: bad}))


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (recoded(False, True), {}),
        (recoded(0.0, 1.0), {}),
        (recoded("FALSE", " true"), {}),
        (recoded(1, 2), {"bad": "2"}),
        (recoded(1, 0), {"bad": 0}),
        (recoded("Paid", "Charged Off "), {"bad": "charged off"}),
        (recoded("Paid", "Lost"), {"good": "PAID"}),
    ],
)
def test_every_coding_gives_the_same_card(table, settings):
    assert obligor.fit(table, "bad", **settings).table().equals(obligor.fit(TABLE, "bad").table())


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (recoded(1, 2), {}, r"holds '1' \(660\), '2' \(140\). Say which is bad"),
        (recoded(1, 0), {}, "mostly 1, and many lenders code good as 1"),
        (recoded(0, 0), {}, r"column 'bad' has one class only, '0' \(800\)"),
        (recoded("Paid", "Lost"), {"bad": "Lots"}, "no value 'Lots'.*Did you mean 'Lost'"),
        (TABLE, {"bad": [0, 1]}, "one class only"),
        (TABLE, {"bad": 1, "good": 1}, "both bad and good"),
        (TABLE.clear(), {}, "no rows"),
    ],
)
def test_unclear_codings_are_refused(table, settings, message):
    with pytest.raises(ObligorError, match=message):
        obligor.fit(table, "bad", **settings)


def test_blank_and_indeterminate_outcomes_are_left_out_and_counted():
    table = pl.concat([TABLE, pl.DataFrame({"x": [1] * 5, "bad": [None, None, -1, -1, -1]})])
    for settings in ({}, {"bad": 1}):
        with pytest.raises(ObligorError, match=r"more than two values: .*'-1' \(3\)"):
            obligor.fit(table, "bad", **settings)
    card = obligor.fit(table, "bad", bad=1, good=0)
    assert card.table().equals(obligor.fit(TABLE, "bad").table())
    assert card.outcome.left_out == {"no outcome": 2, "indeterminate outcome": 3}


@pytest.mark.parametrize(("role", "value"), [("weight", -1.0), ("weight", None), ("count", 1.5)])
def test_bad_weights_are_refused(role, value):
    table = TABLE.with_columns(w=pl.Series([1.0] * 799 + [value]))
    with pytest.raises(ObligorError, match=f"column 'w', row 800: .* cannot be a {role}"):
        obligor.fit(table, "bad", **{role: "w"})


@pytest.mark.parametrize("name", ["is_good", "Repaid"])
def test_a_column_named_for_the_goods_needs_its_coding(loans, name):
    table = loans.rename({"bad": name})
    with pytest.raises(ObligorError, match="is named as if 1 meant good"):
        obligor.fit(table, name)
    assert obligor.fit(table, name, bad=0).outcome.bad == ("0",)
