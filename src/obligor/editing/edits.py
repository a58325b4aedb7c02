"""Each edit of bins, as the settings that it gives one column. None takes a setting away."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from obligor.arrays import Floats
from obligor.binning.candidates import merge_cells
from obligor.binning.number_tally import NumberTally
from obligor.binning.numbers import MISSING
from obligor.binning.woe import weights_of_evidence
from obligor.card.model import Card
from obligor.data.text import category_key, cell_text
from obligor.editing.column import JOIN_WORDS, OWN, Column, cuts_of, groups_of
from obligor.errors import quoted, suggestion

Edit: TypeAlias = dict[str, Any]
Place: TypeAlias = int | str
"""A bin's position from 0, or a word such as `own`."""

NEW, OTHER = "new", "other"


def with_cuts(column: Column, cuts: Iterable[object]) -> Edit:
    _require_number(column)
    return {"cuts": sorted(_number(column, cut) for cut in cuts)}


def with_cut_added(column: Column, at: object) -> Edit:
    _require_number(column)
    if (cut := _number(column, at)) in column.cuts:
        raise column.job.refusal(f"there is a cut at {cell_text(cut)} already.")
    return with_cuts(column, [*column.cuts, cut])


def with_cut_moved(column: Column, cut: object, to: object) -> Edit:
    """Blanks and codes that joined a bin stay with it."""
    _require_number(column)
    old, new, cuts = _number(column, cut), _number(column, to), list(column.cuts)
    if old not in cuts:
        shown = ", ".join(map(cell_text, cuts)) or "none"
        raise column.job.refusal(f"there is no cut at {cell_text(old)}. Its cuts are: {shown}.")
    index = cuts.index(old)
    low, _, high = [-math.inf, *cuts, math.inf][index : index + 3]
    if not low < new < high:
        side, limit = ("above", low) if new <= low else ("below", high)
        raise column.job.refusal(
            f"this cut must stay {side} the next one, {cell_text(limit)} (got {cell_text(new)}). "
            "To pass it, merge the bins first."
        )
    cuts[index] = new
    join = dict(column.job.settings.join)
    for source, place in join.items():
        if isinstance(place, float) and (at := bisect_right(column.cuts, place)) != bisect_right(
            cuts, place
        ):
            join[source] = _value_in(column, cuts, at)
    return {"cuts": cuts, "join": join or None}


def with_split(column: Column, bin_: int) -> Edit:
    """At the place that adds most IV, preferring parts that are large enough to be bins."""
    _require_bin(column, bin_)
    if isinstance(tally := column.tally, NumberTally):
        low, high = [-math.inf, *column.cuts, math.inf][bin_ : bin_ + 2]
        inner = [cut for cut in column.fine[0].tolist() if low < cut < high]
        counts = merge_cells(tally.lows, tally.counts, np.array([low, *inner, high]))[1:-1]
        if (best := _best_split(column, counts)) is None:
            raise column.job.refusal("this bin has too few loans or values to split. Type a cut.")
        return with_cut_added(column, inner[best - 1])
    groups = list(column.groups)
    names = [name for name in column.named if name in groups[bin_]]
    if (best := _best_split(column, np.array([column.named[name] for name in names]))) is None:
        raise column.job.refusal("this bin has only one category that is common enough to part.")
    riskier = tuple(names[best:])
    groups[bin_ : bin_ + 1] = [tuple(n for n in groups[bin_] if n not in riskier), riskier]
    return with_groups(column, groups)


def with_merge(column: Column, bin_: int) -> Edit:
    _require_bin(column, bin_)
    if bin_ + 1 == column.ordinary_bins:
        raise column.job.refusal("this bin is the last, so there is no next one to merge it with.")
    if column.kind == "number":
        return {"cuts": [cut for index, cut in enumerate(column.cuts) if index != bin_]}
    groups = list(column.groups)
    groups[bin_ : bin_ + 2] = [groups[bin_] + groups[bin_ + 1]]
    return with_groups(column, groups)


def with_groups(column: Column, groups: Iterable[Any]) -> Edit:
    _require_text(column)
    return {"groups": list(groups)}


def with_categories_moved(column: Column, categories: Sequence[object], to: Place) -> Edit:
    """Blanks that joined a group stay with it."""
    _require_text(column)
    moved = tuple(dict.fromkeys(_category(column, each) for each in categories))
    groups = [tuple(name for name in group if name not in moved) for group in column.groups]
    edit: Edit = {}
    if (place := column.joins.get(MISSING)) in moved:
        home = column.apart[MISSING]
        if home < len(groups) and groups[home]:
            place = _category_in(column, groups[home])
        edit["join"] = {MISSING: place}
    if to == NEW:
        left = next((i for i, group in enumerate(column.groups) if set(moved) & set(group)), None)
        groups.insert(len(groups) if left is None else left + 1, moved)
    elif to != OTHER:
        groups[_require_bin(column, to)] += moved
    if not any(groups):
        raise column.job.refusal("at least one category must stay outside other.")
    return edit | with_groups(column, filter(None, groups))


