from html import unescape

import numpy as np
import polars as pl
import pytest

import obligor
from obligor.report.formats import percent, whole

HOSTILE = "</script><b>{{7*7}}"
SECTIONS = "summary data assumptions selection card ranking calibration scores contributions comparison policy calculator limits"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def demo(folders):
    return obligor.demo(folders / "demo")


@pytest.fixture(scope="module")
def lending_club(folders, books):
    book = books["Lending Club"]
    return obligor.build(book.path, folders / "club", **book.outcome, date="issue_d")


@pytest.fixture(params=["demo", "lending_club"])
def built(request):
    return request.getfixturevalue(request.param)


def figure(page, box, name):
    return page.locator(f"[data-test={box}] [data-figure={name}]").inner_text()


def test_the_slider_switch_and_calculator_give_pythons_numbers(built, open_page, rng):
    report = built.folder / "report.html"
    assert report.stat().st_size < 8_000_000
    page = open_page(report)
    shown = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert [each for each in shown if each in SECTIONS.split()] == SECTIONS.split()

    loans = built.predictions.filter(stage=built.stage)
    money = built.study.policy
    for position in (20, 60):
        page.locator("[data-test=slider] input").fill(str(position))
        cutoff = int(figure(page, "slider", "cutoff"))
        [row] = built.rows("cutoffs", stage=built.stage, cutoff=cutoff)
        assert figure(page, "slider", "expected_loss") == whole(row["expected_loss"])
        if not money.knockouts:
            passed = loans.filter(pl.col("score") >= cutoff)
            assert figure(page, "slider", "approval_rate") == percent(len(passed) / len(loans))
            assert figure(page, "slider", "bad_rate") == percent(passed["bad"].mean(), 2)

    page.locator("[data-test=capacity-switch] label", has_text="20%").click()
    [row] = built.rows("workload", model="card", capacity=0.2)
    assert percent(row["capture"], 2) in page.locator("[data-test=capacity]:visible").inner_text()

    source = obligor.read(built.study.data)
    for index in rng.integers(len(source), size=3):
        told = built.card.explain(source.row(int(index), named=True))
        bins = dict(told.table["characteristic", "bin"].rows())
        for each, choice in zip(
            built.card.characteristics, page.locator("select").all(), strict=True
        ):
            choice.select_option(index=each.labels.index(bins[each.name]))
        result = told.result
        assert figure(page, "calculator", "score") == str(result.score)
        assert figure(page, "calculator", "pd") == percent(result.pd, 2)
        assert figure(page, "calculator", "tier") == f"tier: {result.tier}"
        assert figure(page, "calculator", "position") == percent(told.percentile)
        if not money.knockouts:
            assert figure(page, "calculator", "decision") == result.decision
            assert page.locator("[data-test=reasons] li").all_inner_texts() == list(result.reasons)


def test_each_table_that_is_named_exists(demo, open_page):
    page = open_page(demo.folder / "report.html", java_script_enabled=False)
    links = {each.get_attribute("href") for each in page.locator(".source a").all()}
    assert len(links) > 20
    assert [link for link in links if not (demo.folder / link).is_file()] == []
    assert page.locator("[data-test=table-tiers]").first.is_visible()
    assert not page.locator("[data-test=calculator-box]").is_visible()


