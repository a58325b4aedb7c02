"""Translate a card into a program. This is the only place where exports meet the card's logic."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from obligor.card.coding import CategoryAxis, Coder
from obligor.card.compiled import flag_text
from obligor.card.model import Card
from obligor.card.parts import PLACES, Points
from obligor.card.policy import DECISIONS, Policy
from obligor.card.rules import InRange, IsCode, IsMissing, Rule, Test
from obligor.card.scale import MAX_LOG_ODDS
from obligor.card.scoring import FLAG_SEPARATOR, check_reasons
from obligor.data.text import Unspelt, category_key
from obligor.export.builder import Builder, Identifiers
from obligor.export.program import (
    MISSING,
    Among,
    Band,
    Case,
    Compare,
    Const,
    Kind,
    Node,
    Pick,
    Program,
    Ref,
    Step,
    Tally,
    call,
    case,
    missing_if,
)
from obligor.export.reading import Features, Target, read_features

DEFAULT_REASONS = 4


def points_names(card: Card) -> list[str]:
    """The output that holds each characteristic's points."""
    names = Identifiers()
    return [names.new(f"points_{each.name}") for each in card.characteristics]


def translate(card: Card, target: Target, reasons: int = DEFAULT_REASONS) -> Program:
    """What `card.score(data, reasons=reasons, on_invalid="flag")` computes, and the points."""
    check_reasons(reasons)
    return _Translation(card, target).finish(reasons)


def _billionths(points: Points) -> int:
    return points.points * int(10**PLACES) + round((points.exact - points.points) * 10.0**PLACES)


def _clipped(value: Node, low: float, high: float) -> Node:
    return call("least", call("greatest", value, low), high)


def _bound(value: Ref, cut: float, is_low: bool) -> Node:
    """A cut just past a short decimal reads better, and travels better, as `> 35`."""
    before = math.nextafter(cut, -math.inf)
    if len(repr(before)) + 2 < len(repr(cut)):
        return Compare(value, ">" if is_low else "<=", Const(before))
    return Compare(value, ">=" if is_low else "<", Const(cut))


def _condition(test: Test, value: Ref, coder: Coder, is_flag: bool) -> Node:
    if isinstance(test, IsMissing):
        return call("missing", value)
    if isinstance(test, IsCode):
        return Among(value, (test.value,))
    if isinstance(test, InRange):
        ends = [(test.low, True), (test.high, False)]
        bounds = [_bound(value, cut, is_low) for cut, is_low in ends if cut is not None]
        return call("and", *bounds) if bounds else call("not", call("missing", value))
    axis = coder.axes[test.input]
    assert isinstance(axis, CategoryAxis)
    if is_flag:
        passing = axis.passing(test)
        truths = [
            n for n, word in enumerate(("false", "true")) if passing[axis.atom(Unspelt(word))]
        ]
        return Among(value, tuple(truths) or (-1,))
    keys = (category_key(each, axis.case_sensitive) for each in test.values)
    return Among(value, tuple(dict.fromkeys(keys)))


def _without_passed_bounds(rules: Sequence[Rule]) -> Iterator[tuple[Test, ...]]:
    """Each rule's tests. A range needs no low end once earlier rules have taken all below it."""
    reached: dict[str, float | None] = {}
    for rule in rules:
        match rule.when:
            case (InRange(input=name, low=low, high=high),) if low == reached.get(name):
                reached[name] = high
                yield (InRange(input=name, low=None, high=high),)
            case tests:
                yield tests


def _notes(rules: Case, outcomes: Sequence[str]) -> list[str]:
    """What each rule leads to, for whoever reads the export beside the printed card."""
    bins = [*(at for _, at in rules.branches), rules.otherwise]
    return [outcomes[at.value] for at in bins if isinstance(at, Const) and type(at.value) is int]


