import polars as pl
import pytest

import obligor
from obligor.simulate import applicants

FEATURES = ["bureau_score", "utilisation", "income", "inquiries", "months_employed", "home", "term"]


@pytest.fixture(scope="session")
def development():
    return obligor.simulate.loans(20_000, seed=2).select(*FEATURES, "channel", "bad")


@pytest.fixture(scope="session")
def plain_card(development):
    """Without a policy."""
    bins = {"bureau_score": {"special": -999}}
    keep = {"keep": FEATURES}
    return obligor.fit(development, "bad", features=FEATURES, bins=bins, selection=keep)


@pytest.fixture(scope="session")
def used_card(plain_card, development):
    return obligor.policy.choose(plain_card, development, approval_rate=0.7)


@pytest.fixture(scope="session")
def history(used_card):
    """Applicants under the card's cut-off. `truth` is the outcome that each would have had."""

    def made(per_month=2000, months=8, trouble=None, seed=0):
        table = applicants(per_month, months, seed=seed, trouble=trouble)
        scored = used_card.score(table, reasons=1)
        return table.hstack(scored).with_columns(
            month=pl.col("applied_on").dt.strftime("%Y-%m"),
            truth="bad",
            bad=pl.when(pl.col("decision") != "decline").then("bad"),
        )

    return made


@pytest.fixture(scope="session")
def calm(history):
    return history()


@pytest.fixture(scope="session")
def watch(used_card):
    def run(table, card=used_card, **settings):
        return obligor.monitor(card, table, **{"date": "applied_on", "target": "bad", **settings})

    return run


@pytest.fixture(scope="session")
def watched(watch, calm):
    return watch(calm)
