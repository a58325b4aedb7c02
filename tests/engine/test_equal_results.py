"""Whole jobs give the same results streamed as in memory, and cost what they should."""

from itertools import count

import numpy as np
import polars as pl
import pytest

import obligor
from benchmarks.tables import TARGET, mixed_table
from obligor import ObligorError
from obligor.data import large
from obligor.engine import watching
from obligor.fitting.design import Design
from tests import jobs

STREAMED = {"stream": True}


@pytest.fixture
def in_parts(tmp_path):
    """Write a table as a folder of three files."""
    numbers = count()

    def write(table, kind="parquet"):
        (folder := tmp_path / f"table {next(numbers)}").mkdir()
        for index, part in enumerate(table.iter_slices(len(table) // 3 + 1)):
            getattr(part, f"write_{kind}")(folder / f"part-{index}.{kind}")
        return folder

    return write


@pytest.mark.parametrize("job", jobs.JOBS)
def test_streamed_from_parts(job, in_parts):
    jobs.assert_same(job(in_parts, STREAMED), jobs.in_memory(job))


@pytest.mark.parametrize(("kind", "size"), [("parquet", 97), ("csv", 640)])
def test_any_batch_size(in_parts, kind, size):
    found = jobs.fit(lambda table: in_parts(table, kind), STREAMED | {"batch_rows": size})
    jobs.assert_same(found, jobs.in_memory(jobs.fit))


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet"])
def test_a_file_of_scores(in_parts, tmp_path, name):
    data, card, out = in_parts(jobs.loans(), "csv"), jobs.card(), tmp_path / name
    summary, expected = obligor.score(card, data, out, reasons=2), obligor.read(out)
    assert obligor.score(card, data, out, reasons=2, read=STREAMED) == summary
    jobs.assert_same_table(obligor.read(out), expected)
    assert expected["score"].equals(card.score(jobs.loans())["score"])


def test_a_run_from_parts_verifies_until_a_part_changes(in_parts, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("obligor.workflows.row_files._ROWS_AT_ONCE", 1100)
    monkeypatch.setattr("obligor.cli.terminal._SECONDS_BETWEEN_LOG_LINES", 0)
    data = in_parts(jobs.loans())
    done = cli("build", data / "*.parquet", "--target", "bad", "--stream", "--out", "run")
    assert "Reading the loans: pass 1 over the rows, 67%" in done.err
    assert obligor.verify("run", refit=True).table()["status"].unique().to_list() == ["passed"]
    jobs.loans().head(5).write_parquet(data / "part-9.parquet")
    assert [each.file for each in obligor.verify("run").failures] == ["*.parquet"]


def test_passes_do_not_grow_with_the_features(in_parts, monkeypatch):
    """Newton's method takes the steps that it needs, and one pass looks for leaking ratios."""
    steps, derivatives = [], Design.derivatives
    monkeypatch.setattr(Design, "derivatives", lambda *each: steps.append(1) or derivatives(*each))

    def passes(columns):
        steps.clear()
        with watching() as seen:
            card = obligor.fit(in_parts(mixed_table(4000, columns)), TARGET, read=STREAMED)
        assert len(steps) <= 10
        return seen.number - len(steps), len(card.characteristics)

    (few, small_card), (many, large_card) = passes(5), passes(80)
    assert large_card >= small_card + 10
    assert many <= few + 1


def test_text_with_more_values_than_a_tally_holds(in_parts, rng):
    bad = rng.random(30_000) < 0.2
    common = rng.random(len(bad)) < np.where(bad, 0.4, 0.2)
    names = ["Acme" if each else f"firm {n}" for n, each in enumerate(common)]
    table = pl.DataFrame({"employer": names, "bad": bad})
    card = obligor.fit(in_parts(table), "bad", features=["employer"], read=STREAMED)
    assert card == obligor.fit(table, "bad", features=["employer"])
    assert card.table().filter(bin="Acme")["count"].item() == common.sum()


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"imbalance": {"method": "smote"}}, 'imbalance "smote"'),
        ({"compare": {"challengers": ["boosting"]}}, 'compare.challengers = "boosting"'),
    ],
)
def test_an_option_that_cannot_stream_says_so(in_parts, monkeypatch, setting, named):
    monkeypatch.setattr(large, "MOST_HELD_BYTES", 1000)
    with pytest.raises(ObligorError, match=f"{named} cannot stream: it holds all 2,... training"):
        obligor.build(in_parts(jobs.loans()), target="bad", read=STREAMED, **setting)


def test_ties_at_the_end_of_a_list_go_by_id_across_batches(in_parts):
    table = jobs.loans().sample(fraction=1, shuffle=True, seed=0).with_columns(flat=0.1)
    read = STREAMED | {"batch_rows": 500}
    results = obligor.validate(in_parts(table), pd="flat", target="bad", read=read)
    known = table.drop_nulls("bad").sort("loan_id")
    for row in results.rows("workload", model="flat"):
        assert row["captured"] == known["bad"].head(row["reviewed"]).sum()
