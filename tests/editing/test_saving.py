import random
import re
import tomllib

import polars as pl
import pytest
import tomlkit

import obligor
from obligor import ObligorError


def comments(text):
    return re.findall(r"#.*", text)


def random_edit(editor, draw):
    name = draw.choice(["bureau_score", "income", "home", "purpose", "term", "months_employed"])
    column = editor.column(name)
    bin_ = draw.randrange(max(column.ordinary_bins, 1))
    place = draw.choice([bin_, "own", "riskiest", "safest"])
    edits = [("split", bin_), ("merge", bin_), ("place", draw.choice([*column.apart]), place)]
    edits += [(each,) for each in ("lock", "optimise", "put_in", "take_out", "release", "revert")]
    if column.kind == "number":
        cut = draw.choice(column.fine[0].tolist())
        edits += [("add_cut", cut + 0.1), ("move_cut", draw.choice(column.cuts or [0]), cut)]
        edits += [("set_codes", [0, -999][: draw.randrange(3)])]
    else:
        edits += [("regroup", draw.choice([*column.named]), to) for to in (bin_, "new", "other")]
    edit, *arguments = draw.choice(edits)
    try:
        return getattr(editor, edit)(name, *arguments)
    except ObligorError:
        return editor


@pytest.mark.parametrize("seed", range(3))
def test_any_edits_save_and_build_to_the_same_card(study, editor, assert_builds, seed):
    draw, before = random.Random(seed), comments(study.read_text())
    for _ in range(3):
        for _ in range(12):
            editor = random_edit(editor, draw)
        editor = editor.save()
    assert editor.changes == ()
    assert_builds(study, editor.card)
    assert set(before) <= set(comments(study.read_text()))


def test_a_new_heading_does_not_part_a_comment_from_its_own(editor):
    text = editor.set_cuts("income", [1000]).text()
    assert "bureau\n\n[bins.income]\ncuts = [1000]\n\n# How strict we are.\n[selection]" in text


def test_the_report_lists_the_reasons(study, editor, tmp_path):
    editor.lock("income", reason="<b>Stable</b>").take_out("home").save()
    built = obligor.build(study, out=tmp_path / "run")
    assert built.tables["changes"]["reason"].to_list() == ["<b>Stable</b>", "None given."]
    report = (tmp_path / "run/report.html").read_text()
    assert "&lt;b&gt;Stable&lt;/b&gt;" in report
    assert "with the holdout in view" in report


def test_saving_writes_only_the_edits(study, editor):
    before = study.read_text()
    editor = editor.set_cuts("bureau_score", [600, 700.5], reason='Policy "bands"')
    editor.take_out("term").save()
    expected = before.replace("bureau\n", "bureau\ncuts = [600, 700.5]\n") + 'drop = ["term"]\n'
    assert study.read_text().startswith(expected)
    first, second = tomllib.loads(study.read_text())["changes"]
    assert (first["column"], first["reason"]) == ("bureau_score", 'Policy "bands"')
    assert (second["column"], second["change"]) == ("term", "Taken off the card.")


@pytest.mark.parametrize(
    "layout",
    [
        "",
        'bins.INCOME.cuts = [1e4]  # dotted\nselection.drop = ["Term"]',
        "bins = { income = { cuts = [1e4] } }  # inline\nselection = { max_p = 0.1 }",
        "changes = []\n[bins]\nincome = { cuts = [1e4] }  # by hand",
        '[bins.income]\ncuts = [1e4]  # by hand\n[selection]\nkeep = "term"\n[bins.amount]\nmax_bins = 3',
        'changes = [{ column = "term", change = "Looked at." }]\r\n# from Windows\r\n',
    ],
)
def test_every_layout_of_toml_is_kept(book_file, tmp_path, layout):
    study = tmp_path / "study.toml"
    study.write_bytes(f'data = "{book_file.as_posix()}"\ntarget = "bad"\n{layout}'.encode())
    editor = obligor.edit(study).optimise("income", max_bins=3).merge("purpose", 0)
    editor = editor.release("term").put_in("amount").save()
    assert obligor.edit(study).card == editor.card
    assert comments(study.read_bytes().decode()) == comments(layout)


