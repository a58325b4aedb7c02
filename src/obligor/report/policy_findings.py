"""Sentences about a build's policy and scale. Each is derived from its results."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from obligor.errors import listed, quoted
from obligor.report.findings import Finding
from obligor.report.formats import percent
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
    if build.rows("verdicts", topic="ranking", level="problem"):
        return f"This card ranks too poorly to recommend a cut-off. The policy's is {cutoff}."
    return f"Recommended cut-off: {cutoff}."


def cutoff_sentence(build: Build) -> str:
    """What the cut-off does to the loans of the judged stage."""
    [stage] = build.rows("stages", stage=build.stage)
    for row in build.rows("policy", stage=build.stage):
        review = f" Another {percent(row['review_rate'])} go to review." * bool(row["review_rate"])
        return (
            f"It declines {percent(1 - row['approval_rate'])} of the {build.stage} loans, with "
            f"{percent(row['bads_caught'])} of the bads, and takes the bad rate from "
            f"{percent(stage['bad_rate'])} to {percent(row['bad_rate'])}.{review}"
        )
    return f"It declines every one of the {build.stage} loans."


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
                f"The {verdict.replace(' too', ' is too')} in the tiers {listed(names)}.",
            )
    for row in tiers:
        if row["share"] > CROWDED_TIER:
            yield Finding(
                "note",
                f"The tier {quoted(row['tier'])} holds {percent(row['share'], 0)} of the loans.",
            )
    if not build.rows("policy", stage=build.stage):
        yield Finding("problem", f"The policy declines every one of the {build.stage} loans.")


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
