"""A fitted optbinning Scorecard as a card with the same scores."""

import math
from collections.abc import Iterator
from itertools import cycle, islice, pairwise
from typing import Any

import numpy as np

from obligor.card.model import Card
from obligor.card.parts import PLACES, Bin, Characteristic, Evidence, Input
from obligor.card.rules import InCategories, InRange, IsCode, IsMissing, Rule, Test
from obligor.card.scale import Scale
from obligor.data.text import cell_text, clean
from obligor.errors import ObligorError, quoted

_UNSEEN = "a category never seen"
_WHERE = "The optbinning Scorecard"


def is_optbinning(source: object) -> bool:
    return any(kind.__module__.startswith("optbinning.") for kind in type(source).__mro__)


def from_optbinning(scorecard: Any) -> Card:
    """The card is checked against the Scorecard's own scores, in every bin, before it is given."""
    if getattr(scorecard, "estimator_", None) is None:
        raise ObligorError("Only a fitted optbinning Scorecard can be imported.")
    table, process = scorecard.table(style="detailed"), scorecard.binning_process_
    if "WoE" not in table:
        raise ObligorError(f"{_WHERE} has a continuous target. A card predicts goods and bads.")
    inputs, characteristics, samples = [], [], {}
    for name in process.get_support(names=True).tolist():
        binning, rows = process.get_binned_variable(name), table[table["Variable"] == name]
        is_text = binning.dtype == "categorical"
        inputs.append(
            Input(name=name, kind="text" if is_text else "number", case_sensitive=is_text)
        )
        tests = list(_tests(name, binning, rows["Bin"].tolist()))
        characteristics.append(_characteristic(name, binning, tests, rows.to_dict("records")))
        samples[name] = [value for _, _, values in tests for value in values] + [_UNSEEN] * is_text
    parts = {"inputs": inputs, "characteristics": characteristics}
    base = _points(float(np.ravel(scorecard.intercept_)[0]))
    card = Card.checked(parts | {"base": base}, _WHERE)
    applicants = _applicants(samples, process.variable_names)
    _check_scores(card, scorecard, applicants)
    seen = {name: [v for v in own if v is not _UNSEEN] for name, own in samples.items()}
    scale = _scale(scorecard, _applicants(seen, process.variable_names))
    return card.model_copy(update={"scale": scale})


def _points(exact: float) -> dict[str, Any]:
    return {"points": round(exact), "points_exact": round(exact, PLACES)}


def _tests(name: str, binning: Any, labels: list[Any]) -> Iterator[tuple[Test, int, list[Any]]]:
    """Each test in order, the row of the Scorecard that it leads to, and values that pass it."""

    def categories(values: list[Any]) -> InCategories:
        texts = tuple(clean(cell_text(each), ()) or "" for each in values)
        return InCategories(input=name, values=texts)

    special = binning.special_codes
    groups = list(special.values()) if isinstance(special, dict) else [special]
    ordinary = len(labels) - len(groups) - 1
    yield IsMissing(input=name), len(labels) - 1, [np.nan]
    # A code that is in two groups belongs to the later one.
    for row, group in reversed(list(enumerate(groups, ordinary))):
        for code in [] if group is None else np.ravel(np.array(group, dtype=object)).tolist():
            is_text = binning.dtype == "categorical"
            yield categories([code]) if is_text else IsCode(input=name, value=code), row, [code]
    if binning.dtype == "categorical":
        for row, label in enumerate(labels[:ordinary]):
            values = np.array(label, dtype=object).tolist()
            yield categories(values), row, values
        return
    cuts = [None, *map(float, binning.splits), None]
    for row, (low, high) in enumerate(pairwise(cuts)):
        inside = [math.nextafter(high, -math.inf)] if high is not None else []
        yield InRange(input=name, low=low, high=high), row, [*inside, 0.5 if low is None else low]


def _characteristic(
    name: str, binning: Any, tests: list[tuple[Test, int, list[Any]]], rows: list[dict[str, Any]]
) -> Characteristic:
    used = sorted({row for _, row, _ in tests})
    rules = [Rule(when=(test,), bin=used.index(row)) for test, row, _ in tests]
    bins = [_bin(rows[row]) for row in used]
    if binning.dtype == "categorical":
        unseen = rows[int(binning.transform(np.array([_UNSEEN], object), metric="indices")[0])]
        rules.append(Rule(when=(), bin=len(bins)))
        empty = Evidence(count=0, bads=0, share=0, woe=0, iv=0)
        bins.append(Bin(**_points(unseen["Points"]), flag="other", evidence=empty))
    return Characteristic(name=name, rules=tuple(rules), bins=tuple(bins))


def _bin(row: dict[str, Any]) -> Bin:
    evidence = Evidence(
        count=round(row["Count"]),
        bads=round(row["Event"]),
        share=row["Count (%)"],
        bad_rate=row["Event"] / row["Count"] if row["Count"] else None,
        woe=row["WoE"],
        iv=row["IV"],
    )
    flag = None if row["Count"] else "no_evidence"
    return Bin.checked({**_points(row["Points"]), "flag": flag, "evidence": evidence})


def _applicants(samples: dict[str, list[Any]], names: list[str]) -> Any:
    import pandas as pd

    size = 7 * max(map(len, samples.values()))
    return pd.DataFrame(
        {name: list(islice(cycle(samples.get(name, [np.nan])), size)) for name in names}
    )


def _check_scores(card: Card, scorecard: Any, applicants: Any) -> None:
    inputs = applicants[[each.name for each in card.inputs]]
    ours, theirs = card.score(inputs)["score_exact"].to_numpy(), scorecard.score(applicants)
    if len(wrong := np.flatnonzero(~(np.abs(ours - theirs) < 1e-6))):
        row = wrong[0]
        raise ObligorError(
            f"{_WHERE} cannot be imported with equal scores: it gives {theirs[row]:g}, and the "
            f"card {ours[row]:g}, to {quoted(inputs.iloc[row].to_dict(), 400)}. Look for "
            "categories that differ only in padding, or that are read as blank, such as NA."
        )


def _scale(scorecard: Any, applicants: Any) -> Scale | None:
    """The stated scale, or else the line that its scores and log-odds lie on."""
    good, bad = scorecard.predict_proba(applicants).T
    factor, offset = np.polyfit(np.log(good / bad), scorecard.score(applicants), 1).tolist()
    if not factor > 0:
        raise ObligorError(
            f"{_WHERE} gives riskier applicants higher scores, and on a card higher is safer. Fit "
            'it with scaling_method="pdo_odds" or "min_max", and reverse_scorecard=False.'
        )
    if scorecard.scaling_method == "pdo_odds":
        given = scorecard.scaling_method_params
        return Scale(score=given["scorecard_points"], odds=given["odds"], pdo=given["pdo"])
    if scorecard.rounding:
        return None
    return Scale(score=round(offset, PLACES), odds=1, pdo=round(factor * math.log(2), PLACES))
