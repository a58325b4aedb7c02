import numpy as np
import polars as pl
import pytest

import obligor


@pytest.fixture(scope="session")
def applicants():
    """Group B mostly lives in the east, where loans do worse. Its own risk is no higher."""
    rng, size = np.random.default_rng(5), 6000
    race = rng.choice(["A", "B", "C"], size, p=[0.6, 0.3, 0.1])
    east = rng.random(size) < np.where(race == "B", 0.8, 0.15)
    bureau, debt = rng.normal(size=(2, size))
    log_odds = -2 - 0.8 * bureau + 0.5 * debt + 1.1 * east
    columns = {"race": race, "area": np.where(east, "east", "west"), "bureau": bureau, "debt": debt}
    return pl.DataFrame(columns).with_columns(bad=rng.random(size) < 1 / (1 + np.exp(-log_odds)))


@pytest.fixture(scope="session")
def fitted(applicants):
    return obligor.fit(applicants, "bad")


@pytest.fixture(scope="session")
def review(applicants, fitted):
    return obligor.fair_lending(fitted, applicants, target="bad", cutoff=525)


@pytest.fixture
def typed_card(tmp_path):
    """A card from rows of characteristic, bin and points."""

    def load(*rows):
        path = tmp_path / "typed.csv"
        pl.DataFrame(rows, ["characteristic", "bin", "points"], orient="row").write_csv(path)
        return obligor.load(path)

    return load
