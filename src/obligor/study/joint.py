"""Settings of a joint fit, in which every bin's points are fitted together."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import Field

from obligor.study.values import Settings

if TYPE_CHECKING:
    from obligor.study.settings import Recipe


class Joint(Settings):
    """How `method = "joint"` fits the points."""

    penalty: float | None = Field(None, ge=1e-3, le=1e9)
    """How hard points are smoothed and shrunk. By default the training rows choose it."""
    woe_share: float = Field(0.1, ge=0, le=1)
    """Points are shrunk toward this share of the WOE fit's. At 0 they are shrunk toward none."""
    recut: bool = True
    """Choose the bins again, given the other characteristics. Manual bins are always kept."""
    max_bins: int = Field(14, ge=2, le=50)
    """Most bins when they are chosen again. Setting `binning.max_bins` alone sets this too."""
    min_gain: float = Field(0.00006, ge=0, le=1)
    """The share of the score's variance that each bin must add."""
    noise_rate: float = Field(0.5, gt=0, le=1)
    """In place of `selection.noise_rate`: weak columns are shrunk here, so more are let in."""
    max_columns: int = Field(60, ge=1, le=300)
    """Columns beyond those of the WOE card are let in, strongest first, up to this many in all."""
    grid: int = Field(6, ge=2, le=8)
    """Most levels on each side of a two-way characteristic."""


def with_implied(values: Any) -> Any:
    """A recipe's values, with the joint settings that others imply."""
    if not isinstance(values, Mapping):
        return values
    if values.get("interactions"):
        values = {"method": "joint", **values}
    binning, joint = values.get("binning"), values.get("joint", {})
    if isinstance(binning, Mapping) and isinstance(joint, Mapping) and "max_bins" in binning:
        values = {**values, "joint": {"max_bins": binning["max_bins"], **joint}}
    return values


def check_method(recipe: "Recipe") -> None:
    """Refuse settings that the method could not honour."""
    bounded = next((name for name, own in recipe.bins.items() if own.is_bounded), None)
    if recipe.method == "woe":
        if asked := (recipe.interactions and "interactions") or (bounded and f"bins.{bounded}"):
            what = "asks for two-way characteristics" if recipe.interactions else "bounds points"
            raise ValueError(f'{asked} {what}, and that needs method = "joint" (got "woe")')
        return
    if {recipe.imbalance.method, *recipe.imbalance.compare} != {"none"}:
        raise ValueError('imbalance treats the regression on WOE. Remove it, or use method = "woe"')
    moving = {
        'scale.method = "linear"': recipe.scale.method == "linear",
        'scale.base = "spread"': recipe.scale.base == "spread",
        'calibration.method = "platt"': recipe.calibration.method == "platt",
        "rejects": getattr(recipe, "rejects", None) is not None,
    }
    if bounded and (setting := next(filter(moving.get, moving), None)):
        raise ValueError(f"{setting} would move the points that bins.{bounded} bounds. Change one")
