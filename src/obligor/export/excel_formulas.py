"""A program's nodes as spreadsheet formulas. Users' text lives in cells, never in a formula."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from xlsxwriter.utility import xl_rowcol_to_cell  # type: ignore[import-untyped]

from obligor.errors import ObligorError, quoted
from obligor.export.program import (
    PADDING,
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

LISTS = "Lists"
PADDING_CELL = f"{LISTS}!$A$2"
PADDING_FORMULA = "=" + "&".join(f"_xlfn.UNICHAR({ord(each)})" for each in PADDING)
DIGITS = 15
_LONGEST_FORMULA = 8_000
_MOST_NESTED = 60
_MOST_OPERANDS = 254
_DAYS_TO_1970 = 25_569
_FUNCTIONS = {"least": "MIN", "greatest": "MAX", "replace": "SUBSTITUTE"}
_INFIX = {"+": "+", "-": "-", "*": "*", "/": "/", "join": "&"}


@dataclass
class Lists:
    """Constants, a list to a column of the sheet that holds them."""

    columns: dict[tuple[Scalar, ...], tuple[int, str]] = field(default_factory=dict)
    """Each list's column and heading. The first column is the padding's."""

    def cells(self, values: tuple[Scalar, ...], title: str) -> str:
        column, _ = self.columns.setdefault(values, (len(self.columns) + 1, title))
        ends = (xl_rowcol_to_cell(row, column, True, True) for row in (1, len(values)))
        return f"{LISTS}!{':'.join(dict.fromkeys(ends))}"


@dataclass
class FormulaWriter:
    """Formulas for one applicant. Missing is the empty text."""

    inputs: Mapping[str, str]
    steps: Mapping[str, str]
    """The cell of each input and each step."""
    lists: Lists
    _step: str = ""

    def formula(self, step: Step) -> str:
        self._step = step.name
        try:
            text = self._node(step.value)
        except OverflowError:
            text = None
        if text is None or len(text) > _LONGEST_FORMULA:
            raise ObligorError(
                f"Excel cannot hold the formula for {quoted(step.name)}: it has too many parts. "
                "Use fewer bins or characteristics, or choose another format."
            )
        return f"={text}"

    def _node(self, node: Node) -> str:
        match node:
            case Read():
                return self._read(node)
            case Ref(name):
                return self.steps[name]
            case Const(value):
                return self._constant(value)
            case Compare():
                return self._compare(node)
            case Among(value, (only,)):
                pair = self._node(value), self._constant(only)
                return f"EXACT({','.join(pair)})" if isinstance(only, str) else "=".join(pair)
            case Among(value, values, title) if isinstance(values[0], str):
                return f"(SUMPRODUCT(--EXACT({self._node(value)},{self._list(values, title)}))>0)"
            case Among(value, values):
                return _function("OR", [f"{self._node(value)}={self._constant(v)}" for v in values])
            case Case(branches, otherwise):
                pairs = [f"{self._node(test)},{self._node(then)}" for test, then in branches]
                if len(pairs) > _MOST_OPERANDS // 2 - 1:
                    raise OverflowError
                if len(pairs) > _MOST_NESTED:
                    return f"_xlfn.IFS({','.join(pairs)},TRUE,{self._node(otherwise)})"
                return "".join(f"IF({p}," for p in pairs) + self._node(otherwise) + ")" * len(pairs)
            case Pick(index, values, title):
                found = f"INDEX({self._list(values, title)},{self._node(index)}+1)"
                return f'IF({found}="","",{found})' if None in values or "" in values else found
            case Band(value, bounds):
                passed = f"SUMPRODUCT(--({self._list(bounds)}<={self._node(value)}))"
                return passed if bounds else "0"
        return self._call(node)

    def _list(self, values: tuple[Scalar, ...], title: str = "") -> str:
        return self.lists.cells(values, title or self._step)

    def _compare(self, node: Compare) -> str:
        value, sign, bound = self._node(node.value), str(node.sign), node.bound
        if isinstance(bound, Const) and isinstance(cut := bound.value, float):
            # A cut with more digits than a cell has lies between two numbers that can be typed.
            typed = float(f"{cut:.{DIGITS}g}")
            if typed != cut:
                sign = {">": (">=", ">"), "<": ("<", "<=")}[sign[0]][typed < cut]
            bound = Const(typed)
        return f"AND(ISNUMBER({value}),{value}{sign}{self._node(bound)})"

    def _call(self, node: Call) -> str:
        operands = [self._node(each) for each in node.operands]
        match node.operator:
            case operator if operator in _INFIX:
                return f"({_INFIX[operator].join(operands)})"
            case "and" if isinstance(node.operands[0], Read):
                # AND would go on to trim every cell, even one that holds a number.
                return f"IF({operands[0]},{_function('AND', operands[1:])},FALSE)"
            case "missing":
                return f'({operands[0]}="")'
            case "not_nan":
                return operands[0]
            case "trim":
                return self._trim(operands[0])
            case "drop":
                return f"MID({operands[0]},{operands[1]}+1,LEN({operands[0]}))"
        return _function(_FUNCTIONS.get(node.operator, node.operator.upper()), operands)

    def _trim(self, text: str) -> str:
        """TRIM would also close up the spaces inside, and it knows only one kind."""
        size, rows = f"LEN({text})", f"{LISTS}!$A$1:$A$32768"
        places = f"ROW({LISTS}!$A$1:INDEX({rows},{size}))"
        solid = f"ISERROR(FIND(MID({text},{places},1),{PADDING_CELL}))"
        last = f"SUMPRODUCT(MAX({solid}*{places}))"
        first = f"{size}+1-SUMPRODUCT(MAX({solid}*({size}+1-{places})))"
        return f'IF({size}=0,"",MID(LEFT({text},{last}),{first},{size}))'

    def _read(self, node: Read) -> str:
        cell = self.inputs[node.input.name]
        match node.how:
            case "number":
                return f'IF(ISNUMBER({cell}),{cell},"")'
            case "text":
                return f'IF(ISLOGICAL({cell}),IF({cell},"true","false"),{cell}&"")'
            case "days":
                return f'IF(ISNUMBER({cell}),INT({cell})-{_DAYS_TO_1970},"")'
            case "months":
                return f"(YEAR({cell})*12+MONTH({cell}))"
        return f"NOT(ISNUMBER({cell}))"

    def _constant(self, value: Scalar) -> str:
        if value is None or value == "":
            return '""'
        if isinstance(value, str):
            return self._list((value,))
        digits = repr(value).upper().removesuffix(".0")
        return f"({digits})" if value < 0 else digits


def _function(name: str, operands: list[str]) -> str:
    if len(operands) > _MOST_OPERANDS:
        raise OverflowError
    return f"{name}({','.join(operands)})"