class _Translation:
    def __init__(self, card: Card, target: Target) -> None:
        self.card, self.compiled = card, card.compiled
        self.program = Builder([*self.compiled.inputs, *points_names(card)])
        self.features: Features = read_features(card, target, self.program)
        self.outputs: dict[str, tuple[Kind, Node]] = {}
        self.program.section = "bins"
        knockouts = card.policy.knockouts if card.policy else ()
        rules = [each.rules for each in card.characteristics] + [each.rules for each in knockouts]
        self.cases = list(map(self._first_true, rules, self.compiled.coders))
        self.names = [each.name for each in card.characteristics] + ["knockout"] * len(knockouts)
        outcomes = [[f"points: {b.points}" for b in each.bins] for each in card.characteristics]
        outcomes += [["passes", "declines"]] * len(knockouts)
        self.bins = [
            self.program.add(f"bin_{name}", "integer", rules, _notes(rules, own))
            for name, rules, own in zip(self.names, self.cases, outcomes, strict=True)
        ]
        self.scored = list(zip(card.characteristics, self.bins, strict=False))

    def _first_true(self, rules: Sequence[Rule], coder: Coder) -> Case:
        """Every value falls in a bin, so the last rule that can be reached needs no test."""
        flags = {each.name for each in self.card.inputs if each.kind == "boolean"}
        last = next((at for at, rule in enumerate(rules) if not rule.when), len(rules) - 1)
        branches = []
        for rule, when in zip(rules[:last], _without_passed_bounds(rules), strict=False):
            values = self.features.values
            tests = [_condition(t, values[t.input], coder, t.input in flags) for t in when]
            branches.append((call("and", *tests), Const(rule.bin)))
        return Case(tuple(branches), Const(rules[last].bin))

    def finish(self, reasons: int) -> Program:
        card, add, ranks = self.card, self.program.add, self.compiled.reasons
        tallies = tuple(
            Tally(
                each.name,
                rules,
                tuple(bin_.points for bin_ in each.bins),
                tuple(map(_billionths, each.bins)),
                wording,
                ranks.baselines[each.name],
            )
            for each, rules, wording in zip(
                card.characteristics, self.cases, ranks.wordings, strict=False
            )
        )
        self.program.section = "points"
        pairs = list(zip(tallies, self.bins, strict=False))
        points = [add(f"whole_{t.name}", "integer", Pick(at, t.points)) for t, at in pairs]
        # Whole numbers of billionths add up exactly in a double, in any order.
        fine = [add(f"billionths_{t.name}", "number", Pick(at, t.billionths)) for t, at in pairs]
        self.program.section = "scores"
        base = card.base.points, _billionths(card.base)
        total = add("total_points", "integer", call("+", base[0], *points))
        fine_total = add("total_billionths", "number", call("+", float(base[1]), *fine))
        score, pd = self._scores(total, fine_total)
        self.outputs["flags"] = "text", self._flags()
        if card.policy:
            self._policy(card.policy, score, pd)
        self._reasons(reasons)
        for name, value in zip(points_names(card), points, strict=True):
            self.outputs[name] = "integer", value
        results = tuple(Step(name, *each) for name, each in self.outputs.items())
        unscored, sums = self._unscored(), (total.name, fine_total.name)
        steps = tuple(self.program.steps)
        return Program(card.inputs, steps, results, unscored, tallies, base, sums)

    def _scores(self, total: Ref, billionths: Ref) -> tuple[Ref, Node]:
        add, scale = self.program.add, self.card.scale
        exact = add("total_exact", "number", call("/", billionths, 10.0**PLACES))
        pd: Node = MISSING if scale is None else add("probability", "number", self._pd(exact))
        shown: Node = exact
        if scale and scale.range:
            total = add("total_clipped", "integer", _clipped(total, *scale.range))
            shown = _clipped(exact, *map(float, scale.range))
        self.outputs |= {
            "score": ("integer", total),
            "score_exact": ("number", shown),
            "pd": ("number", pd),
        }
        return total, pd

    def _pd(self, exact: Ref) -> Node:
        assert self.card.scale is not None
        if self.compiled.knots is None:
            log_odds = call("/", call("-", exact, self.card.scale.offset), self.card.scale.factor)
            odds = call("exp", _clipped(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS))
            return call("/", 1.0, call("+", 1.0, odds))
        scores, pds = self.compiled.knots.tolist()
        knots = pairwise(zip(scores, pds, strict=True))
        slopes = (0.0, *((y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in knots), 0.0)
        at = self.program.add("knots_passed", "integer", Band(exact, tuple(scores)))
        past = call("-", exact, Pick(at, (scores[0], *scores)))
        return call("+", call("*", Pick(at, slopes), past), Pick(at, (pds[0], *pds)))

    def _flags(self) -> Node:
        """A row that cannot be read gets only the flags that say so."""
        add, raised = self.program.add, []
        for each, at in self.scored:
            flags = [bin_.flag or ("no_evidence" if bin_.refuse else None) for bin_ in each.bins]
            texts = [FLAG_SEPARATOR + flag_text(each.name, flag) if flag else "" for flag in flags]
            raised += [Pick(at, tuple(texts)).as_case()] if any(texts) else []
        text: Node = add("flags_raised", "text", call("join", *raised)) if raised else Const("")
        faults = [
            Case(((holds, Const(FLAG_SEPARATOR + flag_text(name, "invalid"))),), Const(""))
            for name, holds in self.features.invalid.items()
        ]
        if faults:
            invalid = add("flags_invalid", "text", call("join", *faults))
            text = add("flags_given", "text", Case(((Among(invalid, ("",)), text),), invalid))
        return call("drop", text, len(FLAG_SEPARATOR)) if isinstance(text, Ref) else text

    def _policy(self, policy: Policy, score: Ref, pd: Node) -> None:
        self.program.section = "policy"
        knocked_out = [Among(at, (1,)) for at in self.bins[len(self.scored) :]]
        declines = call("or", *knocked_out, Compare(score, "<", Const(policy.cutoff)))
        decline, review, approve = map(Const, DECISIONS)
        branches: list[tuple[Node, Node]] = [(declines, decline)]
        if policy.approve_from > policy.cutoff:
            branches.append((Compare(score, "<", Const(policy.approve_from)), review))
        decision = self.program.add("policy_decision", "text", case(branches, approve))
        unpriced: list[Node] = [Among(decision, (decline.value,))]
        if policy.tiers:
            tier = self.program.add("tier_index", "integer", Band(score, tuple(policy.tier_bounds)))
            self.outputs["tier"] = "text", Pick(tier, tuple(each.name for each in policy.tiers))
        self.outputs["decision"] = "text", decision
        if policy.has_limits:
            limits = Pick(tier, tuple(each.limit for each in policy.tiers))
            self.outputs["limit"] = "number", missing_if(unpriced, limits)
        if pricing := policy.pricing:
            lgd = pricing.lgd
            loss = self.features.values[lgd] if isinstance(lgd, str) else Const(lgd)
            unpriced += [call("missing", loss)] if isinstance(lgd, str) else []
            yearly = call("/", call("*", pd, loss), pricing.years)
            costs = call("+", pricing.funding_cost + pricing.operating_cost, yearly)
            rate = call("+", call("/", costs, call("-", 1.0, pd)), pricing.margin)
            self.outputs["rate"] = "number", missing_if(unpriced, rate)

    def _reasons(self, count: int) -> None:
        """Each reason is the lowest rank above the one before."""
        self.program.section = "reasons"
        found, add = self.compiled.reasons, self.program.add
        ranks = []
        for name, at, coder, by_cell in zip(
            self.names, self.bins, self.compiled.coders, found.by_cell, strict=True
        ):
            by_bin = dict(zip(coder.bins.tolist(), by_cell.tolist(), strict=True))
            own = tuple(by_bin.get(index, found.none) for index in range(max(by_bin) + 1))
            ranks += [add(f"rank_{name}", "integer", Pick(at, own))] if count else []
        left: Sequence[Node] = ranks
        for place in range(1, count + 1):
            lowest = add(f"lowest_rank_{place}", "integer", call("least", *left))
            self.outputs[f"reason_{place}"] = "text", Pick(lowest, (*found.texts, None), "reasons")
            left = [Case(((Compare(r, ">", lowest), r),), Const(found.none)) for r in ranks]

    def _unscored(self) -> Node | None:
        self.program.section = "refusals"
        faults = list(self.features.invalid.values())
        for each, at in self.scored:
            refused = tuple(index for index, bin_ in enumerate(each.bins) if bin_.refuse)
            faults += [Among(at, refused)] if refused else []
        return self.program.holds("is_unscored", call("or", *faults)) if faults else None
