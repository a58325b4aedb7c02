"""Score batches of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from obligor.arrays import Floats, Ints, Mask
from obligor.card.coding import Values
from obligor.card.compiled import Compiled, flag_text
from obligor.card.decisions import decide_batch
from obligor.card.derived import evaluate
from obligor.card.inputs import Binding, bind_inputs, input_values
from obligor.card.reasons import MAX_REASONS
from obligor.data.names import RAGGED, ROW
from obligor.data.table import Table, cell_place, row_place
from obligor.data.text import Categories
from obligor.engine import Batch, Rows, look_up, parallel, row_chunks
from obligor.errors import ObligorError, quoted
from obligor.study.formula import columns_in
from obligor.study.reading import Reading

OnInvalid: TypeAlias = Literal["error", "flag"]
FLAG_SEPARATOR = "; "
RESULTS = ("score", "score_exact", "pd", "flags")
ADVICE = 'To score the other rows and flag this one, use --on-invalid flag (on_invalid="flag").'


@dataclass(frozen=True)
class ScoredRows:
    """The row number, any kept columns and the results, with notes on how the rows were read."""

    rows: Rows
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Coded:
    """A batch as the card sees it."""

    cells: list[Ints]
    """Each row's cell in each characteristic."""
    knockout_cells: list[Ints]
    lgd: Floats | float
    invalid: dict[str, Mask]
    """The rows in which an input cannot be read."""

    def knocked_out(self, card: Compiled) -> Mask:
        pairs = zip(card.knockouts, self.knockout_cells, strict=True)
        return _any((look_up(coder.bins == 1, own) for coder, own in pairs), len(self.cells[0]))


def check_reasons(reasons: int) -> None:
    """Refuse a number of reasons that makes no sense."""
    is_whole = isinstance(reasons, Integral) and not isinstance(reasons, bool)
    if not is_whole or not 0 <= reasons <= MAX_REASONS:
        raise ObligorError(f"reasons must be from 0 to {MAX_REASONS} (got {quoted(reasons)}).")


def check_on_invalid(on_invalid: OnInvalid) -> None:
    """Refuse an unknown way to treat unreadable rows."""
    if on_invalid not in ("error", "flag"):
        raise ObligorError(f'on_invalid must be "error" or "flag" (got {quoted(on_invalid)}).')


def score_table(
    card: Compiled,
    table: Table,
    reading: Reading,
    on_invalid: OnInvalid,
    keep: Sequence[str] = (),
    reasons: int = 0,
) -> ScoredRows:
    """Score every row of a table."""
    check_reasons(reasons)
    code, notes = table_coder(card, table, reading, on_invalid)

    def score(batch: Batch) -> Batch:
        results = score_coded(card, code(batch), reasons)
        if clash := next((name for name in keep if name in results), None):
            raise ObligorError(
                f"The column {quoted(clash)} cannot be kept: a result has that name."
            )
        return pl.DataFrame([batch[name] for name in (ROW, *keep)] + results.get_columns())

    return ScoredRows(table.rows.map(score), (*table.notes, *notes))


def table_coder(
    card: Compiled, table: Table, reading: Reading, on_invalid: OnInvalid = "error"
) -> tuple[Callable[[Batch], Coded], list[str]]:
    """A function that codes this table's batches, and notes on how they are read."""
    check_on_invalid(on_invalid)
    bindings, notes = bind_inputs(card.inputs, table, reading)

    def code(batch: Batch) -> Coded:
        coded = code_rows(card, batch, bindings)
        if on_invalid == "error":
            _refuse_unscorable(card, batch, bindings, coded.cells, coded.invalid, table.name)
        return coded

    return code, notes


def code_rows(
    card: Compiled,
    batch: Batch,
    bindings: dict[str, Binding] | None = None,
    already_read: dict[str, Values] | None = None,
) -> Coded:
    """Read and code one batch. Without bindings, it has the card's own column names and types."""
    bound = bindings or {name: Binding(name, type_) for name, type_ in card.inputs.items()}
    invalid: dict[str, Mask] = {}
    computed = dict(already_read or {})

    def read(name: str) -> Values:
        if name in computed:
            return computed[name]
        values, faults = input_values(batch[bound[name].column], bound[name].type)
        if faults is not None:
            invalid[name] = faults
        return values

    for feature in card.derived:
        computed |= {name: read(name) for name, _ in columns_in(feature.expression)}
        computed[feature.name] = evaluate(feature.expression, computed)
    cells = parallel(
        lambda coder: coder.cells({name: read(name) for name in coder.axes}),
        card.coders,
        len(batch),
        light=True,
    )
    lgd = read(card.lgd) if isinstance(card.lgd, str) else card.lgd
    assert not isinstance(lgd, Categories)
    in_order = {name: invalid[name] for name in bound if name in invalid}
    if RAGGED in batch:
        in_order = {"row": batch[RAGGED].to_numpy()} | in_order
    return Coded(cells[: len(card.terms)], cells[len(card.terms) :], lgd, in_order)


def code_batch(
    card: Compiled, batch: Batch, bindings: dict[str, Binding] | None = None
) -> tuple[list[Ints], dict[str, Mask]]:
    """Only the characteristics' cells and the unreadable rows, for work that needs no policy."""
    coded = code_rows(card, batch, bindings)
    return coded.cells, coded.invalid


