"""Sentences about a build. Each is derived from its results."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from obligor.errors import counted, listed, quoted
from obligor.fitting.screening import AFTER_LENDING, PROTECTED
from obligor.report.formats import fixed
from obligor.validation.results import Build

Level: TypeAlias = Literal["problem", "attention", "good", "note"]
_ORDER = ("problem", "attention", "good", "note")

WEAK_GINI, USUAL_GINIS, SUSPECT_GINI = 0.2, (0.4, 0.65), 0.8
GINI_DROP = 0.1
SUSPECT_IV = 0.5
FEW_BADS = 50


@dataclass(frozen=True)
class Finding:
    """One thing that a reader should know."""

    level: Level
    text: str


def judged_stage(build: Build) -> str:
    """The stage furthest from training that can be measured."""
    return next(s for s in ("test", "holdout", "train") if build.metric("gini", s) is not None)


def build_findings(build: Build) -> list[Finding]:
    """The most serious first."""
    found = [*_ranking(build), *_evidence(build), *_columns(build)]
    return sorted(found, key=lambda finding: _ORDER.index(finding.level))


def _ranking(build: Build) -> Iterator[Finding]:
    stage = judged_stage(build)
    gini, train = build.metric("gini", stage) or 0.0, build.metric("gini", "train") or 0.0
    figure = f"Gini {fixed(gini, 2)} on the {stage} loans"
    if gini < WEAK_GINI:
        yield Finding("problem", f"The card barely ranks: {figure}.")
    elif gini > SUSPECT_GINI:
        yield Finding(
            "attention",
            f"The card ranks unusually well: {figure}, where application cards reach "
            f"{USUAL_GINIS[0]:.2f} to {USUAL_GINIS[1]:.2f}. Check that every characteristic is "
            "known before lending.",
        )
    else:
        how = "moderately" if gini < USUAL_GINIS[0] else "well"
        yield Finding("good", f"The card ranks {how}: {figure}.")
    if train - gini >= GINI_DROP:
        yield Finding(
            "attention",
            f"Gini falls from {fixed(train, 2)} on train to {fixed(gini, 2)} on {stage}.",
        )


def _evidence(build: Build) -> Iterator[Finding]:
    if build.no_test_reason:
        yield Finding(
            "attention",
            f"There is no out-of-time evidence, since {build.no_test_reason}. Nothing here shows "
            "that the card holds on later loans.",
        )
    for row in build.tables["stages"].iter_rows(named=True):
        if (fewest := min(row["bads"], row["loans"] - row["bads"])) < FEW_BADS:
            few = counted(fewest, "bad" if fewest == row["bads"] else "good")
            yield Finding("attention", f"The {row['stage']} stage has {few}, too few to rely on.")
    for row in build.tables["exclusions"].iter_rows(named=True):
        yield Finding("note", f"Left out {counted(row['rows'], 'row')}: {row['reason']}.")


def _columns(build: Build) -> Iterator[Finding]:
    held = defaultdict(list)
    coded = []
    for fate in build.card.columns:
        if fate.status == "held out":
            held[fate.step].append(fate.column)
        elif fate.status == "on the card":
            for note in fate.notes:
                if "special code" in note:
                    coded.append(fate.column)
                else:
                    yield Finding("attention", f"{quoted(fate.column)}: {note}")
    if coded:
        yield Finding(
            "attention",
            f"Some values of {listed(coded, 3)} look like special codes, but were binned as "
            "numbers. The notes on each characteristic name them; declare them in special.",
        )
    strong = [
        fate.column
        for fate in build.card.columns
        if fate.status == "on the card" and (fate.iv or 0) > SUSPECT_IV
    ]
    if strong:
        text = f"IV is above {SUSPECT_IV} for {listed(strong)}: check for leakage."
        yield Finding("note", text)
    for step, why in (
        (AFTER_LENDING, "known only after lending"),
        ("own grade or price", "the lender's own grade or price"),
        (PROTECTED, "protected"),
    ):
        if names := held[step]:
            yield Finding("note", f"Held out as {why}: {listed(names, 5)}.")