def test_it_fits_a_phone_and_prints(demo, open_page):
    page = open_page(demo.folder / "report.html", viewport={"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.pdf().startswith(b"%PDF")
    assert page.locator(".chart:not(.js-plotly-plot)").count() == 0


def test_users_text_stays_text(loans, tmp_path, open_page):
    table = loans.with_columns(pl.col("home").replace({"Rent": "<b>%{x}", "Own": "=1+1"}))
    results = obligor.build(
        table.rename({"home": HOSTILE}),
        tmp_path / "run",
        target="bad",
        title=HOSTILE,
        selection={"keep": [HOSTILE]},
        policy={"tiers": {"scores": [540], "names": [HOSTILE, "@b"]}},
        reasons={"texts": {HOSTILE: "<b>home</b>"}},
    )
    page = open_page(results.folder / "report.html")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    drawn = page.locator("[data-test=characteristic] .js-plotly-plot")
    assert drawn.count() == len(results.card.characteristics)
    first = page.locator("[data-test=characteristic]", has_text=HOSTILE)
    assert "<b>%{x}" in "".join(first.locator("svg text").all_text_contents())
    assert page.locator("b").count() == 0
    assert page.title() == HOSTILE
    for path in (results.folder / "tables").iterdir():
        cells = pl.read_csv(path).select(pl.col(pl.String))
        assert not any(column.str.contains("^[=+@-]").any() for column in cells), path.name


class TestABadModelGetsAReportThatSaysSo:
    @staticmethod
    def first_screen(table, tmp_path, **settings):
        results = obligor.build(table, tmp_path / "run", target="bad", date="funded_on", **settings)
        levels = dict(results.tables["verdicts"]["topic", "level"].rows())
        page = (results.folder / "report.html").read_text()
        return levels, page[page.index('id="summary"') : page.index('id="data"')]

    @pytest.fixture
    def late(self, loans):
        return pl.col("funded_on") >= loans["funded_on"].quantile(0.8)

    def test_noise(self, loans, rng, tmp_path):
        table = loans.select("funded_on", "bad", noise=rng.normal(size=len(loans)))
        forced = {"selection": {"keep": ["noise"]}, "bins": {"noise": {"cuts": [-1, 0, 1]}}}
        levels, text = self.first_screen(table, tmp_path, **forced)
        assert levels["ranking"] == "problem"
        assert "too poorly to recommend" in text
        assert "Recommended cut-off" not in text

    def test_miscalibrated(self, loans, late, rng, tmp_path):
        worse = pl.col("bad").cast(bool) | (late & pl.Series(rng.random(len(loans)) < 0.1))
        levels, text = self.first_screen(loans.with_columns(bad=worse), tmp_path)
        assert levels["calibration"] == "problem"
        assert "too low" in text

    def test_drifted(self, loans, late, tmp_path):
        table = loans.with_columns(pl.col("bureau_score") - 90 * late)
        levels, text = self.first_screen(table, tmp_path)
        assert levels["stability"] == "problem"
        assert "have shifted" in text


def test_results_and_charts_show_in_a_notebook(demo):
    assert f"{demo.metric('gini'):.3f}" in demo._repr_html_()
    drawn = obligor.charts.roc_chart(demo.tables["curves"].filter(model="card")).figure()
    assert {trace.name for trace in drawn.data} >= {"train", "test"}


def test_the_two_scores_against_scipy(demo):
    from scipy import stats

    loans = demo.predictions.filter(stage="test")
    whole_score, exact = loans["score"].to_numpy(), loans["score_exact"].to_numpy()
    [row] = demo.rows("score_agreement", stage="test")
    assert row["pearson"] == pytest.approx(stats.pearsonr(whole_score, exact)[0], abs=1e-6)
    assert row["spearman"] == pytest.approx(stats.spearmanr(whole_score, exact)[0], abs=1e-6)
    assert row["largest_gap"] == np.abs(whole_score - exact).max()


def test_sentences_stay_true_of_weights_counts_and_a_given_cutoff(loans, rng, tmp_path):
    table = loans.with_columns(W=rng.uniform(1, 9, len(loans)), n=3)
    money = {"cutoff": 100, "lgd": 0.455, "ead": 1_500_000}
    obligor.build(table, tmp_path / "run", target="bad", weight="W", count="n", policy=money)
    page = unescape((tmp_path / "run" / "report.html").read_text())
    for said in ("The study's cut-off: 100", "declines none", "45.5%", "1,500,000", "'W' as the"):
        assert said in page
    assert "equal to a train row" not in page


def test_one_weighted_loan_at_the_end_of_a_list_is_no_tie(rng):
    table = {"bad": np.arange(200) % 4 == 0, "p": rng.random(200), "w": rng.uniform(1, 9, 200)}
    results = obligor.validate(table, target="bad", pd="p", weight="w")
    assert {row["tied"] for row in results.rows("workload", model="p")} == {0}


def test_a_holdout_never_shows_drift(loans):
    results = obligor.build(
        loans.head(2000), target="bad", evidence={"psi_investigate": 0.001, "confidence": 0.51}
    )
    assert any(row["band"] == "investigate" for row in results.rows("stability"))
    assert "mov" not in results.rows("verdicts", topic="stability")[0]["text"]


def test_isotonic_ties_do_not_hide_how_the_scores_rank(loans):
    results = obligor.build(
        loans.head(6000),
        target="bad",
        calibration={"method": "isotonic"},
        stages={"calibrate_share": 0.02},
    )
    [verdict] = results.rows("verdicts", topic="ranking")
    assert f"{results.metric('gini', model='raw'):.2f} by its scores" in verdict["text"]
