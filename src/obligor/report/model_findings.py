"""Sentences about a build or a validation. Each is derived from its results."""

from collections import defaultdict
from collections.abc import Iterator

from obligor.errors import counted, listed, quoted
from obligor.fairness.review import FairLending
from obligor.fitting.screening import AFTER_LENDING, PROTECTED
from obligor.report.behaviour_findings import workload_findings
from obligor.report.evidence_findings import SECTIONS
from obligor.report.fairness_findings import fairness_findings
from obligor.report.findings import SERIOUS, Finding, most_serious_first
from obligor.report.policy_findings import policy_findings, scale_findings
from obligor.report.rejects import reject_findings
from obligor.report.verdicts import FEW_BADS, called, verdicts
from obligor.validation.results import Build, Evidence

SUSPECT_IV = 0.5
# Below this share of a stage, rows that equal a train row are too few to flatter the card.
_MANY_REPEATS = 0.01


def all_findings(results: Evidence) -> list[Finding]:
    """The verdicts and everything that needs attention, the most serious first."""
    if not isinstance(results, Build):
        return most_serious_first([*_headlines(results), *sample_findings(results)])
    on_policy = [each for each in policy_findings(results) if each.level in SERIOUS]
    own = [*stage_findings(results), *_columns(results), *scale_findings(results)]
    own += on_policy if results.decides else []
    beyond = [*reject_findings(results), *fairness_findings(FairLending.of_build(results))]
    own += [each for each in beyond if each.level in SERIOUS]
    own += workload_findings(results)
    return most_serious_first([*_headlines(results), *own])


def _headlines(evidence: Evidence) -> Iterator[Finding]:
    yield from (Finding(each.level, each.text) for each in verdicts(evidence))
    for section in SECTIONS.values():
        yield from (each for each in section(evidence) if each.level in SERIOUS)
    for reason, rows in evidence.loans.left_out.items():
        yield Finding("note", f"Left out {counted(rows, 'row')}: {reason}.")


def sample_findings(evidence: Evidence) -> Iterator[Finding]:
    """On the number of loans and the horizon."""
    for row in evidence.rows("stages"):
        if (fewest := min(row["bads"], row["goods"])) < FEW_BADS:
            few = counted(fewest, "bad" if fewest == row["bads"] else "good")
            where = "data" if row["stage"] == "all" else f"{row['stage']} stage"
            yield Finding("attention", f"The {where} has {few}, too few to rely on.")
    for name, card in evidence.scored.cards.items():
        own = (
            card.outcome and (card.outcome.label or card.outcome.behaviour) and card.outcome.column
        )
        if own and evidence.study.meaning and own != evidence.study.target:
            yield Finding(
                "attention",
                f"{called(name, opening=True)} was built for {own}, and is measured here on "
                f"{evidence.study.target}. Its PDs and its earlier Gini do not carry over.",
            )
    outcome = evidence.study.outcome
    if outcome.horizon and not outcome.as_of:
        yield Finding(
            "attention",
            f"Every loan is taken to have had its full {outcome.horizon} months, since "
            "outcome.as_of does not give the date of the extract.",
        )
    elif outcome.horizon and not outcome.event_date:
        yield Finding(
            "note",
            f"With no event date, every bad is taken to be so within {outcome.horizon} months.",
        )
    if undated := evidence.loans.undated_bads:
        yield Finding(
            "note",
            f"{counted(undated, 'bad')} had no {quoted(outcome.event_date)}, so the event was "
            "counted from the decision date.",
        )


def stage_findings(build: Build) -> Iterator[Finding]:
    """On how well the stages are kept apart, and the sample."""
    staged = build.staged
    if reason := staged.timeline.no_test_reason:
        yield Finding(
            "attention",
            f"There is no out-of-time evidence, since {reason}. Nothing here shows that the card "
            "holds on later loans.",
        )
    elif not build.study.horizon:
        yield Finding(
            "note",
            "No outcome horizon is set, so train outcomes may have been settled only after the "
            "test loans were made, and later loans may have had less time to go bad.",
        )
    yield from (Finding("attention", text) for text in staged.timeline.overlaps)
    loans = {row["stage"]: row["loans"] for row in build.rows("stages")}
    # Most account-months are alike: up to date, and never late.
    # A row that stands for several loans is divided among the stages, so it always recurs.
    for stage, rows in () if build.study.behaviour or build.study.count else staged.repeats.items():
        many = rows >= _MANY_REPEATS * loans[stage]
        advice = " If they are the same borrowers, the figures flatter the card: set borrower."
        yield Finding(
            "attention" if many and not build.study.borrower else "note",
            f"The {stage} stage has {counted(rows, 'row')} equal to a train row in everything but "
            f"ids, date and outcome.{advice * (not build.study.borrower)}",
        )
    for stage, rows in staged.repeated_ids.items():
        yield Finding(
            "attention",
            f"The {stage} stage has {counted(rows, 'row')} whose {quoted(staged.id)} is also in "
            "train. If that column names borrowers, set it as borrower.",
        )
    yield from sample_findings(build)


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
    if strong and not build.study.behaviour:
        text = f"IV is above {SUSPECT_IV} for {listed(strong)}: check for leakage."
        yield Finding("note", text)
    for step, why in (
        (AFTER_LENDING, "known only after lending"),
        ("own grade or price", "the lender's own grade or price"),
        (PROTECTED, "protected"),
        ("free text", "free text"),
    ):
        if names := held[step]:
            yield Finding("note", f"Held out as {why}: {listed(names, 5)}.")
