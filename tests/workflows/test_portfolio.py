import json
from pathlib import Path

import polars as pl
import pytest
import tomlkit

import obligor
from benchmarks.real_data import FOLDER
from obligor.report.portfolio_findings import portfolio_findings, verdict

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    book = obligor.simulate.book(500, months=20, fraud_in=12, fraud=4)
    book.panel.write_parquet(folder / "pay.parquet")
    loans = book.loans.with_columns(pl.col("channel").replace("Broker", HOSTILE))
    loans.write_csv(folder / "loans.csv")
    study = {"panel": {"data": "pay.parquet", "loans": "loans.csv", **book.columns}}
    (folder / "study.toml").write_text(tomlkit.dumps(study))
    return obligor.review_portfolio(folder / "study.toml", folder / "run")


def test_the_run_folder_repeats_itself(run, tmp_path):
    manifest = json.loads((run.folder / "manifest.json").read_text())
    assert (manifest["command"], list(manifest["inputs"])) == ("portfolio", ["data", "loans"])
    again = obligor.review_portfolio(run.folder / "study.toml", tmp_path / "again")
    for name in run.tables:
        first, second = (
            (each.folder / "tables" / f"{name}.csv").read_text() for each in (run, again)
        )
        assert first == second
    assert {"cohort", "mob", "measure", "loans", "rate"} <= set(run.tables["vintages"].columns)
    assert run.tables["roll_rates"].columns[:4] == ["from", "to", "loans", "rate"]


def test_keywords_override_a_study(run):
    again = obligor.review_portfolio(
        run.folder / "study.toml", vintages={"period": "quarter"}, segments=[]
    )
    assert again.tables["vintages"]["cohort"][0] == "2021-Q1"
    assert list(again.panel.segments) == ["grade"]


def test_the_words_follow_the_results(run):
    assert verdict(run).text.startswith("The cohort of 2022-01 went bad early")
    first = portfolio_findings(run)[0]
    assert (first.level, HOSTILE in first.text, "fraud" in first.text) == ("problem", True, True)


@pytest.mark.parametrize(
    ("switch", "level", "words"),
    [({}, "good", "No cohort"), ({"fraud_in": 2, "fraud": 4}, "attention", "shows none now")],
)
def test_other_verdicts(switch, level, words):
    book = obligor.simulate.book(500, months=20, **switch)
    found = verdict(obligor.review_portfolio(book.panel, loans=book.loans, **book.columns))
    assert (found.level, words in found.text) == (level, True)


def test_the_page_draws_on_a_phone_and_keeps_text_as_text(run, open_page):
    page = open_page(run.folder / "report.html", viewport={"width": 390, "height": 800})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".chart .main-svg").count() >= page.locator(".chart").count() > 20
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("img").count() == 0
    assert HOSTILE in page.locator("[data-test=findings]").inner_text()


def test_the_page_reads_without_scripts(run, open_page):
    page = open_page(run.folder / "report.html", java_script_enabled=False)
    assert page.locator("[data-test=verdict]").is_visible()
    assert page.locator("[data-test=triangle] tbody tr").count() == 20
    assert "Written off" in page.locator("[data-test=roll-matrix]").first.inner_text()


@pytest.mark.parametrize(
    "rows",
    [
        "a,1,0",
        "a,1,0 a,2,30 b,1,0 b,2,0",
        "a,1,0 a,2,0 b,2,90",
        "a,1, a,2, b,2,",
        "a,0,0 b,1,90 c,2,90 d,3,90 d,4,120",
    ],
)
@pytest.mark.parametrize(
    "extra", [(), ("--balance", "month", "--segment", "dpd", "--mob", "month")]
)
def test_tiny_books_get_a_report_that_says_so(cli, rows, extra):
    Path("pay.csv").write_text(f"id,month,dpd {rows}".replace(" ", "\n"))
    done = cli(
        "portfolio",
        "pay.csv",
        "--id",
        "id",
        "--month",
        "month",
        "--dpd",
        "dpd",
        *extra,
        "--out",
        "run",
    )
    assert (done.code, "too little history" in done.out) == (0, True)


def test_the_command_takes_codes_and_refuses_clearly(cli):
    Path("pay.csv").write_text("id,month,s\n007,2024-01,C\n007,2024-02,L\n")
    command = [
        "portfolio",
        "pay.csv",
        "--id",
        "id",
        "--month",
        "month",
        "--status",
        "s",
        "--out",
        "run",
    ]
    refused = cli(*command, "--code", "C=0")
    assert (refused.code, "Give 'L' a meaning" in refused.err, Path("run").exists()) == (
        2,
        True,
        False,
    )
    assert "CODE=MEANING" in cli(*command, "--code", "C").err
    assert "id (--id) and month (--month)" in cli("portfolio", "pay.csv", "--out", "run").err
    assert cli(*command, "--code", "C=0", "--code", "L=45").code == 0
    assert "current,30-59,1,1.0" in Path("run/tables/roll_rates.csv").read_text()
    assert cli("portfolio", "run/study.toml", "--out", "again").code == 0


def test_each_cycle_lists_accounts_from_the_saved_card(cli, open_page):
    book = obligor.simulate.book(150, months=24)
    book.panel.write_csv("pay.csv")
    columns = ["--id", "loan_id", "--month", "month", "--dpd", "dpd", "--balance", "balance"]
    command = ["portfolio", "pay.csv", *columns, "--exit", "exit"]
    assert "Behavioural card: " in cli(*command, "--behaviour", "--out", "first").out
    card = ["--card", "first/behaviour/card.json"]
    assert cli("portfolio", "first/study.toml", *card, "--out", "same").code == 0
    assert Path("same/collections.csv").read_text() == Path("first/collections.csv").read_text()
    assert not Path("same/behaviour").exists()
    assert cli(*command, *card, "--as-of", "2022-06", "--out", "cycle").code == 0
    assert cli("portfolio", "cycle/study.toml", "--out", "again").code == 0
    listed = pl.read_csv("again/collections.csv", infer_schema=False)
    assert set(listed["month"]) == {"2022-06"}
    assert listed["id"].str.starts_with("000").all()
    assert [cli("verify", each).code for each in ("first", "first/behaviour")] == [0, 0]
    page = open_page(Path("first/report.html").resolve(), java_script_enabled=False)
    text = page.locator("[data-test=collections]").inner_text()
    assert ("Against days past due alone" in text, listed["id"][0] in text) == (True, False)


def test_a_card_without_a_label_is_not_judged():
    book = obligor.simulate.book(150, months=20)
    card = obligor.fit(obligor.simulate.loans(3000), "bad", features=["income", "bureau_score"])
    found = obligor.review_portfolio(book.panel, loans=book.loans, card=card, **book.columns)
    [said] = [each.text for each in portfolio_findings(found) if "application card" in each.text]
    assert ("dpd90_within_mob12" in said, "--card-label" in said) == (True, True)
    assert "card score" in found.tables["origination_mix"]["attribute"]


def test_a_behavioural_card_beats_days_past_due_on_real_accounts(books):
    codes = {"C": 0, "X": 0, 0: 1, 1: 30, 2: 60, 3: 90, 4: 120, 5: 150}
    panel = {"id": "ID", "month": "MONTHS_BALANCE", "status": "STATUS", "codes": codes}
    found = obligor.build(FOLDER / "card_months.csv.zip", panel=panel, behaviour={})
    gaps = found.rows("differences", against="dpd", metric="capture")
    assert [gap["verdict"] for gap in gaps] == ["better"] * 3
    assert found.rows("verdicts", topic="calibration")[0]["level"] == "good"
