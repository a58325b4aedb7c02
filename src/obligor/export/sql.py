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
from obligor.export.sql_expressions import SOURCE, SqlWriter, source_column
from obligor.export.translate import DEFAULT_REASONS, translate

DEFAULT_DIALECT = "duckdb"
DEFAULT_TABLE = "applicants"
# These would paste each step into every use of it, and the query would grow exponentially.
_INLINING = ("postgres", "sqlite")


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

    source = exp.alias_(_table(table, dialect), SOURCE, table=True)
    carried: list[exp.Expr] = [source_column(name).as_(f"kept_{n}") for n, name in enumerate(kept)]
    ctes = []
    for name, section, steps in _stages(program.steps):
        select = exp.select(*carried, *(writer.step(each).as_(each.name) for each in steps))
        cte = exp.CTE(
            this=select.from_(source, copy=False),
            alias=exp.TableAlias(this=exp.to_identifier(name)),
            materialized=True if dialect in _INLINING else None,
        )
        ctes.append(f"-- {SECTIONS[section]}\n" * (name == f"card_{section}") + writer.text(cte))
        source, carried = exp.table_(name), [exp.Star()]
    results = exp.select(
        *(exp.column(f"kept_{n}").as_(name, quoted=True) for n, name in enumerate(kept)),
        *(writer.step(each).as_(each.name, quoted=True) for each in program.outputs),
    ).from_(source, copy=False)
    comment = "".join(f"-- {line}".rstrip() + "\n" for line in heading(card))
    return f"{comment}WITH\n" + ",\n".join(ctes) + f"\n{writer.text(results)}\n"


def _stages(steps: Sequence[Step]) -> Iterator[tuple[str, str, list[Step]]]:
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
