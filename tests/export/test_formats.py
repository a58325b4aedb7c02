"""What each format looks like, and what it refuses."""

import math
import re
import runpy
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import duckdb
import polars as pl
import pytest
import sqlglot
from sqlglot import exp

import obligor
from benchmarks import engines
from obligor import ObligorError, export
from obligor.card.rules import InRange
from obligor.export.sql_dialects import DIALECTS
from tests.cards import generated_card


def typed_card(name, *labels):
    return obligor.import_card(
        {"characteristic": [name] * len(labels), "bin": labels, "points": range(len(labels))}
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_one_select_in_which_text_stays_text(dialect):
    card = generated_card(0)
    [query] = sqlglot.parse(export.to_sql(card, dialect, "risk.loans"), dialect)
    assert isinstance(query, exp.Select)
    spelt = str.upper if dialect == "snowflake" else str
    results = ["score", "score_exact", "pd", "flags", "tier", "decision"]
    assert query.named_selects[:6] == list(map(spelt, results))
    names = [each.name for each in card.inputs[:7]]
    read = {column.name for column in query.find_all(exp.Column) if column.table}
    assert read >= {spelt(n) if n.isascii() and n.isalpha() else n for n in names}
    texts = {each.name for each in query.find_all(exp.Literal, exp.National)}
    assert texts >= set(card.compiled.reasons.texts)
    assert "risk.loans" in {each.sql().split()[0] for each in query.find_all(exp.Table)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "postgresql"}, "Choose from .*'postgres'"),
        ({"table": "loans; SELECT 1"}, "is not a table's name"),
        ({"table": "my loans"}, "is not a table's name"),
        ({"keep": ["Score"]}, "two kept columns or results named 'score'"),
        ({"reasons": 99}, "reasons must be from 0 to 20"),
    ],
)
def test_sql_refusals(card, options, message):
    with pytest.raises(ObligorError, match=message):
        export.to_sql(card, **options)


def test_a_format_names_the_part_that_it_cannot_hold():
    with pytest.raises(ObligorError, match="both named 'score'"):
        export.to_pmml(typed_card("score", "< 1", "1+"))
    with pytest.raises(ObligorError, match="control character that ends .*bell"):
        export.to_pmml(typed_card("x", "bell\x07", "other"))
    with pytest.raises(ObligorError, match="cannot hold the formula for 'bin_x'"):
        export.to_xlsx(typed_card("x", *(f"[{n}, {n + 1})" for n in range(150))))


def test_the_pmml_scorecard_gives_reason_codes_of_its_own(engine, card, loans):
    engine("pmml")
    from pypmml import Model

    own = '<OutputField name="own" feature="reasonCode" rank="1" dataType="string"/></Output>'
    head, _, tail = export.to_pmml(card).rpartition("</Output>")
    rows = loans.head(30).select(each.name for each in card.inputs).to_dicts()
    try:
        model = Model.fromString(head + own + tail)
        found = [dict(model.predict(row)) for row in rows]
    finally:
        Model.close()
    assert [row["own"] for row in found] == card.score(loans.head(30), reasons=1)[
        "reason_1"
    ].to_list()


def test_pmml_suits_stricter_evaluators_than_pypmml():
    """They cut whole scores to 32 bits, and refuse to compare a missing value."""
    document = ElementTree.fromstring(export.to_pmml(generated_card(0)))
    exact = document.find(".//{*}Scorecard")
    scores = [each.get("partialScore") for each in exact.iterfind(".//{*}Attribute")]
    assert all(each.endswith(".0") for each in [exact.get("initialScore"), *scores])
    for name in ("cell_loss", "in_applied"):
        value = document.find(f".//{{*}}DerivedField[@name='{name}']")[0]
        assert value[0].get("function") == "isMissing"


def test_no_text_of_the_users_is_in_a_formula():
    card = generated_card(1)
    with ZipFile(BytesIO(content := export.to_xlsx(card))) as book:
        sheets = "".join(book.read(name).decode() for name in book.namelist() if "/sheet" in name)
    quoted = {
        text
        for formula in re.findall("<f>(.*?)</f>", sheets)
        for text in re.findall('"(.*?)"', formula)
    }
    assert quoted == {"", "true", "false"}
    assert pl.read_excel(content, sheet_name="Card")["characteristic"].equals(
        card.table()["characteristic"]
    )
    assert content == export.to_xlsx(card)


def test_the_python_file_refuses_an_absent_input_and_a_number_for_text(tmp_path):
    obligor.export_card(typed_card("branch", '"01"', "other"), out=tmp_path / "card.py")
    score = runpy.run_path(tmp_path / "card.py")["score"]
    assert score({"branch": " 01"})["score"] == 0
    with pytest.raises(ValueError, match="lacks"):
        score({})
    with pytest.raises(ValueError, match="'branch' must be text"):
        score({"branch": 1})


