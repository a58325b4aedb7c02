"""Cards that use every part of the format, with awkward names and numbers."""

import math
import random

from obligor import Card
from obligor.study.formula import Column, parse_formula, renamed

NAMES = [
    "income",
    'say "hi"',
    "it's",
    "back\\slash",
    "a -- b /* c */",
    "доход",
    "select",
    "=1+1",
    "50% <&>",
    "x",
]
CATEGORIES = [
    "OWN",
    "O'Brien",
    'say "no"',
    "a\\b\\",
    "-- x",
    "*/ y /*",
    "Éclair",
    "Москва",
    "ΟΔΟΣ",
    "İzmir",
    "東京",
    "=SUM(A1)",
    "two  spaces",
    "a, b",
    "01",
    "other",
    "$1 (.*)",
    "?",
    "Straße",
    "100%",
    "R&D <1> ]]> 😀 x",
]
CUTS = [-1e6, -2.5, 0.0, 1e-7, 0.002877, 0.0031, 0.1, 0.35, 0.7, 1 / 3, 1, 25, 3e4, 1.5e17]
FORMULAS = [
    "a / b",
    "(a - b) * 0.1 + 1 / 2",
    "max(a, b) - min(a, 3)",
    "coalesce(a / b, -1) * abs(b)",
    "a - (b - 2)",
    "months_between(opened, applied)",
    "days_between(opened, applied) / 30",
]


def _rule(at, *tests):
    return {"when": list(tests), "bin": at}


def _ranges(chance, name, cuts=CUTS):
    cuts = sorted(chance.sample(cuts, chance.randint(1, 4)))
    cuts = [math.nextafter(c, math.inf) if chance.random() < 0.15 else c for c in cuts]
    ends = zip([None, *cuts], [*cuts, None], strict=True)
    return [{"test": "range", "input": name, "low": low, "high": high} for low, high in ends]


def _tests(chance, column):
    """Tests that between them cover every value, in the order that they are tried."""
    name = column["name"]
    tests = [{"test": "missing", "input": name}]
    if column["kind"] == "number":
        codes = chance.sample([-999, 0, 0.35], chance.randint(0, 2))
        tests += [{"test": "code", "input": name, "value": code} for code in codes]
        return tests + _ranges(chance, name, column.get("cuts", CUTS))
    words = chance.sample(CATEGORIES, 6)
    groups = [words[:3], words[3:5], words[5:]]
    if column["kind"] == "boolean":
        groups = chance.choice([[["true"], ["false"]], [["Y"]]])
    return [*tests, *({"test": "categories", "input": name, "values": g} for g in groups), None]


def _characteristic(chance, name, rules):
    bins = []
    for _ in rules:
        exact = round(chance.uniform(-12, 12), chance.choice([0, 9]))
        flag = chance.choice([None, None, None, "other", "no_evidence"])
        refuse = chance.random() < 0.03
        bins.append({"points": round(exact), "points_exact": exact, "flag": flag, "refuse": refuse})
    numbered = [_rule(at, *filter(None, tests)) for at, tests in enumerate(rules)]
    return {"name": name, "rules": numbered, "bins": bins}


def generated_card(seed):
    """A seeded random card. Which optional parts it has goes round with the seed."""
    chance = random.Random(seed)
    a, b, word, cased, flag = chance.sample(NAMES, 5)
    inputs = [
        {"name": a, "kind": "number", "missing": ["-1", "unknown"] if seed % 2 else []},
        {"name": b, "kind": "number"},
        {"name": word, "kind": "text", "missing": ["néant"] if seed % 2 else []},
        {"name": cased, "kind": "text", "case_sensitive": True},
        {"name": flag, "kind": "boolean"},
        {"name": "opened", "kind": "date", "missing": ["1950-01-01"]},
        {"name": "applied", "kind": "date"},
        {"name": "loss", "kind": "number", "percent": True, "largest_fraction": 2},
    ]
    columns = {"a": Column(column=a, codes=(-999,)), "b": b}
    formulas = [FORMULAS[seed % 5], FORMULAS[5 + seed % 2], "d0 + d1"]
    derived = [
        {"name": f"d{n}", "expression": renamed(parse_formula(f), lambda c: columns.get(c, c))}
        for n, f in enumerate(formulas)
    ]
    modest = [-7.3, 0.123, 2.6, 12.1, 61.7]
    scored = inputs[:5] + [{"name": d["name"], "kind": "number", "cuts": modest} for d in derived]
    parts = [_characteristic(chance, c["name"], [[t] for t in _tests(chance, c)]) for c in scored]
    pairs = [[x, y] for x in _tests(chance, inputs[2])[:3] for y in _ranges(chance, b)[:2]]
    parts.append(_characteristic(chance, "two ways", [*pairs, []]))
    grid = [[x, y] for x in _tests(chance, inputs[0]) for y in _ranges(chance, "d0", modest)[:2]]
    rest = [[test] for test in _tests(chance, inputs[0])]
    parts.append(_characteristic(chance, "two numbers", [*grid, *rest]))
    base = 0 if seed % 4 == 3 else 560
    card = {"inputs": inputs, "derived": derived, "characteristics": parts}
    card["base"] = {"points": base, "points_exact": base + 0.25}
    if seed % 4 != 3:
        card["scale"] = {"score": 600, "odds": 50, "pdo": 20}
        card["scale"]["range"] = [550, 572] if seed % 4 == 1 else None
    if seed % 4 == 2:
        scores = sorted(round(chance.uniform(545, 580), 9) for _ in range(40))
        pds = sorted((chance.uniform(0.01, 0.6) for _ in scores), reverse=True)
        card["calibration"] = {"method": "isotonic", "scores": scores, "pds": pds}
    if seed % 5 != 4:
        card["policy"] = _policy(chance, base, inputs, priced="scale" in card)
        card["reasons"] = {"texts": {a: "Too 'low' \\ \"really\"", b: "=A1"}}
    return Card.checked(card)


def _policy(chance, base, inputs, priced):
    tests = [_tests(chance, inputs[1])[-1], _tests(chance, inputs[2])[2]]
    pricing = {"funding_cost": 0.03, "operating_cost": 0.01, "margin": 0.02, "years": 3}
    return {
        "cutoff": base - 6,
        "approve_from": base + chance.choice([-6, 3]),
        "tiers": [
            {"name": "it's high"},
            {"name": "middle", "low": base - 6, "limit": 1500.5},
            {"name": "+low", "low": base + 8, "limit": 9000},
        ],
        "knockouts": [
            {"reason": f"Knock-out {n}", "rules": [_rule(1, test), _rule(0)]}
            for n, test in enumerate(tests)
        ],
        "pricing": pricing | {"lgd": chance.choice([0.45, "loss"])} if priced else None,
    }
