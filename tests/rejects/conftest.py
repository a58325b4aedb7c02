from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import obligor

FEATURES = ["income", "bureau_score", "utilisation", "inquiries", "term", "home"]


@dataclass
class Lender:
    accepts: pl.DataFrame
    rejects: pl.DataFrame
    recipe: dict

    def infer(self, rejects=None, accepts=None, section=None, **settings):
        return obligor.infer_rejects(
            self.accepts if accepts is None else accepts,
            self.rejects if rejects is None else rejects,
            "bad",
            rejects={"uplifts": [], **(section or {})},
            **self.recipe | settings,
        )


@pytest.fixture(scope="session")
def lender():
    """Declines follow the true risk, with noise, so accepts and rejects overlap."""
    table = obligor.simulate.loans(7000, seed=3)
    worry = table["true_pd"].log() + np.random.default_rng(0).normal(0, 0.9, len(table))
    declined = worry > worry.quantile(0.7)
    table = table.select("funded_on", *FEATURES, "sex", "bad")
    recipe = {"features": FEATURES, "bins": {"bureau_score": {"special": [-999]}}}
    return Lender(table.filter(~declined), table.filter(declined).drop("bad"), recipe)
