import tomllib
from contextlib import ExitStack

import numpy as np
import polars as pl
import pytest

import obligor


class Bench:
    """A workbench in a browser. Each action waits for the refitted card."""

    def __init__(self, page, running):
        self.page, self.running = page, running
        self.page.wait_for_selector("[data-test=terms]")
        self.settle()

    def settle(self):
        self.page.wait_for_selector("body:not([data-busy]):not([data-refitting])")

    def press(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)
            self.page.wait_for_selector("body:not([data-busy])")
        self.settle()

    def type(self, key, text):
        self.press(key)
        self.page.keyboard.insert_text(text)
        self.press("Enter")

    def click(self, selector):
        self.page.locator(selector).first.click()
        self.settle()

    def drag(self, source, target):
        self.page.locator(source).first.drag_to(self.page.locator(target).first, force=True)
        self.settle()

    def text(self, part):
        return self.page.inner_text(f"[data-test={part}]")

    def column(self, name):
        return self.running.editor.column(name)

    def card(self):
        """The points on screen: characteristic, bin and points."""
        self.click("[data-do=points]")
        lines = self.page.locator("#points tbody td:first-of-type .line").evaluate_all(
            "lines => lines.map(l => [l.closest('tr').cells[0], ...l.children].map(e => e.textContent))"
        )
        self.press("Escape")
        return [(name, bin_, int(points.replace("−", "-"))) for name, bin_, points in lines]


@pytest.fixture
def open_bench(browser):
    """A script error, or a request to anywhere but the workbench, fails the test."""
    faults = []

    def opened(editor, width=1440):
        running = stack.enter_context(obligor.workbench.start(editor))
        context = stack.enter_context(browser.new_context(viewport={"width": width, "height": 900}))
        page = context.new_page()
        page.on("console", note_error)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith(running.url) or faults.append(r.url))
        page.goto(running.url)
        return Bench(page, running)

    def note_error(message):
        if message.type == "error" and "status of 422" not in message.text:  # a refusal
            faults.append(message.text)

    with ExitStack() as stack:
        yield opened
    assert faults == []


def test_lending_club_is_edited_saved_and_rebuilt(books, open_bench, cli, tmp_path):
    study = tmp_path / "study.toml"
    obligor.init(books["Lending Club"].path, study, target="loan_status")
    comments = [line for line in study.read_text().splitlines() if "#" in line]
    bench = open_bench(obligor.edit(study))
    before = bench.card()

    bench.click("#columns [data-show=annual_inc]")
    cuts = bench.column("annual_inc").cuts
    bench.drag(".cut >> nth=-1", ".cell:not(.apart) >> nth=-4")
    assert bench.column("annual_inc").cuts[-1] > cuts[-1]
    bench.click("[data-key='merge 0']")
    bench.page.select_option("[data-key='place missing']", "riskiest")
    bench.type("r", "Too few blanks to trust")
    bench.click("#columns [data-show=purpose]")
    bench.drag("[data-category=wedding]", "tr[data-bin='1'] .n")
    assert "wedding" in bench.column("purpose").groups[1]
    bench.click("#columns [data-show=addr_state]")
    bench.click("[data-action=take_out]")
    on_screen, gini = bench.card(), bench.text("gini-holdout")
    assert on_screen != before

    bench.click("#save")
    bench.page.fill("#changes [data-reason=purpose]", "Like holidays")
    bench.page.fill("#changes [data-reason=addr_state]", "A proxy for race")
    bench.click("[data-test=confirm]")
    assert bench.text("message").startswith("Saved.")
    assert [line for line in study.read_text().splitlines() if "#" in line] == comments

    assert cli("build", study, "--out", "run").code == 0
    built = obligor.load(tmp_path / "run/card.json").table()
    assert built.select("characteristic", "bin", "points").rows()[1:] == on_screen[1:]
    assert built["points"][0] == on_screen[0][2]
    metrics = pl.read_csv(tmp_path / "run/tables/metrics.csv")
    holdout = metrics.filter(model="card", stage="holdout", metric="gini")["value"].item()
    assert f"looked at\n{holdout:.3f}" in gini
    report = (tmp_path / "run/report.html").read_text()
    for reason in ("Too few blanks to trust", "Like holidays", "A proxy for race"):
        assert reason in report


