"""The bins of several features, as `fit_bins` returns them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from obligor.binning.binned import Binned
from obligor.card.table import BIN_COLUMNS, DETAIL_COLUMNS, bin_rows
from obligor.data.names import Names
from obligor.errors import ObligorError, counted, quoted

_SUMMARY_COLUMNS = {
    "characteristic": pl.String,
    "bins": pl.Int64,
    "iv": pl.Float64,
    "gini": pl.Float64,
    "shape": pl.String,
    "notes": pl.String,
}


@dataclass(frozen=True, repr=False)
class Bins:
    """Every candidate's bins, strongest first."""

    features: Mapping[str, Binned]
    held_out: Mapping[str, str]
    """Columns that were not binned, each with its reason."""

    def __iter__(self) -> Iterator[str]:
        return iter(self.features)

    def __getitem__(self, name: str) -> Binned:
        if held := Names(self.held_out, "").get(name):
            raise ObligorError(
                f"{quoted(held)} was not binned: {self.held_out[held]} "
                "List it in features to make it a candidate."
            )
        return self.features[Names(self.features, "The binning").find(name, "characteristic")]

    def __repr__(self) -> str:
        held = f", {len(self.held_out)} held out" * bool(self.held_out)
        return f"<Bins: {counted(len(self.features), 'characteristic')}{held}>"

    def table(self, name: str | None = None) -> pl.DataFrame:
        """A row per bin, with counts, bad rate, WOE and IV, for one characteristic or all."""
        chosen = self.features.values() if name is None else [self[name]]
        rows = [row for b in chosen for row in bin_rows(b.name, b.rules, b.evidence())]
        return pl.DataFrame(rows, BIN_COLUMNS | DETAIL_COLUMNS)

    def summary(self) -> pl.DataFrame:
        """A row per characteristic, with its IV, Gini, shape and notes."""
        rows = [
            (b.name, int(b.filled.sum()), b.iv, b.gini, b.shape, " ".join(b.notes))
            for b in self.features.values()
        ]
        return pl.DataFrame(rows, _SUMMARY_COLUMNS, orient="row")

    def plot(self, name: str) -> Any:
        """A Plotly figure of one characteristic's loans and bad rate by bin."""
        from obligor.report.charts.bins import bin_chart

        return bin_chart(self.table(name)).figure()

    def _repr_html_(self) -> str:
        from obligor.report.notebook import notebook_html

        return notebook_html("bins", bins=self)
