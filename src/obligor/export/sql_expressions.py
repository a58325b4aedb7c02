"""A program's nodes as SQLGlot expressions in one dialect."""

from fractions import Fraction
from functools import cache, reduce

import sqlglot
from sqlglot import exp

from obligor.errors import ObligorError, listed, quoted
from obligor.export.description import WIDTH
from obligor.export.program import (
    MISSING,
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
from obligor.export.sql_dialects import DIALECTS, ENGINES, SQLITE_IS_DATE, SQLITE_IS_NUMBER

SOURCE = "applicant"
PADDING_COLUMN = "card_padding"
_EXACT = 2**53
_PER_LINE = 6
_SHORT = WIDTH - 20
_INFIX: dict[str, type[exp.Expr]] = {
    "+": exp.Add,
    "-": exp.Sub,
    "*": exp.Mul,
    "/": exp.Div,
    "and": exp.And,
    "or": exp.Or,
    "join": exp.DPipe,
    "<": exp.LT,
    "<=": exp.LTE,
    ">": exp.GT,
    ">=": exp.GTE,
}


@cache
def _snippet(text: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(text, dialect=dialect)


def _grouped(node: exp.Expr) -> exp.Expr:
    return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Not) else node


def _infix(operator: str, *operands: exp.Expr) -> exp.Expr:
    """Brackets go wherever they could matter, to keep the card's order of operations."""
    logical = operator in ("and", "or")
    parts = [e if logical and isinstance(e, exp.Predicate) else _grouped(e) for e in operands]
    return reduce(lambda left, right: _INFIX[operator](this=left, expression=right), parts)


def _function(name: str, *operands: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(operands))


def _double(node: exp.Expr) -> exp.Expr:
    return exp.Cast(this=node, to=exp.DataType.build("DOUBLE"))


def _as_ratio(value: float) -> exp.Expr:
    """SQLite misreads some decimal literals by one step, but divides whole numbers exactly."""
    decimal = Fraction(repr(value))
    ten = next((10**n for n in range(16) if (decimal * 10**n).denominator == 1), 0)
    if ten and abs(decimal * ten) < _EXACT:
        whole = _double(exp.Literal.number(int(decimal * ten)))
        return whole if ten == 1 else _infix("/", whole, exp.Literal.number(ten))
    top, bottom = value.as_integer_ratio()
    spare = max(top.bit_length() - 53, 0)
    steps, rest = divmod(spare or bottom.bit_length() - 1, 62)
    powers = map(exp.Literal.number, [2**62] * steps + [2**rest])
    return _infix("*" if spare else "/", _double(exp.Literal.number(top >> spare)), *powers)


def _flattened(node: Node) -> Node:
    """Any choice as one `Case`, with no other in its default."""
    node = node.as_case() if isinstance(node, Pick | Band) else node
    if isinstance(node, Case) and isinstance(rest := _flattened(node.otherwise), Case):
        return Case((*node.branches, *rest.branches), rest.otherwise)
    return node


def _escape(character: str) -> str:
    return f"\\u{ord(character):04x}"


def _around(before: str, lines: list[str], after: str = "") -> list[str]:
    lines = [before + lines[0], *(" " * len(before) + each for each in lines[1:])]
    return [*lines[:-1], lines[-1] + after]


class SqlWriter:
    """Nodes in one dialect."""

    def __init__(self, dialect: str) -> None:
        if dialect not in ENGINES:
            # No nearest name: mysql is spelt like tsql, and is another language.
            raise ObligorError(
                f"Unknown SQL dialect {quoted(dialect)}. Choose from {listed(DIALECTS)}."
            )
        self._dialect, self._engine = dialect, ENGINES[dialect]
        self.fence = self._engine.fence

    def text(self, node: exp.Expr) -> str:
        return node.sql(self._dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)

    def inert(self, query: str) -> str:
        """Spark fills in ${...} before it parses, even between quotes, unless that is escaped."""
        return query.replace("${", r"$\u007B") if self._dialect == "spark" else query

    def name(self, name: str) -> exp.Identifier:
        """Quoted. Snowflake keeps a plain name in capitals, however it was typed."""
        if self.inert(name) != name:
            raise ObligorError(f"Spark SQL cannot name the column {quoted(name)}. Rename it.")
        folds = self._dialect == "snowflake" and name.isascii() and name.isidentifier()
        return exp.Identifier(this=name.upper() if folds else name, quoted=True)

    def source_column(self, name: str) -> exp.Expr:
        """Qualified, since SQLite reads an unknown name in quotes as text."""
        return exp.Column(this=self.name(name), table=exp.to_identifier(SOURCE))

    def step(self, step: Step) -> list[str]:
        """The lines of a step's value. A bare NULL would have no type."""
        if step.value == MISSING:
            return [self.text(exp.cast(exp.Null(), "TEXT" if step.kind == "text" else "DOUBLE"))]
        return self._lines(step.value, step.notes)

    def padding(self) -> list[str]:
        """The lines of a constant that holds every kind of white space."""
        rows = [PADDING[at : at + _PER_LINE] for at in range(0, len(PADDING), _PER_LINE)]
        if self._dialect == "spark":  # its CHR stops at 255
            return self._chain("join", [["'" + "".join(map(_escape, row)) + "'"] for row in rows])
        sign, function = f" {self._sign('join')} ", self._engine.character
        return self._chain("join", [[sign.join(f"{function}({ord(c)})" for c in r)] for r in rows])

    def _sign(self, operator: str) -> str:
        return self.text(_infix(operator, exp.column("a"), exp.column("b"))).split()[1]

    def _chain(self, operator: str, terms: list[list[str]]) -> list[str]:
        sign = f"{self._sign(operator)} "
        return [line for n, term in enumerate(terms) for line in _around(sign * bool(n), term)]

    def _lines(self, node: Node, notes: tuple[str, ...] = ()) -> list[str]:
        """One line if it is short, and otherwise a line for each branch or term."""
        expression = self._node(node := _flattened(node))
        if len(line := self.text(expression)) < _SHORT and not notes:
            return [line]
        match node:
            case Case(branches, otherwise) if branches:
                parts = [
                    _around("WHEN ", self._lines(test), f" THEN {self.text(self._node(then))}")
                    for test, then in branches
                ]
                parts.append(_around("ELSE ", self._lines(otherwise)))
                for part, note in zip(parts, notes, strict=False):
                    part[-1] += f"  -- {note}"
                return ["CASE", *(f"  {each}" for part in parts for each in part), "END"]
            case Call("+" | "join" | "or" as operator, operands) if len(operands) > 2:
                terms = [
                    _around("(", self._lines(each), ")")
                    if isinstance(each, Call) and each.operator in _INFIX
                    else self._lines(each)
                    for each in operands
                ]
                return self._chain(operator, terms)
            case Call("least", operands) if len(operands) > 2:
                *listed, last = (f"  {self.text(self._node(each))}," for each in operands)
                return [f"{expression.name}(", *listed, last.removesuffix(","), ")"]
        return [line]

    def _node(self, node: Node) -> exp.Expr:
        match node:
            case Read():
                return self._read(node)
            case Ref(name):
                return exp.column(name)
            case Const(value):
                return self._constant(value)
            case Compare(value, sign, bound):
                limit = self._bound(bound.value) if isinstance(bound, Const) else self._node(bound)
                return _infix(sign, self._node(value), limit)
            case Among(value, (only,)):
                return exp.EQ(this=self._node(value), expression=_grouped(self._bound(only)))
            case Among(value, values):
                return exp.In(this=self._node(value), expressions=list(map(self._bound, values)))
            case Case((), otherwise):
                return self._node(otherwise)
            case Case(branches, otherwise):
                ifs = [exp.If(this=self._node(a), true=self._node(b)) for a, b in branches]
                return exp.Case(ifs=ifs, default=self._node(otherwise))
            case Pick() | Band():
                return self._node(node.as_case())
        return self._call(node)

    def _call(self, node: Call) -> exp.Expr:
        operands = [self._node(each) for each in node.operands]
        match node.operator:
            case operator if operator in _INFIX:
                return _infix(operator, *operands)
            case "missing":
                return exp.Is(this=_grouped(operands[0]), expression=exp.Null())
            case "not":
                return exp.Not(this=_grouped(operands[0]))
            case "not_nan":
                return self._filled(self._engine.not_nan, operands[0])
            case "least" | "greatest" if self._dialect == "sqlite":
                return _function("MIN" if node.operator == "least" else "MAX", *operands)
            case "trim":
                return exp.Trim(this=operands[0], expression=exp.column(PADDING_COLUMN))
            case "drop":
                start = exp.Literal.number(operands[1].to_py() + 1)
                length = exp.Length(this=operands[0].copy())
                return exp.Substring(this=operands[0], start=start, length=length)
        return _function(node.operator.upper(), *operands)

    def _read(self, node: Read) -> exp.Expr:
        column, engine = self.source_column(node.input.name), self._engine
        if node.how == "stray":
            usual = SQLITE_IS_NUMBER if node.input.kind == "number" else SQLITE_IS_DATE
            return self._filled(f"x IS NOT NULL AND NOT ({usual})", column)
        value = self._filled(getattr(engine, node.how), column)
        if node.how == "number":
            return self._filled(engine.not_nan, value)
        return value if node.how == "text" else _double(value)

    def _filled(self, snippet: str, value: exp.Expr) -> exp.Expr:
        def fill(part: exp.Expr) -> exp.Expr:
            return value.copy() if isinstance(part, exp.Column) and part.name == "x" else part

        return _snippet(snippet, self._dialect).transform(fill)

    def _bound(self, value: Scalar) -> exp.Expr:
        """Whole numbers compare exactly in every engine, and need no cast."""
        plain = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT
        return self._constant(int(value) if plain and value is not None else value)

    def _constant(self, value: Scalar) -> exp.Expr:
        if value is None:
            return exp.Null()
        if isinstance(value, str):
            return (
                exp.National(this=value) if self._dialect == "tsql" else exp.Literal.string(value)
            )
        if isinstance(value, int):
            return exp.Literal.number(value)
        if self._dialect == "sqlite":
            return _as_ratio(value)
        # With an exponent, a literal is a double from the start and is never rounded twice.
        digits = repr(value) if "e" in repr(value) else f"{value!r}e0"
        literal = exp.Literal(this=digits.replace(".0e0", "e0"), is_string=False)
        return _double(literal) if self._engine.casts_literals else literal
