import polars as pl
import pytest

import obligor

STUDY = """\
# Our application card.
data = "{data}"
target = "bad"   # written off
date = "funded_on"

[bins.bureau_score]
special = [-999]  # no file at the bureau

# How strict we are.
[selection]
keep = [
    "home",  # the committee wants it
]
"""


@pytest.fixture(scope="session")
def book(loans):
    """The shared loans, with a rare category, blanks among categories, and a constant."""
    row = pl.int_range(pl.len())
    purpose = pl.when(row == 7).then(pl.lit("Ada's yacht")).when(row % 40 > 0).then("purpose")
    return loans.with_columns(purpose=purpose, constant=1)


@pytest.fixture(scope="session")
def book_file(book, tmp_path_factory):
    path = tmp_path_factory.mktemp("book") / "loans.parquet"
    book.write_parquet(path)
    return path


@pytest.fixture
def study(book_file, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(STUDY.format(data=book_file.as_posix()))
    return path


@pytest.fixture
def editor(study):
    return obligor.edit(study)


@pytest.fixture(scope="session")
def assert_builds():
    """Check that building a study gives a card, in all but what a build adds after fitting."""

    def check(study, card):
        later = {"id", "policy", "reasons", "baseline"}
        built = obligor.build(study)
        assert built.card.model_dump(exclude=later) == card.model_dump(exclude=later)
        assert built.card.baseline.bads == card.baseline.bads

    return check
