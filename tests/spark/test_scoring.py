"""Scoring in Spark's own expressions, from `card.score` and from the SQL export."""

import polars as pl
import pytest

import obligor
from benchmarks import engines
from obligor import Card, ObligorError, export
from tests import jobs
from tests.cards import generated_card


def uses_python(frame):
    plan = frame._jdf.queryExecution().executedPlan().toString()
    return any(word in plan for word in ("Python", "MapInArrow", "MapInPandas"))


def substitution_card():
    """Spark replaces ${...} in a query, even inside quotes."""
    name = "${env:HOME} {x}"
    rules = [{"when": [{"test": "categories", "input": "x", "values": [name]}], "bin": 0}]
    bins = [{"points": 0}, {"points": 9}]
    own = {"name": name, "rules": [*rules, {"when": [], "bin": 1}], "bins": bins}
    return Card.checked({"inputs": [{"name": "x", "kind": "text"}], "characteristics": [own]})


@pytest.fixture(params=["fitted", "substitution", *range(4)])
def probed(request):
    makers = {"fitted": jobs.card, "substitution": substitution_card}
    card = makers.get(request.param, lambda: generated_card(request.param))()
    return card, export.probes(card, keep=["probe"])


def test_the_sql_export_passes_its_probes(spark, as_frame, probed):
    card, probes = probed
    as_frame(probes).createOrReplaceTempView("applicants")
    check = obligor.verify_probes(
        probes, spark.sql(export.to_sql(card, "spark", keep=["probe"])).toArrow()
    )
    assert check.passed, check.differences
    assert not check.not_returned


def test_score_is_native_and_equals_the_card(as_frame, probed):
    card, probes = probed
    rows = pl.DataFrame([probes[each.name] for each in card.inputs])
    expected = card.score(rows, reasons=4, on_invalid="flag")
    scored = card.score(as_frame(rows), reasons=4, on_invalid="flag")
    assert not uses_python(scored)
    found = pl.DataFrame(scored.toArrow())
    assert found.schema == rows.schema | expected.schema
    assert not engines.differences(expected, found.to_dicts())


def test_columns_keep_their_names_and_none_is_lost_to_a_result(as_frame):
    rows = jobs.loans().head(50).rename({"bureau_score": "BUREAU_SCORE", "loan_id": "a.b `c`"})
    scored = jobs.card().score(as_frame(rows.with_columns(Score=1, input_score=2)))
    assert scored.columns[: rows.width + 2] == [*rows.columns, "input_input_Score", "input_score"]
    approved = scored.filter("decision = 'approve'").select("score").toArrow()["score"]
    assert (
        approved.to_pylist()
        == jobs.card().score(rows).filter(decision="approve")["score"].to_list()
    )
    with pytest.raises(ObligorError, match="lacks 'bureau_score', which the card needs"):
        jobs.card().score(as_frame(rows.drop("BUREAU_SCORE")))


def test_text_that_needs_parsing_is_scored_by_the_card_itself(as_frame):
    rows, card = jobs.loans().head(200), jobs.card()
    written = rows.with_columns(pl.format(" {} ", "bureau_score").alias("bureau_score"))
    frame = as_frame(written)
    scored = card.score(frame, reasons=1)
    assert uses_python(scored)
    assert scored.dtypes[: rows.width] == frame.dtypes
    jobs.assert_same_table(scored, written.hstack(card.score(rows, reasons=1)))
    with pytest.raises(ObligorError, match="column 'bureau_score', row 1: 'high'"):
        card.score(as_frame(rows.with_columns(bureau_score=pl.lit("high"))))


def test_a_row_that_cannot_be_scored_stops_the_query_unless_it_may_be_flagged(as_frame):
    rows = jobs.loans().drop_nulls(["bad", "bureau_score"])
    card = obligor.fit(rows, "bad", features=["bureau_score"], scale={"no_evidence": "error"})
    frame = as_frame(rows.head(4).with_columns(pl.col("bureau_score").shift()))
    flagged = card.score(frame, on_invalid="flag").select("score").collect()
    assert [row.score is None for row in flagged] == [True, False, False, False]
    with pytest.raises(Exception, match=r"A row cannot be scored \(bureau_score: no_evidence\)"):
        card.score(frame).select("pd").collect()


def test_shap_values_stay_on_spark(as_frame):
    rows = jobs.loans().head(40)
    jobs.assert_same_table(jobs.card().shap(as_frame(rows)), jobs.card().shap(rows))
