"""One verdict each on a model's ranking, calibration and stability.

With enough loans any gap is significant, and with few any gap can be chance. So a verdict is
adverse only if the gap is both beyond chance and large enough to matter.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from obligor.card.uplift import accepted_ratio
from obligor.errors import listed, quoted
from obligor.metrics.intervals import Interval
from obligor.report.findings import Level
from obligor.report.formats import estimate, fixed, percent
from obligor.validation.predictions import ACCEPTS_ONLY
from obligor.validation.results import Build, Evidence
from obligor.validation.scored import ALL, CARD, RAW, Model
from obligor.validation.stability import SCORE

WEAK_GINI, USUAL_GINIS, SUSPECT_GINI = 0.2, (0.4, 0.65), 0.8
GINI_DROP = 0.1
FEW_BADS = 50
# How many times too high or too low odds, or a slope, must be to need attention or be a problem.
NOTABLE_RATIO, SERIOUS_RATIO = 1.1, 1.25
# The same for the calibration error, as a share of the bad rate.
NOTABLE_ERROR, SERIOUS_ERROR = 0.1, 0.25

_MOVED = ("investigate", "act")
_DIRECTIONS = {
    "pd": "a higher PD should be riskier",
    "score": "a higher score should be safer",
    "risk": "a higher value should be riskier",
}


@dataclass(frozen=True)
class Verdict:
    """A judgement in a word or two, and the sentence behind it."""

    model: str
    topic: str
    level: Level
    label: str
    text: str


def verdicts(evidence: Evidence) -> list[Verdict]:
    """Three for each judged model, on the judged stage."""
    judges = {"ranking": _ranking, "calibration": _calibration, "stability": _stability}
    return [
        Verdict(model.name, topic, *judge(evidence, model))
        for model in evidence.judged
        for topic, judge in judges.items()
    ]


def verdict_table(evidence: Evidence) -> pl.DataFrame:
    return pl.DataFrame([asdict(each) for each in verdicts(evidence)])


def called(model: str, opening: bool = False) -> str:
    """A model's name in a sentence."""
    return f"{'The' if opening else 'the'} card" if model == CARD else quoted(model)


def on_stage(stage: str) -> str:
    return "" if stage == ALL else f" on the {stage} loans"


def score_gini(evidence: Evidence) -> Interval | None:
    """Where isotonic PDs tie loans that the scores tell apart, the Gini of the scores."""
    tied = isinstance(evidence, Build) and evidence.card.compiled.knots is not None
    return evidence.interval("gini", model=RAW) if tied else None


def _ranking(evidence: Evidence, model: Model) -> tuple[Level, str, str]:
    gini = evidence.interval("gini", model=model.name) or Interval(0.0)
    name = called(model.name, opening=True)
    figure = f"Gini {estimate(gini, 'fixed', 2)}{on_stage(evidence.stage)}"
    if (untied := score_gini(evidence)) and round(untied.value, 2) != round(gini.value, 2):
        figure += f" by its isotonic PDs, and {fixed(untied.value, 2)} by its scores"
    if gini.high is not None and gini.high < 0:
        text = f"{name} ranks backwards: {figure}, where {_DIRECTIONS[model.kind]}."
        return "problem", "Backwards", f"{text} It was measured as given, and not flipped."
    if gini.low is None or gini.low <= 0:
        return "problem", "No better than chance", f"{name} is not shown to beat chance: {figure}."
    if gini.value < WEAK_GINI:
        return "problem", "Weak", f"{name} barely ranks: {figure}."
    if gini.value > SUSPECT_GINI and not evidence.study.behaviour:
        return (
            "attention",
            "Unusually strong",
            f"{name} ranks unusually well: {figure}, where application cards reach "
            f"{USUAL_GINIS[0]:.2f} to {USUAL_GINIS[1]:.2f}. Check that every input is known "
            "before lending.",
        )
    if evidence.stage == "train":
        return "attention", "Untested", f"{name} was measured only where it was fitted: {figure}."
    if gini.value < USUAL_GINIS[0]:
        return "good", "Moderate", f"{name} ranks moderately: {figure}."
    return "good", "Strong", f"{name} ranks well: {figure}."


