"""Whole jobs give the same results on two executors as in memory."""

import pytest

import obligor
from tests import jobs


@pytest.mark.parametrize("job", jobs.JOBS)
def test_on_a_dataframe(job, as_frame):
    jobs.assert_same(job(as_frame, {}), jobs.in_memory(job))


def test_commands_take_a_master(spark, cli, tmp_path):
    master = spark.conf.get("spark.master")
    (tmp_path / "parts").mkdir()
    for index, part in enumerate(jobs.loans().iter_slices(1100)):
        part.write_parquet(tmp_path / "parts" / f"{index}.parquet")
    assert cli("build", "parts", "--target", "bad", "--spark", master, "--out", "run").code == 0
    jobs.assert_same_card(obligor.load("run"), jobs.card())
    assert obligor.verify("run").ok

    jobs.loans().write_csv("loans.csv")
    for out, flags in (("here.csv", []), ("there.csv", ["--spark", master])):
        assert cli("score", "run", "loans.csv", "--reasons", 2, "--out", out, *flags).code == 0
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()