def with_placed(column: Column, what: object, to: Place) -> Edit:
    """Blanks or a code, in a bin of their own or joined to another."""
    source = MISSING if str(what).lower() == MISSING else cell_text(_number(column, what))
    if source not in column.apart:
        advice = suggestion(source, column.apart)
        raise column.job.refusal(f"{quoted(what)} is not missing or a special code. {advice}")
    join = column.joins
    if to in (OWN, source):
        join.pop(source, None)
    elif to in JOIN_WORDS:
        join[source] = to
    elif column.kind == "number":
        join[source] = _value_in(column, column.cuts, _require_bin(column, to))
    else:
        join[source] = _category_in(column, column.groups[_require_bin(column, to)])
    return {"join": join or None}


def with_codes(column: Column, codes: Iterable[object]) -> Edit:
    _require_number(column)
    special = tuple(sorted({_number(column, code) for code in codes}))
    sources = {MISSING, *map(cell_text, special)}
    join = {source: place for source, place in column.joins.items() if source in sources}
    return {"special": None if special == column.study.special else special, "join": join or None}


def locked(column: Column) -> Edit:
    if column.kind == "number":
        return with_cuts(column, column.cuts)
    if not column.groups:
        raise column.job.refusal("no category is common enough to be named, so none can be locked.")
    return with_groups(column, column.groups)


def adopted(column: Column, card: Card) -> Edit:
    rules = next((each.rules for each in card.characteristics if each.name == column.name), None)
    if rules is None:
        raise column.job.refusal("it is not on the card, so the card has no bins to give it.")
    if column.kind == "number":
        return with_cuts(column, cuts_of(rules))
    return with_groups(column, groups_of(rules))


def optimised(column: Column, limits: Edit) -> Edit:
    """A limit that equals the general one is left to it."""
    if "shape" in limits:
        _require_number(column)
        limits = {"method": "optimal", **limits}
    general = dict(column.study.binning)
    own = {key: None if value == general.get(key) else value for key, value in limits.items()}
    return {"cuts": None, "groups": None, **own}


def _best_split(column: Column, counts: Floats) -> int | None:
    """The first cell of the upper part."""
    if len(counts) < 2:
        return None
    totals, limits = column.job.totals, column.job.settings
    lower = counts.cumsum(axis=0)[:-1]
    parts = (lower, (counts.sum(axis=0) - lower).clip(0))
    iv = sum(weights_of_evidence(part, totals)[1] for part in parts)
    loans = np.minimum(*(part[:, :2].sum(axis=1) for part in parts))
    share = np.minimum(*(part[:, -2:].sum(axis=1) for part in parts)) / totals.weight
    large = (loans >= limits.min_rows) & (share >= limits.min_share)
    best = np.lexsort((np.round(iv, 12), large, loans > 0))[-1]
    return int(best) + 1 if loans[best] else None


def _value_in(column: Column, cuts: Sequence[float], bin_: int) -> float:
    """A value by which `join` can name a bin."""
    return cuts[bin_ - 1] if bin_ else math.ceil(min([*cuts, *column.fine[0], 1])) - 1.0


def _category_in(column: Column, group: Sequence[str]) -> str:
    """The largest of a group's categories by which `join` can name it."""
    usable = [name for name in group if name in column.named and name not in JOIN_WORDS]
    if not usable:
        raise column.job.refusal("blanks cannot join this bin, which has no common category.")
    return max(usable, key=lambda name: column.named[name][:2].sum())


def _category(column: Column, given: object) -> str:
    """The category as the bins spell it. A rare one gets the same answer as an unknown one."""
    cased = column.sample.columns.types[column.name].case_sensitive
    known = [*column.named, *(name for group in column.groups for name in group)]
    by_key = {category_key(name, cased): name for name in known}
    if found := by_key.get(category_key(cell_text(given).strip(), cased)):
        return found
    advice = suggestion(str(given), known)
    raise column.job.refusal(f"{quoted(given)} is not one of its common categories. {advice}")


def _number(column: Column, given: Any) -> float:
    try:
        if math.isfinite(
            value := float(given.replace("−", "-") if isinstance(given, str) else given)
        ):
            return value + 0.0
    except (TypeError, ValueError, OverflowError):
        pass
    raise column.job.refusal(f"{quoted(given)} is not a number. Write it like 25000 or 0.35.")


def _require_number(column: Column) -> None:
    if column.kind != "number":
        raise column.job.refusal("cuts, shapes and codes are for numbers, and this has categories.")


def _require_text(column: Column) -> None:
    if column.kind == "number":
        raise column.job.refusal("groups are for categories, and this is a number. Give cuts.")
    if column.kind == "boolean":
        raise column.job.refusal("a yes-or-no column has nothing to regroup or lock.")


def _require_bin(column: Column, bin_: object) -> int:
    if isinstance(bin_, Integral) and 0 <= int(bin_) < column.ordinary_bins:
        return int(bin_)
    noun = "intervals" if column.kind == "number" else "groups"
    raise column.job.refusal(
        f"{quoted(bin_)} is not one of its {column.ordinary_bins} {noun}, which count from 0."
    )
