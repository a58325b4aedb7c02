"""Sentences about fair lending. Each is derived from the tables, and none is a legal finding."""

from collections.abc import Iterator
from typing import Any

from obligor.errors import counted, listed, quoted
from obligor.fairness.age_rule import BROKEN, HOLDS
from obligor.fairness.impact import PASSED
from obligor.fairness.review import FairLending
from obligor.fairness.sample import ASSUMED_RATE
from obligor.report.findings import Finding, Level, most_serious_first
from obligor.report.formats import estimate, fixed, percent, signed
from obligor.study.fairness import ASSUMED_APPROVAL_RATE

_VISIBLE_CHANGE = 0.01


def ranged(row: dict[str, Any], name: str) -> tuple[Any, Any, Any]:
    """A figure and its interval, from their three columns."""
    return row[name], row[f"{name}_low"], row[f"{name}_high"]


def lowest_group(results: FairLending, attribute: str) -> str:
    """The named group, other than the reference, that is approved least often."""
    named = {row["group"] for row in results.rows("fair_gaps", attribute=attribute)}
    own = results.rows("fair_approvals", attribute=attribute, decision=PASSED)
    lowest = min((r for r in own if r["group"] in named), key=lambda row: row["approval_rate"])
    return str(lowest["group"])


def fairness_findings(results: FairLending) -> list[Finding]:
    """The most serious first."""
    found = [*_card(results)]
    for summary in results.rows("fair_attributes"):
        name = summary["attribute"]
        if summary["named_groups"] > 1:
            found += [*_impact(results, name), *_proxies(results, name), *_outcomes(results, name)]
            if left := summary["not_shown"]:
                text = (
                    f"{counted(left, 'applicant')} in groups of {quoted(name)} too small to show."
                )
                found.append(Finding("note", f"Not compared: {text}"))
        else:
            size = results.settings.min_group
            text = f"{quoted(name)} lacks two groups of {size} applicants to compare."
            found.append(Finding("note", text))
    return most_serious_first([*found, *_sample(results)])


def _card(results: FairLending) -> Iterator[Finding]:
    for row in results.rows("age_rule"):
        verdicts: dict[str, tuple[Level, str]] = {
            HOLDS: ("good", "holds"),
            BROKEN: ("problem", "is broken"),
        }
        level, words = verdicts.get(row["status"], ("attention", "cannot be checked"))
        yield Finding(
            level, f"The age-62 rule {words} for {quoted(row['column'])}. {row['detail']}"
        )
    used = {row["column"]: row["attribute"] for row in results.rows("fair_scored")}
    for column, attribute in used.items():
        if attribute == "postal code":
            yield Finding(
                "attention", f"The card uses {quoted(column)}: postal codes are a classic proxy."
            )
        elif attribute != "age":
            yield Finding(
                "problem", f"The card uses {quoted(column)}, a protected attribute ({attribute})."
            )
    if not used and results.source is None:
        yield Finding(
            "good", "No input of the card is named like a protected attribute, or an age."
        )


def _impact(results: FairLending, name: str) -> Iterator[Finding]:
    limit, own = results.settings.min_ratio, results.rows("fair_approvals", attribute=name)
    if any(row["ratio"] is None for row in own if row["decision"] == PASSED):
        yield Finding(
            "attention", f"The cut-off declines all of the reference group of {quoted(name)}."
        )
        return
    others = [row for row in own if not row["reference"] and row["ratio"] is not None]
    references = {row["decision"]: row["group"] for row in own if row["reference"]}
    for decision, reference in references.items():
        flagged = [row for row in others if row["decision"] == decision and row["flagged"]]
        if not flagged:
            continue
        clear = [row for row in flagged if row["ratio_high"] < limit]
        worst = min(clear or flagged, key=lambda row: row["ratio"])
        rest = [row["group"] for row in flagged if row is not worst]
        verb = "passes the cut-off" if decision == PASSED else "is approved without review"
        yield Finding(
            "problem" if clear and decision == PASSED else "attention",
            f"By {quoted(name)}, the group {quoted(worst['group'])} {verb} at "
            f"{estimate(ranged(worst, 'ratio'), 'fixed', 2)} times the rate of "
            f"{quoted(reference)}, which is under {limit:g}"
            f"{'' if clear else ', though chance could explain that'}."
            + f" Also under it: {listed(rest, 4)}."
            * bool(rest),
        )
    if not any(row["flagged"] for row in others):
        lowest = min(others, key=lambda row: row["ratio_low"])
        sure = lowest["ratio_low"] >= limit
        yield Finding(
            "good" if sure else "note",
            f"By {quoted(name)}, no impact ratio is under {limit:g}"
            f"{'.' if sure else ', but the sample cannot rule that out.'} "
            "The one whose interval reaches lowest is "
            f"{estimate(ranged(lowest, 'ratio'), 'fixed', 2)}, of {quoted(lowest['group'])}"
            f"{'' if lowest['decision'] == PASSED else ', for approval without review'}.",
        )
        curve = results.rows("fair_curve", attribute=name)
        under = [row for row in curve if row["ratio"] is not None and row["ratio"] < limit]
        if last := max(under, key=lambda row: (row["overall_rate"], -row["ratio"]), default=None):
            yield Finding(
                "note",
                f"By {quoted(name)}, a cut-off that passed {last['overall_rate']:.0%} of all would "
                f"give {quoted(last['group'])} a ratio of {fixed(last['ratio'])}.",
            )


