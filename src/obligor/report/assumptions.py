"""A build's settings, assumptions and limits, in words."""

from collections.abc import Iterator

import numpy as np

from obligor.card.explanation import share_below
from obligor.card.model import Card
from obligor.errors import counted, quoted
from obligor.report.behaviour_findings import BEHAVIOURAL_LIMITS
from obligor.report.formats import percent, short
from obligor.report.rejects import assumption_text
from obligor.study.policy import PolicySettings
from obligor.validation.results import Build

_SCALE_ROWS = 7
_TREATMENTS = {
    "none": "None",
    "weights": "Class weights, undone in the PD",
    "smote": "SMOTE, undone in the PD",
}


def scale_steps(card: Card) -> list[dict[str, float]]:
    """Scores a whole number of PDOs from the reference, across those that the card gives."""
    scale, baseline = card.scale, card.baseline
    assert scale is not None
    assert baseline is not None
    low, high = ((baseline.scores[end] - scale.score) / scale.pdo for end in (0, -1))
    doublings = np.arange(np.floor(low), np.ceil(high) + 1)
    scores = scale.score + scale.pdo * doublings[:: -(-len(doublings) // _SCALE_ROWS)]
    return [
        {
            "score": score,
            "odds": 1 / float(scale.pd(score)) - 1,
            "pd": float(card.compiled.pd(score)),
            "below": share_below(baseline, score),
        }
        for score in scores.tolist()
    ]


def money_assumptions(policy: PolicySettings) -> str:
    """Where LGD, EAD and income come from, and which of them nobody has set."""

    def source(label: str, key: str) -> str:
        value = getattr(policy, key)
        if isinstance(value, str):
            return f"{label} is the column {quoted(value)}"
        figure = f"{value:,.12g}" if key == "ead" else f"{short(100 * value)}%"
        return f"{label} is {figure}{'' if key in policy.changed else ' (a default)'}"

    return f"{source('LGD', 'lgd')}, {source('EAD', 'ead')} and {source('income', 'income')}."


def settings_in_words(build: Build) -> Iterator[tuple[str, str]]:
    """The settings that shape the card most."""
    study, card = build.study, build.with_policy if build.decides else build.card
    bins, chosen = study.binning, study.selection
    own = f"; own settings for {counted(len(study.bins), 'feature')}" * bool(study.bins)
    joint, pairs = study.method == "joint", study.interactions
    two_way = f", with up to {counted(pairs, 'two-way characteristic')}" * bool(pairs)
    yield "Method", f"Every bin's points together{two_way}" if joint else "Regression on WOE"
    how, most = "Best IV" if bins.method == "optimal" else "Quantiles", bins.max_bins
    if joint and study.joint.recut and bins.method == "optimal":
        how, most = "Best given the other characteristics", study.joint.max_bins
    stable = ", in order in every period" * bins.stable
    free = "blanks, codes, other and two-way cells" if pairs else "blanks, codes and other"
    yield (
        "Bins",
        f"{how}, shape {bins.shape}, at most {most}, each of at least "
        f"{percent(bins.min_share)} and {bins.min_rows} loans (except {free}){stable}{own}",
    )
    yield (
        "Candidates",
        "Listed in the study" if study.features else "Every column not held out for safety",
    )
    overlap = f"VIF to {short(chosen.max_vif)}" if chosen.redundancy == "vif" else "one per cluster"
    test = "adds to the others" if joint else f"p to {short(chosen.max_p)}"
    yield (
        "Selection",
        f"IV above noise and {short(chosen.min_iv)}, correlation to "
        f"{short(chosen.max_correlation)}, {overlap}, {test}, right signs",
    )
    sizes = [
        f"{quoted(name)} as the {role}"
        for role in ("weight", "count")
        if (name := getattr(study, role))
    ]
    yield "Weights", " and ".join(sizes) or "None"
    yield "Imbalance", _TREATMENTS[study.imbalance.method]
    yield "Calibration", card.calibration.method.capitalize() if card.calibration else "None"
    unseen = {
        "lowest": "The lowest points, and a flag",
        "neutral": "Neutral points, and a flag",
        "error": "Not scored",
    }
    yield "Bins with no loans", unseen[study.scale.no_evidence]
    compared = (
        "applicants just above the cut-off" if card.reasons.method == "cutoff" else "all applicants"
    )
    yield "Reasons", f"Shortfall from the average points of {compared}"
    if build.decides:
        yield "Money", money_assumptions(study.policy)


def limits(build: Build) -> Iterator[str]:
    """What this build's evidence does not show."""
    [stage] = build.rows("stages", stage=build.stage)
    period = f", made from {stage['from']} to {stage['to']}" if stage.get("from") else ""
    yield (
        f"The verdicts rest on {counted(stage['loans'], f'{build.stage} loan')} with "
        f"{counted(stage['bads'], 'bad')}{period}."
    )
    if build.stage == "train":
        yield "Those are the loans that the card was fitted on, so every figure flatters it."
    elif build.stage != "test":
        yield "No later loans were tested, so nothing shows that the card holds over time."
    if build.study.changes and build.rows("stages", stage="holdout"):
        yield (
            "The card was edited by hand with the holdout in view, so the holdout's figures are "
            "not an independent check."
        )
    if not build.study.horizon:
        yield "No outcome horizon is set, so the PD has no fixed period."
    if build.study.behaviour:
        yield from BEHAVIOURAL_LIMITS
        return
    yield (
        "Outcomes are known only for loans that were made. Approval rates are shares of those "
        "loans, and applicants who were declined may behave otherwise."
    )
    if assumed := build.card.rejects:
        yield f"The points assume that {assumption_text(assumed.method, assumed.uplift)}."
    yield (
        "Intervals allow for chance in the sample. They do not allow for a change in the economy "
        "or in who applies."
    )
    yield (
        "Columns known only after lending were screened by name and by strength. Someone who knows "
        "the data must still confirm that each characteristic is known at the decision."
    )
    yield (
        "Holding out protected attributes does not show that other characteristics are no proxies "
        "for them. Only the groups that the data records can be compared."
    )
    if {"lgd", "ead", "income"} - build.study.policy.changed:
        yield (
            "Loss and profit only illustrate the trade-off: "
            f"{money_assumptions(build.study.policy)}"
        )