def score_coded(card: Compiled, coded: Coded, reasons: int = 0) -> pl.DataFrame:
    """Every result column: the scores, then the policy's, then the reasons."""
    scored = score_cells(card, coded.cells, coded.invalid)
    added = []
    if card.policy:
        score, pd = scored["score"].fill_null(0).to_numpy(), scored["pd"].to_numpy()
        added += decide_batch(card.policy, score, pd, coded.knocked_out(card), coded.lgd)
    if reasons:
        texts = pl.Series([*card.reasons.texts, None], dtype=pl.String)
        lowest = card.reasons.lowest(coded.cells + coded.knockout_cells, reasons)
        places = parallel(texts.gather, lowest, len(scored), light=True)
        added += [column.alias(f"reason_{n}") for n, column in enumerate(places, start=1)]
    if scored["score"].has_nulls():
        added = [column.set(scored["score"].is_null(), None) for column in added]
    return scored.hstack(added)


def scores_of(card: Compiled, cells: Sequence[Ints]) -> tuple[Ints, Floats, Floats]:
    """Each row's score, exact score and PD. The PD is NaN if the card has no scale."""
    size = len(cells[0])
    score, exact, pd = np.empty(size, dtype=np.int64), np.empty(size), np.empty(size)

    def add_up(rows: slice) -> None:
        total = np.full(rows.stop - rows.start, card.base, dtype=np.int64)
        for (first, *others), packed in card.bundles:
            cell = cells[first][rows].astype(np.uint16)
            for other in others:
                cell *= len(card.terms[other].packed)
                cell += cells[other][rows]
            total += packed.take(cell, mode="wrap")
        score[rows], exact[rows], pd[rows] = card.results(total)

    parallel(add_up, row_chunks(size), size, light=True)
    return score, exact, pd


def score_cells(card: Compiled, cells: Sequence[Ints], invalid: dict[str, Mask]) -> pl.DataFrame:
    """`score`, `score_exact`, `pd` and `flags` for coded rows."""
    score, exact, pd = scores_of(card, cells)
    rows = len(score)
    unreadable = _any(invalid.values(), rows)
    refused = (_in_cells(own, t.refused) for t, own in zip(card.terms, cells, strict=True))
    unscored = _any([unreadable, *(mask for mask in refused if mask is not None)], rows)
    results = [
        pl.Series("score", score, pl.Int64),
        pl.Series("score_exact", exact, pl.Float64),
        pl.Series("pd", pd, pl.Float64, nan_to_null=card.scale is None),
    ]
    if unscored.any():
        results = [column.set(pl.Series(unscored), None) for column in results]

    raised = [(flag_text(name, "invalid"), mask) for name, mask in invalid.items()]
    for term, own in zip(card.terms, cells, strict=True):
        # Flagged cells are mostly the last ones, which one quick pass can rule out.
        last = own.max(initial=0) if term.flags else 0
        for text in dict.fromkeys(term.flags.values()):
            mask = _in_cells(
                own, [c for c, flag in term.flags.items() if flag == text and c <= last]
            )
            if mask is not None:
                raised.append((text, mask & ~unreadable if invalid else mask))
    return pl.DataFrame([*results, _flag_column(raised, rows)])


def _any(masks: Iterable[Mask], rows: int) -> Mask:
    found = np.zeros(rows, dtype=bool)
    for mask in masks:
        found |= mask
    return found


def _in_cells(cells: Ints, wanted: Iterable[int]) -> Mask | None:
    """Which rows are in one of a few cells, or None if none is."""
    masks = [mask for cell in wanted if (mask := cells == cell).any()]
    return _any(masks, len(cells)) if masks else None


def _flag_column(raised: list[tuple[str, Mask]], rows: int) -> pl.Series:
    """Each combination of flags is spelt once, however many rows share it."""
    texts, combination = [""], np.zeros(rows, dtype=np.uint32)
    for text, mask in raised:
        flagged = np.flatnonzero(mask)
        before, which = np.unique(combination[flagged], return_inverse=True)
        combination[flagged] = len(texts) + which
        texts += [texts[old] + FLAG_SEPARATOR * bool(old) + text for old in before.tolist()]
    if not raised:
        return pl.repeat("", rows, eager=True).alias("flags")
    return pl.Series("flags", texts, pl.String).gather(combination)


def _refuse_unscorable(
    card: Compiled,
    batch: Batch,
    bindings: dict[str, Binding],
    cells: Sequence[Ints],
    invalid: dict[str, Mask],
    table: str,
) -> None:
    if invalid:
        name = min(invalid, key=lambda each: int(invalid[each].argmax()))
        index, binding = int(invalid[name].argmax()), bindings[name]
        raise ObligorError(
            f"{cell_place(table, batch, binding.column, index)}: "
            f"{binding.type.fault(batch[binding.column][index])}. {ADVICE}"
        )
    for term, own in zip(card.terms, cells, strict=True):
        if (mask := _in_cells(own, term.refused)) is not None:
            index = int(mask.argmax())
            place = f"{table}, {row_place(batch, index)}"
            raise ObligorError(f"{place}: {term.refusal(int(own[index]))}. {ADVICE}")
