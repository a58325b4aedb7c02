"""A card as one SELECT."""

from collections import Counter
from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp

from obligor.card.file import CardSource, as_card
from obligor.card.model import Card
from obligor.errors import ObligorError, quoted
from obligor.export.description import SECTIONS, heading
from obligor.export.program import Step, refs_in
from obligor.export.reading import Target
from obligor.export.sql_expressions import PADDING_COLUMN, SOURCE, SqlWriter
from obligor.export.translate import DEFAULT_REASONS, translate

DEFAULT_DIALECT = "duckdb"
DEFAULT_TABLE = "applicants"


def kept_columns(card: Card, keep: Sequence[str] | None) -> list[str]:
    """The columns that are returned beside the results: by default, the card's id."""
    if keep is None:
        return [card.id] if card.id else []
    return [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))


def to_sql(
    card: CardSource,
    dialect: str = DEFAULT_DIALECT,
    table: str = DEFAULT_TABLE,
    *,
    keep: Sequence[str] | None = None,
    reasons: int = DEFAULT_REASONS,
) -> str:
    """A query that returns the `keep` columns and the results for each row of `table`."""
    card, writer = as_card(card), SqlWriter(dialect)
    program = translate(card, Target() if dialect == "sqlite" else Target(unchecked=()), reasons)
    kept = kept_columns(card, keep)
    _refuse_clashes([each.name for each in card.inputs], "inputs")
    _refuse_clashes([*kept, *(each.name for each in program.outputs)], "kept columns or results")

    source, ctes = f"{writer.text(_table(table, dialect))} AS {SOURCE}", []
    if dialect == "sqlite" or any(each.kind in ("text", "boolean") for each in card.inputs):
        padded = _select([[f"{SOURCE}.*"], _named(writer.padding(), PADDING_COLUMN)], source)
        ctes.append(_cte("card_source", "The white space that is trimmed from text", padded))
        source = f"card_source AS {SOURCE}"
    carried = [
        _named([writer.text(writer.source_column(name))], f"kept_{n}")
        for n, name in enumerate(kept)
    ]
    for name, section, steps in stages(program.steps):
        select = _select([*carried, *(_named(writer.step(s), s.name) for s in steps)], source)
        note = SECTIONS[section] if name == f"card_{section}" else ""
        ctes.append(_cte(name, note, [*select, writer.fence] if writer.fence else select))
        source, carried = name, [["*"]]
    results = [([f"kept_{n}"], name) for n, name in enumerate(kept)]
    results += [(writer.step(each), each.name) for each in program.outputs]
    final = _select([_named(v, writer.text(writer.name(name))) for v, name in results], source)
    comment = [f"-- {line}".rstrip() for line in heading(card)]
    if writer.fence:
        comment.append(f"-- Keep each {writer.fence}: it has every step worked out only once.")
    return writer.inert("\n".join([*comment, "WITH", ",\n\n".join(ctes), "", *final, ""]))


def _named(lines: list[str], name: str) -> list[str]:
    return [*lines[:-1], f"{lines[-1]} AS {name}"]


def _select(columns: list[list[str]], source: str) -> list[str]:
    listed = [line for each in columns[:-1] for line in (*each[:-1], f"{each[-1]},")]
    return ["SELECT", *(f"  {line}" for line in (*listed, *columns[-1])), f"FROM {source}"]


def _cte(name: str, note: str, select: list[str]) -> str:
    lines = [f"{name} AS (", *(f"  {line}" for line in select), ")"]
    return "\n".join([f"-- {note}", *lines] if note else lines)


def stages(steps: Sequence[Step]) -> Iterator[tuple[str, str, list[Step]]]:
    """Steps in groups that read only earlier groups, since a SELECT cannot read its own columns."""
    for section in SECTIONS:
        own = [each for each in steps if each.section == section]
        depth: dict[str, int] = {}
        for each in own:
            depth[each.name] = 1 + max((depth.get(n, 0) for n in refs_in(each.value)), default=0)
        for level in sorted(set(depth.values())):
            group = [each for each in own if depth[each.name] == level]
            yield f"card_{section}" + f"_{level}" * (level > 1), section, group


def _table(name: str, dialect: str) -> exp.Expr:
    try:
        table = sqlglot.parse_one(name, into=exp.Table, dialect=dialect)
    except sqlglot.errors.SqlglotError:
        table = None
    parts = [] if table is None else list(table.walk())
    if table is None or any(
        part.comments or not isinstance(part, exp.Table | exp.Identifier) for part in parts
    ):
        raise ObligorError(
            f"{quoted(name)} is not a table's name. Write it as {dialect} does, such as "
            "risk.applicants, with quotes around a part that has spaces or signs."
        )
    return table


def _refuse_clashes(names: Sequence[str], what: str) -> None:
    name, times = Counter(each.lower() for each in names).most_common(1)[0]
    if times > 1:
        raise ObligorError(f"SQL cannot tell apart the two {what} named {quoted(name)}.")
