"""Turn a study's knock-outs into rules of the card."""

from collections.abc import Iterator, Sequence

import numpy as np

from obligor.arrays import Ints
from obligor.card.model import Card
from obligor.card.policy import Knockout
from obligor.card.rules import InCategories, InRange, IsCode, IsMissing, Rule, Test
from obligor.data import vocabulary
from obligor.data.column_type import BOOLEANS
from obligor.data.text import cell_text, clean
from obligor.engine import Batch
from obligor.errors import ObligorError, quoted
from obligor.policy.book import Applicants
from obligor.study.policy import KnockoutSettings
from obligor.study.reading import Kind


def knockout(settings: KnockoutSettings, name: str, kind: Kind, codes: Sequence[float]) -> Knockout:
    """A special code is not a number, so it is declined only if `values` lists it."""
    where = f"The knock-out on {quoted(name)}"
    if kind == "date":
        raise ObligorError(f"{where} tests a date. Derive months_between, and test that.")
    passing: list[Test] = []
    declining: list[Test] = [IsMissing(input=name)] if settings.missing else []
    texts = [clean(cell_text(value)) for value in settings.values]
    if None in texts:
        raise ObligorError(f"{where} lists a blank among its values. Set missing = true.")
    values = [text for text in texts if text]
    ranges: list[Test] = []
    if kind == "number":
        try:
            listed = [float(value) + 0.0 for value in values]
            declining += [IsCode(input=name, value=value) for value in listed]
        except ValueError:
            raise ObligorError(f"{where} lists text, but the column holds numbers.") from None
        passing += [IsCode(input=name, value=code) for code in codes if code not in listed]
        ranges += [InRange(input=name, high=settings.below)] if settings.below is not None else []
        ranges += (
            [InRange(input=name, low=settings.at_least)] if settings.at_least is not None else []
        )
    elif settings.below is not None or settings.at_least is not None:
        raise ObligorError(f"{where} has below or at_least, but the column holds categories.")
    elif values:
        if kind == "boolean":
            values = [cell_text(BOOLEANS.get(value.lower(), value)) for value in values]
        declining.append(InCategories(input=name, values=tuple(values)))
    ordered = [(declining, 1), (passing if ranges else [], 0), (ranges, 1)]
    rules = [Rule(when=(test,), bin=bin_) for tests, bin_ in ordered for test in tests]
    return Knockout(reason=settings.reason, rules=(*rules, Rule(when=(), bin=0)))


def knockout_notes(card: Card, applicants: Applicants) -> Iterator[str]:
    """On knock-outs that may be unlawful, unusable at the decision, or misspelt."""
    if not (card.policy and card.policy.knockouts):
        return
    code = applicants.coder(card)

    def declined(batch: Batch) -> Ints:
        pairs = zip(card.compiled.knockouts, code(batch).knockout_cells, strict=True)
        return np.array([coder.bins[cells].sum() for coder, cells in pairs], dtype=np.int64)

    for each, rows in zip(card.policy.knockouts, applicants.rows.fold(declined), strict=True):
        name = each.rules[0].when[0].input
        where = f"The knock-out on {quoted(name)}"
        if attribute := vocabulary.protected_attribute(name):
            yield f"{where} uses a protected attribute: {attribute}."
        elif vocabulary.after_lending_word(name):
            yield f"{where} seems to be known only after lending."
        if not rows:
            yield (
                f"{where} declines none of the training loans. Unless it was already in force, "
                "check its values and units."
            )
