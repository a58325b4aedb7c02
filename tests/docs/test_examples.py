"""Run the manual's examples, page by page, on simulated files with the names that it uses."""

import re
import shlex
import shutil
import tomllib
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import obligor
from obligor import simulate
from obligor.study.portfolio import PortfolioStudy
from obligor.study.settings import Study
from tests.docs.test_pages import PAGES, ROOT

# A block under `<!-- not run: why -->` needs something that a test cannot have.
BLOCK = re.compile(r"(<!-- not run: .+ -->\n)?```(\w*)\n((?s:.*?))```")
POINTS = "characteristic,bin,points\nincome,< 30000,280\nincome,30000+,320\nhome,Own,290\nhome,other,270\n"
BOOK = '[panel]\ndata = "payments.csv"\nid = "loan_id"\nmonth = "period"\ndpd = "days_late"\nbalance = "balance"\n'
TUTORIAL = ROOT / "docs" / "tutorial.md"
ROLES = [page for page in PAGES if page.name.startswith("for-")]

pytestmark = pytest.mark.manual


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    status = pl.col("bad").replace_strict({0: "Paid", 1: "Charged off"})
    loans = simulate.loans(8000).with_columns(status=status, branch="region")
    loans.with_columns(new_pd="true_pd", bureau="bureau_score").write_csv(folder / "scored.csv")
    loans.drop("true_pd").write_csv(folder / "loans.csv")
    loans.write_csv(folder / "kredite.csv", separator=";", decimal_comma=True)
    features = ["income", "home", "bureau_score", "utilisation", "inquiries"]
    run = obligor.build(
        folder / "loans.csv", folder / "run", target="bad", date="funded_on", features=features
    )
    shutil.copytree(run.folder, folder / "old")
    run.card.save(folder / "card.json")
    applicants = (
        simulate.applicants(500, 12, start=date(2024, 1, 1))
        .drop("true_pd")
        .with_columns(branch="region")
    )
    applicants.write_csv(folder / "applicants.csv")
    applicants.filter(run.card.score(applicants)["decision"] != "approve").drop("bad").write_csv(
        folder / "declined.csv"
    )
    (folder / "card.csv").write_text(POINTS)
    pl.read_csv(folder / "card.csv").write_excel(folder / "points.xlsx")
    book = simulate.book(150, months=42)
    book.panel.rename({"month": "period", "dpd": "days_late"}).write_csv(folder / "payments.csv")
    book.loans.drop("true_pd").write_csv(folder / "accounts.csv")
    (folder / "book.toml").write_text(BOOK + 'loans = "accounts.csv"')
    book.panel.write_parquet(folder / "payments.parquet")
    for name, table in (
        ("loans", loans.select("funded_on", "bad", *features)),
        ("applications", applicants),
    ):
        (folder / name).mkdir()
        for number, part in enumerate(table.iter_slices(4000), start=1):
            part.write_csv(folder / name / f"2024-{number}.csv")
    return folder


def run_commands(text, cli):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] != ["obligor"] or words[1] == "edit":
            continue
        # Examples stand alone, so several write to the same name.
        if "--out" in words and (out := Path(words[words.index("--out") + 1])).exists():
            shutil.rmtree(out) if out.is_dir() else out.unlink()
        finished = cli(*words[1:])
        assert finished.code == int(line.endswith("# exits 1")), f"{line}\n{finished.err}"


def check_study(text):
    values = tomllib.loads(text)
    if "panel" in values and "data" not in values:
        PortfolioStudy.checked(values)
    else:
        Study.checked(values if "label" in values else {"target": "bad", **values})


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [
        (kind, text)
        for skipped, kind, text in blocks
        if not skipped and kind in ("sh", "python", "toml")
    ]


def follow(page, cli, names):
    for kind, text in examples(page):
        if kind == "sh":
            run_commands(text, cli)
        elif kind == "python":
            exec(compile(text, page.name, "exec"), names)
        elif page == TUTORIAL:
            with Path("study.toml").open("a") as study:
                study.write(text)
        else:
            check_study(text)


def test_the_tutorial_and_the_pages_after_it_need_only_the_demo(cli):
    for page in (TUTORIAL, *ROLES):
        follow(page, cli, {})


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page not in (TUTORIAL, *ROLES)],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, files, cli, tmp_path):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    follow(page, cli, {"obligor": obligor})
