"""What each section of evidence shows besides its verdict."""

from collections.abc import Callable, Iterator
from typing import Any

from obligor.errors import counted, listed, quoted
from obligor.report.findings import SERIOUS, Finding
from obligor.report.formats import estimate, fixed, percent, short, whole
from obligor.report.verdicts import NOTABLE_RATIO, called, on_stage, tested_pds
from obligor.validation.comparison import TOO_FEW, UNCLEAR
from obligor.validation.results import Build, Evidence
from obligor.validation.scored import CARD, CONSTANT, RAW

# A rival must lead by this much Gini for its lead to need attention.
_NOTABLE_GINI = 0.02


def ranking_findings(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.scored.models:
        gini = evidence.interval("gini", model=model.name)
        if not model.judged and gini and gini.high is not None and gini.high < 0:
            text = f"{called(model.name, True)} ranks backwards: Gini {estimate(gini, 'fixed', 2)}."
            yield Finding("attention", f"{text} It was measured as given, and not flipped.")
    for model in evidence.judged:
        rows = evidence.rows("by_segment", model=model.name)
        overall = evidence.metric("gini", model=model.name) or 0
        weak = [r["segment"] for r in rows if (r["gini_high"] or 1) < overall / 2 and overall > 0]
        if weak:
            text = f"has under half its overall Gini in {listed(weak, 4)}."
            yield Finding("attention", f"{called(model.name, True)} {text}")


def calibration_findings(evidence: Evidence) -> Iterator[Finding]:
    level = 1 - evidence.study.evidence.confidence
    for model in evidence.judged:
        rows = evidence.rows("by_segment", model=model.name)
        tested = [row for row in rows if row["jeffreys_p"] is not None]
        short_of = [row for row in tested if row["bad_rate"] >= NOTABLE_RATIO * row["mean_pd"]]
        if low := [row["segment"] for row in short_of if row["jeffreys_p"] < level / len(tested)]:
            text = f"The PDs of {called(model.name)} are too low in {listed(low, 4)}."
            yield Finding("attention", text)
    if not isinstance(evidence, Build):
        yield from _fitted_otherwise(evidence)
    if not (isinstance(evidence, Build) and evidence.card.calibration):
        return
    own = tested_pds(evidence, CARD)
    (brier, raw_brier), (auc, raw_auc), (values, raw_values) = (
        [evidence.metric(metric, model=name) or 0.0 for name in (own, RAW)]
        for metric in ("brier", "auc", "distinct_values")
    )
    where = on_stage(evidence.stage)
    change = f"from {fixed(raw_brier, 5)} raw to {fixed(brier, 5)}{where}"
    gap = evidence.rows("differences", against=RAW, metric="brier")
    clear = own == CARD and bool(gap) and gap[0]["verdict"] not in (UNCLEAR, TOO_FEW)
    chance = "" if clear else ", which is within chance" if own == CARD else ", without rejects"
    if brier > raw_brier:
        text = f"Calibration made the Brier score worse, {change}{chance}."
        yield Finding("attention" if clear else "note", text)
    else:
        yield Finding("note", f"Calibration took the Brier score {change}{chance}.")
    if evidence.card.calibration.method == "isotonic":
        yield Finding(
            "attention" if round(auc, 4) < round(raw_auc, 4) else "note",
            f"Isotonic calibration ties loans: {whole(raw_values)} distinct PDs become "
            f"{whole(values)}, and their AUC goes from {fixed(raw_auc, 4)} to {fixed(auc, 4)}"
            f"{where}. The scores are unchanged.",
        )
    if aim := evidence.study.calibration.bad_rate:
        text = f"The PDs were aimed at a bad rate of {percent(aim, 2)}, not at these loans' own."
        # It must reach the first screen whenever the verdict that it explains does.
        adverse = evidence.rows("verdicts", topic="calibration")[0]["level"] in SERIOUS
        yield Finding("attention" if adverse else "note", text)


def _fitted_otherwise(evidence: Evidence) -> Iterator[Finding]:
    """A card's PD is true only of the outcome and the population that it was fitted to."""
    study = evidence.study
    for name, card in evidence.scored.cards.items():
        if (own := card.outcome) is None:
            continue
        other_horizon = own.horizon and study.horizon and own.horizon != study.horizon
        if other_horizon or (own.event_date and not study.horizon):
            measured = f"within {study.horizon} months" if study.horizon else "with no horizon"
            yield Finding(
                "attention",
                f"{called(name, True)} predicts bad within {own.horizon} months, but is measured "
                f"on bad {measured}. Unless they mean the same, its PDs cannot agree.",
            )
        if (own.weight or own.sampling_ratio) and not study.weight:
            yield Finding(
                "attention",
                f"{called(name, True)} was fitted on a weighted sample, and these loans have no "
                "weight. If they were sampled too, give one (--weight).",
            )


def stability_findings(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.scored.cards:
        rows = evidence.rows("woe_by_period", model=model)
        flips = [row for row in rows if row["reversed"]]
        # Every bin in every period is a test, so the level is shared out among them.
        level = (1 - evidence.study.evidence.confidence) / max(len(rows), 1)
        if real := sorted((row for row in flips if row["p"] < level), key=lambda row: row["p"]):
            names = listed(dict.fromkeys(row["characteristic"] for row in real), 4)
            yield Finding(
                "attention",
                f"The order of risk reverses beyond chance in {names} of {called(model)}; most "
                f"clearly for the bin {quoted(real[0]['bin'])} in {real[0]['period']}.",
            )
        elif flips:
            yield Finding(
                "note",
                f"Across periods, bins of {called(model)} change places "
                f"{counted(len(flips), 'time')}, but never by more than chance explains.",
            )


def comparison_findings(evidence: Evidence) -> Iterator[Finding]:
    if not (common := evidence.rows("comparison")):
        yield Finding(
            "attention", "The loans that every model scores lack goods or bads to compare on."
        )
        return
    loans, bads = common[0]["loans"], common[0]["bads"]
    if gone := evidence.rows("stages", stage=evidence.stage)[0]["loans"] - loans:
        text = f"The comparison leaves out {counted(gone, 'loan')} that some model does not score."
        yield Finding("note", text)
    gaps = evidence.rows("differences", metric="gini")
    if gaps[0]["verdict"] == TOO_FEW:
        text = (
            f"With {counted(bads, 'bad')} among {counted(loans, 'loan')}, there are too few events"
        )
        yield Finding("attention", f"{text} to tell two models apart.")
    else:
        yield from (_gini_gap(gap, bads) for gap in gaps if gap["against"] != CONSTANT)
    lists = evidence.rows("workload", model=common[0]["model"])
    row = lists[(len(lists) - 1) // 2]
    yield Finding(
        "note",
        f"The {short(row['capacity'] * 100)}% of loans that {called(row['model'])} finds riskiest "
        f"hold {percent(row['capture'])} of the bads.",
    )


def _gini_gap(gap: dict[str, Any], bads: int) -> Finding:
    figure = estimate((gap["difference"], gap["low"], gap["high"]), "signed", 3)
    ours, theirs = called(gap["model"], True), called(gap["against"])
    if gap["difference"] == gap["low"] == gap["high"] == 0:
        return Finding("note", f"{ours} ranks exactly as {theirs} does.")
    if gap["verdict"] == UNCLEAR:
        if gap["low"] is not None and max(-gap["low"], gap["high"]) < _NOTABLE_GINI:
            text = f"{ours} ranks about as well as {theirs}: the Ginis differ by {figure}."
            return Finding("note", text)
        text = f"{counted(bads, 'bad')} are too few to tell {called(gap['model'])} from {theirs}"
        return Finding("note", f"{text}: the Ginis differ by {figure}.")
    text = f"{ours} ranks {gap['verdict']} than {theirs}: the Ginis differ by {figure}."
    if gap["verdict"] == "better":
        return Finding("good", text)
    return Finding("attention" if -gap["difference"] >= _NOTABLE_GINI else "note", text)


SECTIONS: dict[str, Callable[[Evidence], Iterator[Finding]]] = {
    "ranking": ranking_findings,
    "calibration": calibration_findings,
    "stability": stability_findings,
    "comparison": comparison_findings,
}
