"""Builds and validations whose outcomes come from a payment history."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest
import tomlkit

import obligor
from obligor import ObligorError, portfolio
from obligor.report.model_findings import all_findings

LABEL = "dpd30_within_mob6"
QUICK = {"evidence": {"resamples": 100}}


@pytest.fixture(scope="module")
def book():
    return obligor.simulate.book(250, months=26, seed=5)


@pytest.fixture(scope="module")
def folder(book, tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    book.panel.write_parquet(folder / "pay.parquet")
    book.loans.drop("true_pd").write_csv(folder / "loans.csv")
    panel = {"data": "pay.parquet", "loans": "loans.csv", **book.columns}
    for name, outcome in (("label", LABEL), ("behaviour", {})):
        (folder / f"{name}.toml").write_text(tomlkit.dumps({name: outcome, "panel": panel} | QUICK))
    return folder


@pytest.fixture(scope="module")
def labelled(folder):
    return obligor.build(folder / "label.toml", folder / "labelled")


@pytest.fixture(scope="module")
def behavioural(folder):
    return obligor.build(folder / "behaviour.toml", folder / "behavioural")


def texts(results):
    return " ".join(finding.text for finding in all_findings(results))


def test_each_loan_has_its_label_and_the_rest_are_counted(labelled, book):
    labels = portfolio.labels(book.panel, LABEL, loans=book.loans, **book.columns)
    both = labelled.predictions.join(labels, on="id")
    assert len(both) == len(labelled.predictions)
    assert (both["bad"] == both["bad_right"]).all()
    immature = (labels["outcome"] == "immature").sum()
    assert labelled.loans.left_out["immature, too young for the horizon"] == immature > 0


def test_the_label_sets_the_gap_and_travels_with_the_card(labelled):
    [train], [test] = (labelled.rows("stages", stage=each) for each in ("train", "test"))
    assert pl.Series([train["to"]]).dt.offset_by("6mo").item() < test["from"]
    outcome = obligor.load(labelled.folder).outcome
    assert (outcome.label.name, outcome.horizon) == (LABEL, 6)
    assert set(pl.read_csv(labelled.folder / "tables/metrics.csv")["label"]) == {LABEL}
    assert outcome.label.meaning in (labelled.folder / "report.html").read_text()
    assert "No outcome horizon" not in texts(labelled)


@pytest.mark.parametrize("run", ["labelled", "behavioural"])
def test_the_run_folder_repeats_itself(run, request):
    checks = obligor.verify(request.getfixturevalue(run).folder, refit=True).checks
    assert {check.status for check in checks} == {"passed"}
    assert {"pay.parquet", "loans.csv"} <= {check.file for check in checks}


def test_tables_in_memory_give_the_same_card(labelled, book):
    shuffled = book.panel.sample(fraction=1, shuffle=True, seed=0)
    panel = {"data": shuffled, **book.columns}
    again = obligor.build(book.loans.drop("true_pd"), panel=panel, label=LABEL, **QUICK)
    assert again.card.table().equals(labelled.card.table())


def test_validation_on_another_label_says_so(labelled, folder, cli):
    given = ["--card", labelled.folder, "--panel", folder / "label.toml", "--label", "fpd1"]
    done = cli("validate", *map(str, [folder / "loans.csv", *given]), "--out", "run")
    assert f"was built for {LABEL}, and is measured here on fpd1" in " ".join(done.out.split())
    assert cli("verify", "run", "--refit").code == 0


def test_a_loan_without_a_history_is_counted_and_never_good(book):
    history = book.panel.filter(pl.col("loan_id") != book.loans["loan_id"][0])
    panel = {"data": history, **book.columns}
    found = obligor.validate(book.loans, pd="true_pd", panel=panel, label="fpd1", **QUICK)
    assert found.loans.left_out["no payment history"] == 1


def test_accounts_split_whole_and_recur_after_a_gap(behavioural):
    rows = behavioural.predictions
    accounts = {stage: set(each["borrower"]) for (stage,), each in rows.group_by("stage")}
    assert not accounts["train"] & accounts["holdout"]
    assert accounts["train"] & accounts["test"]
    last = rows.filter(pl.col("stage") != "test")["date"].dt.offset_by("3mo").max()
    assert last < rows.filter(stage="test")["date"].min()
    assert set(behavioural.tables["differences"]["resampled"]) == {"borrowers"}


def test_later_months_have_no_say_in_the_behavioural_card(behavioural, book):
    start = behavioural.rows("stages", stage="test")[0]["from"]
    later = pl.col("month") >= start
    changed = book.panel.with_columns(dpd=pl.when(later).then(pl.col("dpd") * 2).otherwise("dpd"))
    panel = {"loans": book.loans, **book.columns}
    again = obligor.build(changed, panel=panel, behaviour={}, stages={"test_from": start}, **QUICK)
    assert again.card.table().equals(behavioural.card.table())


def test_a_behavioural_card_is_judged_as_one(behavioural):
    card = obligor.load(behavioural.folder)
    assert card.policy is None
    assert {each.name for each in card.inputs} <= {f.name for f in card.outcome.behaviour.features}
    assert "days past due alone finds" in texts(behavioural)
    assert not [word for word in ("leakage", "before lending") if word in texts(behavioural)]
    page = (behavioural.folder / "report.html").read_text()
    assert ("account-months" in page, "Recommended cut-off" in page) == (True, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, r"\[panel\] needs a label"),
        ({"label": "fpd1", "behaviour": {}}, "not both"),
        ({"label": "fpd1", "target": "grade"}, "give target or label, not both"),
        ({"label": "fpd1", "outcome": {"horizon": 3}}, "label sets the horizon"),
        ({"label": "dpd90_within_mob30"}, "no loan has an outcome.*too young"),
        ({"label": "dpd90_within_mob99"}, "cannot be reached"),
        (
            {
                "label": LABEL,
                "stages": {
                    "train": [date(2021, 1, 1), date(2021, 6, 30)],
                    "test": [date(2021, 8, 1), date(2022, 1, 1)],
                },
            },
            "6-month outcomes",
        ),
    ],
)
def test_refusals(book, settings, message):
    with pytest.raises(ObligorError, match=message):
        obligor.build(book.loans, panel={"data": book.panel, **book.columns}, **settings)


def test_a_label_needs_a_panel(cli):
    Path("loans.csv").write_text("id,x\n1,2\n")
    assert "Add [panel] (--panel)" in cli("build", "loans.csv", "--label", "fpd1", "--out", "r").err