def test_every_edit_is_made_by_keyboard(open_bench, editor, study):
    bench = open_bench(editor.set_cuts("income", [25_000, 60_000]))
    bench.type("/", "income")
    bench.type("a", "40000")
    assert bench.column("income").cuts == (25_000, 40_000, 60_000)
    bench.press("Escape c ArrowDown ArrowRight")
    assert 40_000 < bench.column("income").cuts[1] < 60_000
    bench.type("Enter", "45000")
    bench.press("Escape b m")
    assert bench.column("income").cuts == (45_000, 60_000)
    bench.press("Control+z Control+z Control+Shift+z")
    assert bench.column("income").cuts == (25_000, 45_000, 60_000)
    bench.press("b s")
    assert len(bench.column("income").cuts) == 4

    bench.type("a", "lots")
    assert "'lots' is not a number" in bench.text("message")
    bench.press("Escape o")
    assert not bench.column("income").is_locked
    bench.press("l")
    assert bench.column("income").is_locked
    bench.press("e ArrowDown ArrowDown Enter Escape h ArrowDown ArrowDown ArrowDown Enter Escape")
    settings = bench.column("income").job.settings
    assert (settings.join, settings.shape) == ({"missing": "riskiest"}, "descending")
    bench.type("r", "Agreed with audit")

    bench.type("/", "home")
    assert set(bench.column("home").groups[0]) == {"Own", "Mortgage"}
    bench.press("c ArrowDown")
    assert "Own" in bench.column("home").groups[1]
    bench.press("x Control+s")
    bench.page.keyboard.insert_text("Weak")
    bench.press("Enter Enter")
    saved = tomllib.loads(study.read_text())
    assert saved["selection"] == {"keep": [], "drop": ["home"]}
    assert [each["reason"] for each in saved["changes"]] == ["Agreed with audit", "Weak"]


def test_unsaved_edits_are_guarded(open_bench, editor, study):
    bench = open_bench(editor)
    bench.press("l")
    bench.type("r", "Stable")
    study.write_text(theirs := study.read_text() + "# A colleague's note\n")
    bench.press("Control+s")
    assert "changed on disk" in bench.text("message")
    assert study.read_text() == theirs
    with bench.page.expect_download() as download:
        bench.click("#conflict a")
    assert "Stable" in download.value.path().read_text()
    with bench.page.expect_event("dialog") as asked:
        bench.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()


def test_names_stay_text_and_the_page_fits_a_phone(open_bench, book):
    odd = "<img src=x> \"'#% {{7}}"
    loans = book.select(
        "bad", "funded_on", "income", pl.col("purpose").replace("Car", odd).alias(odd)
    )
    editor = obligor.edit(loans, target="bad", date="funded_on").put_in(odd, reason=odd)
    bench = open_bench(editor, width=390)
    bench.type("/", "img")
    assert bench.page.inner_text("#column h2") == odd
    bench.page.get_by_role("button", name=odd, exact=True).and_(bench.page.locator(".chip")).focus()
    bench.press("n")
    assert (odd,) in bench.column(odd).groups
    bench.page.wait_for_selector("#periods .scatterlayer .trace")
    point = bench.page.locator("#periods .point").first
    assert point.evaluate("point => getComputedStyle(point).translate") == "none"
    label = '"<img src=x> ""\'#% {{7}}"'  # in quotes, since it holds one
    assert any(bin_ == label for _, bin_, _ in bench.card())
    assert bench.page.locator("img").count() == 0
    assert bench.page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_joint_card_with_a_two_way_characteristic(open_bench, rng, tmp_path, assert_builds):
    a, b, c = rng.normal(size=(3, 6000)).round(2)
    bad = rng.random(6000) < 1 / (1 + np.exp(2 - 0.4 * a - c - np.sign(a * b)))
    pl.DataFrame({"a": a, "b": b, "c": c, "bad": bad}).write_parquet(tmp_path / "loans.parquet")
    study = tmp_path / "study.toml"
    study.write_text('data = "loans.parquet"\ntarget = "bad"\ninteractions = 1')
    bench = open_bench(obligor.edit(study))
    bench.click("[data-test=terms] button:has-text('×')")
    assert "is a two-way characteristic" in bench.text("on-card")
    bench.type("/", "c")
    own = next(each for each in bench.running.editor.card.characteristics if each.name == "c")
    bench.click("[data-action=adopt]")
    assert bench.column("c").binned.rules == own.rules
    bench.press("b m")
    assert "other bins" not in bench.text("on-card")
    bench.press("Control+s Enter Enter")
    assert "cuts" in study.read_text()
    assert_builds(study, bench.running.editor.card)