def test_probes_stand_on_every_cut_and_reach_every_bin(card):
    probes = export.probes(card)
    probes = probes.with_columns(loan_to_income=pl.col("amount") / pl.col("income"))
    for each in card.characteristics:
        values = set(probes[each.name])
        for test in (test for rule in each.rules for test in rule.when):
            if isinstance(test, InRange) and test.low and each.name != "loan_to_income":
                assert {
                    math.nextafter(test.low, to) for to in (-math.inf, test.low, math.inf)
                } <= values
            elif isinstance(test, InRange) and test.low:
                near = [v - test.low for v in values if v and abs(v / test.low - 1) < 1e-15]
                assert min(near) < 0 <= max(near)
        assert set(probes[f"expected_points_{each.name}"]) == {b.points for b in each.bins}
    assert {None, math.inf, -math.inf} <= set(probes["income"])
    assert probes["income"].is_nan().any()
    assert {"RENT", "rent", "  rent "} <= set(probes["home"])


@pytest.fixture(params=["csv", "parquet"])
def proof(request, cli, card):
    """The probes' file, and what DuckDB returns for it."""
    card.save("card.json")
    name = f"probes.{request.param}"
    done = cli(
        "export", "card.json", "--to", "sql", "--out", "card.sql", "--keep", "ref", "--probes", name
    )
    assert done.code == 0
    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE applicants AS FROM '{name}'")
        return name, pl.DataFrame(database.sql(Path("card.sql").read_text()).to_arrow_table())


def test_results_are_matched_by_key_or_in_order(proof):
    probes, results = proof
    results.reverse().write_csv("results.csv")
    assert obligor.verify_probes(probes, "results.csv").passed
    check = obligor.verify_probes(probes, results.sort("ref").select("score"))
    assert check.passed
    assert check.compared == ("score",)
    assert "pd" in check.not_returned


def test_the_command_verifies_results(proof, cli):
    probes, results = proof
    results.write_csv("results.csv", separator=";", decimal_comma=True)
    done = cli("verify", "--probes", probes, "--results", "results.csv")
    assert (done.code, done.out.splitlines()[-1]) == (0, f"All {len(results)} probes agree.")
    results.with_columns(pl.col("score") - (pl.col("ref") == 2)).write_csv("results.csv")
    done = cli("verify", "--probes", probes, "--results", "results.csv")
    assert (done.code, done.out.splitlines()[-1]) == (1, f"1 of {len(results)} probes disagree.")
    assert "both --probes FILE and --results FILE" in cli("verify", "--probes", probes).err


def test_a_workbook_is_verified_once_a_spreadsheet_has_saved_it(engine, cli):
    engine("xlsx")
    typed_card("age", "< 25", "25+").save("card.json")
    assert cli("export", "card.json", "--out", "card.xlsx", "--probes", "probes.csv").code == 0
    assert (
        "opened and saved" in cli("verify", "--probes", "probes.csv", "--results", "card.xlsx").err
    )
    Path("card.xlsx").write_bytes(engines.recalculated([Path("card.xlsx").read_bytes()])[0])
    assert cli("verify", "--probes", "probes.csv", "--results", "card.xlsx").code == 0


def test_each_wrong_or_lost_result_is_found(proof):
    probes, results = proof
    ref = pl.col("ref")
    wrong = results.filter(ref != 4).with_columns(
        pl.col("score") + (ref == 1),
        pl.col("pd") + (ref == 2) * 1e-8,
        pl.when(ref != 3).then("score_exact").name.keep(),
    )
    found = obligor.verify_probes(probes, wrong).differences
    assert found["probe", "result"].rows() == [
        ("1", "score"),
        ("2", "pd"),
        ("3", "score_exact"),
        ("4", "row"),
    ]
    for table, message in (
        (results.drop("score"), "no column 'score'"),
        (results.drop("ref")[1:], "one row for each probe"),
        (pl.concat([results, results]), "two rows whose 'ref' is"),
    ):
        with pytest.raises(ObligorError, match=message):
            obligor.verify_probes(probes, table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "pmm", "--out", "x"], "Did you mean 'pmml'"),
        (["--to", "sql"], "Give a file to write"),
        (["--out", "x.txt"], "Say which format"),
        (["--out", "x.py", "--dialect", "spark"], "are for --to sql"),
        (["--to", "sql", "--out", "card.json", "--force"], "is also an input"),
        (["--probes", "p.xlsx"], "written as .csv or .parquet"),
    ],
)
def test_the_command_refuses(cli, card, arguments, message):
    card.save("card.json")
    done = cli("export", "card.json", *arguments)
    assert done.code == 2
    assert message in done.err


def test_the_card_of_a_run_folder_is_never_replaced(cli, card, loans):
    card.save("run/card.json")
    loans.head(1).write_csv("one.csv")
    for command in (["export", "run", "--to", "sql"], ["explain", "run", "one.csv", "--row", "1"]):
        assert "is also an input" in cli(*command, "--out", "run/card.json", "--force").err
    assert obligor.load("run") == card