def _excludes(figure: Interval | None, value: float) -> bool:
    if figure is None or figure.low is None or figure.high is None:
        return False
    return not figure.low <= value <= figure.high


def tested_pds(evidence: Evidence, model: str) -> str:
    """The model whose PDs the loans can test. Accepted ones cannot test a reject inference."""
    inferred = model == CARD and evidence.metric("mean_pd", model=ACCEPTS_ONLY) is not None
    return ACCEPTS_ONLY if inferred and isinstance(evidence, Build) else model


def _calibration(evidence: Evidence, model: Model) -> tuple[Level, str, str]:
    name = called(model.name)
    if model.kind != "pd":
        return "note", "No PD", f"Calibration is not measured for {name}, which gives no PD."
    mean, rate = (evidence.metric(m, model=model.name) or 0.0 for m in ("mean_pd", "bad_rate"))
    if (tested := tested_pds(evidence, model.name)) != model.name:
        level, label, text = _pds(evidence, replace(model, name=tested), f"{name} without rejects")
        moved = f"Reject inference then takes the mean PD to {percent(mean, 2)}, on purpose."
        return level, label, f"{text} {moved}"
    card = evidence.scored.cards.get(model.name)
    meant = accepted_ratio(card) if card else 1.0
    if meant < 1 and meant / NOTABLE_RATIO * mean < rate < mean / NOTABLE_RATIO:
        return (
            "note",
            "Raised for rejects",
            f"Reject inference raised the PDs of {name} on purpose, which accepted loans cannot "
            f"test: mean PD {percent(mean, 2)} against a bad rate of {percent(rate, 2)}, where "
            f"{percent(meant * mean, 2)} is expected of accepted loans.",
        )
    return _pds(evidence, model, name)


def _pds(evidence: Evidence, model: Model, name: str) -> tuple[Level, str, str]:
    stage = evidence.stage
    intercept, slope = (evidence.interval(m, model=model.name) for m in ("intercept", "slope"))
    mean, rate, error = (
        evidence.metric(metric, model=model.name) or 0.0
        for metric in ("mean_pd", "bad_rate", "ece")
    )
    figures = f"mean PD {percent(mean, 2)} against a bad rate of {percent(rate, 2)}"
    figures += f", slope {estimate(slope, 'fixed', 2)}" if slope else ""
    figures += on_stage(stage)
    # Each fault that chance does not explain: how large it is, what is notable, what is serious.
    faults: list[tuple[float, float, float, str]] = []
    ratios = math.log(NOTABLE_RATIO), math.log(SERIOUS_RATIO)
    if intercept and _excludes(intercept, 0):
        faults.append(
            (abs(intercept.value), *ratios, "too low" if intercept.value > 0 else "too high")
        )
    if slope and _excludes(slope, 1):
        size = abs(math.log(slope.value)) if slope.value > 0 else math.inf
        word = "too flat" if slope.value > 1 else "too extreme" if slope.value > 0 else "backwards"
        faults.append((size, *ratios, word))
    tests = evidence.rows(
        "calibration_tests", model=model.name, stage=stage, test="hosmer_lemeshow"
    )
    if not faults and tests and tests[0]["p"] < 1 - evidence.study.evidence.confidence:
        faults.append((error / min(rate, 1 - rate), NOTABLE_ERROR, SERIOUS_ERROR, "off in places"))
    if words := [word for size, notable, _, word in faults if size >= notable]:
        serious = any(size >= limit for size, _, limit, _ in faults)
        text = f"The PDs of {name} are {' and '.join(words)}: {figures}."
        return "problem" if serious else "attention", f"PDs {words[0]}", text
    size_of_stage = evidence.rows("stages", stage=stage)[0]
    if stage in ("train", model.fitted_on):
        text = f"The PDs of {name} were tested only on loans that set them: {figures}."
        return "attention", "Untested", text
    if min(size_of_stage["bads"], size_of_stage["goods"]) < FEW_BADS:
        text = f"There are too few loans to confirm the PDs of {name}: {figures}."
        return "attention", "Too few to tell", text
    if faults:
        return "good", "Close", f"The PDs of {name} are off, but by little: {figures}."
    return "good", "Holds", f"The PDs of {name} agree with the outcomes: {figures}."


