"""What a behavioural card must show: that it beats days past due, for the same work."""

from collections.abc import Iterator
from typing import Any

from obligor.report.findings import Finding, Level
from obligor.report.formats import percent, short
from obligor.study.behaviour import DPD
from obligor.validation.results import Build
from obligor.validation.scored import CARD

BEHAVIOURAL_LIMITS = (
    "The outcomes followed whatever collections did at the time, so the PD is the risk under that "
    "treatment. It does not say which accounts a call or new terms would help.",
    "Intervals allow for each account appearing in many months. They do not allow for a change in "
    "the economy.",
    "The p-values that chose the characteristics treat account-months as independent, so they are "
    "too small. The holdout and test stages are the evidence.",
)
_LEVELS: dict[str, Level] = {"better": "good", "worse": "attention"}


def against_dpd(build: Build) -> list[dict[str, Any]]:
    """At each capacity, the share of bads that the card and days past due find, and the gain."""
    gaps = build.rows("differences", against=DPD.name, metric="capture")
    return [
        {
            "capacity": gap["capacity"],
            "gain": (gap["difference"], gap["low"], gap["high"]),
            "verdict": gap["verdict"],
            **{
                model: build.rows("workload", model=model, capacity=gap["capacity"])[0]["capture"]
                for model in (CARD, DPD.name)
            },
        }
        for gap in (gaps if build.study.behaviour else ())
    ]


def workload_findings(build: Build) -> Iterator[Finding]:
    """At the smallest capacity, where collections teams work."""
    for row in against_dpd(build)[:1]:
        yield Finding(
            _LEVELS.get(row["verdict"], "note"),
            f"Working the riskiest {short(row['capacity'] * 100)}% of accounts in the "
            f"{build.stage} stage, the behavioural card finds {percent(row[CARD], 0)} of the bads, "
            f"and days past due alone finds {percent(row[DPD.name], 0)}."
            + " The card is not shown to be better."
            * (row["verdict"] not in _LEVELS),
        )
