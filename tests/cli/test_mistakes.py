"""The usual slips get a message that names the slip."""

from pathlib import Path

import pytest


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
    ],
)
def test_a_slip_is_named(cli, card, line, message):
    card.save("card.json")
    Path("study.toml").write_text('target = "bad"\n')
    Path("p.csv").write_text("characteristic,bin,points\nincome,< 9,1\nincome,9+,2\n")
    Path("run").mkdir()
    for name in ("manifest.json", "report.html"):
        Path("run", name).touch()
    finished = cli(*line.split())
    assert finished.code == 2
    assert message in finished.err
