import polars as pl

import obligor

HOSTILE = "</script><b>{{7*7}}"


def test_the_page_draws_offline_and_users_text_stays_text(loans, tmp_path, open_page):
    table = loans.with_columns(pl.col("home").replace("Rent", "<b>%{x}")).rename({"home": HOSTILE})
    results = obligor.build(table, tmp_path / "run", target="bad", selection={"keep": [HOSTILE]})
    page = open_page(results.folder / "report.html")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("[data-test=characteristic] .js-plotly-plot").count() == len(
        results.card.characteristics
    )
    first = page.locator("[data-test=characteristic]", has_text=HOSTILE)
    assert "<b>%{x}" in "".join(first.locator("svg text").all_text_contents())
    assert page.locator("b").count() == 0
    assert (
        f"{results.metric('gini', 'holdout'):.3f}"
        in page.locator("[data-test=summary]").inner_text()
    )