def _evidence(proxy: dict[str, Any], level: float) -> str:
    name = quoted(proxy["characteristic"])
    if proxy["cramers_v"] >= level:
        return f"Cramér's V between {name} and the groups is {fixed(proxy['cramers_v'], 2)}."
    gini = fixed(abs(proxy["gini"]), 2)
    return f"The points of {name} single out {quoted(proxy['group'])} with a Gini of {gini}."


def _proxies(results: FairLending, name: str) -> Iterator[Finding]:
    scored = {row["used_by"] for row in results.rows("fair_scored", column=name)}
    found = results.rows("fair_proxies", attribute=name, proxy=True)
    if proxies := [row for row in found if row["characteristic"] not in scored]:
        yield Finding(
            "attention",
            f"{listed((row['characteristic'] for row in proxies), 5)} may stand in for "
            f"{quoted(name)}. {_evidence(proxies[0], results.settings.proxy_level)}",
        )
    group = lowest_group(results, name)
    drops = [
        r for r in results.rows("fair_drops", attribute=name, group=group) if r["ratio"] is not None
    ]
    flagged = results.rows("fair_approvals", attribute=name, group=group, flagged=True)
    best = max(drops, key=lambda row: row["ratio"], default=None)
    if best and best["ratio_change"] >= _VISIBLE_CHANGE and (proxies or flagged):
        cost = (
            "" if best["gini"] is None else f", and moves Gini by {signed(best['gini_change'], 3)}"
        )
        yield Finding(
            "note",
            f"Dropping {quoted(best['dropped'])} does most for {quoted(group)}: it takes the ratio "
            f"{'of the refitted card ' if best['refitted'] else ''}"
            f"from {fixed(best['ratio'] - best['ratio_change'], 2)} to "
            f"{fixed(best['ratio'], 2)}{cost}.",
        )


def _outcomes(results: FairLending, name: str) -> Iterator[Finding]:
    """Each group is set against the largest, since a card that errs for all is another matter."""
    own = results.rows("fair_performance", attribute=name)
    tests = sum(row[p] is not None for row in own for p in ("gini_p", "intercept_p", "slope_p"))
    tested = {row["group"] for row in own if row["gini"] is not None}
    groups = [row["group"] for row in results.rows("fair_approvals", attribute=name)]
    untested = [group for group in dict.fromkeys(groups) if group not in tested]
    measures = "ranking or calibration" if results.card.scale else "ranking"
    if untested and results.rows("fair_drops", refitted=True):
        text = f"too few outcomes to compare {measures} for {listed(untested, 5)}"
        yield Finding("note", f"By {quoted(name)}, there are {text}.")
    if not tests:
        return
    largest, level = next(row for row in own if row["largest"]), (1 - results.confidence) / tests
    found = []
    for row in own:
        against = f"{quoted(row['group'])} than for {quoted(largest['group'])}"
        if row["intercept_p"] is not None and row["intercept_p"] < level:
            side = "higher" if row["intercept"] < largest["intercept"] else "lower"
            found.append(
                f"the PD runs {side}, against what happened, for {against}: "
                f"{percent(row['mean_pd'])} for a bad rate of {percent(row['bad_rate'])}, and "
                f"{percent(largest['mean_pd'])} for {percent(largest['bad_rate'])}"
            )
        if row["slope_p"] is not None and row["slope_p"] < level:
            side = "more" if row["slope"] < largest["slope"] else "less"
            slopes = f"{fixed(row['slope'], 2)} and {fixed(largest['slope'], 2)}"
            found.append(f"the PDs are {side} extreme for {against}: the slopes are {slopes}")
        if row["gini_p"] is not None and row["gini_p"] < level:
            side = "worse" if row["gini"] < largest["gini"] else "better"
            ginis = f"{fixed(row['gini'])} and {fixed(largest['gini'])}"
            found.append(f"the card ranks {side} for {against}: Gini is {ginis}")
    yield from (Finding("attention", f"By {quoted(name)}, {text}.") for text in found)
    if not found:
        which = "no group that was compared" if untested else "no group"
        yield Finding("note", f"By {quoted(name)}, {which} differs clearly in {measures}.")


def _sample(results: FairLending) -> Iterator[Finding]:
    for summary in results.rows("fair_attributes")[:1]:
        if summary["cutoff_from"] == ASSUMED_RATE:
            yield Finding(
                "attention",
                f"The card has no cut-off, so {summary['cutoff']} was taken, which passes "
                f"{ASSUMED_APPROVAL_RATE:.0%}. Give your own in cutoff (--cutoff).",
            )
        if summary.get("with_rejects") is False:
            yield Finding(
                "note",
                "Approval rates are among loans that were made, so they miss any disparity in the "
                "earlier declines. Run obligor fairness on all applicants.",
            )
    for reason, size in results.left_out.items():
        yield Finding("attention", f"Left out {counted(size, 'row')}: {reason}.")
    for reason, size in results.unobserved.items():
        yield Finding("note", f"In the approval rates only: {counted(size, 'row')}, {reason}.")
