"""The whole score beside the exact one: their distributions, normality and agreement."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from obligor.arrays import Floats
from obligor.data.loans import Outcomes
from obligor.data.names import STAGE
from obligor.engine import Batch
from obligor.metrics.bands import band_edges, in_bands
from obligor.metrics.stability import psi_of_counts
from obligor.validation.scored import Scored, labelled, stacked

SCORES = ("score", "score_exact")
# Exact scores are counted in this many steps per PDO, which keeps the summary small.
_STEPS_PER_PDO = 2000
_HISTOGRAM_BARS = 50
_QUANTILES = np.concatenate([[0.001, 0.005], np.arange(1, 100) / 100, [0.995, 0.999]])


@dataclass(frozen=True)
class _Pairs:
    """Good and bad weight for each pair of scores."""

    weights: pl.DataFrame
    largest_gap: float

    def __add__(self, other: "_Pairs") -> "_Pairs":
        both = pl.concat([self.weights, other.weights])
        return _Pairs(both.group_by(SCORES).sum(), max(self.largest_gap, other.largest_gap))

    def along(self, score: str) -> tuple[Floats, Floats, Floats]:
        """One score's levels, ascending, with the good and bad weight at each."""
        sums = self.weights.group_by(score).sum().sort(score)
        return (
            sums[score].cast(pl.Float64).to_numpy(),
            sums["goods"].to_numpy(),
            sums["bads"].to_numpy(),
        )


def two_score_tables(scored: Scored, pdo: float, bands: int) -> dict[str, pl.DataFrame]:
    """`score_distribution`, `score_quantiles` and `score_agreement`, by stage."""
    step = pdo / _STEPS_PER_PDO

    def summarise(batch: Batch) -> _Pairs:
        outcomes, exact = Outcomes.of(batch), batch["score_exact"]
        mass = np.ones(len(batch)) if outcomes.mass is None else outcomes.mass
        columns = {"goods": mass * ~outcomes.bad, "bads": mass * outcomes.bad}
        pairs = pl.DataFrame(
            {"score": batch["score"], "score_exact": (exact / step).round() * step, **columns}
        )
        gap = np.abs((batch["score"] - exact).to_numpy()).max(initial=0)
        return _Pairs(pairs.group_by(SCORES).sum(), float(gap))

    stages = scored.by(STAGE, SCORES, summarise)
    train = next(iter(stages.values()))
    low, high = np.quantile(train.along("score")[0], [0, 1])
    width = max(1, round((high - low) / _HISTOGRAM_BARS))
    tables: dict[str, list[pl.DataFrame]] = {
        "score_distribution": [],
        "score_quantiles": [],
        "score_agreement": [],
    }
    for stage, pairs in stages.items():
        for score in SCORES:
            tables["score_distribution"].append(
                labelled(_histogram(pairs, score, width), stage=stage, score=score)
            )
            tables["score_quantiles"].append(
                labelled(_quantiles(pairs, score), stage=stage, score=score)
            )
        shifts = {f"psi_{score}": _psi(train, pairs, score, bands) for score in SCORES}
        tables["score_agreement"].append(
            pl.DataFrame({"stage": stage, **_agreement(pairs), **shifts})
        )
    return {name: table.fill_nan(None) for name, table in stacked(tables).items()}


def _histogram(pairs: _Pairs, score: str, width: int) -> pl.DataFrame:
    """Shares of the goods, of the bads and of all. A bar holds the scores that round into it."""
    start = ((pl.col(score) + 0.5) // width * width).cast(pl.Int64).alias("from")
    bars = pairs.weights.group_by(start).agg(pl.sum("goods", "bads")).sort("from")
    loans = pl.col("goods") + pl.col("bads")
    return bars.select(
        "from",
        to=pl.col("from") + width - 1,
        good_share=pl.col("goods") / pl.sum("goods"),
        bad_share=pl.col("bads") / pl.sum("bads"),
        share=loans / loans.sum(),
    )


def _quantiles(pairs: _Pairs, score: str) -> pl.DataFrame:
    """The score's quantiles beside those of a normal with its mean and deviation."""
    levels, goods, bads = pairs.along(score)
    shares = (goods + bads) / (goods + bads).sum()
    mean = shares @ levels
    normal = np.array([NormalDist().inv_cdf(each) for each in _QUANTILES])
    return pl.DataFrame(
        {
            "quantile": _QUANTILES,
            "value": levels[shares.cumsum().round(12).searchsorted(_QUANTILES)],
            "normal": mean + np.sqrt(shares @ (levels - mean) ** 2) * normal,
        }
    )


def _agreement(pairs: _Pairs) -> dict[str, float]:
    weight = (pairs.weights["goods"] + pairs.weights["bads"]).to_numpy()
    values = [pairs.weights[score].cast(pl.Float64).to_numpy() for score in SCORES]
    ranks = []
    for score, own in zip(SCORES, values, strict=True):
        levels, goods, bads = pairs.along(score)
        ranks.append(((goods + bads).cumsum() - (goods + bads) / 2)[levels.searchsorted(own)])
    return {
        "pearson": _correlation(*values, weight=weight),
        "spearman": _correlation(*ranks, weight=weight),
        "largest_gap": pairs.largest_gap,
    }


def _correlation(*columns: Floats, weight: Floats) -> float:
    x, y = (each - np.average(each, weights=weight) for each in columns)
    spread = np.sqrt((weight @ x**2) * (weight @ y**2))
    return round(float(weight @ (x * y) / spread), 10) if spread > 0 else np.nan


def _psi(train: _Pairs, other: _Pairs, score: str, bands: int) -> float:
    """On bands that are frozen on the train loans."""
    (levels, *weights), (other_levels, *other_weights) = train.along(score), other.along(score)
    edges = band_edges(levels, np.add(*weights), bands)
    return psi_of_counts(
        in_bands(levels, np.add(*weights), edges),
        in_bands(other_levels, np.add(*other_weights), edges),
    )
