import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import obligor
from obligor.workflows.run_folder import digest


@pytest.fixture
def folder(run, tmp_path):
    shutil.copytree(run.folder.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "run"


def rewrite(path, change):
    read = pl.read_csv if path.suffix == ".csv" else pl.read_parquet
    table = read(path).with_columns(change)
    (table.write_csv if path.suffix == ".csv" else table.write_parquet)(path)


def renew_digests(folder):
    """As someone would who knows that the manifest gives an edit away."""
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["outputs"] = {name: digest(folder / name) for name in manifest["outputs"]}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def failed(folder, **settings):
    return {check.file for check in obligor.verify(folder, **settings).failures}


def test_an_untouched_run_verifies_and_refits(cli, folder):
    done = cli("verify", folder, "--refit")
    assert (done.code, "is consistent" in done.out, "Skipped" in done.out) == (0, True, False)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["seeds"] == {"stages": 0, "imbalance": 0, "resamples": 0}


@pytest.mark.parametrize(
    "name",
    [
        "tables/metrics.csv",
        "card.json",
        "predictions.parquet",
        "study.toml",
        "report.html",
        "../loans.parquet",
        "manifest.json",
    ],
)
def test_an_edited_file_gives_exit_1_and_is_named(cli, folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    done = cli("verify", folder)
    assert done.code == 1
    assert f"Failed  {name.removeprefix('../')} " in done.out


def test_missing_and_added_files(folder):
    (folder / "tables/gains.csv").rename(folder / "tables/better.csv")
    (folder / "notes.txt").write_text("mine")
    assert failed(folder) == {"tables/gains.csv", "tables/better.csv"}


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("tables/metrics.csv", pl.col("value") + 0.001, "tables/metrics.csv"),
        ("tables/card.csv", pl.col("points") + 1, "tables/card.csv"),
        ("tables/score_agreement.csv", pl.col("pearson") - 0.1, "tables/score_agreement.csv"),
        ("predictions.parquet", pl.col("bad").reverse(), "tables/metrics.csv"),
        ("predictions.parquet", pl.col("score_exact") + 1, "predictions.parquet"),
        ("predictions.parquet", pl.col("bad") * 0, "predictions.parquet"),
    ],
)
def test_recomputing_finds_an_edit_whose_digest_was_renewed(folder, name, change, named):
    rewrite(folder / name, change)
    renew_digests(folder)
    assert named in failed(folder)


def test_only_a_refit_finds_that_the_study_gives_another_card(folder):
    study = folder / "study.toml"
    study.write_text(study.read_text().replace("max_bins = 8", "max_bins = 3"))
    renew_digests(folder)
    assert not failed(folder)
    assert {"card.json", "predictions.parquet"} <= failed(folder, refit=True)


def test_data_that_has_moved(cli, folder):
    Path("loans.parquet").rename("moved.parquet")
    done = cli("verify", folder)
    assert (done.code, "Skipped loans.parquet is not at" in done.out) == (0, True)
    assert "--refit needs the source data" in cli("verify", folder, "--refit").err
    assert "Skipped" not in cli("verify", folder, "--data", "moved.parquet").out
    assert cli("verify", ".").code == 2
