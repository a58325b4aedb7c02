"""A program's nodes as PMML expressions and predicates."""

import re
from functools import reduce
from xml.etree.ElementTree import Element

from obligor.export.program import (
    MISSING,
    PADDING,
    Among,
    Band,
    Call,
    Case,
    Compare,
    Const,
    Kind,
    Node,
    Pick,
    Read,
    Ref,
    Scalar,
)

DATA_TYPES: dict[Kind, str] = {"integer": "integer", "number": "double", "text": "string"}
_SIGNS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_FUNCTIONS = {
    "least": "min",
    "greatest": "max",
    "lower": "lowercase",
    "join": "concat",
    "missing": "isMissing",
}
_LONGEST_CHAIN = 24


def element(tag: str, /, *children: Element, **attributes: str) -> Element:
    made = Element(tag, attributes)
    made.extend(children)
    return made


def _apply(function: str, *operands: Element, **attributes: str) -> Element:
    return element("Apply", *operands, function=function, **attributes)


def _constant(value: Scalar, kind: Kind = "number") -> Element:
    if value is None:
        return element("Constant", dataType=DATA_TYPES[kind], missing="true")
    made = element("Constant", dataType="string" if isinstance(value, str) else "double")
    made.text = str(value)
    return made


def _pattern(text: str) -> str:
    """The characters of a regular expression, with none left for XML or a parser to change."""
    return re.sub(r"[^A-Za-z\U00010000-\U0010ffff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _known(value: Node, test: Element) -> Element:
    """False for a missing value, where PMML would answer neither true nor false."""
    false = element("Constant", dataType="boolean")
    false.text = "false"
    return _apply("if", _apply("isMissing", expression(value)), false, test)


def expression(node: Node, kind: Kind = "number") -> Element:
    """`kind` is that of the result, which a missing constant has to state."""
    match node:
        case Read():
            return _read(node)
        case Ref(name):
            return element("FieldRef", field=name)
        case Const(value):
            return _constant(value, kind)
        case Compare(value, sign, bound):
            return _known(value, _apply(_SIGNS[sign], expression(value), expression(bound)))
        case Among(value, values):
            return _known(value, _apply("isIn", expression(value), *map(_constant, values)))
        case Case(branches, otherwise):
            result = expression(otherwise, kind)
            for test, then in reversed(branches):
                result = _apply("if", expression(test), expression(then, kind), result)
            return result
        case Pick():
            return expression(_halved(node), kind)
        case Band(value, bounds):
            passed = [Case(((Compare(value, ">=", Const(b)), Const(1)),), Const(0)) for b in bounds]
            return _apply("sum", _constant(0), *map(expression, passed))
    return _call(node)


def _halved(pick: Pick, start: int = 0) -> Node:
    """A long list is searched by halves, so that the document stays shallow."""
    if len(set(pick.values)) <= _LONGEST_CHAIN:
        return pick.as_case(start)
    half = len(pick.values) // 2
    low = _halved(Pick(pick.index, pick.values[:half]), start)
    high = _halved(Pick(pick.index, pick.values[half:]), start + half)
    return Case(((Compare(pick.index, "<", Const(start + half)), low),), high)


def _call(node: Call) -> Element:
    operands = [expression(each) for each in node.operands]
    match node:
        case Call("+", _):
            return reduce(lambda left, right: _apply("+", left, right), operands)
        case Call("not_nan", (value,)):
            return _not_nan(operands[0], expression(value))
        case Call("trim", _):
            padding = f"[{_pattern(PADDING)}]+"
            return _apply("replace", *operands, _constant(f"^{padding}|{padding}$"), _constant(""))
        case Call("replace", (_, Const(str(old)), _)):
            return _apply("replace", operands[0], _constant(_pattern(old)), operands[2])
        case Call("drop", (_, Const(count))):
            return _apply("replace", operands[0], _constant(f"^.{{{count}}}"), _constant(""))
    return _apply(_FUNCTIONS.get(node.operator, node.operator), *operands)


def _not_nan(value: Element, again: Element) -> Element:
    """NaN alone is neither under zero nor from zero up."""
    signs = (_apply(sign, value, _constant(0)) for sign in ("lessThan", "greaterOrEqual"))
    return _apply("if", _apply("or", *signs), again, expression(MISSING))


def _read(node: Read) -> Element:
    field = element("FieldRef", field=node.input.name)
    if node.how == "number":
        return _not_nan(field, field)
    if node.how == "text":
        return _apply("if", _apply("isMissing", field), _constant(""), field)
    year = element("Constant", dataType="integer")
    year.text = "1970"
    days = _apply("dateDaysSinceYear", field, year)
    return days if node.how == "days" else _months(days)


def _months(days: Element) -> Element:
    """Calendar months since March of the year 0, by the Gregorian calendar's own arithmetic."""

    def scaled(value: Element, times: int, plus: int, over: int) -> Element:
        top = _apply("+", _apply("*", value, _constant(times)), _constant(plus))
        return _apply("floor", _apply("/", top, _constant(over)))

    day = _apply("+", days, _constant(719_468))
    centuries = scaled(day, 4, 3, 146_097)
    # With the leap days that centuries skip put back, every four years are alike.
    julian = _apply("-", _apply("+", day, centuries), scaled(centuries, 1, 0, 4))
    years = scaled(julian, 4, 3, 1461)
    in_year = _apply("-", julian, scaled(years, 1461, 0, 4))
    return _apply("+", _apply("*", years, _constant(12)), scaled(in_year, 5, 2, 153))


def predicate(node: Node) -> Element:
    """A rule's condition as the predicate of a Scorecard's attribute."""

    def simple(field: str, operator: str, value: Scalar = None) -> Element:
        given = {} if value is None else {"value": str(value)}
        return element("SimplePredicate", field=field, operator=operator, **given)

    def compound(operator: str, parts: list[Element]) -> Element:
        several = element("CompoundPredicate", *parts, booleanOperator=operator)
        return several if len(parts) > 1 else parts[0]

    match node:
        case Compare(Ref(name), sign, Const(bound)):
            return simple(name, _SIGNS[sign], bound)
        case Among(Ref(name), values):
            # Evaluators misread quotes within an Array.
            return compound("or", [simple(name, "equal", each) for each in values])
        case Call("missing", (Ref(name),)):
            return simple(name, "isMissing")
        case Call("not", (Call("missing", (Ref(name),)),)):
            return simple(name, "isNotMissing")
    assert isinstance(node, Call), node
    return compound(node.operator, [predicate(each) for each in node.operands])
