"""Sentences about a build's policy and scale. Each is derived from its results."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from obligor.errors import quoted
from obligor.policy.tiers import the_tiers
from obligor.report.findings import Finding
from obligor.report.formats import percent
from obligor.report.verdicts import WEAK_GINI, score_gini
from obligor.validation.results import Build

# A tier that holds more than this hides differences in risk.
CROWDED_TIER = 0.5
NOTABLY_CLIPPED = 0.05
# As for the whole card, a gap between PD and bad rate must also be this many times to matter.
_NOTABLE_RATIO = 1.2


def cutoff_heading(build: Build) -> str:
    """No cut-off is recommended for a card that does not rank."""
    assert build.with_policy.policy is not None
    cutoff = build.with_policy.policy.cutoff
    # A cut-off uses the scores, which can rank where their isotonic PDs do not.
    gini = score_gini(build) or build.interval("gini")
    if gini is None or (gini.low or 0) <= 0 or gini.value < WEAK_GINI:
        return f"This card ranks too poorly to recommend a cut-off. The policy's is {cutoff}."
    divides = any(row["declined"] for row in build.rows("policy", stage=build.stage))
    if build.study.policy.cutoff is not None or not divides:
        return f"The study's cut-off: {cutoff}."
    return f"Recommended cut-off: {cutoff}."


def cutoff_sentence(build: Build) -> str:
    """What the cut-off does to the loans of the judged stage."""
    [stage] = build.rows("stages", stage=build.stage)
    it = "With the knock-outs, it" if build.study.policy.knockouts else "It"
    for row in build.rows("policy", stage=build.stage):
        review = f" It sends {percent(row['review_rate'])} to review." * bool(row["review_rate"])
        if not row["declined"]:
            return f"{it} declines none of the {build.stage} loans.{review}"
        return (
            f"{it} declines {percent(1 - row['approval_rate'])} of the {build.stage} loans, with "
            f"{percent(row['bads_caught'])} of the bads, and takes the bad rate from "
            f"{percent(stage['bad_rate'], 2)} to {percent(row['bad_rate'], 2)}.{review}"
        )
    return f"{it} declines every one of the {build.stage} loans."


def policy_findings(build: Build) -> Iterator[Finding]:
    """On the order, calibration and size of the tiers, and on the choice itself."""
    yield from (Finding("attention", note) for note in build.policy_notes)
    tiers = [row for row in build.rows("tiers", stage=build.stage) if row["loans"]]
    if len(tiers) > 1:
        yield _order(tiers, build.stage)
    off = [row for row in tiers if row["calibration"] != "as predicted" and _far_off(row)]
    for verdict in ("PD too low", "PD too high"):
        if names := [row["tier"] for row in off if row["calibration"] == verdict]:
            yield Finding(
                "attention",
                f"The {verdict.replace(' too', ' is too')} in {the_tiers(names)}.",
            )
    for row in tiers:
        if row["share"] > CROWDED_TIER:
            yield Finding(
                "note",
                f"The tier {quoted(row['tier'])} holds {percent(row['share'], 0)} of the loans.",
            )
    if not (effect := build.rows("policy", stage=build.stage)):
        yield Finding("problem", f"The policy declines every one of the {build.stage} loans.")
    elif not effect[0]["declined"]:
        yield Finding("attention", f"The policy declines none of the {build.stage} loans.")
    elif (aim := build.study.policy.bad_rate) and effect[0]["bad_rate"] > aim * _NOTABLE_RATIO:
        yield Finding(
            "attention",
            f"The cut-off aims at a bad rate of {percent(aim, 2)}, but the {build.stage} loans "
            f"that it passes have {percent(effect[0]['bad_rate'], 2)}.",
        )


def _far_off(row: dict[str, Any]) -> bool:
    return not row["pd"] / _NOTABLE_RATIO < row["bad_rate"] < row["pd"] * _NOTABLE_RATIO


def _order(tiers: list[dict[str, Any]], stage: str) -> Finding:
    reversed_ = [(a, b) for a, b in pairwise(tiers) if not b["in_order"]]
    if not reversed_:
        first, last = (percent(tiers[end]["bad_rate"]) for end in (0, -1))
        return Finding(
            "good", f"The bad rate falls tier by tier on the {stage} loans, from {first} to {last}."
        )
    sure = any(b["low"] > a["high"] for a, b in reversed_)
    steps = "; ".join(f"{quoted(a['tier'])} to {quoted(b['tier'])}" for a, b in reversed_[:3])
    return Finding(
        "problem" if sure else "attention",
        f"On the {stage} loans the bad rate does not fall from "
        f"{steps}{'' if sure else ', though that may be chance'}.",
    )


def scale_findings(build: Build) -> Iterator[Finding]:
    """On scores that a range has flattened."""
    if (share := build.card.clipped_share()) >= NOTABLY_CLIPPED:
        yield Finding(
            "attention",
            f"{percent(share, 0)} of the train loans score at an end of scale.range, where scores "
            'no longer rank. Widen the range, or set scale.method = "linear".',
        )
