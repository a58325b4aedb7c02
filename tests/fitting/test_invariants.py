"""What must not change a card."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import obligor
from tests.tables import shuffled


@pytest.fixture(scope="module")
def sample(loans):
    return loans.head(1500).with_columns(
        w=pl.Series(np.random.default_rng(1).uniform(0.5, 3, 1500))
    )


@pytest.mark.parametrize("weight", [None, "w"])
def test_shuffled_rows_in_batches_of_seven(sample, weight):
    settings = {"weight": weight, "derived": {"ratio": "amount / income"}}
    whole = obligor.fit(sample, "bad", **settings)
    assert obligor.fit(shuffled(sample), "bad", read={"batch_rows": 7}, **settings) == whole


def test_column_order(sample):
    assert obligor.fit(sample.select(sample.columns[::-1]), "bad") == obligor.fit(sample, "bad")


def test_thread_count():
    program = "import obligor; print(obligor.fit(obligor.simulate.loans(40000), 'bad').to_json())"
    one, four = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"POLARS_MAX_THREADS": n}
        )
        for n in "14"
    )
    assert one == four


def test_only_the_ratios_of_weights_matter(sample):
    def table(weight):
        return obligor.fit(sample.with_columns(w=weight), "bad", weight="w").table()

    assert table(pl.lit(0.01)).equals(obligor.fit(sample.drop("w"), "bad").table())
    assert table(pl.col("w") * 1000).equals(table(pl.col("w")))


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_count_equals_repeating_the_row(sample, weight, rng):
    table = sample.drop("loan_id").with_columns(n=pl.Series(rng.integers(0, 4, len(sample))))
    repeated = table[np.repeat(np.arange(len(table)), table["n"])].drop("n")
    counted, plain = (
        obligor.fit(table, "bad", count="n", weight=weight),
        obligor.fit(repeated, "bad", weight=weight),
    )
    assert counted.table().equals(plain.table())
    assert counted.coefficients().equals(plain.coefficients())


@pytest.mark.parametrize(
    "types",
    [
        {"home": object, "inquiries": object},
        {"home": "str", "inquiries": "Int64", "months_employed": "Int32"},
        {"home": "category", "inquiries": "category", "utilisation": "Float64"},
        {"home": "string[pyarrow]", "inquiries": "int8[pyarrow]", "bad": bool},
    ],
)
def test_pandas_types(loans, card, types):
    frame = loans.to_pandas().astype(types).set_axis(pd.RangeIndex(5, 5 + len(loans)))
    assert obligor.fit(frame, "bad").table().equals(obligor.fit(loans, "bad").table())
    scored = card.score(frame)
    assert scored.index.equals(frame.index)
    assert scored["pd"].tolist() == card.score(loans)["pd"].to_list()


def test_an_untidy_file(tmp_path):
    clean = obligor.simulate.loans(3000)
    (path := tmp_path / "loans.csv").write_text(obligor.simulate.as_exported(clean), "cp1252")
    expected, found = (
        obligor.fit(clean.drop("true_pd"), "bad"),
        obligor.fit(path, "status", bad="charged off"),
    )
    assert found.table().equals(expected.table())
    assert expected.score(path).equals(found.score(clean))


def test_awkward_column_names(sample):
    names = {
        "income": "*",
        "home": "a.b c",
        "utilisation": "score",
        "amount": "^x",
        "term": "count",
    }
    found = obligor.fit(sample.rename(names), "bad").score(sample.rename(names))
    assert found.equals(obligor.fit(sample, "bad").score(sample))
