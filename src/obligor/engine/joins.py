"""Join two sets of rows, either of which may be too large to hold."""

import polars as pl

from obligor.engine.lazy import LazyRows
from obligor.engine.rows import Batch, Rows, collect, no_rows

_IS_OTHER = "__obligor_is_other"


def left_join(rows: Rows, other: Rows, key: str) -> Rows:
    """Each row beside its matches in `other`, in no set order. They share only the column `key`."""

    def joined(own: Batch, theirs: Batch) -> Batch:
        return own.join(theirs, on=key, how="left", maintain_order="left")

    if not (
        isinstance(rows, LazyRows)
        and isinstance(other, LazyRows)
        and type(rows.store) is type(other.store)
    ):
        table = collect(other)
        return rows.map(lambda batch: joined(batch, table))

    own, theirs = no_rows(rows), no_rows(other)
    columns = list(dict.fromkeys([*own.columns, *theirs.columns]))

    def widened(source: LazyRows, lacking: Batch, is_other: bool) -> LazyRows:
        def widen(batch: Batch) -> Batch:
            blanks = (each.clear(len(batch)) for each in lacking if each.name != key)
            wide = batch.with_columns(blanks)
            return pl.DataFrame([wide[name] for name in columns]).with_columns(
                pl.lit(is_other).alias(_IS_OTHER)
            )

        return source.map(widen)

    def join(batch: Batch) -> Batch:
        sides = ((own, ~batch[_IS_OTHER]), (theirs, batch[_IS_OTHER]))
        return joined(*(pl.DataFrame([batch[n] for n in s.columns]).filter(m) for s, m in sides))

    return widened(rows, theirs, False).group_with(widened(other, own, True), key).map(join)
