"""Weights of evidence as a scikit-learn transformer."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from obligor.binning.result import Bins
from obligor.card.inputs import measured_inputs
from obligor.card.model import Card
from obligor.card.parts import Bin, Characteristic
from obligor.card.scoring import table_coder
from obligor.data.frames import is_pandas
from obligor.data.table import open_table
from obligor.engine import collect
from obligor.fitting.candidates import find_candidates
from obligor.fitting.prepare import prepare
from obligor.sklearn.estimator import BinningEstimator
from obligor.study.reading import Reading
from obligor.study.settings import Recipe


class WoeEncoder(OneToOneFeatureMixin, TransformerMixin, BinningEstimator):  # type: ignore[misc]
    """Replace each value by its bin's WOE = ln(share of goods / share of bads).

    `bad` is the label that means bad, by default the later of the two. The other parameters are
    those of `obligor.fit_bins`, and None is its default. `bins_` holds the fitted bins.
    """

    def __init__(
        self,
        *,
        max_bins: int | None = None,
        min_share: float | None = None,
        shape: str | None = None,
        special: Iterable[float] | None = None,
        binning: Mapping[str, Any] | None = None,
        bins: Mapping[str, Mapping[str, Any]] | None = None,
        bad: Any = None,
    ) -> None:
        self.max_bins, self.min_share, self.shape = max_bins, min_share, shape
        self.special, self.binning, self.bins, self.bad = special, binning, bins, bad

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        table, settings = self._loans(X, y, sample_weight)
        prepared = prepare(table, Recipe.checked(settings))
        found, loans = find_candidates(prepared, prepared.loans).bins, prepared.loans
        self.bins_ = Bins({name: found[name] for name in self._names}, {})
        # A card without points reads and bins new rows exactly as scoring would.
        self._card = Card(
            inputs=tuple(measured_inputs(self._names, loans.types, loans.rows)),
            characteristics=tuple(
                Characteristic(name=b.name, rules=b.rules, bins=(Bin(points=0),) * len(b.woe))
                for b in self.bins_.features.values()
            ),
        )
        return self

    def transform(self, X: Any) -> Any:
        """An array, or for a pandas table a pandas one with the same index."""
        check_is_fitted(self, "bins_")
        table, card = open_table(self._table(X), Reading()), self._card.compiled
        cells = table_coder(card, table, Reading())[0](collect(table.rows)).cells
        parts = zip(self.bins_.features.values(), card.terms, cells, strict=True)
        woe = np.column_stack([b.woe[term.coder.bins][own] for b, term, own in parts])
        return type(X)(woe, X.index, self.get_feature_names_out()) if is_pandas(X) else woe
