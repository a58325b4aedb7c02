import json
import pickle
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import obligor
from obligor import ObligorError
from obligor.card.file import card_schema

SCHEMA = Path(__file__).parents[2] / "docs" / "card.schema.json"


def test_a_card_with_its_own_scale_is_identical_in_a_new_process(loans, tmp_path):
    card = obligor.fit(
        loans, "bad", special=[-999], scale={"pdo": 40, "score": 700, "range": [300, 850]}
    )
    card.save(tmp_path / "card.json")
    loans.write_parquet(tmp_path / "loans.parquet")
    program = "import obligor; print(obligor.load('card.json').score('loans.parquet').rows())"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.strip() == str(card.score(loans).rows())
    assert obligor.load(tmp_path) == card


def test_copies_share_no_stale_scores(card, loans):
    applicant = loans.row(0, named=True)
    score = card.score_one(applicant).score
    raised = card.model_copy(update={"base": {"points": card.base.points + 7}})
    assert raised.score_one(applicant).score == score + 7
    assert pickle.loads(pickle.dumps(card)).score_one(applicant).score == score


def test_the_published_schema_is_current_and_fits(card):
    assert json.loads(SCHEMA.read_text("utf-8")) == json.loads(card_schema()), "run `make docs`"
    jsonschema.validate(json.loads(card.to_json()), json.loads(card_schema()))


def nested(depth):
    return {"operator": "abs", "operands": [nested(depth - 1)]} if depth else {"column": "income"}


def first(values):
    return values["characteristics"][0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda v: v.update(format_version=99), "version 99, from a newer Obligor"),
        (lambda v: v.pop("format_version"), "damaged: format_version"),
        (lambda v: v.pop("format"), "not a card file"),
        (lambda v: v.pop("characteristics"), "damaged: characteristics: is required"),
        (lambda v: v.pop("base"), "damaged: base: is required"),
        (lambda v: v.pop("scale"), "damaged.*scale"),
        (lambda v: v["inputs"].clear(), "damaged"),
        (lambda v: v["characteristics"].pop(), "the characteristic 'income' is gone"),
        (lambda v: v["scale"].update(pdo=float("nan")), "damaged: scale.pdo"),
        (
            lambda v: first(v)["bins"][0].update(points=999),
            "points 999 and points_exact .* disagree",
        ),
        (lambda v: v["scale"].update(pdo=1e-320), "damaged: scale.pdo"),
        (lambda v: v["baseline"]["goods"].__setitem__(0, -1), "damaged: baseline.goods"),
        (lambda v: v["baseline"].update(squares=[1, 1, 0]), "damaged: baseline.squares"),
        (lambda v: first(v)["bins"][0]["evidence"].update(count=10**30), "evidence.count"),
        (lambda v: v["base"].update(points=10**400), "damaged: base.points"),
        (lambda v: v["scale"].update(range=[0, 10**30]), "damaged: scale.range"),
        (lambda v: v.update(policy={"cutoff": -(10**30), "approve_from": 0}), "policy.cutoff"),
        (lambda v: v.update(id="\ud800"), "damaged: id: should be text that UTF-8 can hold"),
        (lambda v: v["columns"][0].update(distinct=10**30), "damaged: columns.0.distinct"),
        (lambda v: v.update(derived=[{"name": "d", "expression": nested(200)}]), "derived.0"),
        (lambda v: first(v)["bins"].pop(), "do not lead to exactly its bins"),
        (lambda v: first(v)["rules"][-1]["when"][0].update(high=1e9), "fall in no bin"),
        (lambda v: first(v)["rules"][1]["when"][0].update(high=None), "overlap"),
    ],
)
def test_damage_is_refused(loans, tmp_path, damage, message):
    values = json.loads(obligor.fit(loans, "bad", features=["income", "utilisation"]).to_json())
    damage(values)
    (path := tmp_path / "card.json").write_text(json.dumps(values))
    with pytest.raises(ObligorError, match=f"card.json.*{message}"):
        obligor.load(path)


def test_a_cut_off_file_is_refused(card, tmp_path):
    (path := tmp_path / "card.json").write_text(card.to_json()[:500])
    with pytest.raises(ObligorError, match="damaged, or is not a card file"):
        obligor.load(path)
