"""A card as one Python file that needs only the standard library."""

import re
from importlib.resources import files
from itertools import groupby, zip_longest

from obligor.card.coding import CategoryAxis
from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.data.text import cell_text
from obligor.export.builder import Identifiers
from obligor.export.description import SECTIONS, WIDTH, heading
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

_FUNCTIONS = {"least": "min", "greatest": "max", "missing": "is_blank", "not_nan": "float"}
_INFIX = {"+": "+", "-": "-", "*": "*", "/": "/", "and": "and", "or": "or", "join": "+"}
_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_WORD = re.compile(rf"(?:{_STRING}|\S)+")
_LIST = re.compile(rf"""([\[{{])((?:{_STRING}|[^\[\]{{}}'"])*)([\]}}](?:\[\w+\])?)""")
_INDENT = "    "


def to_python(card: CardSource, *, reasons: int = DEFAULT_REASONS) -> str:
    """The text of a module with `score(applicant: dict) -> dict`."""
    card = as_card(card)
    program = translate(card, Target(knows_unicode=True), reasons)
    writer, body = _Writer(), ["check(applicant)"]
    for section, steps in groupby(program.steps, lambda each: each.section):
        body += ["", f"# {SECTIONS[section]}.", *(x for s in steps for x in writer.assignment(s))]
    results = {each.name: writer.code(each.value) for each in program.results}
    if program.unscored:
        flags_only = f"return dict.fromkeys(RESULTS) | {{'flags': {results['flags']}}}"
        body += [f"if {writer.code(program.unscored)}:", _INDENT + flags_only]
    body += ["", "results = {"]
    body += [_INDENT + x for name, code in results.items() for x in _fit(f"{name!r}: ", code, ",")]
    body += ["}", "return {k: None if is_blank(v) else v for k, v in results.items()}"]
    constants = {
        "INPUTS": repr([each.name for each in card.inputs]),
        "TEXT_ONLY": repr(_text_only(card)),
        "RESULTS": repr(list(results)),
        **{name: code for code, name in writer.shared.items()},
    }
    defined = [line for name, code in constants.items() for line in _fit(f"{name} = ", code)]
    # Python reads an encoding from a comment in the first two lines, which hold no user's text.
    comment = "".join(f"# {line}".rstrip() + "\n" for line in heading(card))
    template = files("obligor.export").joinpath("runtime.py.txt").read_text(encoding="utf-8")
    top, middle, bottom = re.split(r"(?m)^ *\.\.\.\n", template)
    indented = [line and _INDENT + line for line in body]
    return "\n".join([comment + top + "\n".join(defined), middle + "\n".join(indented), bottom])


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


def _fit(before: str, code: str, after: str = "") -> list[str]:
    """A line, or if that is long, the code in brackets, broken at spaces outside its strings."""
    room = WIDTH - 3 * len(_INDENT)
    if len(before + code + after) <= room:
        return [before + code + after]
    if listed := _LIST.fullmatch(code):
        opening, code, closing = listed.groups()
    else:
        opening, closing = "()"
    lines: list[str] = []
    for word in _WORD.findall(code):
        if lines and len(lines[-1]) + len(word) < room:
            lines[-1] += f" {word}"
        else:
            lines.append(_INDENT + word)
    return [before + opening, *lines, closing + after]


def _constant(value: Scalar) -> str:
    return "BLANK" if value is None else repr(value)


class _Writer:
    """Missing is NaN, whatever the kind, so every comparison with it is false."""

    def __init__(self) -> None:
        self.shared: dict[str, str] = {}
        """The name of each list that is defined at the top of the file."""
        self._names, self._conditions = Identifiers(), set[str]()

    def assignment(self, step: Step) -> list[str]:
        target = f"{step.name} = "
        match step.value:
            case Case(((test, Const(1)),), Const(0)) if step.kind == "integer" and not step.notes:
                self._conditions.add(step.name)
                return _fit(target, self.code(test))
            case Case(branches, otherwise) if len(branches) > 1 or (branches and step.notes):
                tests = [
                    _fit("elif " if n else "if ", self.code(test), ":")
                    for n, (test, _) in enumerate(branches)
                ]
                results = [*(then for _, then in branches), otherwise]
                lines = []
                for test_lines, then, note in zip_longest([*tests, ["else:"]], results, step.notes):
                    lines += [*test_lines, _INDENT + target + self.code(then)]
                    lines[-1] += f"  # {note}" if note else ""
                return lines
            case Call("least", terms) if len(terms) > 2:
                return [f"{target}min(", *(f"{_INDENT}{self.code(each)}," for each in terms), ")"]
            case Call("+" | "join", terms) if len(terms) > 2:
                first, *rest = map(self._operand, terms)
                added = [_INDENT + line for each in rest for line in _fit("+ ", each)]
                return [f"{target}(", _INDENT + first, *added, ")"]
        return _fit(target, self.code(step.value))

    def _list(self, brackets: str, values: tuple[Scalar, ...], title: str = "") -> str:
        code = brackets[0] + ", ".join(map(_constant, values)) + brackets[1]
        if title and code not in self.shared:
            self.shared[code] = self._names.new(title.upper())
        return self.shared.get(code, code)

    def _operand(self, node: Node) -> str:
        loose = isinstance(node, Case) or (isinstance(node, Call) and node.operator in _INFIX)
        return f"({self.code(node)})" if loose else self.code(node)

    def code(self, node: Node) -> str:
        code, operand = self.code, self._operand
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
                return f"{operand(value)} {sign} {code(bound)}"
            case Among(Ref(name), (1,)) if name in self._conditions:
                return name
            case Among(value, (only,)):
                return f"{operand(value)} == {only!r}"
            case Among(value, values, title):
                return f"{operand(value)} in {self._list('{}', values, title)}"
            case Call("not", (Among(value, values, title),)):
                return f"{operand(value)} not in {self._list('{}', values, title)}"
            case Case(branches, otherwise):
                choices = (f"{operand(result)} if {code(test)} else " for test, result in branches)
                return "".join(choices) + code(otherwise)
            case Pick(index, values, title):
                return f"{self._list('[]', values, title)}[{index.name}]"
            case Band(value, bounds):
                return f"bisect_right({self._list('[]', bounds)}, {value.name})"
            case Call("not", (only,)):
                return f"not {operand(only)}"
            case Call("lower", (text,)):
                return f"{operand(text)}.lower()"
            case Call("drop", (text, count)):
                return f"{operand(text)}[{code(count)}:]"
            case Call(operator, operands) if operator in _INFIX:
                return f" {_INFIX[operator]} ".join(map(operand, operands))
        assert isinstance(node, Call)
        function = _FUNCTIONS.get(node.operator, node.operator)
        return f"{function}({', '.join(map(code, node.operands))})"
