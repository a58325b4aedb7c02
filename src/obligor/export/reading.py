"""The steps that read a card's inputs and compute its derived features."""

import math
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from obligor.card.coding import CategoryAxis
from obligor.card.derived import needed_by
from obligor.card.model import Card
from obligor.card.parts import Input
from obligor.data.column_type import BOOLEANS, as_floats, read_column
from obligor.export.builder import Builder
from obligor.export.program import (
    MISSING,
    Among,
    Case,
    Compare,
    Const,
    Node,
    Read,
    Ref,
    call,
    missing_if,
)
from obligor.study.formula import Column, Expression, Number

_REPLACEMENTS_PER_STEP = 10  # SQLite's parser refuses deep nesting
_END = "\u2403"


@dataclass(frozen=True)
class Target:
    """What a format can and cannot do for itself."""

    unchecked: tuple[str, ...] = ("number", "date")
    """The kinds of input whose cells may hold any text."""
    knows_unicode: bool = False
    """Its `trim` composes accents, and its `lower` is Python's."""


@dataclass
class Features:
    """Each input and derived feature as the rules see it. A flag is 1 or 0."""

    values: dict[str, Ref] = field(default_factory=dict)
    invalid: dict[str, Node] = field(default_factory=dict)
    """When an input cannot be read."""


def read_features(card: Card, target: Target, program: Builder) -> Features:
    features = Features()
    program.section = "inputs"
    # Scoring never reads an input that nothing uses, so it cannot be invalid.
    tested = [name for coder in card.compiled.coders for name in coder.axes]
    in_formulas = needed_by((each.name for each in card.derived), card.derived)[1]
    used = {*tested, *in_formulas, card.compiled.lgd}
    for each in (each for each in card.inputs if each.name in used):
        faults: list[Node] = []
        if each.kind == "text":
            value = _category(each, named_categories(card, each.name), target, program)
        elif each.kind == "boolean":
            value, faults = _flag(each, program)
        else:
            value, faults = _number_or_date(each, target, program)
        features.values[each.name] = program.add(
            f"in_{each.name}", "text" if each.kind == "text" else "number", value
        )
        if faults:
            features.invalid[each.name] = program.holds(f"invalid_{each.name}", call("or", *faults))
    program.section = "derived"
    for feature in card.derived:
        formula = _Formula(f"derived_{feature.name}", card, features.values, program)
        features.values[feature.name] = formula.step(feature.expression)
    return features


def named_categories(card: Card, name: str) -> list[str]:
    """The categories of an input that any rule names, as they are matched."""
    axes = (coder.axes.get(name) for coder in card.compiled.coders)
    keys = (key for axis in axes if isinstance(axis, CategoryAxis) for key in axis.named)
    return list(dict.fromkeys(keys))


def blank_values(column: Input) -> tuple[float, ...]:
    """The numbers, or days, that the card takes as blank."""
    cells = pl.Series(column.missing, dtype=pl.String)
    if column.kind == "date":
        cells = read_column(cells, column.model_copy(update={"missing": ()}))[0]
    else:
        cells = cells.cast(pl.Float64, strict=False)
    return tuple(value for value in as_floats(cells).tolist() if math.isfinite(value))


def _word(column: Input) -> Node:
    return call("lower", call("trim", Read("text", column)))


def _number_or_date(column: Input, target: Target, program: Builder) -> tuple[Node, list[Node]]:
    value: Node = Read("number" if column.kind == "number" else "days", column)
    faults: list[Node] = []
    if blanks := blank_values(column):
        value = program.add(f"cell_{column.name}", "number", value)
        value = missing_if([Among(value, blanks)], value)
    if largest := column.largest_fraction:
        value = program.add(f"cell_{column.name}", "number", value)
        faults += [Compare(value, ">", Const(largest)), Compare(value, "<", Const(-largest))]
    if column.kind in target.unchecked:
        blank = Among(_word(column), tuple(sorted(column.blanks)), "blank_numbers")
        stray = call("and", Read("stray", column), call("not", blank))
        # In SQL, only a step that reads no other step can see the table.
        faults.append(program.holds(f"stray_{column.name}", stray) if faults else stray)
    return value, faults


def _flag(column: Input, program: Builder) -> tuple[Node, list[Node]]:
    word = program.add(f"text_{column.name}", "text", _word(column))
    yes, no = (
        tuple(text for text in BOOLEANS if BOOLEANS[text] == truth and text not in column.blanks)
        for truth in (True, False)
    )
    value = Case(((Among(word, yes), Const(1)), (Among(word, no), Const(0))), MISSING)
    return value, [call("not", Among(word, (*yes, *no, *sorted(column.blanks))))]


