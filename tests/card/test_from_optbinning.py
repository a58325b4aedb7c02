import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import obligor

pytestmark = pytest.mark.filterwarnings("ignore")
FEATURES = ["income", "bureau_score", "utilisation", "months_employed", "home", "purpose"]
PDO = {
    "scaling_method": "pdo_odds",
    "scaling_method_params": {"pdo": 25, "odds": 30, "scorecard_points": 650},
}
MIN_MAX = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}


def fitted(loans, special=None, **options):
    from optbinning import BinningProcess, Scorecard

    table = loans.drop_nulls("bad").to_pandas().astype({"home": object, "purpose": object})
    settings = {"bureau_score": {"special_codes": special}, "purpose": {"cat_cutoff": 0.06}}
    process = BinningProcess(FEATURES, binning_fit_params=settings)
    model = Scorecard(process, LogisticRegression(), **options)
    return model.fit(table[FEATURES], table["bad"].astype(int), metric_special="empirical"), table[
        FEATURES
    ]


@pytest.mark.parametrize(
    ("special", "options"),
    [
        ([-999], PDO),
        ({"no file": [-999], "frozen": -998}, PDO | {"rounding": True, "intercept_based": True}),
        (None, MIN_MAX),
    ],
)
def test_scores_are_equal(loans, special, options):
    model, X = fitted(loans, special, **options)
    card = obligor.import_card(model)
    if not model.rounding:
        assert card.score(X)["pd"].to_numpy() == pytest.approx(
            model.predict_proba(X)[:, 1], abs=1e-8
        )
    X.loc[:20, "home"], X.loc[10:30, "income"] = "never seen", np.nan
    scored = card.score(X)
    assert scored["score_exact"].to_numpy() == pytest.approx(model.score(X), abs=1e-7)
    assert "home: other" in scored["flags"][0]
    if model.rounding:
        assert scored["score"].tolist() == model.score(X).tolist()


def test_a_reversed_or_unfitted_scorecard_is_refused(loans):
    model, _ = fitted(loans, reverse_scorecard=True, **PDO)
    with pytest.raises(obligor.ObligorError, match="riskier applicants higher scores"):
        obligor.import_card(model)
    with pytest.raises(obligor.ObligorError, match="Only a fitted optbinning Scorecard"):
        obligor.import_card(model.binning_process_)