@pytest.mark.parametrize(
    "settings",
    [
        'weight = "amount"\n[calibration]\nmethod = "platt"',
        '[imbalance]\nmethod = "weights"\n[read]\nbatch_rows = 2500\n[stages]\nholdout = 0',
        'date = "funded_on"\n[binning]\nstable = true\nneutral_blanks = true',
        'method = "joint"\n[bins.home]\npoints = { Own = 5 }',
        'features = ["income", "ratio", "home"]\n[derived]\nratio = "amount / income"',
    ],
)
def test_other_kinds_of_study_build_to_the_same_card(book_file, tmp_path, assert_builds, settings):
    study = tmp_path / "study.toml"
    study.write_text(f'data = "{book_file.as_posix()}"\ntarget = "bad"\n{settings}')
    editor = obligor.edit(study).merge("income", 0).split("income", 0).put_in("purpose")
    assert editor.column("purpose").distribution()["count"].min() >= 20
    editor = editor.save()
    assert_builds(study, editor.card)


def test_a_study_that_starts_from_an_earlier_card(study, editor):
    editor.card.save(study.with_name("old.json"))
    study.write_text('start_from = "old.json"\n' + study.read_text())
    edited = obligor.edit(study).place("income", "missing", 0).optimise("utilisation")
    edited = edited.take_out("inquiries").save().merge("purpose", 0).save()
    assert obligor.build(study).card.table().equals(edited.card.table())


def test_the_card_on_screen_includes_reject_inference(study, editor, book, assert_builds):
    book.filter(pl.col("utilisation") > 0.6).drop("bad").write_parquet(
        study.with_name("no.parquet")
    )
    study.write_text(study.read_text() + '[rejects]\ndata = "no.parquet"\nuplift = 3\nuplifts = 3')
    edited = obligor.edit(study).merge("income", 0).save()
    assert edited.card.base != editor.merge("income", 0).card.base
    assert_builds(study, edited.card)


@pytest.mark.parametrize("outcome", ['label = "dpd30_within_mob6"', "[behaviour]"])
def test_outcomes_from_a_payment_history_build_to_the_same_card(tmp_path, assert_builds, outcome):
    book = obligor.simulate.book(120, months=26, seed=5)
    book.panel.write_parquet(tmp_path / "pay.parquet")
    book.loans.drop("true_pd").write_parquet(tmp_path / "loans.parquet")
    panel = {"data": "pay.parquet", "loans": "loans.parquet", **book.columns}
    study = tmp_path / "study.toml"
    study.write_text(
        f"{outcome}\n" + tomlkit.dumps({"panel": panel, "evidence": {"resamples": 100}})
    )
    editor = obligor.edit(study)
    name = editor.columns().filter(kind="number")["column"][0]
    assert_builds(study, editor.add_cut(name, 0.25).save().card)


def test_a_column_whose_type_depends_on_its_settings_is_read_again(book, tmp_path, assert_builds):
    book.with_columns(pl.col("term").cast(pl.String)).write_csv(tmp_path / "loans.csv")
    study = tmp_path / "study.toml"
    study.write_text('data = "loans.csv"\ntarget = "bad"\n[bins.term]\ngroups = [[36], [60]]')
    editor = obligor.edit(study)
    assert editor.column("term").kind == "text"
    editor = editor.optimise("term").put_in("term").save()
    assert editor.column("term").kind == "number"
    assert_builds(study, editor.card)


def test_a_file_that_changed_on_disk_is_not_overwritten(study, editor):
    theirs = study.read_text() + "# A colleague's note\n"
    study.write_text(theirs)
    edited = editor.merge("income", 0)
    with pytest.raises(ObligorError, match="study.toml has changed on disk"):
        edited.save()
    assert study.read_text() == theirs
    assert list(study.parent.iterdir()) == [study]
    edited.save(study.with_name("mine.toml"))
    assert obligor.edit(study.with_name("mine.toml")).card == edited.card
    with pytest.raises(ObligorError, match="mine.toml"):
        edited.save(study.with_name("mine.toml"))


def test_a_data_file_is_edited_and_saved_as_a_study(book_file, tmp_path, assert_builds):
    editor = obligor.edit(book_file, target="bad").merge("income", 0)
    with pytest.raises(ObligorError, match="Give save a path"):
        editor.save()
    editor.save(tmp_path / "new.toml")
    assert_builds(tmp_path / "new.toml", editor.card)


def test_keywords_cannot_make_the_card_differ_from_the_files(study):
    with pytest.raises(ObligorError, match="Put 'binning' in study.toml"):
        obligor.edit(study, binning={"max_bins": 3})
