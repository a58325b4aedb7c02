"""Collect a program's steps under names that are safe in every format."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count

from obligor.export.program import Among, Case, Const, Kind, Node, Ref, Step

_LONGEST_NAME = 50  # PostgreSQL cuts names at 63 bytes


class Identifiers:
    """Plain ASCII names, which differ in more than letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wish: str) -> str:
        """
        >>> names = Identifiers()
        >>> names.new("points_Revenu déclaré"), names.new("points_revenu-declare")
        ('points_Revenu_declare', 'points_revenu_declare_2')
        """
        plain = unicodedata.normalize("NFKD", wish).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", plain)[:_LONGEST_NAME]
        tries = chain([stem], (f"{stem}_{number}" for number in count(2)))
        name = next(each for each in tries if each.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


class Builder:
    """Steps in order, each under the heading that was current when it was added."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.names = Identifiers(taken)
        self.steps: list[Step] = []
        self.section = ""

    def add(self, wish: str, kind: Kind, value: Node, notes: Iterable[str] = ()) -> Ref:
        self.steps.append(Step(self.names.new(wish), kind, value, self.section, tuple(notes)))
        return Ref(self.steps[-1].name, always_known=kind == "integer")

    def holds(self, wish: str, condition: Node) -> Node:
        """A condition that is worked out once. It is kept as 1 or 0, since T-SQL has no flags."""
        return Among(self.add(wish, "integer", Case(((condition, Const(1)),), Const(0))), (1,))