def _gini_drop(evidence: Evidence, model: Model) -> str | None:
    """From train to the judged stage, or the first period to the last, if beyond both errors."""
    if evidence.stage == ALL:
        rows = evidence.rows("by_period", model=model.name)
        ends = {
            row["period"]: Interval(row["gini"], row["gini_low"], row["gini_high"])
            for row in rows
            if min(row["bads"], row["loans"] - row["bads"]) >= FEW_BADS
        }
    else:
        found = {s: evidence.interval("gini", s, model.name) for s in ("train", evidence.stage)}
        ends = {stage: gini for stage, gini in found.items() if gini}
    if len(ends) < 2:
        return None
    (first, before), *_, (last, after) = ends.items()
    if before.low is None or after.high is None:
        return None
    chance = math.hypot(before.value - before.low, after.high - after.value)
    if before.value - after.value < max(GINI_DROP, chance):
        return None
    return (
        f"Gini falls from {fixed(before.value, 2)} in {first} to {fixed(after.value, 2)} in {last}"
    )


def _shifts(evidence: Evidence, model: Model) -> list[dict[str, Any]]:
    rows = evidence.rows("stability", model=model.name)
    return [row for row in rows if evidence.stage in (ALL, row["group"])]


def largest_shift(evidence: Evidence, model: Model) -> dict[str, Any] | None:
    """The score's row of `stability` in the judged stage, or in the period where it is worst."""
    return max(
        (row for row in _shifts(evidence, model) if row["subject"] == SCORE),
        key=lambda row: (row["band"] in _MOVED, row["band"] == "stable", row["psi"]),
        default=None,
    )


def _stability(evidence: Evidence, model: Model) -> tuple[Level, str, str]:
    name, worst = called(model.name), largest_shift(evidence, model)
    if worst is None:
        return "note", "Not measured", f"The stability of {name} needs loans from two periods."
    flagged = [row for row in _shifts(evidence, model) if row["band"] in _MOVED]
    parts = [f"PSI {fixed(worst['psi'])} from {worst['reference']} to {worst['group']}"]
    if evidence.stage == "holdout":
        # It is drawn from the train period, so no gap between the two is a change over time.
        if drop := _gini_drop(evidence, model):
            text = f"{called(model.name, True)} may be overfitted: {drop}."
            return "attention", "Ranking fades", text
        return (
            "note",
            "Not tested over time",
            f"Only loans of one period were compared: {parts[0]}.",
        )
    by_size = sorted(flagged, key=lambda row: -row["psi"])
    if moved := list(dict.fromkeys(row["subject"] for row in by_size if row["subject"] != SCORE)):
        parts.append(f"the mix of {listed(moved, 3)} has moved")
    parts += [drop] if (drop := _gini_drop(evidence, model)) else []
    figures = "; ".join(parts)
    if worst["band"] == "act":
        return "problem", "Shifted", f"The scores of {name} have shifted: {figures}."
    if worst in flagged:
        return "attention", "Moving", f"The scores of {name} are moving: {figures}."
    if moved or drop:
        label = "Ranking fades" if drop else "Inputs moving"
        return (
            "attention",
            label,
            f"The scores of {name} are stable overall, but something has changed: {figures}.",
        )
    if worst["band"] == "within noise":
        text = f"There are too few loans to tell whether {name} is stable: {figures}."
        return "note", "Too few to tell", text
    if evidence.stage not in (ALL, "test"):
        return "note", "Not tested over time", f"Only loans of one period were compared: {figures}."
    return "good", "Stable", f"The scores of {name} are stable: {figures}."
