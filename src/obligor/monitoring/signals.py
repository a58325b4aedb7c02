"""The result of one check in one period, and the alerts among those."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, TypeAlias

import polars as pl

from obligor.monitoring.tally import ALL
from obligor.study.monitoring import Triggers

State: TypeAlias = Literal[
    "rebuild", "recalibrate", "investigate", "watch", "within noise", "ok", "too few", "immature"
]
ACTIONS = ("rebuild", "recalibrate", "investigate", "watch")
NOT_JUDGED = ("too few", "immature")
STATES = (*ACTIONS, "within noise", "ok", *NOT_JUDGED)
RULES = ("data_fault", "gini", "calibration", "psi", "csi", "approval_rate", "cutoff")
"""In the order that alerts of one action are ranked."""

_LOOKS, _RULES_THAT_ACT = 24, 3
_SCHEMA = {
    **dict.fromkeys(("period", "rule", "subject"), pl.String),
    "value": pl.Float64,
    "state": pl.String,
    "standing": pl.Boolean,
    **dict.fromkeys(("segment", "pooled_from", "since", "evidence", "cause"), pl.String),
}


@dataclass(frozen=True, kw_only=True)
class Signal:
    """One check of one subject."""

    period: str
    pooled_from: str
    segment: str
    rule: str
    subject: str
    value: float | None = None
    state: State = "ok"
    evidence: str = ""
    cause: str = ""


@dataclass(frozen=True)
class Judge:
    """The triggers, and how sure a test of one segment must be."""

    triggers: Triggers
    segment: str
    segments: int
    """How many are watched, which all share one allowance for chance."""

    def alpha(self, tests: int = 1) -> float:
        """The chance that is allowed to each of `tests` tests in one period."""
        shared = 1 if self.segment == ALL else self.segments
        return self.triggers.chance / (_LOOKS * _RULES_THAT_ACT * shared * tests)

    def z(self, tests: int = 1) -> float:
        """The same as standard errors, on one side."""
        return -NormalDist().inv_cdf(self.alpha(tests))

    def action(self, action: State) -> State:
        """One segment is never enough to replace the card for everyone."""
        return action if self.segment == ALL else "investigate"


def check_table(signals: Sequence[Signal]) -> pl.DataFrame:
    """Every check. An alert stands until a later period of the same check is judged."""
    rows, latest, began = [], {}, dict[tuple[str, str, str], tuple[str, str]]()
    for index, signal in enumerate(signals):
        key, since = (signal.segment, signal.rule, signal.subject), None
        if signal.state not in NOT_JUDGED:
            if began.get(key, ("",))[0] != signal.state:
                began[key] = (signal.state, signal.period)
            latest[key], since = index, began[key][1]
        rows.append(vars(signal) | {"standing": False, "since": since})
    for index in latest.values():
        rows[index]["standing"] = signals[index].state in ACTIONS
    return pl.DataFrame(rows, _SCHEMA)


def alert_table(checks: pl.DataFrame) -> pl.DataFrame:
    """Those that stand come first, and then the gravest."""
    rows = checks.filter(~pl.col("state").is_in(NOT_JUDGED)).rename({"state": "action"})
    keys = ("period", "rule", "subject")
    alerted = rows.filter(pl.col("action").is_in(ACTIONS).any().over(keys))
    kept = [alert for group in alerted.partition_by(keys) for alert in _gathered(group.to_dicts())]
    order = [
        ~pl.col("standing"),
        pl.col("action").cast(pl.Enum(ACTIONS)),
        pl.col("segment") != ALL,
        pl.col("rule").cast(pl.Enum(RULES)),
        pl.col("period").rank("dense", descending=True),
        -pl.col("value").abs().round(9),
    ]
    ranked = pl.DataFrame(kept, rows.schema).sort(*order, "segment", "subject")
    return ranked.with_columns(rank=pl.int_range(1, pl.len() + 1))


def _gathered(checks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The alerts of one check in one period. Segments that only echo the whole are left out."""
    alerts = [each for each in checks if each["action"] in ACTIONS]
    overall = next((each for each in alerts if each["segment"] == ALL), None)
    if overall is None:
        return alerts
    # A large segment is the first to prove a change that all share, so the unproved count too.
    votes = Counter[str]()
    for each in checks:
        votes[_column(each["segment"])] += -1 if each["action"] == "ok" else 1
    apart = [e for e in alerts if e is not overall and votes[_column(e["segment"])] <= 0]
    if apart:
        overall["cause"] += f" It stands out in {', '.join(e['segment'] for e in apart[:4])}."
    return [overall, *apart]


def _column(segment: str) -> str:
    return segment.partition(" = ")[0]
