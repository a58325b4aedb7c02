from pathlib import Path

import polars as pl
import pytest

import obligor


@pytest.fixture
def exported(tmp_path):
    text = obligor.simulate.as_exported(obligor.simulate.loans(3000))
    (tmp_path / "loans.csv").write_text(text)
    return "loans.csv"


def test_init_build_score(cli, exported):
    assert cli("init", exported).code == 0
    study = Path("study.toml").read_text()
    assert 'bad = ["Charged off"]' in study
    assert '# "recoveries",' in study
    assert "special = [-999]" in study
    assert "exists" in cli("init", exported).err

    built = cli("build", "study.toml", "--out", "run")
    assert (built.code, "Report:" in built.out, "test" in built.out) == (0, True, True)
    for _ in range(2):
        assert (
            cli("score", "run/card.json", exported, "--out", "scores.csv", "--keep", "Region").code
            == 0
        )
    scores = pl.read_csv("scores.csv", infer_schema=False)
    assert scores.columns == [
        "row",
        "loan_id",
        "region",
        "score",
        "score_exact",
        "pd",
        "flags",
        "tier",
        "decision",
    ]
    assert scores["loan_id"][6] == "00000007"


def test_init_leaves_an_unclear_outcome_to_the_modeller(cli, loans):
    loans.with_columns(pl.col("bad") + 1).write_csv("loans.csv")
    assert "Fill in bad and good" in cli("init", "loans.csv", "--target", "bad").out
    assert "Say which is bad" in cli("build", "study.toml", "--out", "run").err


def test_without_a_date_there_is_no_out_of_time_evidence(cli, exported):
    done = cli("build", exported, "--target", "status", "--bad", "charged off", "--out", "run")
    assert "no out-of-time evidence" in done.out
    assert "no out-of-time evidence" in Path("run/report.html").read_text("utf-8")


def test_bad_input_is_one_message_and_exit_code_2(cli, exported):
    done = cli("build", exported, "--target", "staus", "--out", "run")
    assert done.code == 2
    assert done.err.endswith(
        "Error: loans.csv has no column 'staus' (target). Did you mean 'status'?\n"
    )
    assert not Path("run").exists()


def test_score_flags_invalid_rows_on_request_and_overwrites_no_other_file(cli, card, loans):
    card.save("card.json")
    table = loans.head(3).with_columns(income=pl.Series(["1000,5", "n.k.", "2000,5"]))
    table.write_csv("new.csv", separator=";")
    assert (
        "new.csv, column 'income', row 2 (line 3): 'n.k.'"
        in cli("score", "card.json", "new.csv", "--out", "s.csv").err
    )
    assert not Path("s.csv").exists()
    done = cli("score", "card.json", "new.csv", "--out", "s.parquet", "--on-invalid", "flag")
    assert "Scored 2 rows, and left 1 unscored" in done.out
    assert (
        "Scored 3 rows"
        in cli("score", "card.json", "new.csv", "--out", "s.csv", "--missing", "n.k.").out
    )
    assert (
        "also an input" in cli("score", "card.json", "new.csv", "--out", "new.csv", "--force").err
    )
    Path("mine.csv").write_text("a,b\n")
    assert "exists" in cli("score", "card.json", "new.csv", "--out", "mine.csv").err
