from datetime import date

import pytest

import obligor

HONEST = ["bureau_score", "utilisation", "inquiries", "income", "amount", "term", "home", "channel"]


@pytest.fixture(scope="session")
def book():
    """Eight years of loans, with their true PDs."""
    table = obligor.simulate.loans(24_000, seed=2, start=date(2014, 1, 1), months=96)
    return table.select("loan_id", "funded_on", *HONEST, "charged_off_on", "bad", "true_pd")


@pytest.fixture(scope="session")
def study():
    """Three stages without overlap, as keywords."""
    return {
        "target": "bad",
        "date": "funded_on",
        "features": HONEST,
        "special": [-999],
        "outcome": {"horizon": 24, "event_date": "charged_off_on", "as_of": "2023-09-30"},
        "stages": {
            "train": ["2014-01-01", "2015-12-31"],
            "calibrate": ["2018-01-01", "2018-09-30"],
            "test": ["2020-10-01", "2021-12-31"],
        },
        "evidence": {"resamples": 100},
    }


@pytest.fixture(scope="session")
def run(book, study, tmp_path_factory):
    """That study, built from a file into a folder."""
    folder = tmp_path_factory.mktemp("three_stages")
    book.write_parquet(folder / "loans.parquet")
    return obligor.build(
        folder / "loans.parquet", folder / "run", **study, compare={"pd": "true_pd"}
    )
