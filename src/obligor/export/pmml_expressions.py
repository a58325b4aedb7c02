"""A program's nodes as PMML expressions and predicates."""

import re
from collections.abc import Iterable
from itertools import pairwise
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
    call,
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
_MARGINS = ("leftMargin", "rightMargin")
_DATE = r"^([0-9]{4})-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ].*)?$"
_DATE_PARTS = ("year", "month", "day")


def element(tag: str, /, *children: Element, **attributes: str) -> Element:
    made = Element(tag, attributes)
    made.extend(children)
    return made


def _apply(function: str, *operands: Element, **attributes: str) -> Element:
    return element("Apply", *operands, function=function, **attributes)


def _constant(value: Scalar, kind: Kind = "number") -> Element:
    if value is None:
        return element("Constant", dataType=DATA_TYPES[kind], missing="true")
    if value == "":  # an empty Constant would be a missing value
        return _apply("trimBlanks", _constant(" "))
    if isinstance(value, str) and "]]>" in value:  # it would end the CDATA section
        at = value.index("]]>") + 1
        return _apply("concat", _constant(value[:at]), _constant(value[at:]))
    return _constant_of("string" if isinstance(value, str) else "double", str(value))


def _constant_of(data_type: str, text: str) -> Element:
    made = element("Constant", dataType=data_type)
    made.text = text
    return made


def _pattern(text: str) -> str:
    """The characters of a regular expression, with none left for XML or a parser to change."""
    return re.sub(r"[^A-Za-z\U00010000-\U0010ffff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _known(value: Node, test: Element) -> Element:
    """False for a missing value, where PMML would answer neither true nor false."""
    if isinstance(value, Ref) and value.always_known:
        return test
    false = _constant_of("boolean", "false")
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
        case Pick(index, values):
            spans = [{"leftMargin": str(at), "rightMargin": str(at)} for at in range(len(values))]
            return _discretize(index, "closedClosed", spans, values, kind)
        case Band(_, ()):
            return _constant(0)
        case Band(value, bounds):
            ends = (zip(_MARGINS, pair, strict=True) for pair in pairwise([None, *bounds, None]))
            spans = [{side: str(end) for side, end in own if end is not None} for own in ends]
            return _discretize(value, "closedOpen", spans, range(len(spans)), kind)
    return _call(node)


def _discretize(
    field: Ref, closure: str, spans: list[dict[str, str]], values: Iterable[Scalar], kind: Kind
) -> Element:
    """A value for each interval. Outside them all, it is missing."""
    bins = (
        element("DiscretizeBin", element("Interval", closure=closure, **span), binValue=str(value))
        for span, value in zip(spans, values, strict=True)
        if value is not None
    )
    data_type = "string" if kind == "text" else "double"
    return element("Discretize", *bins, field=field.name, dataType=data_type)


def _call(node: Call) -> Element:
    operands = [expression(each) for each in node.operands]
    match node:
        case Call("+", terms) if len(terms) > 2:
            return _apply("sum", *operands)
        case Call("not_nan", _):
            return _not_nan(operands[0])
        case Call("trim", _):
            padding = f"[{_pattern(PADDING)}]+"
            return _apply("replace", *operands, _constant(f"^{padding}|{padding}$"), _constant(""))
        case Call("replace", (_, Const(str(old)), _)):
            return _apply("replace", operands[0], _constant(_pattern(old)), operands[2])
        case Call("drop", (_, Const(count))):
            return _apply("replace", operands[0], _constant(f"^.{{{count}}}"), _constant(""))
    return _apply(_FUNCTIONS.get(node.operator, node.operator), *operands)


def _not_nan(value: Element) -> Element:
    """NaN alone is neither under zero nor from zero up."""
    signs = (_apply(sign, value, _constant(0)) for sign in ("lessThan", "greaterOrEqual"))
    return _apply("if", _apply("or", *signs), value, expression(MISSING))


def _if_given(field: Element, value: Element) -> Element:
    """Strict evaluators refuse to compare or round a missing value."""
    return _apply("if", _apply("isMissing", field), expression(MISSING), value)


def _read(node: Read) -> Element:
    field = element("FieldRef", field=node.input.name)
    if node.how == "number":
        return _if_given(field, _not_nan(field))
    if node.how == "text":
        return _apply("if", _apply("isMissing", field), _constant(""), field)
    if node.how == "stray":
        return _apply("not", _is_date(node.input.name))
    year, month, day = (Ref(_part_name(node.input.name, part)) for part in _DATE_PARTS)
    months = expression(call("+", call("*", year, 12), month))
    if node.how == "months":
        return months
    return _if_given(expression(day), _days(months, expression(day)))


def _part_name(name: str, part: str) -> str:
    return f"{name} ({part} of the date)"


def _is_date(name: str) -> Element:
    return _known(Ref(name), _apply("matches", expression(Ref(name)), _constant(_DATE)))


def date_fields(name: str) -> list[Element]:
    """Year, month and day, from text such as 2024-03-31. Some evaluators cannot read a date."""
    fields = []
    for group, part in enumerate(_DATE_PARTS, start=1):
        digits = _apply("replace", expression(Ref(name)), _constant(_DATE), _constant(f"${group}"))
        value = _apply("if", _is_date(name), digits, expression(MISSING, "text"))
        typed = {"optype": "continuous", "dataType": "double"}
        fields.append(element("DerivedField", value, name=_part_name(name, part), **typed))
    return fields


def _days(months: Element, day: Element) -> Element:
    """Days since 1970. Years are taken to start in March, so that a leap day comes last."""

    def scaled(value: Element, times: int, plus: int, over: int) -> Element:
        top = _apply("+", _apply("*", value, _constant(times)), _constant(plus))
        return _apply("floor", _apply("/", top, _constant(over)))

    year = scaled(months, 1, -3, 12)
    month = _apply("-", months, scaled(year, 12, 3, 1))
    days = _apply("-", scaled(year, 1461, 0, 4), scaled(year, 1, 0, 100))
    for more in (scaled(year, 1, 0, 400), scaled(month, 153, 2, 5), day, _constant(-719_469)):
        days = _apply("+", days, more)
    return days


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
