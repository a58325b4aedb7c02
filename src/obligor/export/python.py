"""A card as one Python file that needs only the standard library."""

from importlib.resources import files
from itertools import groupby

from obligor.card.coding import CategoryAxis
from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.data.text import cell_text
from obligor.export.description import SECTIONS, heading
from obligor.export.program import (
    Among,
    Band,
    Call,
    Case,
    Compare,
    Const,
    Node,
    Pick,
    Read,
    Ref,
    Scalar,
    Step,
)
from obligor.export.reading import Target
from obligor.export.translate import DEFAULT_REASONS, translate

_WIDTH = 100
_FUNCTIONS = {"least": "min", "greatest": "max", "missing": "is_blank", "not_nan": "float"}
_INFIX = {"+": "+", "-": "-", "*": "*", "/": "/", "and": "and", "or": "or", "join": "+"}


def to_python(card: CardSource, *, reasons: int = DEFAULT_REASONS) -> str:
    """The text of a module with `score(applicant: dict) -> dict`."""
    card = as_card(card)
    program = translate(card, Target(knows_unicode=True), reasons)
    lines = ["def score(applicant):"]
    lines += ['    """The results for one applicant. Give every input, with None for a blank."""']
    lines += ["    check(applicant)"]
    for section, steps in groupby(program.steps, lambda each: each.section):
        lines += ["", f"    # {SECTIONS[section]}.", *(x for s in steps for x in _assignment(s))]
    lines += ["", "    results = {"]
    lines += [f"        {each.name!r}: {_code(each.value)}," for each in program.outputs]
    lines += ["    }", "    return {k: None if is_blank(v) else v for k, v in results.items()}"]
    # Python reads an encoding from a comment in the first two lines, which hold no user's text.
    comment = "".join(f"# {line}".rstrip() + "\n" for line in heading(card))
    runtime = files("obligor.export").joinpath("runtime.py.txt").read_text(encoding="utf-8")
    names = f"INPUTS = {[each.name for each in card.inputs]!r}\nTEXT_ONLY = {_text_only(card)!r}"
    return comment + runtime.replace("INPUTS = []", names) + "\n\n" + "\n".join(lines) + "\n"


def _text_only(card: Card) -> list[str]:
    """Inputs with a category such as 01 or Y, which a number or a flag would not spell."""

    def is_respelt(key: str) -> bool:
        try:
            return cell_text(float(key)) != key
        except ValueError:
            return key.lower() in ("t", "f", "y", "n", "yes", "no")

    texts = {each.name for each in card.inputs if each.kind == "text"}
    axes = [pair for coder in card.compiled.coders for pair in coder.axes.items()]
    return sorted(
        {
            name
            for name, axis in axes
            if name in texts and isinstance(axis, CategoryAxis) and any(map(is_respelt, axis.named))
        }
    )


def _assignment(step: Step) -> list[str]:
    value = step.value
    line = f"    {step.name} = {_code(value)}"
    if isinstance(value, Case) and (len(value.branches) > 1 or len(line) > _WIDTH):
        lines = []
        for index, (condition, result) in enumerate(value.branches):
            lines += [f"    {'elif' if index else 'if'} {_code(condition)}:"]
            lines += [f"        {step.name} = {_code(result)}"]
        return [*lines, "    else:", f"        {step.name} = {_code(value.otherwise)}"]
    if isinstance(value, Call) and len(line) > _WIDTH and value.operator in ("+", "join", "least"):
        opening, sign = ("min(", ",") if value.operator == "least" else ("(", " +")
        terms = f"{sign}\n".join(f"        {_operand(each)}" for each in value.operands)
        return [f"    {step.name} = {opening}", terms, "    )"]
    return [line]


def _constant(value: Scalar) -> str:
    return "BLANK" if value is None else repr(value)


def _constants(values: tuple[Scalar, ...]) -> str:
    return f"[{', '.join(map(_constant, values))}]"


def _operand(node: Node) -> str:
    loose = isinstance(node, Case) or (isinstance(node, Call) and node.operator in _INFIX)
    return f"({_code(node)})" if loose else _code(node)


def _code(node: Node) -> str:
    """Missing is NaN, whatever the kind, so every comparison with it is false."""
    match node:
        case Read("stray", column):
            reader = "number" if column.kind == "number" else "days"
            return f"is_blank({reader}(applicant[{column.name!r}]))"
        case Read(how, column):
            return f"{how}(applicant[{column.name!r}])"
        case Ref(name):
            return name
        case Const(value):
            return _constant(value)
        case Compare(value, sign, bound):
            return f"{_operand(value)} {sign} {_code(bound)}"
        case Among(value, (only,)):
            return f"{_operand(value)} == {only!r}"
        case Among(value, values):
            return f"{_operand(value)} in {{{', '.join(map(repr, values))}}}"
        case Case(branches, otherwise):
            choices = (f"{_operand(result)} if {_code(test)} else " for test, result in branches)
            return "".join(choices) + _code(otherwise)
        case Pick(index, values):
            return f"{_constants(values)}[{index.name}]"
        case Band(value, bounds):
            return f"bisect_right({_constants(bounds)}, {value.name})"
        case Call("not", (operand,)):
            return f"not {_operand(operand)}"
        case Call("lower", (operand,)):
            return f"{_operand(operand)}.lower()"
        case Call("drop", (text, count)):
            return f"{_operand(text)}[{_code(count)}:]"
        case Call(operator, operands) if operator in _INFIX:
            return f" {_INFIX[operator]} ".join(map(_operand, operands))
    assert isinstance(node, Call)
    return f"{_FUNCTIONS.get(node.operator, node.operator)}({', '.join(map(_code, node.operands))})"
