"""How log-odds become points: the `[scale]` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from obligor.study.values import Settings


class Scaling(Settings):
    """How log-odds become points."""

    method: Literal["pdo", "linear"] = "pdo"
    """Fix the points to double the odds, or stretch the possible scores over `range`."""
    score: float = Field(600, ge=-100_000, le=100_000)
    """The score at the reference odds."""
    odds: float = Field(50, gt=0)
    """The reference odds, goods to one bad."""
    pdo: float = Field(20, ge=0.1, le=10_000)
    """Points to double the odds."""
    range: tuple[int, int] | None = None
    """Lowest and highest score, such as [300, 850]."""
    base: Literal["row", "spread"] = "row"
    """Show the base points as a row, or spread them over the characteristics."""
    no_evidence: Literal["lowest", "neutral", "error"] = "lowest"
    """What a bin that no training row fell in gets when an applicant falls in it."""

    @model_validator(mode="after")
    def _range_is_usable(self) -> Self:
        if self.range is not None and self.range[0] >= self.range[1]:
            raise ValueError(f"range must run from low to high (got {list(self.range)})")
        if self.method == "linear" and self.range is None:
            raise ValueError('method = "linear" needs a range, such as range = [300, 850]')
        return self
