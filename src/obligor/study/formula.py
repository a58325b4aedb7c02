"""The grammar of derived features, and the expression tree that a formula becomes.

Python's parser reads the text and nothing is ever evaluated: only the nodes named here pass.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Literal, Self, TypeAlias

from pydantic import model_validator

from obligor.errors import quoted, suggestion
from obligor.study.values import Value

MAX_LENGTH = 2_000
MAX_DEPTH = 50
_TOO_DEEP = f"a formula may nest at most {MAX_DEPTH} operations"

Operator: TypeAlias = Literal[
    "+", "-", "*", "/", "abs", "min", "max", "coalesce", "months_between", "days_between"
]
DATE_FUNCTIONS = ("months_between", "days_between")
_FUNCTIONS = ("abs", "min", "max", "coalesce", *DATE_FUNCTIONS)
_SYMBOLS: dict[type[ast.operator], Operator] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
}


class Column(Value):
    """An input column, or a derived feature defined earlier."""

    column: str
    codes: tuple[float, ...] = ()
    """The column's special codes. They are no amounts, so here they count as blank."""


class Number(Value):
    """A constant."""

    number: float


class Operation(Value):
    """An operator or function, applied to its operands."""

    operator: Operator
    operands: tuple["Expression", ...]

    @model_validator(mode="after")
    def _operands_fit(self) -> Self:
        if fault := _operand_fault(self.operator, self.operands):
            raise ValueError(fault)
        return self


Expression: TypeAlias = Column | Number | Operation


def _operand_fault(operator: str, operands: tuple[Expression, ...]) -> str | None:
    if len(operands) != (1 if operator == "abs" else 2):
        return f"{operator} takes {'one value' if operator == 'abs' else 'two values'}"
    if operator in DATE_FUNCTIONS and not all(isinstance(each, Column) for each in operands):
        return f"{operator} takes two date columns, the earlier one first"
    return _TOO_DEEP if _depth(operands) > MAX_DEPTH else None


def _depth(operands: tuple[Expression, ...]) -> int:
    return 1 + max((_depth(e.operands) for e in operands if isinstance(e, Operation)), default=0)


def parse_formula(text: str) -> Expression:
    """The tree of a formula. Names that are not plain words go in backticks.

    >>> formula_text(parse_formula("(a+b) / `net income`"))
    '(a + b) / `net income`'
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula may have at most {MAX_LENGTH:,} characters")
    # Every name is swapped for a placeholder, so that `class` or `in` can be a column.
    names: list[str] = []

    def placeholder(match: re.Match[str]) -> str:
        names.append(match[1] or match[0])
        return f" _{len(names) - 1} "

    source = re.sub(r"`([^`]+)`|(?<![\w.])[^\W\d]\w*", placeholder, text)
    try:
        source = " ".join(source.split())
        # Python would take some signs, such as ℘, for the start of a name.
        if "#" in source or not source.isascii():
            raise SyntaxError
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
        expression = _convert(tree.body, names, depth=0)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(
            f"cannot read the formula {quoted(text)}. Use numbers, column names (in `backticks` "
            f"if they hold spaces or signs), + - * / ( ) and {', '.join(_FUNCTIONS)}"
        ) from None
    if not any(columns_in(expression)):
        raise ValueError(f"the formula {quoted(text)} uses no column")
    return expression


def _convert(node: ast.expr, names: list[str], depth: int) -> Expression:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)

    def apply(operator: str, *nodes: ast.expr) -> Operation:
        operands = tuple(_convert(each, names, depth + 1) for each in nodes)
        if fault := _operand_fault(operator, operands):
            raise ValueError(fault)
        return Operation.model_validate({"operator": operator, "operands": operands})

    match node:
        case ast.Name(id=name):
            return Column(column=names[int(name[1:])])
        case ast.Constant(value=int(number) | float(number)) if math.isfinite(number):
            return Number(number=number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return apply("-", ast.Constant(0), operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
            return apply(_SYMBOLS[type(op)], left, right)
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            function = names[int(name[1:])].lower()
            if function not in _FUNCTIONS:
                advice = suggestion(function, _FUNCTIONS)
                raise ValueError(f"unknown function {quoted(function)}. {advice}")
            return apply(function, *arguments)
    raise SyntaxError


def columns_in(expression: Expression, as_date: bool = False) -> Iterator[tuple[str, bool]]:
    """Each column that the expression reads, and whether it reads it as a date."""
    if isinstance(expression, Column):
        yield expression.column, as_date
    elif isinstance(expression, Operation):
        for operand in expression.operands:
            yield from columns_in(operand, expression.operator in DATE_FUNCTIONS)


def renamed(expression: Expression, rename: Callable[[str], str | Column]) -> Expression:
    """The same expression over other columns."""
    if isinstance(expression, Column):
        found = rename(expression.column)
        return found if isinstance(found, Column) else Column(column=found)
    if isinstance(expression, Number):
        return expression
    operands = tuple(renamed(operand, rename) for operand in expression.operands)
    return Operation(operator=expression.operator, operands=operands)


def formula_text(expression: Expression, nested: bool = False) -> str:
    """The expression as a formula that parses back to it."""
    if isinstance(expression, Column):
        name = expression.column
        return name if re.fullmatch(r"[^\W\d]\w*", name) else f"`{name}`"
    if isinstance(expression, Number):
        return repr(expression.number).removesuffix(".0")
    if expression.operator in _FUNCTIONS:
        return f"{expression.operator}({', '.join(map(formula_text, expression.operands))})"
    left, right = (formula_text(operand, nested=True) for operand in expression.operands)
    text = f"{left} {expression.operator} {right}"
    return f"({text})" if nested else text