def _category(column: Input, keys: list[str], target: Target, program: Builder) -> Node:
    def replaced(text: Node, pairs: list[tuple[str, str]]) -> Node:
        for index, pair in enumerate([] if target.knows_unicode else pairs):
            if index and not index % _REPLACEMENTS_PER_STEP:
                text = program.add(f"text_{column.name}", "text", text)
            text = call("replace", text, *pair)
        return text

    blanks = tuple(sorted(column.blanks))
    words = [*keys, *blanks]
    text = call("trim", Read("text", column))
    if pairs := _compositions(words):
        text = program.add(f"text_{column.name}", "text", replaced(text, pairs))
    if column.case_sensitive and not isinstance(text, Ref):
        text = program.add(f"text_{column.name}", "text", text)
    folded = blanks if column.case_sensitive else words
    ended = call("join", text, _END) if "ς" in "".join(folded) else text
    lowered = replaced(text if target.knows_unicode else ended, _lowerings(folded))
    lower = program.add(f"text_{column.name}", "text", call("lower", lowered))
    return missing_if(
        [Among(lower, blanks, "blank_texts")], text if column.case_sensitive else lower
    )


@cache
def _capitals() -> dict[str, str]:
    """Every capital outside ASCII, with its lower case."""
    letters = map(chr, range(128, 0x20000))
    return {letter: lower for letter in letters if (lower := letter.lower()) != letter}


def _accented(words: Iterable[str]) -> set[str]:
    return {letter for word in words for letter in word if not letter.isascii()}


def _compositions(words: Collection[str]) -> list[tuple[str, str]]:
    """From a letter followed by its accents to the one character, longest first."""
    letters = _accented(words)
    letters |= {capital for capital, lower in _capitals().items() if lower in letters}
    letters |= {"İ"} if any("i\u0307" in word for word in words) else set()
    pairs = {
        (unicodedata.normalize("NFD", each), unicodedata.normalize("NFC", each)) for each in letters
    }
    return sorted((pair for pair in pairs if len(pair[0]) > 1), key=lambda p: (-len(p[0]), p))


def _lowerings(words: Collection[str]) -> list[tuple[str, str]]:
    """Engines lower ASCII alike and little else, so the card's other letters are spelt out."""
    letters = _accented(words)
    pairs = [(a, b) for a, b in _capitals().items() if b in letters and a != "Σ"]
    if letters:
        pairs.append(("İ", "İ".lower()))
    # A capital sigma has one lower case at the end of a word, and another within it.
    endings = {
        ended[at - 1 : at + 2]
        for ended in (word + _END for word in words)
        for at in range(1, len(ended))
        if ended[at] == "ς" and not ended[at + 1].isalpha()
    }
    pairs += [(each.replace("ς", "Σ"), each) for each in sorted(endings)]
    pairs += [("Σ", "σ")] if letters & {"σ", "ς"} else []
    return pairs + ([(_END, "")] if "ς" in letters else [])


@dataclass(frozen=True)
class _Formula:
    """A derived feature as a step per operation, each of which tests its own operands."""

    name: str
    card: Card
    values: dict[str, Ref]
    program: Builder

    def step(self, expression: Expression) -> Ref:
        value = self._value(expression)
        return value if isinstance(value, Ref) else self.program.add(self.name, "number", value)

    def _value(self, expression: Expression) -> Node:
        if isinstance(expression, Number):
            return Const(expression.number)
        if isinstance(expression, Column):
            value = self.values[expression.column]
            return missing_if([Among(value, expression.codes)] if expression.codes else [], value)
        operands = [
            Const(each.number) if isinstance(each, Number) else self.step(each)
            for each in expression.operands
        ]
        blank = [call("missing", each) for each in operands if isinstance(each, Ref)]
        match operator := expression.operator:
            case "coalesce":
                return Case(((call("missing", operands[0]), operands[1]),), operands[0])
            case "months_between":
                inputs = {each.name: each for each in self.card.inputs}
                dates = [inputs[e.column] for e in expression.operands if isinstance(e, Column)]
                self.program.section = "inputs"
                start, end = (self._months(each) for each in dates)
                self.program.section = "derived"
                return missing_if(blank, call("-", end, start))
            case "days_between":
                return missing_if(blank, call("-", *reversed(operands)))
            case "min" | "max":
                return missing_if(
                    blank, call("least" if operator == "min" else "greatest", *operands)
                )
            case "abs":
                return missing_if(blank, call("abs", *operands))
            case "/" if operands[1] == Const(0.0):
                return MISSING
            case "/" if isinstance(operands[1], Ref):
                blank.append(Among(operands[1], (0.0,)))
        return missing_if(blank, call("not_nan", call(operator, *operands)))

    def _months(self, column: Input) -> Ref:
        blank = call("missing", Read("days", column))
        return self.program.add(
            f"month_{column.name}", "number", missing_if([blank], Read("months", column))
        )
