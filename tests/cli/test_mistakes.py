"""The usual slips get a message that names the slip."""

from pathlib import Path

import pytest

import obligor


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score card.json card.json --out s.csv", "card.json is a card. Give a table"),
        ("score card.json run --out s.csv", "run is a run folder. Give a table"),
        ("validate study.toml --target bad --pd p --out v", "study.toml is a study. Give a table"),
        ("score card.json no.csv --out s.csv", "no.csv does not exist.\n"),
        ("score card.json p.xlsx --out s.csv", "p.xlsx does not exist. Did you mean 'p.csv'?"),
        ("build p.csv --target bad --as-of 31/12/2020 --out b", "a date, written as YYYY-MM-DD"),
        ("import p.csv --pdo 20 --out c.json", "The scale lacks 'score', 'odds'."),
        ("score loans.csv card.json --out s.csv", "If this is the data, give the card before it."),
        ("score loans.parquet card.json --out s.csv", "is a data file, not a card. Give the card"),
        ("score study.toml p.csv --out s.csv", "study.toml is a study, not a card."),
        ("score run/report.html p.csv --out s.csv", "report.html is a report, not a card."),
        ("score run p.csv --out s.csv", "run holds no card.json."),
        ("init loans.csv --out study.txt", "study.txt: a study is written as .toml."),
        ("explain card.json p.csv --row 1 --out a.pdf", "an explanation is written as .html."),
        ("export card.json --to xlsx --out c.csv", "c.csv is named as csv, but the format is xlsx"),
        ("export card.json --to sql --probes q.csv", "such as --out card.sql."),
        ("export card.json --dialect mysql --out c.sql", "'mysql'. Choose from 'duckdb'"),
        ("export card.json --to sql --out run --force", "run is a folder. Give the name of a file"),
        ("init loans.csv --separator pipe --out s.toml", "should be tab, or one ASCII character"),
    ],
)
def test_a_slip_is_named(cli, card, line, message):
    card.save("card.json")
    Path("study.toml").write_text('target = "bad"\n')
    Path("p.csv").write_text("characteristic,bin,points\nincome,< 9,1\nincome,9+,2\n")
    Path("loans.csv").write_text("income,bad\n1,0\n2,1\n")
    Path("loans.parquet").touch()
    Path("run").mkdir()
    for name in ("manifest.json", "report.html"):
        Path("run", name).touch()
    finished = cli(*line.split())
    assert finished.code == 2
    assert message in finished.err


@pytest.mark.parametrize("separator", ["tab", r"\t", "\t"])
def test_a_tab_can_be_spelt_out(tmp_path, separator):
    (path := tmp_path / "loans.txt").write_text("name,town\tbad\nAl,Ely\t1\n")
    assert obligor.read(path, separator=separator).columns == ["name,town", "bad"]


def test_a_slip_in_python_is_named(card, loans):
    with pytest.raises(obligor.ObligorError, match="the path of a card, not DataFrame"):
        obligor.explain(loans, card, row=1)
    with pytest.raises(obligor.ObligorError, match=r"from 0 to 20 \(got 'True'\)"):
        card.score(loans, reasons=True)
