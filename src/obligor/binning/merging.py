"""Merge finished bins into fewer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obligor.arrays import Floats, Ints
from obligor.binning.binned import Binned, Job, finish, shape_of
from obligor.card.rules import InCategories, InRange, Rule


def summed(values: Floats, into: Ints) -> Floats:
    """The rows of `values` added up, each into the row that `into` names."""
    return np.asarray((into == np.arange(into.max() + 1)[:, None]) @ values)


def merged_rules(rules: Sequence[Rule], into: Ints) -> list[Rule]:
    """One input's rules, with touching intervals and categories that share a bin as one test."""
    runs: list[tuple[int, list[Rule]]] = []
    for rule in rules:
        at = int(into[rule.bin])
        joins = runs and (at, rule.kind) == (runs[-1][0], runs[-1][1][0].kind)
        if joins and rule.kind in ("interval", "categories"):
            runs[-1][1].append(rule)
        else:
            runs.append((at, [rule]))
    return [_as_one(run, at) for at, run in runs]


def _as_one(run: list[Rule], at: int) -> Rule:
    match run[0].when, run[-1].when:
        case (InRange() as first,), (InRange() as last,):
            return Rule(when=(InRange(input=first.input, low=first.low, high=last.high),), bin=at)
        case (InCategories() as group,), _:
            tests = (test for rule in run for test in rule.when if isinstance(test, InCategories))
            values = sorted((value for test in tests for value in test.values), key=str.lower)
            return Rule(when=(InCategories(input=group.input, values=tuple(values)),), bin=at)
    return Rule(when=run[0].when, bin=at)


def merged(job: Job, binned: Binned, into: Ints) -> Binned:
    """The bins that result when each goes into the one that `into` names."""
    counts, rules = summed(binned.counts, into), merged_rules(binned.rules, into)
    intervals = sum(rule.kind == "interval" for rule in rules)
    shape = shape_of(counts[:intervals]) if intervals else binned.shape
    found = finish(job, rules, counts, shape, binned.freedom, list(binned.notes))
    return replace(found, age=binned.age)
