"""A sentence for the reader, and how serious it is."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Level: TypeAlias = Literal["problem", "attention", "good", "note"]
SERIOUS = ("problem", "attention")
_ORDER = (*SERIOUS, "good", "note")


@dataclass(frozen=True)
class Finding:
    """One thing that a reader should know."""

    level: Level
    text: str


def most_serious_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _ORDER.index(finding.level))
