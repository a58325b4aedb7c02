"""optbinning, set up as its tutorials do, with both cores."""

from typing import Any

from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression


def binning_process(features: Any, **settings: Any) -> BinningProcess:
    text = [name for name in features if features[name].dtype.kind not in "iuf"]
    return BinningProcess(list(features), categorical_variables=text, n_jobs=2, **settings)


def scorecard(features: Any, **settings: Any) -> Scorecard:
    return Scorecard(
        binning_process(features, **settings),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
